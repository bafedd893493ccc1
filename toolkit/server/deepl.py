"""DeepL's API: texts, usage, documents and the lists of languages."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from seqedge.formats.registry import format_by_extension
from seqedge.runtime.languages.codes import language_name
from seqedge.runtime.languages.variants import code_of_name
from seqedge.server.documents import Document
from seqedge.server.errors import Refusal
from seqedge.server.models import Pairs
from seqedge.server.parameters import (
    Column,
    Encoding,
    File,
    Language,
    Parameters,
    attachment,
    errors_in,
    read,
    takes,
    upload_of,
)
from seqedge.server.service import Service, service_of
from seqedge.server.texts import TextFormat, TextOptions, detect_sources, sentences_of
from seqedge.server.work import off_loop
from seqedge.server.xml_text import XmlOptions
from seqedge.translation.options import TranslateOptions

_NO_LIMIT = 10**12  # what DeepL reports for an account without one
router = APIRouter(tags=["DeepL"], responses=errors_in("message"))

# DeepL's clients refuse EN and PT as targets.
_AS_TARGETS = {
    "en": {"en-GB": "English (British)", "en-US": "English (American)"},
    "pt": {"pt-BR": "Portuguese (Brazilian)", "pt-PT": "Portuguese (European)"},
    "zh": {"zh": "Chinese", "zh-Hans": "Chinese (simplified)"},
}


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


TagNames = Annotated[list[str], BeforeValidator(_as_list), Field(description="With tag_handling=xml.")]


class Translating(Parameters):
    """What texts and documents share. A parameter that isn't listed is refused."""

    model_config = ConfigDict(extra="forbid")

    source_lang: Annotated[Language | Literal[""] | None, Field(examples=["en"])] = None
    target_lang: Language
    formality: Literal["default", "prefer_more", "prefer_less"] = "default"
    glossary_id: Annotated[str | None, Field(examples=[None])] = None
    enable_beta_languages: bool = False

    @field_validator("formality", mode="before")
    @classmethod
    def _only_as_a_preference(cls, formality: object) -> object:
        if formality in ("more", "less"):
            raise ValueError(f"the models can't be held to a formality, so use prefer_{formality}")
        return formality

    async def options(self, service: Service) -> TranslateOptions:
        source = self.source_lang or None
        options = service.options(source, self.target_lang)
        if not self.glossary_id:
            return options
        if options.source is None or options.target is None:
            raise Refusal(400, "A glossary needs source_lang.")
        pair = code_of_name(options.source), code_of_name(options.target)
        if (dictionary := service.glossaries.get(self.glossary_id).find(*pair)) is None:
            raise Refusal(400, f"The glossary has no entries from {pair[0]} into {pair[1]}.")
        return service.options(source, self.target_lang, await off_loop(lambda _: dictionary.terms))


class TranslateText(Translating):
    lists = ("text", "ignore_tags", "splitting_tags", "non_splitting_tags")

    text: Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1, examples=[["We have 5 dogs."]])]
    context: Annotated[str, Field(description="No effect, as the models read one sentence at a time.")] = ""
    split_sentences: Annotated[Literal["0", "1", "nonewlines"] | None, BeforeValidator(str)] = None
    preserve_formatting: Annotated[bool, Field(description="It always is.")] = True
    show_billed_characters: Annotated[bool, Field(description="They always are.")] = True
    model_type: Literal["latency_optimized", "prefer_quality_optimized"] | None = None
    tag_handling: Literal["html", "xml"] | None = None
    tag_handling_version: Literal["v1", "v2"] | None = None
    outline_detection: bool = True
    ignore_tags: TagNames = Field(default_factory=list)
    splitting_tags: TagNames = Field(default_factory=list)
    non_splitting_tags: TagNames = Field(default_factory=list)

    def format(self) -> TextFormat:
        """Also refuses the options that can't be honoured."""
        ignored, splitting, non_splitting = (
            frozenset(filter(None, (name.strip() for names in given for name in names.split(","))))
            for given in (self.ignore_tags, self.splitting_tags, self.non_splitting_tags)
        )
        joins_lines = self.split_sentences in ("0", "nonewlines")
        if self.tag_handling == "xml":
            return XmlOptions(
                ignore_tags=ignored,
                splitting_tags=splitting,
                non_splitting_tags=non_splitting,
                outline_detection=self.outline_detection,
                newline="wrap" if joins_lines else "boundary",
            )
        if ignored or splitting or non_splitting:
            raise Refusal(400, 'Lists of tags need tag_handling=xml. In HTML, use translate="no".')
        if self.tag_handling == "html" and self.split_sentences == "1" and any("\n" in t for t in self.text):
            raise Refusal(400, "In HTML, a line end doesn't end a sentence. Use split_sentences=nonewlines.")
        return self.tag_handling or ("across_lines" if joins_lines else "text")

    def has_several_sentences(self) -> bool:
        return any(len(sentences_of(" ".join(text.split()), None)) > 1 for text in self.text)


class TranslatedText(BaseModel):
    text: str
    detected_source_language: str
    billed_characters: int
    model_type_used: str | None = None
    flags: list[str]


class TranslatedTexts(BaseModel):
    translations: list[TranslatedText]


@router.post("/v2/translate", openapi_extra=takes(TranslateText), response_model_exclude_none=True)
@router.get("/v2/translate", include_in_schema=False, response_model_exclude_none=True)
async def translate_text(request: Request) -> TranslatedTexts:
    service, given = service_of(request), await read(request, TranslateText)
    texts, how = given.text, TextOptions(format=given.format())
    service.check_size(texts)
    with service.queue.place():
        options = await given.options(service)
        if given.split_sentences == "0" and await off_loop(lambda _: given.has_several_sentences()):
            raise Refusal(
                400, "With split_sentences=0, each text must be one sentence, as longer ones are split."
            )
        if options.source is None:
            pairs, has_tags = service.models.pairs(), given.tag_handling is not None
            sources = await off_loop(lambda _: detect_sources(texts, has_tags, str(options.target), pairs))
        else:
            sources = [options.source] * len(texts)
        results = await service.translate(texts, sources, options, how)
    return TranslatedTexts(
        translations=[
            TranslatedText(
                text=result.text,
                detected_source_language=deepl_code(code_of_name(source)),
                billed_characters=len(text),
                model_type_used=given.model_type and "latency_optimized",
                flags=result.flags,
            )
            for text, source, result in zip(texts, sources, results, strict=True)
        ]
    )


@router.get("/v2/usage")
@router.post("/v2/usage", include_in_schema=False)
async def usage(request: Request) -> dict[str, int]:
    """The characters that all clients have had translated since the server started."""
    await read(request, Parameters)
    return {"character_count": service_of(request).metrics.characters, "character_limit": _NO_LIMIT}


class UploadDocument(Translating):
    lists = ("column",)

    file: File
    encoding: Encoding = None
    column: Column = Field(default_factory=list)
    filename: Annotated[str | None, Field(examples=[None])] = None
    output_format: Annotated[str | None, Field(description="Only the file's own.", examples=[None])] = None


class NameDocument(Parameters):
    document_key: str


class FetchDocument(NameDocument):
    keep: bool = Field(False, description="seqedge's own: keep it until it is deleted or expires.")


class Handle(BaseModel):
    document_id: str
    document_key: str


class Status(BaseModel):
    document_id: str
    status: Literal["queued", "translating", "done", "error"]
    billed_characters: int | None = None
    error_message: str | None = None
    progress: float = Field(description="seqedge's own, like the rest: from 0 to 1.")
    source_lang: str | None = None
    flags: list[str]
    notices: list[str]
    more_notices: int


@router.post("/v2/document", openapi_extra=takes(UploadDocument))
async def upload_document(request: Request) -> Handle:
    service, given = service_of(request), await read(request, UploadDocument)
    options = await given.options(service)
    upload = await upload_of(request, given.file, given.encoding, given.column, given.filename)
    if given.output_format and format_by_extension(f"file.{given.output_format}") != format_by_extension(
        upload.name
    ):
        raise Refusal(400, "The parameter output_format must be the file's own format.")
    service.queue.check()
    document = service.documents.add(upload, options)
    return Handle(document_id=document.id, document_key=document.key)


@router.post("/v2/document/{id}", openapi_extra=takes(NameDocument), response_model_exclude_none=True)
@router.get("/v2/document/{id}", include_in_schema=False, response_model_exclude_none=True)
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
        more_notices=report.more_notices,
        source_lang=document.source and deepl_code(code_of_name(document.source)),
    )


@router.post("/v2/document/{id}/result", openapi_extra=takes(FetchDocument), response_class=Response)
@router.get("/v2/document/{id}/result", include_in_schema=False)
async def download_document(request: Request, id: str) -> Response:
    """Once only, unless `keep` is set: the server then forgets the document."""
    documents, given = service_of(request).documents, await read(request, FetchDocument)
    document = documents.get(id, given.document_key)
    if document.error:
        raise Refusal(400, document.error[1])
    if document.status != "done":
        raise Refusal(503, "The document is not ready.")
    document.awaited_until = 0
    if not given.keep:
        documents.remove(document)
    return attachment(document)


@router.delete("/v2/document/{id}", openapi_extra=takes(NameDocument), status_code=204)
async def delete_document(request: Request, id: str) -> None:
    """seqedge's own: stops the translation and forgets the document."""
    service_of(request).documents.remove(await _document(request, id))


async def _document(request: Request, id: str) -> Document:
    given = await read(request, NameDocument)
    return service_of(request).documents.get(id, given.document_key)


class BySide(Parameters):
    type: Literal["source", "target"] = "source"


class ByResource(Parameters):
    resource: Literal["translate_text", "translate_document", "glossary"]


@router.get("/v2/languages", openapi_extra=takes(BySide, in_query=True))
@router.post("/v2/languages", include_in_schema=False)
async def list_languages_v2(request: Request) -> list[dict[str, Any]]:
    given, pairs = await read(request, BySide), service_of(request).models.pairs()
    names, more = (
        (_sources(pairs), {}) if given.type == "source" else (_targets(pairs), {"supports_formality": False})
    )
    return [{"language": tag.upper(), "name": names[tag], **more} for tag in sorted(names)]


@router.get("/v3/languages", openapi_extra=takes(ByResource, in_query=True))
async def list_languages(request: Request) -> list[dict[str, Any]]:
    await read(request, ByResource)
    pairs = service_of(request).models.pairs()
    sources, targets = _sources(pairs), _names(_target_codes(pairs)) | _targets(pairs)
    return [
        {
            "lang": tag,
            "name": name,
            "status": "stable",
            "usable_as_source": tag in sources,
            "usable_as_target": tag in targets,
            "features": {feature: {"status": "stable"} for feature in ("glossary", "tag_handling")},
        }
        for tag, name in sorted((sources | targets).items())
    ]


def deepl_code(code: str) -> str:
    return "NB" if code == "no" else code.upper()


def _sources(pairs: Pairs) -> dict[str, str]:
    return _names(frozenset(pairs.targets))


def _targets(pairs: Pairs) -> dict[str, str]:
    names = {"zh-Hant": "Chinese (traditional)"} if "zh-Hant" in pairs.variants else {}
    for code, name in _names(_target_codes(pairs)).items():
        names |= _AS_TARGETS.get(code, {code: name})
    return names


def _target_codes(pairs: Pairs) -> frozenset[str]:
    return frozenset[str]().union(*pairs.targets.values())


def _names(codes: frozenset[str]) -> dict[str, str]:
    return {deepl_code(code).lower(): language_name(code) for code in codes}
