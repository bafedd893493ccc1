"""DeepL's API: glossaries. Version 2 has one pair of languages in each, and version 3 any number."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, Field

from seqedge.runtime.languages.variants import code_of_name
from seqedge.server.errors import Refusal
from seqedge.server.glossaries import Dictionary, StoredGlossary, read_entries
from seqedge.server.parameters import Language, Parameters, errors_in, read, takes
from seqedge.server.service import Service, service_of
from seqedge.server.work import off_loop

T = TypeVar("T")

router = APIRouter(tags=["DeepL glossaries"], responses=errors_in("message"))

Name = Annotated[str, Field(min_length=1, max_length=1024, examples=["Products"])]
Record = dict[str, Any]


class NamePair(Parameters):
    source_lang: Annotated[Language, Field(examples=["en"])]
    target_lang: Language

    def codes(self, service: Service) -> tuple[str, str]:
        tag = service.models.pairs().tag
        return code_of_name(tag(self.source_lang)), code_of_name(tag(self.target_lang))


class Entries(NamePair):
    entries: Annotated[str, Field(examples=["dog\tHund"])]
    entries_format: Literal["tsv", "csv"] = "tsv"

    def dictionary(self, service: Service) -> Dictionary:
        codes = self.codes(service)
        service.models.pairs().require(*codes)
        return Dictionary(*codes, read_entries(self.entries, self.entries_format, codes))


class CreateWithOnePair(Entries):
    name: Name


class Create(Parameters):
    name: Name
    dictionaries: Annotated[list[Entries], Field(min_length=1)]


class Update(Parameters):
    model_config = ConfigDict(extra="forbid")  # or a misspelt field would change nothing, and report success

    name: Name | None = None
    dictionaries: list[Entries] = Field(default_factory=list)


@router.get("/v2/glossary-language-pairs")
async def glossary_pairs(request: Request) -> Record:
    targets = (await _service(request)).models.pairs().targets
    pairs = ((source, target) for source in sorted(targets) for target in sorted(targets[source]))
    return {
        "supported_languages": [{"source_lang": source, "target_lang": target} for source, target in pairs]
    }


@router.post("/v2/glossaries", openapi_extra=takes(CreateWithOnePair), status_code=201)
async def create_glossary_v2(request: Request) -> Record:
    given = await read(request, CreateWithOnePair)
    return _record_v2(await _create(service_of(request), given.name, [given]))


@router.get("/v2/glossaries")
async def list_glossaries_v2(request: Request) -> Record:
    stored = (await _service(request)).glossaries.all()
    return {"glossaries": [_record_v2(glossary) for glossary in stored if len(glossary.dictionaries) == 1]}


@router.get("/v2/glossaries/{id}")
async def get_glossary_v2(request: Request, id: str) -> Record:
    return _record_v2((await _service(request)).glossaries.get(id))


@router.get("/v2/glossaries/{id}/entries", response_class=Response)
async def get_entries_v2(request: Request, id: str) -> Response:
    glossary = (await _service(request)).glossaries.get(id)
    return Response(_only_dictionary(glossary).tsv, media_type="text/tab-separated-values")


@router.delete("/v2/glossaries/{id}", status_code=204)
@router.delete("/v3/glossaries/{id}", status_code=204)
async def delete_glossary(request: Request, id: str) -> None:
    service = await _service(request)
    await _queued(service, lambda: service.glossaries.remove(id))


@router.post("/v3/glossaries", openapi_extra=takes(Create), status_code=201)
async def create_glossary(request: Request) -> Record:
    given = await read(request, Create)
    return _record(await _create(service_of(request), given.name, given.dictionaries))


@router.get("/v3/glossaries")
async def list_glossaries(request: Request) -> Record:
    return {"glossaries": list(map(_record, (await _service(request)).glossaries.all()))}


@router.get("/v3/glossaries/{id}")
async def get_glossary(request: Request, id: str) -> Record:
    return _record((await _service(request)).glossaries.get(id))


@router.patch("/v3/glossaries/{id}", openapi_extra=takes(Update))
async def update_glossary(request: Request, id: str) -> Record:
    """New entries are added to those that the pair has."""
    service, given = service_of(request), await read(request, Update)

    def edit(old: StoredGlossary) -> StoredGlossary:
        added = (entries.dictionary(service) for entries in given.dictionaries)
        return replace(old, name=given.name or old.name, dictionaries=_merged([*old.dictionaries, *added]))

    return _record(await _queued(service, lambda: service.glossaries.change(id, edit)))


@router.get("/v3/glossaries/{id}/entries", openapi_extra=takes(NamePair, in_query=True))
async def get_entries(request: Request, id: str) -> Record:
    service, given = service_of(request), await read(request, NamePair)
    dictionary = _dictionary(service.glossaries.get(id), given.codes(service))
    return {"dictionaries": [_summary(dictionary) | {"entries": dictionary.tsv, "entries_format": "tsv"}]}


@router.put("/v3/glossaries/{id}/dictionaries", openapi_extra=takes(Entries))
async def replace_dictionary(request: Request, id: str) -> Record:
    service, given = service_of(request), await read(request, Entries)
    codes = given.codes(service)

    def edit(old: StoredGlossary) -> StoredGlossary:
        return replace(old, dictionaries=(*_without(old, old.find(*codes)), given.dictionary(service)))

    return _summary(_dictionary(await _queued(service, lambda: service.glossaries.change(id, edit)), codes))


@router.delete(
    "/v3/glossaries/{id}/dictionaries", openapi_extra=takes(NamePair, in_query=True), status_code=204
)
async def delete_dictionary(request: Request, id: str) -> None:
    service, given = service_of(request), await read(request, NamePair)
    codes = given.codes(service)

    def edit(old: StoredGlossary) -> StoredGlossary:
        return replace(old, dictionaries=_without(old, _dictionary(old, codes)))

    await _queued(service, lambda: service.glossaries.change(id, edit))


async def _service(request: Request) -> Service:
    """For a route that takes nothing but the key."""
    await read(request, Parameters)
    return service_of(request)


async def _queued(service: Service, work: Callable[[], T]) -> T:
    with service.queue.place():
        return await off_loop(lambda _: work())


async def _create(service: Service, name: str, given: list[Entries]) -> StoredGlossary:
    dictionaries = (entries.dictionary(service) for entries in given)
    return await _queued(service, lambda: service.glossaries.add(StoredGlossary(name, _merged(dictionaries))))


def _merged(dictionaries: Iterable[Dictionary]) -> tuple[Dictionary, ...]:
    by_pair: dict[tuple[str, str], dict[str, str]] = {}
    for dictionary in dictionaries:
        by_pair.setdefault((dictionary.source, dictionary.target), {}).update(dictionary.entries)
    return tuple(Dictionary(*pair, entries) for pair, entries in by_pair.items())


def _without(glossary: StoredGlossary, dictionary: Dictionary | None) -> tuple[Dictionary, ...]:
    return tuple(own for own in glossary.dictionaries if own is not dictionary)


def _dictionary(glossary: StoredGlossary, codes: tuple[str, str]) -> Dictionary:
    if (dictionary := glossary.find(*codes)) is None:
        raise Refusal(404, "The glossary has no entries for these languages.")
    return dictionary


def _only_dictionary(glossary: StoredGlossary) -> Dictionary:
    if len(glossary.dictionaries) != 1:
        raise Refusal(400, "The glossary doesn't have exactly one pair of languages. Use /v3/glossaries.")
    return glossary.dictionaries[0]


def _summary(dictionary: Dictionary) -> Record:
    count = len(dictionary.entries)
    return {"source_lang": dictionary.source, "target_lang": dictionary.target, "entry_count": count}


def _heading(glossary: StoredGlossary) -> Record:
    return {"glossary_id": glossary.id, "name": glossary.name, "creation_time": glossary.created}


def _record_v2(glossary: StoredGlossary) -> Record:
    return _heading(glossary) | _summary(_only_dictionary(glossary)) | {"ready": True}


def _record(glossary: StoredGlossary) -> Record:
    return _heading(glossary) | {"dictionaries": list(map(_summary, glossary.dictionaries))}
