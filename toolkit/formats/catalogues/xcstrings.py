"""Xcode's string catalogues, which hold every language. The target's localizations are added, for review."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

from seqedge.formats.catalogues.catalogue import Catalogue
from seqedge.formats.catalogues.json import parse_json
from seqedge.formats.catalogues.merge import Existing, Key, with_state
from seqedge.formats.catalogues.message import MessageSyntax
from seqedge.formats.catalogues.placeholders import forbids_translation, has_directives, shows_number
from seqedge.formats.catalogues.plurals import target_forms
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.catalogues.tree_merge import fixed_entry
from seqedge.formats.source import MalformedError, Source, known_language

Json = dict[str, Any]

_STRINGS = "\0strings"  # no part of a message's key
_FOR_REVIEW = "needs_review"


def translate(catalogue: Catalogue) -> bytes:
    source, existing = catalogue.trees(_parse)
    root = catalogue.merged(
        source, existing, _Entries(catalogue, source.data, (existing or source).written())
    )
    catalogue.run()
    return catalogue.encode(root.written())


def _parse(file: Source) -> Node:
    root = parse_json(file.text(), depth=2)
    top = {child.key: child for child in root.children or ()}
    if "sourceLanguage" not in top or "strings" not in top or top["strings"].children is None:
        raise MalformedError('not a string catalogue: it has no "sourceLanguage" or no "strings"')
    root.data, top["strings"].key = top["sourceLanguage"].text, _STRINGS
    for node in top["strings"].children:
        node.data = json.loads(node.value)
        if not _is_sound(node.data):
            raise MalformedError(f"{node.key!r} is not laid out as an entry of a string catalogue", node.line)
    return root


def _is_sound(value: Any, key: str = "") -> bool:
    if key == "stringUnit":
        return isinstance(value, dict) and isinstance(value.get("value", ""), str)
    if key == "stringSet":
        values = value.get("values") if isinstance(value, dict) else None
        return isinstance(values, list) and all(isinstance(text, str) for text in values)
    if not isinstance(value, dict):
        return False
    is_table = key in ("localizations", "variations", "substitutions", "plural", "device")
    nested = ("localizations", "variations", "substitutions", "stringUnit", "stringSet")
    return all(_is_sound(inner, name) for name, inner in value.items() if is_table or name in nested)


class _Entries:
    def __init__(self, catalogue: Catalogue, language: str, text: str) -> None:
        self._catalogue, self._language = catalogue, language
        declared = known_language(language)
        if catalogue.source.language and declared and declared != catalogue.source.language:
            raise MalformedError(f"its source language is {language}. Use `source='{language}'`")
        self._target = {"zh": "zh-Hans", None: ""}.get(catalogue.source.target, catalogue.source.target or "")
        if self._target in ("", language):
            raise MalformedError(f"needs a `target` other than its source language, {language}")
        indent = re.search(r"\n([ \t]+)", text)
        self._indent = indent[1] if indent else None
        self._separators = "," if indent else ", ", " : " if '" : ' in text[:200] else ": "

    def entry(self, source: Node, existing: Node | None, key: Key, old_key: Key) -> Node:
        if source.data is None:
            return fixed_entry(source, existing, key, old_key, self._catalogue.merge)
        node, entry = replace(existing or source), deepcopy(source.data)
        own = entry.get("localizations", {})
        original = own.get(self._language) if _has_text(own.get(self._language)) else None
        given = (
            own.get(self._target)
            if _has_text(own.get(self._target)) and not self._catalogue.in_place
            else None
        )
        current = node.data.get("localizations", {}) if existing else {}
        languages = own | {name: found for name, found in current.items() if name != self._language}
        is_locked = entry.get("shouldTranslate") is False or forbids_translation(
            str(entry.get("comment", ""))
        )
        if not is_locked and (original or source.key.strip()):
            original = original or {"stringUnit": {"state": "new", "value": source.key}}
            self._localize(languages, original, given, existing, source.line, key)
        self._catalogue.later(lambda: self._write(node, entry, languages))
        return node

    def orphan(self, existing: Node, key: Key, old_key: Key) -> Node | None:
        node = replace(existing)
        if existing.data is None:
            return node
        languages = dict(existing.data.get("localizations", {}))
        if self._target in languages:
            current = Existing(key, _fingerprint(languages[self._target]))
            if not _has_text(languages[self._target]) or self._catalogue.merge.may_remove(key, current):
                del languages[self._target]
        if not languages.keys() - {self._language}:
            return None
        self._write(node, existing.data | {"extractionState": "stale"}, languages)
        return node

    def _localize(
        self, languages: Json, original: Json, given: Json | None, existing: Node | None, line: int, key: Key
    ) -> None:
        merge, target = self._catalogue.merge, self._target
        text = _fingerprint(original, with_states=False)
        found = existing.data.get("localizations", {}).get(target) if existing else None
        current = None
        if existing and _has_text(found):
            is_marked = any(unit.get("state") == _FOR_REVIEW for unit in _units(found))
            current = Existing(key, _fingerprint(found), is_marked=is_marked)
        action = merge.decide(key, text, current, (given and _fingerprint(given)) or None)
        if action == "translate":
            languages[target] = self._translated(original, line, None, has_directives(text))
            self._catalogue.later(lambda: merge.wrote(key, text, _fingerprint(languages[target])))
        elif action == "copy" and given:
            languages[target] = given
            merge.wrote(key, text, _fingerprint(given), "copy")
        elif action == "mark":
            languages[target] = deepcopy(found)
            for unit in _units(languages[target]):
                unit["state"] = _FOR_REVIEW

    def _translated(self, original: Json, line: int, number: int | None, printf: bool) -> Json:
        """A copy with the target's plural categories, whose values are filled in once they are translated."""
        result: Json = {}
        for name, inner in original.items():
            if name in ("stringUnit", "stringSet"):
                result[name] = self._unit(inner, line, number, printf)
            elif name == "plural":
                one, other = (_fingerprint(inner.get(form), with_states=False) for form in ("one", "other"))
                shows = "one" not in inner or shows_number(one, other)
                forms = target_forms(inner, self._language, self._target, singular_shows_number=shows)
                result[name] = {
                    form.category: self._translated(inner[form.made_from], line, form.number, printf)
                    for form in sorted(forms, key=lambda form: form.category)
                }
            else:
                result[name] = (
                    self._translated(inner, line, number, printf) if isinstance(inner, dict) else inner
                )
        return result

    def _unit(self, original: Json, line: int, number: int | None, printf: bool) -> Json:
        unit: Json = {"state": _FOR_REVIEW}
        messages = [
            self._catalogue.message([text], line, MessageSyntax(printf=printf), number)
            for text in _values(original)
        ]

        def fill() -> None:
            texts = [message.text for message in messages]
            unit.update({"values": texts} if "values" in original else {"value": texts[0]})

        self._catalogue.later(fill)
        return unit

    def _write(self, node: Node, entry: Json, languages: Json) -> None:
        """As Xcode does, with sorted keys."""
        entry = entry | {"localizations": languages} if languages or "localizations" in entry else entry
        if entry != node.data:
            text = json.dumps(
                entry, ensure_ascii=False, indent=self._indent, separators=self._separators, sort_keys=True
            )
            node.value = text.replace("\n", f"\n{node.indent}").encode(errors="backslashreplace").decode()


def _units(localization: Json | None) -> Iterator[Json]:
    for name, inner in sorted((localization or {}).items()):
        if name in ("stringUnit", "stringSet"):
            yield inner
        elif isinstance(inner, dict):
            yield from _units(inner)


def _values(unit: Json) -> list[str]:
    return list(unit["values"]) if "values" in unit else [unit.get("value", "")]


def _has_text(localization: Json | None) -> bool:
    return any(text.strip() for unit in _units(localization) for text in _values(unit))


def _fingerprint(localization: Json | None, *, with_states: bool = True) -> str:
    units = list(_units(localization))
    text = "\0".join(text for unit in units for text in _values(unit))
    return with_state(text, *(str(unit.get("state")) for unit in units)) if with_states else text
