"""YAML message files, as Rails, Symfony and Hugo have them. Only strings and the locale are rewritten."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import yaml

from seqedge.formats import limits
from seqedge.formats.catalogues.catalogue import Catalogue, ValueSyntax, translated_tree
from seqedge.formats.catalogues.plurals import with_target_forms
from seqedge.formats.catalogues.tree import Cutter, Node
from seqedge.formats.passages.pieces import Piece, plain_text
from seqedge.formats.source import MalformedError, known_language

LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_PROPERTIES = re.compile(r"(?:[&!]\S*+\s*+){0,2}")  # an anchor and a tag
_LINE_REST = re.compile(r"(?:[ \t]++#[^\n]*+)?")
_BEFORE_DASH = re.compile(r"(?:\s++|#[^\n]*+)*+")
_BEFORE_CHILDREN = re.compile(r"(?:[ \t]*+(?::|[&!]\S*+))*+(?:[ \t]++#[^\n]*+)?")
_LOCALE_NAME = re.compile(r"[a-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,2}")
_RESOLVER = yaml.resolver.Resolver()

_LOCALE = "\0locale"  # the key of the root, under which the same messages are found in every language
_SETTINGS = {("date", "order"), ("format", "round_mode"), ("i18n", "plural"), ("i18n", "transliterate")}
_BOOLEANS = re.compile(r"(?i)y|n|yes|no|on|off|true|false|null")
_UNPRINTABLE = re.compile(r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]')
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def translate(catalogue: Catalogue) -> bytes:
    source, existing = catalogue.trees(lambda file: parse_yaml(file.text()))
    if roots := locale_roots(source, catalogue.source.language):
        _set_locale(_own_root(roots, catalogue), "", catalogue)
        if existing is not None:
            _match_root(existing, catalogue)
    _fix_settings(source, catalogue)
    # Rails without its plural rules asks for `one` in every language, and fails if it is missing.
    with_target_forms(source, catalogue.source, always=("one",))
    text = translated_tree(source, existing, ValueSyntax(_write, comment="# {}"), catalogue).written()
    if existing is not None and not catalogue.is_unchanged(text):
        with catalogue.reading_existing():
            parse_yaml(text)  # a new alias may have come before its anchor
    return catalogue.encode(text)


def parse_yaml(text: str) -> Node:
    """Every value but a string is fixed."""
    try:
        return _Parser(text).root()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        cause = (
            limits.TOO_DEEP if "nesting depth" in str(error.problem) else f"not valid YAML: {error.problem}"
        )
        raise MalformedError(cause, line) from None
    except yaml.YAMLError:
        raise MalformedError("not valid YAML: it holds a control character") from None


def locale_roots(root: Node, language: str | None) -> list[Node]:
    """The top keys, if they name languages, as Rails has it."""
    keys = [child for child in root.children or () if child.children is not None or not child.value]
    languages = [known_language(key.key) if _LOCALE_NAME.fullmatch(key.key) else None for key in keys]
    # Most words of three letters, and many of two, are some language's code.
    is_plain = (len(keys) == 1 and not keys[0].key[2:3].isalpha()) or (language or "en") in languages
    return keys if len(keys) == len(root.children or ()) and all(languages) and is_plain else []


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._cutter = text, Cutter(text)
        self._events: Iterator[Any] = yaml.parse(text, LOADER)
        self._anchors: set[str] = set()

    def root(self) -> Node:
        next(self._events)
        document = next(self._events)
        if isinstance(document, yaml.StreamEndEvent):
            return self._cutter.root([])
        inside = document.end_mark.index if document.explicit else 0
        root = self._node("", 0, inside, next(self._events), 0, in_flow=False)
        next(self._events)
        if not isinstance(event := next(self._events), yaml.StreamEndEvent):
            raise MalformedError(
                "holds several YAML documents, and a catalogue is one", event.start_mark.line + 1
            )
        if root.children is None and not root.value:
            return self._cutter.root([])
        root.tail += self._text[root.span[1] :]
        return root

    def _node(self, key: str, start: int, after_key: int, event: Any, level: int, *, in_flow: bool) -> Node:
        if isinstance(event, yaml.AliasEvent) and event.anchor not in self._anchors:
            raise MalformedError(f"not valid YAML: *{event.anchor} has no anchor", event.start_mark.line + 1)
        self._anchors.add(event.anchor)
        if not isinstance(event, yaml.CollectionStartEvent):
            return self._scalar(key, start, event, in_flow)
        if level >= limits.NESTING:
            raise MalformedError(limits.TOO_DEEP, event.start_mark.line + 1)
        is_list, is_flow = isinstance(event, yaml.SequenceStartEvent), bool(event.flow_style)
        inside = event.end_mark.index if is_flow else self._end(_BEFORE_CHILDREN, after_key)
        if level == 0 and not is_flow:
            inside = after_key
        children: list[Node] = []
        end = inside
        while not isinstance(first := next(self._events), yaml.CollectionEndEvent):
            if is_list:
                at = first.start_mark.index if is_flow else self._end(_BEFORE_DASH, end)
                child = self._node("", at, at + 1, first, level + 1, in_flow=is_flow)
            elif isinstance(first, yaml.ScalarEvent):
                self._anchors.add(first.anchor or "")
                at, after = (mark.index for mark in (first.start_mark, first.end_mark) if mark)
                child = self._node(first.value, at, after, next(self._events), level + 1, in_flow=is_flow)
            else:
                raise MalformedError("has a key that is not plain text", first.start_mark.line + 1)
            children.append(child)
            end = child.span[1]
        if is_flow:
            end = first.end_mark.index if first.end_mark else end
            end = end if in_flow else self._end(_LINE_REST, end)
        return self._cutter.group(key, (start, end), inside, children, is_list=is_list, has_commas=is_flow)

    def _scalar(self, key: str, start: int, event: Any, in_flow: bool) -> Node:
        end = event.end_mark.index
        begin = (
            min(self._end(_PROPERTIES, event.start_mark.index), end) if event.start_mark.index < end else end
        )
        is_block = getattr(event, "style", None) in ("|", ">")
        if is_block:
            last_line_end = self._text.find("\n", begin + len(self._text[begin:end].rstrip(" \n")), end)
            end = end if last_line_end < 0 else last_line_end
        is_string = isinstance(event, yaml.ScalarEvent) and _is_string(event)
        return self._cutter.leaf(
            key,
            (start, end if in_flow or is_block else self._end(_LINE_REST, end)),
            (begin, end),
            text=event.value if is_string else self._text[begin:end],
            is_fixed=not is_string,
            data="flow" if in_flow else None,
        )

    def _end(self, pattern: re.Pattern[str], position: int) -> int:
        match = pattern.match(self._text, position)
        return match.end() if match else position


def _is_string(event: yaml.ScalarEvent) -> bool:
    if event.tag not in (None, "!"):
        return str(event.tag).endswith(":str")
    if event.style:
        return True
    is_symbol = re.fullmatch(r":\S+", event.value)  # Ruby's
    return not is_symbol and str(_RESOLVER.resolve(yaml.ScalarNode, event.value, (True, False))).endswith(
        ":str"
    )


def _own_root(roots: list[Node], catalogue: Catalogue) -> Node:
    """Of a file in several languages, only the source's part is translated."""
    own = next((root for root in roots if known_language(root.key) == catalogue.source.language), roots[0])
    for root in roots:
        if root is own:
            continue
        if root.key.replace("_", "-") == catalogue.source.target:
            raise MalformedError(
                f"already has a part for {root.key}. Give the source a file of its own", root.line
            )
        root.fix()
    return own


def _match_root(existing: Node, catalogue: Catalogue) -> None:
    target = known_language(catalogue.source.target)
    roots = locale_roots(existing, target) or existing.children or []
    root = next((root for root in roots if known_language(root.key) == target), roots[0] if roots else None)
    if root is not None and known_language(root.key):
        catalogue.check_language(root.key, root.line)
        _set_locale(root, root.key, catalogue)


def _set_locale(root: Node, declared: str, catalogue: Catalogue) -> None:
    locale = catalogue.locale(declared, "-") or root.key
    # Norwegian's bare `no` would be read as false.
    is_bare = root.head.startswith(root.key) and locale != root.key
    root.head = root.head.replace(
        root.key, f'"{locale}"' if is_bare and _BOOLEANS.fullmatch(locale) else locale, 1
    )
    root.key = _LOCALE


def _fix_settings(root: Node, catalogue: Catalogue) -> None:
    for group in root.walk():
        for child in group.children or ():
            if (group.key, child.key) in _SETTINGS:
                child.fix()
            elif child.value in ("Yes", "No", "On", "Off") and catalogue.existing is None:
                catalogue.batch.notify(
                    f"{child.value} is a boolean to YAML. Quote it to have it translated", child.line
                )


def _write(pieces: Sequence[Piece], node: Node, source: Node) -> None:
    """In the old value's style if YAML reads the text back from that, and else in double quotes."""
    text = plain_text(pieces)
    escaped = _UNPRINTABLE.sub(lambda match: _ESCAPES.get(match[0], f"\\u{ord(match[0]):04X}"), text)
    value = next(
        _in_style(text, node if node.value else replace(node, value=source.value[:1])), f'"{escaped}"'
    )
    if not node.value and not node.head.endswith(" "):
        node.head += " "
    node.value, node.text = value, text


def _in_style(text: str, like: Node) -> Iterator[str]:
    header, _, body = like.value.partition("\n")
    if header.startswith(("|", ">")) and body.strip():
        indent = re.findall(r"(?m)^ *(?=\S)", body)[0]
        lines = text.removesuffix("\n")
        lines = re.sub(r"\n+", "\\g<0>\n", lines) if header.startswith(">") else lines
        value = header + "".join(f"\n{indent}{line}" if line else "\n" for line in lines.split("\n"))
        context = "- {}\n" if indent and not re.match(r".[-+]?[\d+]", header) else ""
    elif header.startswith("'") and "\n" not in text:
        value, context = "'{}'".format(text.replace("'", "''")), "- {}"
    elif (
        not header.startswith('"')
        and text[:1].isalpha()
        and "\n" not in text
        and not _BOOLEANS.fullmatch(text)
    ):
        value, context = text, "[{}]" if like.data == "flow" else "- {}"
    else:
        return
    with suppress(yaml.YAMLError, UnicodeError):
        if yaml.load(context.format(value), LOADER) == [text] and not re.search(r"[\x85\u2028\u2029]", text):
            yield value
