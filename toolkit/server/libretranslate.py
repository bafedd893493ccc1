"""LibreTranslate's API."""

from pathlib import PurePath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from seqedge.runtime.languages.codes import language_name
from seqedge.server.documents import EXTENSIONS, TABLE_EXTENSIONS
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
from seqedge.server.service import service_of
from seqedge.server.texts import Detected, Doubt, TextOptions, detect_source, pieces_of
from seqedge.server.work import off_loop
from seqedge.translation.languages import detect_preferring

router = APIRouter(tags=["LibreTranslate"], responses=errors_in("error"))

_OWN_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}
_LISTED_AS = {"zh": "zh-Hans"}
_NAMES = {"zh-Hant": "Chinese (traditional)", "pt-BR": "Portuguese (Brazil)"}

Text = Annotated[str, Field(min_length=1, examples=["We have 5 dogs."])]
Source = Annotated[Language, Field(description="A language, or auto.", examples=["en"])]


class Translate(Parameters):
    q: Text | Annotated[list[str], Field(min_length=1)]
    source: Source
    target: Language
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, le=10)
    doubts: bool = Field(False, description="seqedge's own: say where in a plain text its flags apply.")


class Split(Parameters):
    q: Text
    source: Source
    target: Language


class Detect(Parameters):
    q: Text


class TranslateFile(Parameters):
    lists = ("column",)

    file: File
    encoding: Encoding = None
    column: Column = Field(default_factory=list)
    source: Source
    target: Language


class DetectedLanguage(BaseModel):
    confidence: float
    language: str


class Translated(BaseModel):
    """For a list of texts, each field is a list."""

    translatedText: str | list[str]
    detectedLanguage: DetectedLanguage | list[DetectedLanguage] | None = None
    alternatives: list[str] | list[list[str]] | None = None
    flags: list[str] | list[list[str]]
    doubts: list[Doubt] | list[list[Doubt]] | None = None
    alternativeDoubts: list[list[Doubt]] | list[list[list[Doubt]]] | None = None


class Sentences(BaseModel):
    sentences: list[str]
    detectedLanguage: DetectedLanguage | None = None


class TranslatedFile(BaseModel):
    translatedFileUrl: str
    flags: list[str]
    notices: list[str]
    more_notices: int


class ListedLanguage(BaseModel):
    code: str
    name: str
    targets: list[str]


@router.post("/translate", openapi_extra=takes(Translate), response_model_exclude_none=True)
async def translate(request: Request) -> Translated:
    service, given = service_of(request), await read(request, Translate)
    texts = [given.q] if isinstance(given.q, str) else given.q
    service.check_size(texts)
    options = service.options(*_languages(given.source, given.target))
    how = TextOptions(format=given.format, alternatives=given.alternatives, doubts=given.doubts)
    fields: dict[str, list[Any]] = {}
    with service.queue.place():
        if (source := options.source) is None:
            pairs, has_tags, target = service.models.pairs(), given.format == "html", str(options.target)
            detected = await off_loop(lambda _: detect_source("\n".join(texts), has_tags, target, pairs))
            source, fields["detectedLanguage"] = detected.language, [_shown(detected)] * len(texts)
        results = await service.translate(texts, [source] * len(texts), options, how)
    fields["translatedText"] = [result.text for result in results]
    fields["flags"] = [result.flags for result in results]
    if given.alternatives:
        fields["alternatives"] = [result.alternatives for result in results]
    if given.doubts and given.format == "text":
        fields["doubts"] = [result.doubts for result in results]
        if given.alternatives:
            fields["alternativeDoubts"] = [result.alternative_doubts for result in results]
    shaped: dict[str, Any] = {
        name: each[0] if isinstance(given.q, str) else each for name, each in fields.items()
    }
    return Translated(**shaped)


@router.post("/sentences", openapi_extra=takes(Split), response_model_exclude_none=True)
async def sentences(request: Request) -> Sentences:
    """seqedge's own: pieces that add up to the text, for a client that translates them a few at a time."""
    service, given = service_of(request), await read(request, Split)
    service.check_size([given.q])
    options, pairs = service.options(*_languages(given.source, given.target)), service.models.pairs()

    def split(_: object) -> Sentences:
        if options.source:
            return Sentences(sentences=pieces_of(given.q, options.source))
        detected = detect_source(given.q, False, str(options.target), pairs)
        return Sentences(sentences=pieces_of(given.q, detected.language), detectedLanguage=_shown(detected))

    with service.queue.place():
        return await off_loop(split)


@router.post("/detect", openapi_extra=takes(Detect))
async def detect(request: Request) -> list[DetectedLanguage]:
    service, given = service_of(request), await read(request, Detect)
    service.check_size([given.q])
    pairs = service.models.pairs()
    with service.queue.place():
        found = await off_loop(lambda _: detect_preferring(given.q, pairs.languages))
    return [_shown(Detected(str(found.language), found.confidence))]


@router.get("/languages")
@router.post("/languages", include_in_schema=False)  # as Argos Translate asks
async def languages(request: Request) -> list[ListedLanguage]:
    pairs = service_of(request).models.pairs()
    listed = [
        ListedLanguage(code=tag, name=_name(tag, code), targets=_targets(code, pairs))
        for code in pairs.languages
        for tag in _tags(code, pairs)
    ]
    return sorted(listed, key=lambda language: language.name)


@router.post("/translate_file", openapi_extra=takes(TranslateFile))
async def translate_file(request: Request) -> TranslatedFile:
    service, given = service_of(request), await read(request, TranslateFile)
    options = service.options(*_languages(given.source, given.target))
    upload = await upload_of(request, given.file, given.encoding, given.column)
    service.queue.check()
    document = service.documents.add(upload, options)
    await service.documents.wait_for(document)
    name = PurePath(upload.name)
    document.name = f"{name.stem}_{options.target}{name.suffix}"
    # The address holds no part of the file's name, which a proxy would log.
    url = request.url_for("download_file", name=f"{document.id}.{document.key}{name.suffix}")
    report = document.report
    return TranslatedFile(
        translatedFileUrl=str(url),
        flags=list(report.flags),
        notices=report.notices,
        more_notices=report.more_notices,
    )


@router.get("/download_file/{name}", response_class=Response)
async def download_file(request: Request, name: str) -> Response:
    id, key, *_ = f"{name}.".split(".")
    document = service_of(request).documents.get(id, key)
    if document.status != "done":
        raise Refusal(404, "The document is not translated.")
    document.awaited_until = 0
    return attachment(document)


@router.get("/frontend/settings")
async def frontend_settings(request: Request) -> dict[str, Any]:
    service = service_of(request)
    settings, target = service.settings, service.default_target()
    return {
        "charLimit": settings.max_characters,
        "frontendTimeout": 500,
        "apiKeys": settings.api_key is not None,
        "keyRequired": settings.api_key is not None,
        "suggestions": False,
        "filesTranslation": True,
        "supportedFilesFormat": EXTENSIONS,
        "language": {
            "source": {"code": "auto", "name": "Auto Detect"},
            "target": {"code": _LISTED_AS.get(target, target), "name": language_name(target)},
        },
        "fileMegabytes": settings.max_file,
        "tableFormats": TABLE_EXTENSIONS,
    }


@router.post("/suggest", include_in_schema=False)
async def suggest() -> None:
    raise Refusal(403, "This server takes no suggestions.")


def _languages(source: str, target: str) -> tuple[str | None, str]:
    source, target = (_OWN_CODES.get(name.lower(), name) for name in (source, target))
    return None if source.lower() == "auto" else source, target


def _shown(detected: Detected) -> DetectedLanguage:
    language = _LISTED_AS.get(detected.language, detected.language)
    return DetectedLanguage(confidence=round(100 * detected.confidence, 1), language=language)


def _tags(code: str, pairs: Pairs) -> list[str]:
    return [_LISTED_AS.get(code, code), *(tag for tag in pairs.variants if tag.startswith(f"{code}-"))]


def _targets(code: str, pairs: Pairs) -> list[str]:
    return sorted(tag for target in pairs.targets.get(code, ()) for tag in _tags(target, pairs))


def _name(tag: str, code: str) -> str:
    return _NAMES.get(tag) or language_name(code)
