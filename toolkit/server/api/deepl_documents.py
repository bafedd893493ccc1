"""DeepL's API: documents."""

from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from seqedge.formats.registry import format_by_extension
from seqedge.server.api.deepl_text import Translating
from seqedge.server.api.replies import attachment, errors_in
from seqedge.server.errors import Refusal
from seqedge.server.http.parameters import Encoding, File, Parameters, read, takes, upload_of
from seqedge.server.service import service_of
from seqedge.server.work.documents import Document

router = APIRouter(prefix="/v2/document", tags=["DeepL"], responses=errors_in("message"))


class UploadDocument(Translating):
    file: File
    encoding: Encoding = None
    filename: Annotated[str | None, Field(examples=[None])] = None
    output_format: Annotated[str | None, Field(description="Only the file's own.", examples=[None])] = None


class NameDocument(Parameters):
    document_key: str


class Handle(BaseModel):
    document_id: str
    document_key: str


class Status(BaseModel):
    document_id: str
    status: Literal["queued", "translating", "done", "error"]
    billed_characters: int | None = None
    error_message: str | None = None
    progress: float = Field(description="seqedge's own, like the rest: from 0 to 1.")
    flags: list[str]
    notices: list[str]


@router.post("", openapi_extra=takes(UploadDocument))
async def upload_document(request: Request) -> Handle:
    service, given = service_of(request), await read(request, UploadDocument)
    options = await given.options(service)
    upload = await upload_of(request, given.file, given.encoding, given.filename)
    if given.output_format and format_by_extension(f"file.{given.output_format}") != format_by_extension(
        upload.name
    ):
        raise Refusal(400, "The parameter output_format must be the file's own format.")
    service.queue.check()
    document = service.documents.add(upload, options)
    return Handle(document_id=document.id, document_key=document.key)


@router.post("/{id}", openapi_extra=takes(NameDocument), response_model_exclude_none=True)
@router.get("/{id}", include_in_schema=False, response_model_exclude_none=True)
async def document_status(request: Request, id: str) -> Status:
    document = await _document(request, id)
    report, is_done = document.report, document.status == "done"
    return Status(
        document_id=id,
        status=document.status,
        billed_characters=report.characters if is_done else None,
        error_message=document.error and document.error[1],
        progress=1 if is_done else min(report.done / max(report.total, 1), 0.99),
        flags=list(report.flags),
        notices=report.notices,
    )


@router.post("/{id}/result", openapi_extra=takes(NameDocument), response_class=Response)
@router.get("/{id}/result", include_in_schema=False)
async def download_document(request: Request, id: str) -> Response:
    """Once only: the server then forgets the document."""
    document = await _document(request, id)
    if document.error:
        raise Refusal(400, document.error[1])
    if document.status != "done":
        raise Refusal(503, "The document is not ready.")
    service_of(request).documents.remove(document)
    return attachment(document)


@router.delete("/{id}", openapi_extra=takes(NameDocument), status_code=204)
async def delete_document(request: Request, id: str) -> None:
    """seqedge's own: stops the translation and forgets the document."""
    service_of(request).documents.remove(await _document(request, id))


async def _document(request: Request, id: str) -> Document:
    given = await read(request, NameDocument)
    return service_of(request).documents.get(id, given.document_key)
