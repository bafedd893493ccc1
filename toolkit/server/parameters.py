"""What the routes of both APIs share: reading a request's parameters and key, and common replies.

Clients send parameters as JSON, as a form, or in the query.
"""

import re
import secrets
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, TypeVar
from urllib.parse import parse_qsl, quote

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError, WithJsonSchema
from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.responses import Response

from seqedge.server.documents import Document, Upload
from seqedge.server.errors import KeyRefusal, Refusal
from seqedge.server.service import MOST_TEXTS, service_of
from seqedge.server.settings import MEGABYTE

P = TypeVar("P", bound="Parameters")

Language = Annotated[str, Field(min_length=1, max_length=40, examples=["de"])]
File = Annotated[InstanceOf[UploadFile], WithJsonSchema({"type": "string", "format": "binary"})]
Encoding = Annotated[
    str | None,
    Field(
        pattern=r"^[A-Za-z0-9_-]{1,40}$", description="seqedge's own, for a file of text.", examples=["utf-8"]
    ),
]
Column = Annotated[
    list[str],
    Field(description="seqedge's own: the columns to translate in a CSV, TSV or JSON Lines file."),
]

_MOST_FIELDS = 2 * MOST_TEXTS
_KEY_FIELDS = ("api_key", "auth_key")
_KEY_PART = re.compile(rb'name="?(?:api|auth)_key"?\r\n(?:[^\r\n]{1,200}\r\n){0,3}\r\n([!-~]++)\r\n')
# A list of objects in a form, as deepl-node sends it: dictionaries[0].source_lang
_ITEM_FIELD = re.compile(r"(?P<list>\w+)\[(?P<index>[0-9]{1,4})\]\.(?P<field>\w+)")
_FORM, _MULTIPART, _JSON = "application/x-www-form-urlencoded", "multipart/form-data", "application/json"


class Parameters(BaseModel):
    model_config = ConfigDict(extra="ignore")
    lists: ClassVar[tuple[str, ...]] = ()  # fields that a form repeats


class _InMemory(MultiPartParser):
    spool_max_size = 0  # never moves a file to the disk


async def read(request: Request, kind: type[P]) -> P:
    """Checks the key too, so every route that needs one starts here."""
    values = await _values(request, kind.lists)
    check_key(request, [*early_keys(request), *(values.pop(name, None) for name in _KEY_FIELDS)])
    try:
        return kind.model_validate({name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])[:100]
        wording = {"missing": "is missing", "extra_forbidden": "is not supported"}.get(first["type"])
        cause = wording or "is not valid: " + first["msg"].removeprefix("Value error, ")
        raise Refusal(400, f"The parameter {name} {cause}.") from None


async def upload_of(
    request: Request, file: UploadFile, encoding: str | None, column: list[str], name: str | None = None
) -> Upload:
    data, limit = await file.read(), service_of(request).settings.max_file
    await file.close()
    if len(data) > limit * MEGABYTE:
        raise Refusal(413, f"The file is too large. The limit is {limit} MB.")
    return Upload.of(name or file.filename or "", data, encoding, list(filter(None, column)))


def takes(kind: type[Parameters], *, in_query: bool = False) -> dict[str, Any]:
    """A route's `openapi_extra`, as FastAPI can't describe parameters that it doesn't read itself."""
    schema = kind.model_json_schema()
    schema = _inlined(schema, schema.pop("$defs", {}))
    if in_query:
        required = schema.get("required", ())
        fields = schema["properties"].items()
        return {
            "parameters": [
                {"name": n, "in": "query", "required": n in required, "schema": s} for n, s in fields
            ]
        }
    media = [_MULTIPART] if "file" in kind.model_fields else [_JSON, _FORM]
    return {"requestBody": {"required": True, "content": {name: {"schema": schema} for name in media}}}


async def _values(request: Request, lists: tuple[str, ...]) -> dict[str, Any]:
    media = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    query = _fields(request.scope["query_string"])
    if media == _MULTIPART:
        limit = service_of(request).settings.max_file * MEGABYTE
        parser = _InMemory(
            request.headers, request.stream(), max_files=1, max_fields=_MOST_FIELDS, max_part_size=limit
        )
        try:
            return _gathered([*query, *(await parser.parse()).multi_items()], lists)
        except MultiPartException as error:
            raise Refusal(400, error.message) from None
    body = await request.body()
    if not body or not (media == _JSON or media.endswith("+json")):
        return _gathered([*query, *_fields(body)], lists)
    try:
        values = from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_strings=False)
    except ValueError as error:
        raise Refusal(400, f"The body is not valid JSON: {error}.") from None
    if not isinstance(values, dict):
        raise Refusal(400, "The body must be a JSON object.")
    return _gathered(query, lists) | values


def _fields(encoded: bytes) -> list[tuple[str, str]]:
    try:
        return parse_qsl(
            encoded.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS
        )
    except UnicodeError:
        raise Refusal(400, "The parameters are not in UTF-8.") from None
    except ValueError:
        raise Refusal(413, f"A request may have {_MOST_FIELDS:,} fields.") from None


def _gathered(fields: Iterable[tuple[str, object]], lists: tuple[str, ...]) -> dict[str, Any]:
    """A form has no null, so an empty field counts as left out."""
    values: dict[str, Any] = {}
    items: dict[str, dict[int, dict[str, object]]] = {}
    for name, value in fields:
        if name in lists:
            values.setdefault(name, []).append(value)
        elif item := _ITEM_FIELD.fullmatch(name):
            items.setdefault(item["list"], {}).setdefault(int(item["index"]), {})[item["field"]] = value
        elif value != "" and values.setdefault(name, value) != value:
            raise Refusal(400, f"The parameter {name[:100]} is given twice.")
    return values | {name: [own[index] for index in sorted(own)] for name, own in items.items()}


def early_keys(request: Request, start: bytes = b"") -> list[object]:
    """The keys that come before the whole body: in the head, or in the `start` of a multipart form."""
    scheme, _, in_header = request.headers.get("authorization", "").partition(" ")
    return [
        *([] if scheme.lower() == "basic" else [in_header.strip()]),  # that would be a proxy's
        *(request.query_params.get(name) for name in _KEY_FIELDS),
        *(key.decode() for key in _KEY_PART.findall(start)),
    ]


def check_key(request: Request, keys: Iterable[object]) -> None:
    key, given = service_of(request).settings.api_key, list(filter(None, keys))
    if key and not any(
        isinstance(each, str) and secrets.compare_digest(each.encode(), key.encode()) for each in given
    ):
        # LibreTranslate counts a missing key as a missing parameter.
        is_missing = not given and request.scope["path"] in ("/translate", "/detect", "/translate_file")
        message = "The API key is wrong." if given else "This server needs an API key."
        raise KeyRefusal(400 if is_missing else 403, message)


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {name: _inlined(value, definitions) for name, value in schema.items()}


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
