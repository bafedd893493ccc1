"""Keeps other sites' pages from using the server through a visitor's browser."""

import re
import socket
from contextlib import suppress
from ipaddress import ip_address

from starlette.datastructures import Headers

from seqedge.server.errors import Refusal
from seqedge.server.settings import Settings, is_loopback

_HOST = re.compile(r"(?P<name>[\w.-]+?|\[[0-9a-f:.]+\])\.?(?::[0-9]*)?")
_PAGES = ("/", "/docs")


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
