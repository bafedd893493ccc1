"""Approved translations from a TMX, PO or XLIFF file."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import polib

from seqedge.documents import limits
from seqedge.documents.formats.po import declared_charset
from seqedge.documents.source import MalformedError, Source, known_language
from seqedge.documents.xml import XML_LANG, Element, local_name, parse_xml
from seqedge.runtime.errors import InputError
from seqedge.translation.memory import Memory

MAX_MEMORY_BYTES = 500 * limits.MEGABYTE

# A translation in one of these states of XLIFF still waits for a person.
_UNAPPROVED = ("new", "needs-", "initial", "seqedge:")
_OTHER_FORMAT = "a translation memory must be TMX, PO or XLIFF"

Entries = Iterator[tuple[str, str]]
Languages = tuple[str | None, str | None]  # the source's and the target's tags, such as en and pt-BR


def read_memory(path: str | PathLike[str], languages: Languages) -> Memory:
    """Of two translations of one source, the later counts."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(min(Path(path).stat().st_size or MAX_MEMORY_BYTES, MAX_MEMORY_BYTES) + 1)
    except OSError as error:
        raise InputError(f"Can't read the translation memory {path}: {error.strerror}.") from None
    if len(data) > MAX_MEMORY_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_MEMORY_BYTES // limits.MEGABYTE} MB, which is the limit."
        )
    is_po = Path(path).suffix.lower() in (".po", ".pot")
    try:
        memory = Memory(dict(_po(data, str(path), languages) if is_po else _xml(data, languages)))
    except MalformedError as error:
        raise InputError(f"{path}{f':{error.line}' if error.line else ''}: {error}.") from None
    if not memory.translations:
        pair = " into ".join(language or "any language" for language in languages)
        raise InputError(f"The translation memory {path} holds no approved translation from {pair}.")
    return memory


def _po(data: bytes, name: str, languages: Languages) -> Entries:
    text = Source(data, name, known_language(languages[1])).text(declared_charset(data))
    try:
        # The line end keeps polib from taking the text for a file's name.
        catalogue = polib.pofile("\n" + text, encoding="utf-8")
    except (OSError, ValueError) as error:
        raise MalformedError(f"not a valid PO file: {error}") from None
    if not _fit(catalogue.metadata.get("Language"), languages[1]):
        return
    # An entry without a context comes last, and so counts.
    for entry in sorted(catalogue.translated_entries(), key=lambda entry: not entry.msgctxt):
        yield entry.msgid, entry.msgstr or entry.msgstr_plural[0]
        if len(entry.msgstr_plural) == 2:
            yield entry.msgid_plural, entry.msgstr_plural[1]


def _xml(data: bytes, languages: Languages) -> Entries:
    if b"<" not in data[:100]:
        raise MalformedError(_OTHER_FORMAT)
    root = parse_xml(data.lstrip())
    if local_name(root) not in ("tmx", "xliff"):
        raise MalformedError(_OTHER_FORMAT)
    return (_tmx if local_name(root) == "tmx" else _xliff)(root, languages)


def _tmx(root: Element, languages: Languages) -> Entries:
    header = root.find("{*}header")
    usual_source = languages[0] or (None if header is None else header.get("srclang"))
    for unit in root.iter("{*}tu"):
        texts = {
            variant.get(XML_LANG) or variant.get("lang") or "": _text(variant.find("{*}seg"))
            for variant in unit.iterfind("{*}tuv")
        }
        source = max(texts, key=lambda tag: _fit(tag, usual_source), default="")
        target = max(texts.keys() - {source}, key=lambda tag: (_fit(tag, languages[1]), tag), default="")
        if target and _fit(source, usual_source) and _fit(target, languages[1]):
            yield texts[source], texts[target]


def _xliff(root: Element, languages: Languages) -> Entries:
    for file in root.iter("{*}file"):
        source = file.get("source-language") or root.get("srcLang")
        target = file.get("target-language") or root.get("trgLang")
        if not (_fit(source, languages[0]) and _fit(target, languages[1])):
            continue
        for unit in file.iter("{*}trans-unit", "{*}segment"):
            translation = unit.find("{*}target")
            if translation is None or unit.get("approved") == "no":
                continue
            states = unit.get("state", ""), unit.get("subState", ""), translation.get("state", "")
            if not any(state.startswith(_UNAPPROVED) for state in states):
                yield _text(unit.find("{*}source")), _text(translation)


def _text(element: Element | None) -> str:
    """With each inline code as the program spells it."""
    if element is None:
        return ""
    spelt = element.get("equiv-text") or element.get("equiv") if local_name(element) in ("x", "ph") else None
    inner = "".join((_text(child) if local_name(child) else "") + (child.tail or "") for child in element)
    return spelt or (element.text or "") + inner


def _fit(tag: str | None, wanted: str | None) -> int:
    """0 for another language or variant, 2 for the very tag, and 1 where either says less than the other."""
    ours, theirs = (name.lower().replace("_", "-").split("-") for name in (tag or "", wanted or ""))
    if None in (codes := (known_language(tag), known_language(wanted))):
        return 1
    if codes[0] != codes[1] or (ours[1:] and theirs[1:] and not {*ours[1:]} & {*theirs[1:]}):
        return 0
    return 2 if ours[1:] == theirs[1:] else 1
