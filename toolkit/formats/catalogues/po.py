"""gettext catalogues and templates. Only the header and the entries that change are rewritten."""

import re
from collections.abc import Callable
from dataclasses import replace

from seqedge.formats.catalogues.catalogue import Catalogue
from seqedge.formats.catalogues.merge import Existing, Key, with_state
from seqedge.formats.catalogues.message import Message, MessageSyntax
from seqedge.formats.catalogues.placeholders import forbids_translation, is_id, shows_number
from seqedge.formats.catalogues.po_file import (
    PoEntry,
    escaped,
    header_field,
    parse_po,
    plural_forms,
    set_header_fields,
    share_header,
)
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.source import known_language

_CHARSET = re.compile(
    rb'(?im)(?:^|(?<=\r))(?:msgstr)?[ \t]*"[^\r\n]{0,2000}?Content-Type:[^"\\]{0,80}?charset=([\w.:-]+)'
)
_PRINTF_FLAG = re.compile(r"(?:c|objc|python|php|perl|javascript|awk|lua|ruby|tcl|java-printf)-format")
_CREDITS = ("NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS")  # KDE's contexts


def declared_charset(data: bytes) -> str | None:
    """The encoding that a catalogue's header names. A template's header has a placeholder there."""
    declared = _CHARSET.search(data)
    return declared[1].decode() if declared and declared[1].upper() != b"CHARSET" else None


def translate(catalogue: Catalogue) -> bytes:
    source, existing = catalogue.trees(lambda file: parse_po(file.text(declared_charset(file.data))))
    if existing:
        share_header(existing, source)
    entries = _Entries(catalogue, source, existing)
    root = catalogue.merged(source, existing, entries)
    fields = {"Content-Type": "text/plain; charset=UTF-8"}
    if entries.has_work:
        if entries.given:
            catalogue.source.check_existing_translations(header_field(source, "Language"))
        if existing and _translated(existing):
            catalogue.check_language(header_field(existing, "Language"))
        fields["Plural-Forms"] = str(entries.forms)
        if catalogue.source.target:
            fields["Language"] = catalogue.locale(header_field(root, "Language"), "_")
    catalogue.run()
    if not catalogue.is_unchanged(root.written()):
        set_header_fields(root, fields, create=entries.has_work)
    return catalogue.encode(root.written())


def _translated(root: Node) -> list[PoEntry]:
    entries = (node.data for node in root.children or ())
    return [
        entry for entry in entries if any(entry.forms.values()) and not (entry.is_header or entry.is_obsolete)
    ]


def _fingerprint(entry: PoEntry, *, is_fuzzy: bool | None = None) -> str:
    is_fuzzy = "fuzzy" in entry.flags if is_fuzzy is None else is_fuzzy
    return with_state("\0".join(entry.forms.values()), "fuzzy" * is_fuzzy)


def _fuzzy(entry: PoEntry) -> PoEntry:
    return entry if "fuzzy" in entry.flags else entry.with_flags(["fuzzy", *entry.flags])


def _is_for_the_program(entry: PoEntry, text: str) -> bool:
    is_forbidden = forbids_translation("\n".join([*entry.comments_of("."), entry.fields.get("msgctxt", "")]))
    return not text or is_id(text) or is_forbidden or entry.fields.get("msgctxt") in _CREDITS


class _Entries:
    def __init__(self, catalogue: Catalogue, source: Node, existing: Node | None) -> None:
        self._catalogue, self._merge = catalogue, catalogue.merge
        self.has_work = False
        self.given = _translated(source)
        # Some projects keep the source text in a catalogue of its own language, under ids or under itself.
        own = [e for e in self.given if e.forms.get(0) == e.fields["msgid"] or is_id(e.fields["msgid"])]
        is_sources = (
            known_language(header_field(source, "Language"))
            == catalogue.source.language
            != known_language(catalogue.source.target)
        )
        self._source_is_in_msgstr = is_sources and not catalogue.in_place and 2 * len(own) > len(self.given)
        self.given = [] if self._source_is_in_msgstr else self.given
        current = _translated(existing) if existing else self.given
        self.forms = plural_forms(existing or source, current, catalogue.source.target)
        self._approved = {_fingerprint(entry) for entry in current if "fuzzy" not in entry.flags}

    def entry(self, source: Node, existing: Node | None, key: Key, old_key: Key) -> Node | None:
        node, template = replace(existing or source), source.data
        if template.is_obsolete and existing:
            return self.orphan(existing, key, old_key)
        if template.is_header or template.is_obsolete:
            return node
        entry, texts = node.data, self._texts(template)
        if entry.is_obsolete or entry.fields != template.fields:
            entry = self._with_ids_of(template, entry)
        if _is_for_the_program(template, texts[0]):
            return self._with(node, entry)
        text, current = "\0".join(texts), self._current(existing, key)
        is_given = (
            self.given
            and any(template.forms.values())
            and not (self._catalogue.in_place or self._is_stale(template))
        )
        action = self._merge.decide(key, text, current, _fingerprint(template) if is_given else None)
        if action == "translate":
            if current and current.is_stale and not self._is_known(entry):
                entry = self._with_earlier(entry, list(entry.forms.values()))
            entry = (entry.without_comments("|") if "fuzzy" in entry.flags else entry).with_flags(
                ["fuzzy", *(f for f in template.flags if f != "fuzzy")]
            )
            self._fill(
                node, replace(entry, forms={}), template, lambda done: self._merge.wrote(key, text, done)
            )
            return node
        if action == "copy" and is_given:
            entry = replace(entry, forms=template.forms, translation_lines=template.translation_lines)
            entry = entry.with_flags(template.flags) if template.flags else entry.without_comments(",")
            self._merge.wrote(key, text, _fingerprint(entry), "copy")
        elif action == "mark":
            entry = _fuzzy(entry)
        if any(entry.forms.values()) and not all(entry.forms.values()) and self._merge.selects(key):
            self._fill(
                node, _fuzzy(entry), template, lambda done: self._merge.wrote(key, text, done, "person")
            )
        return self._with(node, entry)

    def orphan(self, existing: Node, key: Key, old_key: Key) -> Node | None:
        entry = existing.data
        if entry.is_header or entry.is_obsolete:
            self._merge.set_aside(key)
            return replace(existing)
        current = self._current(existing, key)
        if (current is None or self._merge.may_remove(key, current)) and not entry.comments_of(" "):
            return None
        return self._with(replace(existing), replace(entry.without_comments(":"), is_obsolete=True))

    def _texts(self, entry: PoEntry) -> list[str]:
        """The singular, and the plural if there is one."""
        ids = [entry.fields[name] for name in ("msgid", "msgid_plural") if name in entry.fields]
        forms = entry.forms if self._source_is_in_msgstr else {}
        return [forms.get(index) or text for index, text in enumerate(ids)]

    def _current(self, existing: Node | None, key: Key) -> Existing | None:
        if existing is None or not any(existing.data.forms.values()):
            return None
        entry = existing.data
        source = None if self._source_is_in_msgstr else "\0".join(self._texts(entry))
        return Existing(key, _fingerprint(entry), source, self._is_stale(entry), "fuzzy" in entry.flags)

    def _is_stale(self, entry: PoEntry) -> bool:
        """msgmerge copies a translation to a like msgid as fuzzy, and names the old msgid only if asked."""
        if "fuzzy" not in entry.flags or entry.is_obsolete:
            return False
        is_persons = any(
            self._merge.has_seen(_fingerprint(entry, is_fuzzy=False), by) for by in ("person", "copy")
        )
        return bool(entry.comments_of("|")) or self._is_known(entry) or is_persons

    def _is_known(self, entry: PoEntry) -> bool:
        """Whether its translation can go without loss: it is ours, or another entry has it."""
        is_ours = self._merge.has_seen(_fingerprint(entry, is_fuzzy=True), "model")
        return is_ours or _fingerprint(entry, is_fuzzy=False) in self._approved

    def _with_ids_of(self, template: PoEntry, entry: PoEntry) -> PoEntry:
        """An entry that is back in use, or that has gained, lost or changed its plural."""
        comments = [*entry.comments_of(" "), *template.comments_of(".:"), *entry.comments_of(",")]
        changed = replace(
            entry, comments=comments, id_lines=template.id_lines, fields=template.fields, is_obsolete=False
        )
        if entry.is_plural == template.is_plural:
            return changed
        first, *others = entry.forms.values()
        if not (template.is_plural or self._is_known(entry)):
            changed = self._with_earlier(changed, others)
        forms = dict.fromkeys(range(self.forms.count if template.is_plural else 1), "")
        return changed.with_forms(forms | {0: first})

    def _with_earlier(self, entry: PoEntry, texts: list[str]) -> PoEntry:
        earlier = [f"# Earlier translation: {escaped(text)}" for text in texts if text]
        return replace(entry, comments=[*entry.comments_of(" "), *earlier, *entry.comments_of(".:,|")])

    def _with(self, node: Node, entry: PoEntry) -> Node:
        if entry != node.data:
            node.value = entry.written()
        return node

    def _fill(self, node: Node, entry: PoEntry, template: PoEntry, report: Callable[[str], None]) -> None:
        """Translates the forms that the entry lacks."""
        self.has_work = True
        count = max(self.forms.count, len(entry.forms)) if entry.is_plural else 1
        messages = {
            index: self._message(template, index) for index in range(count) if not entry.forms.get(index)
        }

        def fill() -> None:
            done = entry.with_forms(
                {index: entry.forms.get(index) or messages[index].text for index in range(count)}
            )
            node.value = done.written()
            report(_fingerprint(done))

        self._catalogue.later(fill)

    def _message(self, template: PoEntry, form: int) -> Message:
        singular, *plural = self._texts(template)
        flags = template.flags
        syntax = MessageSyntax(
            any(map(_PRINTF_FLAG.fullmatch, flags)), "java-format" in flags, access_keys=True
        )
        context = template.fields.get("msgctxt", "")
        if not plural:
            return self._catalogue.message([singular], template.line, syntax, context=context)
        # "One file" can't stand in a form that is also used for 0 or 21.
        fits = form == self.forms.singular and (
            self.forms.singular_means_one or shows_number(singular, plural[0])
        )
        return self._catalogue.message(
            [singular if fits else plural[0]],
            template.line,
            syntax,
            self.forms.example(form),
            context,
        )
