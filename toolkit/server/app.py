"""The routes put together, and the server that listens, serves and stops in good order."""

import asyncio
import logging
import os
import signal
import socket
import sys
from pathlib import Path

import uvicorn
from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client.exposition import choose_encoder
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

import seqedge
from seqedge.runtime.errors import SeqedgeError
from seqedge.server import deepl, deepl_glossaries, libretranslate
from seqedge.server.errors import Refusal, log
from seqedge.server.gate import Gate, error_reply
from seqedge.server.parameters import Parameters, errors_in, read
from seqedge.server.service import Service, service_of
from seqedge.server.settings import Settings

router = APIRouter(tags=["Monitoring"], responses=errors_in("error"))
_PAGE = Path(__file__).with_name("page")
_KEY = {"type": "http", "scheme": "bearer", "description": "Also taken as api_key, or as DeepL-Auth-Key."}
_LONGEST_HEAD = 1 << 17  # bytes; deep-translator sends its text in the query
# Longer than clients' pools keep a connection, or the server would close one just as it is used again.
_KEEP_ALIVE_SECONDS = 75
# A thread that parses a document makes the engine wait this long for the interpreter, at each step.
_SWITCH_SECONDS = 0.0005


@router.get("/health")
@router.head("/health", include_in_schema=False)
async def health(request: Request) -> dict[str, str]:
    await service_of(request).check_health()
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """For Prometheus, which gives the key as a bearer token."""
    await read(request, Parameters)
    encode, media_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(service_of(request).metrics.registry), media_type=media_type)


def create_app(service: Service) -> ASGIApp:
    app = FastAPIOffline(
        title="seqedge",
        version=seqedge.__version__,
        summary="A private translation server with the APIs of LibreTranslate and DeepL.",
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.service = service
    for routes in (libretranslate.router, deepl.router, deepl_glossaries.router, router):
        app.include_router(routes)
    app.mount("/page", StaticFiles(directory=_PAGE))
    app.add_route("/", _page, include_in_schema=False)
    app.add_exception_handler(HTTPException, _no_such_route)
    app.add_middleware(Gate, service=service)
    if origins := service.settings.origins:
        app.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"])
    if service.settings.api_key:
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"key": _KEY}
        schema["security"] = [{"key": []}]
    return app


async def _page(request: Request) -> Response:
    return FileResponse(_PAGE / "index.html")


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    reply = error_reply(request.scope["path"], Refusal(error.status_code, f"{error.detail}."))
    reply.headers.update(error.headers or {})
    return reply


class Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            create_app(service),
            http="h11",  # httptools has no limit on the size of headers
            h11_max_incomplete_event_size=_LONGEST_HEAD,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would hold query strings
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Documents exist only here, so their clients are still answered until they have fetched them."""
        self._service.queue.is_closed = True
        log.info("Stopping when the running work is finished. Ctrl-C stops at once.")
        while self._service.documents.are_awaited and not self.force_exit:
            await asyncio.sleep(0.1)
        await super().shutdown(sockets)


def listen(settings: Settings) -> socket.socket:
    host = settings.host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown address"
        raise SeqedgeError(
            f"Can't listen on {settings.host}:{settings.port}: {cause}. Check `host` and `port`."
        ) from None
    # Connections inherit this. Without it, each reply's body waits 40 ms for the ACK of its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(service: Service, listener: socket.socket) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    server = Server(service)
    sys.setswitchinterval(_SWITCH_SECONDS)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # its warnings quote bytes of the body
    # uvicorn raises the signal again when it has stopped, which would make a clean stop look like a kill.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    log.info("Serving on %s", url_of(listener))
    server.run([listener])
