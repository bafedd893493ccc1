"""Replies that both APIs give."""

from typing import Any
from urllib.parse import quote

from starlette.responses import Response

from seqedge.server.work.documents import Document


def attachment(document: Document) -> Response:
    """Never with the format's own type, so that a translated page can't run as a page of the server."""
    name = quote(document.name, safe="")
    disposition = f'filename="{name}"' if name == document.name else f"filename*=utf-8''{name}"
    headers = {"Content-Disposition": f"attachment; {disposition}"}
    return Response(document.data, headers=headers, media_type="application/octet-stream")


def errors_in(field: str) -> dict[int | str, dict[str, Any]]:
    """For the OpenAPI page."""
    schema = {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}
    return {"default": {"description": "A refusal", "content": {"application/json": {"schema": schema}}}}
