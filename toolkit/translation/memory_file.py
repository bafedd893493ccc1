"""Approved translations from a TMX, PO or XLIFF file."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from os import PathLike
from pathlib import Path

from seqedge.formats import limits
from seqedge.formats.catalogues.plurals import declared_forms, forms_of
from seqedge.formats.catalogues.po import declared_charset
from seqedge.formats.catalogues.po_file import header_field, parse_po
from seqedge.formats.source import MalformedError, Source, known_language, language_tag
from seqedge.formats.xml import XML_LANG, Element, local_name, parse_xml
from seqedge.io.streams import read_whole
from seqedge.runtime.errors import InputError
from seqedge.translation.memory import UNNAMED, Memory, qualified

MAX_MEMORY_BYTES = 500 * limits.MEGABYTE

# A translation in one of these states of XLIFF still waits for a person.
_UNAPPROVED = ("new", "needs-", "initial", "seqedge:")
_OTHER_FORMAT = "a translation memory must be TMX, PO or XLIFF"
_ESCAPED_BYTE = re.compile(r"[\udc80-\udcff]")  # as PO's \344 is read, which no other format can hold
_PAIRED_CODES = ("bpt", "ept", "it", "ut", "bx", "ex", "sc", "ec")  # they hold formatting, such as RTF's {\b
_LONE_CODES = ("x", "ph")

Entries = Iterator[tuple[int, str, str]]  # a rank, a source and its translation
Languages = tuple[str | None, str | None]  # the source's and the target's tags, such as en and pt-BR


def read_memory(path: str | PathLike[str], languages: Languages) -> Memory:
    """Of two translations of one source, that of the higher rank counts, and else the later."""
    data = read_whole(Path(path), MAX_MEMORY_BYTES, "the translation memory ")
    is_po = Path(path).suffix.lower() in (".po", ".pot") or re.match(rb"[^<\w]*(?:#|msgid\b)", data[:100])
    try:
        entries = _po(data, str(path), languages) if is_po else _xml(data, languages)
        memory = Memory({source: text for _, source, text in sorted(entries, key=lambda entry: entry[0])})
    except MalformedError as error:
        raise InputError(f"{path}{f':{error.line}' if error.line else ''}: {error}.") from None
    if not memory.translations:
        pair = " into ".join(language or "any language" for language in languages)
        raise InputError(
            f"The translation memory {path} holds no approved translation from {pair}. "
            "Check `source` and `target`, or choose another memory."
        )
    return memory


def _po(data: bytes, name: str, languages: Languages) -> Entries:
    text = Source(data, name, known_language(languages[1])).text(declared_charset(data))
    root = parse_po(text)
    if not _fit(header_field(root, "Language"), languages[1]):
        return
    rule = declared_forms(header_field(root, "Plural-Forms") or "")
    rule = rule or forms_of((languages[1] or "").replace("-", "_"))
    # The counts that a message's forms are looked up with, whether they are gettext's or CLDR's.
    counts = sorted({0, 1, 2, 3, 5, 7, *(rule.example(form) or 0 for form in range(rule.count))})
    for entry in (node.data for node in root.children or ()):
        if entry.is_header or entry.is_obsolete or "fuzzy" in entry.flags or not all(entry.forms.values()):
            continue
        singular, context = entry.fields["msgid"], entry.fields.get("msgctxt", "")
        found: list[tuple[str, int | None, int]] = [(singular, None, 0)]  # a source, a count and its form
        if entry.is_plural:
            plural = entry.fields["msgid_plural"]
            found = [(source, count, rule.form(count)) for source in (singular, plural) for count in counts]
            found += [(plural, None, rule.count - 1), (singular, None, rule.form(1))]
        for source, count, form in found:
            if (translation := entry.forms.get(form)) and not _ESCAPED_BYTE.search(translation):
                yield int(not (context or entry.is_plural)), qualified(source, "", count), translation
                if context:
                    yield 1, qualified(source, context, count), translation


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
        segments = {
            variant.get(XML_LANG) or variant.get("lang") or "": variant.find("{*}seg")
            for variant in unit.iterfind("{*}tuv")
        }
        tags = [tag for tag in segments if known_language(tag)]
        # Where a language isn't known, the other one chooses first.
        if known_language(usual_source):
            source = max(tags, key=lambda tag: _fit(tag, usual_source), default="")
        else:
            source = min(tags, key=lambda tag: _fit(tag, languages[1]), default="")
        target = max({*tags} - {source}, key=lambda tag: (_fit(tag, languages[1]), tag), default="")
        if target and _fit(source, usual_source):
            yield from _unit(segments[source], segments[target], _fit(target, languages[1]))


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
                yield from _unit(unit.find("{*}source"), translation, _fit(target, languages[1]))


def _unit(source: Element | None, target: Element | None, fit: int) -> Entries:
    """A unit with formatting codes is entered twice: as a program spells it, and as bare text."""
    if source is None or target is None or not fit:
        return
    if not (len(source) or len(target)):
        yield 2 * fit, source.text or "", target.text or ""
        return
    # Some tools spell out a code only in the source, and give the target just its id.
    known = {code.get("id"): _spelling(code) for code in _codes(source, _LONE_CODES) if code.get("id")}

    def spell(code: Element) -> str:
        return known.get(code.get("id")) or _spelling(code) or UNNAMED * (local_name(code) in _LONE_CODES)

    def signature(segment: Element, names: tuple[str, ...]) -> tuple[list[str], list[str | None]]:
        """Codes without a spelling are told apart by their order alone."""
        codes = _codes(segment, names)
        unnamed = [code.get("id") or code.get("x") for code in codes if spell(code) == UNNAMED]
        return sorted(filter(None, map(spell, codes))), unnamed if len(unnamed) > 1 else []

    for rank, names in enumerate((_LONE_CODES, _LONE_CODES + _PAIRED_CODES), 2 * fit - 1):
        if signature(source, names) == signature(target, names):
            yield rank, _text(source, names, spell), _text(target, names, spell)


def _codes(segment: Element, names: tuple[str, ...]) -> list[Element]:
    return list(segment.iter(*(f"{{*}}{name}" for name in names)))


def _spelling(code: Element) -> str:
    return code.get("equiv-text") or code.get("equiv") or str(code.xpath("string()"))


def _text(element: Element, names: tuple[str, ...], spell: Callable[[Element], str]) -> str:
    """With the inline codes of these `names` spelt out, and the others left out."""
    parts = [element.text or ""]
    for child in element:
        if (name := local_name(child)) in names:
            parts.append(spell(child))
        elif name and name not in _PAIRED_CODES:
            parts.append(_text(child, names, spell))
        parts.append(child.tail or "")
    return "".join(parts)


@cache
def _fit(tag: str | None, wanted: str | None) -> int:
    """0 for another language, script or region, and else the higher the closer to the `wanted` tag."""
    if not (tag and wanted and known_language(tag) and known_language(wanted)):
        return 1
    (*ours, region, _), (*theirs, wanted_region, likely_region) = _subtags(tag), _subtags(wanted)
    if ours != theirs or (region and wanted_region and region != wanted_region):
        return 0
    return 3 if region == wanted_region else 2 if region in ("", likely_region) else 1


def _subtags(tag: str) -> tuple[str, str, str, str]:
    """The language, its script, the region as named, and the likely region: zh, Hant, "", TW for zh-Hant."""
    from babel.core import get_global

    language, *named = str(language_tag(known_language(tag), tag.replace("@latin", "-Latn"))).split("-")
    script = next((subtag for subtag in named if len(subtag) == 4), "")
    region = next((subtag for subtag in named if len(subtag) < 4), "")
    likely = get_global("likely_subtags")
    full = likely.get("_".join([language, *named])) or likely.get(language) or "__"
    _, likely_script, likely_region = full.split("_")
    return language, script or likely_script, region, likely_region
