"""A file that a client sent."""

import re
from dataclasses import dataclass
from typing import Self

from seqedge.files.charsets import check_encoding
from seqedge.formats.registry import REGISTRY, format_by_extension
from seqedge.runtime.errors import InputError

EXTENSIONS = sorted(extension for format in REGISTRY.values() for extension in format.extensions)

_LONGEST_NAME = 200


@dataclass(frozen=True)
class Upload:
    name: str  # only shown to the client; nothing is opened by it
    format: str
    data: bytes
    encoding: str | None = None

    @classmethod
    def of(cls, name: str, data: bytes, encoding: str | None = None) -> Self:
        name = "".join(filter(str.isprintable, re.split(r"[/\\]", name)[-1]))[-_LONGEST_NAME:]
        format = format_by_extension(name)
        if format is None:
            raise InputError(f"{name or 'The file'} has none of the extensions {' '.join(EXTENSIONS)}.")
        if not data:
            raise InputError(f"{name} is empty.")
        check_encoding(encoding)
        return cls(name, format, data, encoding)
