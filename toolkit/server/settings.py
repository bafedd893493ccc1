"""What the operator decides."""

import re
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from seqedge.runtime.errors import UsageError

MEGABYTE = 1_000_000

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/?#@*\s]+")
_HOST_NAME = re.compile(r"[\w.-]+|\[[0-9a-f:.]+\]")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Checked when they are made, so that an unsafe server never starts."""

    host: str = "127.0.0.1"
    port: int = 5000
    api_key: str | None = None
    no_api_key: bool = False  # allows an address other than loopback without a key
    allow_host: tuple[str, ...] = ()  # names by which clients reach the server
    allow_origin: tuple[str, ...] = ()  # sites whose pages may call it
    targets: tuple[str, ...] = ()  # the page opens on the first of these that the server has
    beam: int | None = None
    max_characters: int = 100_000  # in one request's texts
    max_file: int = 50  # megabytes
    max_queue: int = 128  # requests that are running or waiting
    document_memory: int = 500  # megabytes, for all stored documents
    working_memory: int = 2000  # megabytes, for all documents that are being translated
    document_minutes: float = 30  # from when a translation is finished
    glossaries: Path | None = None  # keeps clients' glossaries across restarts

    def __post_init__(self) -> None:
        if self.api_key is not None and not re.fullmatch(r"[!-~]+", self.api_key):
            raise UsageError("`api_key` must be one or more ASCII characters, without spaces.")
        if self.api_key and self.no_api_key:
            raise UsageError("Give `api_key` or `no_api_key`, not both.")
        if not (is_loopback(self.host) or self.api_key or self.no_api_key):
            raise UsageError(
                f"Other machines can reach {self.host or 'every address'}. "
                "Give an `api_key`, or `no_api_key` to let them all in."
            )
        for name in self.allow_host:
            if not _HOST_NAME.fullmatch(name.lower()):
                raise UsageError(f"`allow_host` takes a name such as translate.example.org, not {name!r}.")
        for origin in self.origins:
            if not _ORIGIN.fullmatch(origin):
                raise UsageError(f"`allow_origin` takes a site such as https://example.org, not {origin!r}.")
        if self.max_file > self.document_memory:
            raise UsageError("`max_file` can't be larger than `document_memory`.")

    @property
    def origins(self) -> list[str]:
        """As browsers write them."""
        return [origin.lower().removesuffix("/") for origin in self.allow_origin]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
