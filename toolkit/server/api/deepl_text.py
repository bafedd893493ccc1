"""DeepL's API: texts and usage."""

from typing import Annotated, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from seqedge.runtime.languages.variants import code_of_name
from seqedge.server.api.deepl_languages import deepl_code
from seqedge.server.api.replies import errors_in
from seqedge.server.errors import Refusal
from seqedge.server.http.parameters import Language, Parameters, read, takes
from seqedge.server.service import Service, service_of
from seqedge.server.work.detection import detect_sources
from seqedge.server.work.doubts import sentences_of
from seqedge.server.work.queue import off_loop
from seqedge.server.work.texts import TextFormat, TextOptions
from seqedge.server.work.xml_text import XmlOptions
from seqedge.translation.options import TranslateOptions

router = APIRouter(prefix="/v2", tags=["DeepL"], responses=errors_in("message"))

_NO_LIMIT = 10**12  # what DeepL reports for an account without one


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
    context: Annotated[str, Field(description="Must be empty: the models read one sentence at a time.")] = ""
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
        if self.context.strip():
            raise Refusal(
                400, "The parameter context is not supported: the models read one sentence at a time."
            )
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


@router.post("/translate", openapi_extra=takes(TranslateText), response_model_exclude_none=True)
@router.get("/translate", include_in_schema=False, response_model_exclude_none=True)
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


@router.get("/usage")
@router.post("/usage", include_in_schema=False)
async def usage(request: Request) -> dict[str, int]:
    """The characters that all clients have had translated since the server started."""
    await read(request, Parameters)
    return {"character_count": service_of(request).metrics.characters, "character_limit": _NO_LIMIT}
