"""The routes put together."""

from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

import seqedge
from seqedge.server.api import (
    deepl_documents,
    deepl_glossaries,
    deepl_languages,
    deepl_text,
    libretranslate,
    monitoring,
)
from seqedge.server.errors import Refusal
from seqedge.server.http.gate import Gate, error_reply
from seqedge.server.service import Service

_PAGE = Path(__file__).with_name("page")
_KEY = {"type": "http", "scheme": "bearer", "description": "Also taken as api_key, or as DeepL-Auth-Key."}


def create_app(service: Service) -> ASGIApp:
    app = FastAPIOffline(
        title="seqedge",
        version=seqedge.__version__,
        summary="A private translation server with the APIs of LibreTranslate and DeepL.",
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.service = service
    for module in (
        libretranslate,
        deepl_text,
        deepl_languages,
        deepl_documents,
        deepl_glossaries,
        monitoring,
    ):
        app.include_router(module.router)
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
