"""The hashes that a record holds."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

_DIGITS = 24
_BLOCK_BYTES = 1 << 20


def hash_bytes(blocks: Iterable[bytes]) -> str:
    """CRLF counts as LF, because Git changes line ends from one clone to the next."""
    digest, held = hashlib.sha256(), b""
    for block in blocks:
        block = held + block
        held = b"\r" if block.endswith(b"\r") else b""
        digest.update(block.removesuffix(held).replace(b"\r\n", b"\n"))
    digest.update(held)
    return digest.hexdigest()[:_DIGITS]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hash_bytes(iter(lambda: file.read(_BLOCK_BYTES), b""))


def hash_values(*values: object) -> str:
    return hash_bytes([json.dumps(values, sort_keys=True).encode()])
