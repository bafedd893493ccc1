"""`seqedge serve`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from seqedge.cli import options
from seqedge.runtime.errors import UsageError, needing_extra
from seqedge.server.settings import MEGABYTE, Settings

_EXTRA = {
    "fastapi",
    "fastapi_offline",
    "prometheus_client",
    "pydantic",
    "python_multipart",
    "starlette",
    "uvicorn",
}


def serve(
    model: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            "-m",
            help="A bundle, checkpoint folder or hub id. May be repeated.",
            show_default="the cache's, chosen by pair",
        ),
    ] = None,
    download: Annotated[
        str | None,
        typer.Option(
            metavar="LANGUAGES", help="Without -m: languages whose models may be downloaded, as de,fr."
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = Settings.host,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = Settings.port,
    api_key: Annotated[
        str | None, typer.Option(envvar="SEQEDGE_API_KEY", metavar="KEY", help="What clients must send.")
    ] = None,
    no_api_key: Annotated[
        bool, typer.Option("--no-api-key", help="Serve other machines without a key.")
    ] = False,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name by which clients reach it. May be repeated."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="SITE", help="A site whose pages may call it. May be repeated."),
    ] = None,
    glossaries: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keeps clients' glossaries across restarts.")
    ] = None,
    max_characters: Annotated[int, typer.Option(min=1, help="In one request.")] = Settings.max_characters,
    max_file: Annotated[int, typer.Option(min=1, metavar="MB", help="One upload.")] = Settings.max_file,
    max_queue: Annotated[
        int, typer.Option(min=1, help="Requests that are running or waiting.")
    ] = Settings.max_queue,
    document_memory: Annotated[
        int, typer.Option(min=1, metavar="MB", help="For all stored documents.")
    ] = Settings.document_memory,
    working_memory: Annotated[
        int, typer.Option(min=1, metavar="MB", help="For all documents that are being translated.")
    ] = Settings.working_memory,
    document_minutes: Annotated[
        int, typer.Option(min=1, help="How long a translated document is kept.")
    ] = int(Settings.document_minutes),
    model_memory: Annotated[
        int, typer.Option(min=1, metavar="MB", help="Without -m: the size of the bundles that stay loaded.")
    ] = 2000,
    source: Annotated[
        str | None, typer.Option("--from", help="The source language of a model that names none.")
    ] = None,
    target: Annotated[
        str | None, typer.Option("--to", help="The target language of a model that names none.")
    ] = None,
    beam: Annotated[
        int | None, typer.Option(min=1, max=64, help="The search's width.", show_default="4")
    ] = None,
    batch_size: options.BatchSize = None,
    threads: options.Threads = None,
    device: options.Device = "auto",
    offline: options.Offline = False,
) -> None:
    """Serve the LibreTranslate and DeepL APIs, and a page.

    Example: seqedge serve --download de,fr
    """
    settings = Settings(
        host=host,
        port=port,
        api_key=api_key,
        no_api_key=no_api_key,
        allow_host=tuple(allow_host or ()),
        allow_origin=tuple(allow_origin or ()),
        targets=tuple(filter(None, (target or download or "").split(","))),
        beam=beam,
        max_characters=max_characters,
        max_file=max_file,
        max_queue=max_queue,
        document_memory=document_memory,
        working_memory=working_memory,
        document_minutes=document_minutes,
        glossaries=glossaries,
    )
    if download and (model or offline):
        raise UsageError("`download` goes with neither `model` nor `offline`. Leave out one of them.")
    if (source or target) and not model:
        raise UsageError("`source` and `target` describe a `model`. Clients choose their own languages.")
    _require_extra()

    from seqedge.models.loading import LoadOptions, load_translating_model
    from seqedge.server.app import listen, run
    from seqedge.server.models import CachedModels, NamedModels
    from seqedge.server.service import Service

    loading = LoadOptions(threads=threads, batch_size=batch_size, device=device, offline=offline)
    with listen(settings) as listener:  # first, so that a port in use is found before a download
        models: NamedModels | CachedModels
        if model:
            models = NamedModels([load_translating_model(name, loading) for name in model], source, target)
        else:
            models = CachedModels(loading, model_memory * MEGABYTE, download.split(",") if download else ())
        if not models.pairs().targets:
            logging.getLogger("seqedge").warning(
                "The cache has no translation model. Name one with `model`, or languages with `download`."
            )
        run(Service(models, settings), listener)


def _require_extra() -> None:
    from importlib import import_module

    for name in sorted(_EXTRA):
        with needing_extra("serve", "The server"):
            import_module(name)
