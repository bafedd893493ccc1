"""DeepL's API: the lists of languages."""

from typing import Any, Literal

from fastapi import APIRouter, Request

from seqedge.runtime.languages.codes import language_name
from seqedge.server.api.replies import errors_in
from seqedge.server.http.parameters import Parameters, read, takes
from seqedge.server.models.pairs import Pairs
from seqedge.server.service import service_of

router = APIRouter(tags=["DeepL"], responses=errors_in("message"))

# DeepL's clients refuse EN and PT as targets.
_AS_TARGETS = {
    "en": {"en-GB": "English (British)", "en-US": "English (American)"},
    "pt": {"pt-BR": "Portuguese (Brazilian)", "pt-PT": "Portuguese (European)"},
    "zh": {"zh": "Chinese", "zh-Hans": "Chinese (simplified)"},
}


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
