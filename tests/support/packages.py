"""Builds, changes and reads back the ZIP packages of office files and books."""

import io
import shutil
import subprocess
import zipfile

import pytest
from document_doubles import shouting
from lxml import etree

from seqedge.documents import translate_document

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082"
)

needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")


def zipped(parts: dict[str, str | bytes]) -> bytes:
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return result.getvalue()


def saved(document) -> bytes:
    data = io.BytesIO()
    document.save(data)
    return data.getvalue()


def parts_of(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def tree_of(data: bytes, name: str):
    return etree.fromstring(parts_of(data)[name])


def with_part(data: bytes, name: str, content: str | bytes, kind: str | None = None) -> bytes:
    parts = parts_of(data) | {name: content}
    if kind:
        override = f'<Override PartName="/{name}" ContentType="{kind}"/></Types>'
        parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(b"</Types>", override.encode())
    return zipped(parts)


def with_replaced(data: bytes, name: str, old: str, new: str) -> bytes:
    text = parts_of(data)[name].decode()
    assert old in text
    return with_part(data, name, text.replace(old, new))


def translate_package(format: str, data: bytes, translator=None, **options) -> bytes:
    name = f"in.{format}"
    return translate_document(translator or shouting(), data, format=format, name=name, **options).data


def converted_by_libreoffice(data: bytes, extension: str, to: str, folder) -> bytes:
    (folder / f"a.{extension}").write_bytes(data)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", to, "--outdir", "out", f"a.{extension}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return (folder / "out" / f"a.{to.partition(':')[0]}").read_bytes()
