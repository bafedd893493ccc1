"""What stands around the routes: who may ask, the size limits, cancellation, errors and counts."""

import asyncio
import re
import socket
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from seqedge.server.errors import KeyRefusal, Refusal, refusal_for
from seqedge.server.parameters import check_key, early_keys
from seqedge.server.service import Service, service_of
from seqedge.server.settings import MEGABYTE, Settings, is_loopback

_UPLOAD_PATHS = ("/translate_file", "/v2/document")
_BYTES_FOR_A_CHARACTER = 12  # the most that JSON or a form takes
_BYTES_FOR_OTHER_FIELDS = 1 << 16
_SILENT_SECONDS = 30  # in the middle of a body
_TRUSTED = "with the key"
_CLIENT_LEFT = 499  # nginx's number for it

_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
# Swagger UI starts from an inline script, and draws with inline styles and pictures.
_DOCS_POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"
_HOST = re.compile(r"(?P<name>[\w.-]+?|\[[0-9a-f:.]+\])\.?(?::[0-9]*)?")
_PAGES = ("/", "/docs")


@dataclass(eq=False)
class _Body:
    """What has arrived of a request's body."""

    chunks: deque[bytes] = field(default_factory=deque)
    size: int = 0
    allowance: str | None = None  # what it counts against, once it is large
    is_whole: bool = False
    is_dropped: bool = False  # to make way for a newer one


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service, self._access = app, service, Access(service.settings)
        self._large: dict[_Body, None] = {}  # those that no route has read yet, the oldest first

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, body = time.perf_counter(), None, _Body()

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                _add_headers(MutableHeaders(scope=message), scope["path"])
            await send(message)

        try:
            headers = Headers(scope=scope)
            self._access.check(scope["method"], scope["path"], headers)
            await self._read_body(Request(scope), receive, body)
            await self._run_while_connected(scope, body, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = refusal_for(error)
            self._service.metrics.failures += refusal is not error and refusal.status >= 500
            if status is None:
                await error_reply(scope["path"], refusal)(scope, receive, send_with_headers)
        finally:
            self._large.pop(body, None)
            route = getattr(scope.get("route"), "path", "other")
            self._service.metrics.count_request(route, status or _CLIENT_LEFT, time.perf_counter() - started)

    async def _read_body(self, request: Request, receive: Receive, body: _Body) -> None:
        settings = self._service.settings
        if request.scope["path"] in _UPLOAD_PATHS:
            limit, in_words = settings.max_file * MEGABYTE, f"a file of {settings.max_file} MB"
        else:
            limit = settings.max_characters * _BYTES_FOR_A_CHARACTER
            in_words = f"{settings.max_characters:,} characters"
        announced = int(request.headers.get("content-length", 0))
        if announced > _BYTES_FOR_OTHER_FIELDS and any(keys := early_keys(request)):
            check_key(request, keys)
        while max(body.size, announced) <= limit + _BYTES_FOR_OTHER_FIELDS:
            try:
                async with asyncio.timeout(_SILENT_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise Refusal(408, "The rest of the request didn't arrive.") from None
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            if body.is_dropped:
                raise _no_room(body)
            body.chunks.append(chunk := message.get("body", b""))
            body.size, body.is_whole = body.size + len(chunk), not message.get("more_body")
            if body.size > limit + _BYTES_FOR_OTHER_FIELDS:
                break
            if body.size > _BYTES_FOR_OTHER_FIELDS:
                body.allowance = body.allowance or _allowance_for(request, b"".join(body.chunks))
                self._hold(body)
            if body.is_whole:
                return
        raise Refusal(413, f"The request is too large. The limit is {in_words}.")

    def _hold(self, body: _Body) -> None:
        """Of the bodies that have shown no key, the oldest make way, so stalled ones keep nobody out."""
        self._large[body] = None
        settings, is_trusted = self._service.settings, body.allowance == _TRUSTED
        rivals = [other for other in self._large if other.allowance == body.allowance]
        megabytes = settings.document_memory if is_trusted else settings.max_file
        excess = sum(other.size for other in rivals) - megabytes * MEGABYTE - _BYTES_FOR_OTHER_FIELDS
        for other in [] if is_trusted else rivals[: rivals.index(body)]:
            if excess > 0 and not other.is_whole:
                excess -= other.size
                other.is_dropped = True
                other.chunks.clear()
                del self._large[other]
        if excess > 0:
            raise _no_room(body)

    async def _run_while_connected(self, scope: Scope, body: _Body, receive: Receive, send: Send) -> None:
        """Cancels the route when its client goes away."""
        is_answered, chunks = False, body.chunks

        async def replay() -> Message:
            if not chunks:
                return await asyncio.shield(leaving)
            if len(chunks) > 1:
                await asyncio.sleep(0)  # parsing a large upload must not hold up other requests
            else:  # the route checks the key next, and what it then keeps has limits of its own
                self._large.pop(body, None)
            return {"type": "http.request", "body": chunks.popleft(), "more_body": bool(chunks)}

        async def answer(message: Message) -> None:
            nonlocal is_answered
            is_answered = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        # After the body, `receive` returns only when the client has left or has been answered.
        leaving = asyncio.ensure_future(receive())
        route = asyncio.ensure_future(self._app(scope, replay, answer))
        try:
            await asyncio.wait((route, leaving), return_when=asyncio.FIRST_COMPLETED)
            if is_answered or route.done():
                await route
        finally:
            route.cancel()
            leaving.cancel()


def _allowance_for(request: Request, start: bytes) -> str:
    """What a large body counts against. Refuses one with a wrong key, and a DeepL document without any.

    LibreTranslate's clients may send the key after the file or the text. So such bodies are read, but
    only from a small allowance for their kind, which those who have shown the key don't depend on.
    """
    keys, path = early_keys(request, start), request.scope["path"]
    if any(keys) or path == "/v2/document" or not service_of(request).settings.api_key:
        check_key(request, keys)
        return _TRUSTED
    return "files without a key" if path in _UPLOAD_PATHS else "texts without a key"


def _no_room(body: _Body) -> Refusal:
    advice = "" if body.allowance == _TRUSTED else ", or send the key in the header Authorization"
    return Refusal(429, f"Too many large requests are open. Try again shortly{advice}.")


def error_reply(path: str, refusal: Refusal) -> Response:
    """In the shape of the API that the path belongs to."""
    field = "message" if path.startswith(("/v2/", "/v3/")) else "error"
    headers = {"Retry-After": "1"} if refusal.status == 429 else {}
    if isinstance(refusal, KeyRefusal):
        headers["WWW-Authenticate"] = "Bearer"
    return JSONResponse({field: str(refusal)}, refusal.status, headers)


def _add_headers(headers: MutableHeaders, path: str) -> None:
    headers["Content-Security-Policy"] = _DOCS_POLICY if path == "/docs" else _POLICY
    headers["X-Content-Type-Options"] = "nosniff"
    headers["Referrer-Policy"] = "same-origin"
    headers["Cache-Control"] = "no-cache" if "etag" in headers else "no-store"  # only our own files have one


class Access:
    def __init__(self, settings: Settings) -> None:
        self._is_local = is_loopback(settings.host)
        own = () if self._is_local else (settings.host, socket.gethostname())
        self._names = {name.lower().removesuffix(".") for name in (*settings.allow_host, *own)}
        self._origins = set(settings.origins)

    def check(self, method: str, path: str, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            raise Refusal(403, "The server doesn't answer to this host name. --allow-host adds one.")
        if not self._is_from_allowed_page(method, path, host, headers):
            raise Refusal(403, "Pages of other sites may not use the server. --allow-origin names one.")

    def _is_ours(self, host: str) -> bool:
        """Another site can point its name at our address. It can't do that with an address as the host."""
        match = _HOST.fullmatch(host)
        if match is None:
            return False
        if match["name"] in self._names or is_loopback(match["name"]):
            return True
        with suppress(ValueError):
            ip_address(match["name"].strip("[]"))
            return not self._is_local
        return False

    def _is_from_allowed_page(self, method: str, path: str, host: str, headers: Headers) -> bool:
        """A form or a picture needs no CORS permission to be sent, so withholding that is not enough."""
        origin, site = headers.get("origin"), headers.get("sec-fetch-site")
        if origin in self._origins or site in ("same-origin", "none"):
            return True
        if origin is not None:
            return site is None and origin.partition("://")[2] == host
        is_link = method == "GET" and headers.get("sec-fetch-mode") == "navigate"
        return site is None or (is_link and (path in _PAGES or path.startswith("/download_file/")))
