"""A file that a client sent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self

from seqedge.formats.registry import REGISTRY, TABLES
from seqedge.io.encodings import check_encoding
from seqedge.jobs.job import Input
from seqedge.runtime.errors import InputError

EXTENSIONS = sorted(extension for format in REGISTRY.values() for extension in format.extensions)
# Not Parquet, of which a small file can unpack into more than a server's memory.
TABLE_EXTENSIONS = sorted(
    extension for kind in ("csv", "tsv", "jsonl") for extension in TABLES[kind].extensions
)

_LONGEST_NAME = 200


@dataclass(frozen=True)
class Upload:
    name: str  # only shown to the client; nothing is opened by it
    data: bytes
    encoding: str | None = None
    column: Sequence[str] = ()  # of a table

    @property
    def input(self) -> Input:
        return Input(self.name, data=self.data)

    @classmethod
    def of(cls, name: str, data: bytes, encoding: str | None = None, column: Sequence[str] = ()) -> Self:
        name = "".join(filter(str.isprintable, re.split(r"[/\\]", name)[-1]))[-_LONGEST_NAME:]
        if PurePath(name).suffix.lower() not in (known := [*EXTENSIONS, *TABLE_EXTENSIONS]):
            raise InputError(f"{name or 'The file'} has none of the extensions {' '.join(known)}.")
        if not data:
            raise InputError(f"{name} is empty.")
        check_encoding(encoding)
        return cls(name, data, encoding, column)
