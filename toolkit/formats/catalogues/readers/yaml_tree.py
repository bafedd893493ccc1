"""Reads YAML as a tree of nodes."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from seqedge.formats import limits
from seqedge.formats.catalogues.tree import Cutter, Node
from seqedge.formats.source import MalformedError, known_language

LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_PROPERTIES = re.compile(r"(?:[&!]\S*+\s*+){0,2}")  # an anchor and a tag
_LINE_REST = re.compile(r"(?:[ \t]++#[^\n]*+)?")
_BEFORE_DASH = re.compile(r"(?:\s++|#[^\n]*+)*+")
_BEFORE_CHILDREN = re.compile(r"(?:[ \t]*+(?::|[&!]\S*+))*+(?:[ \t]++#[^\n]*+)?")
_LOCALE = re.compile(r"[a-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,2}")
_RESOLVER = yaml.resolver.Resolver()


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
    languages = [known_language(key.key) if _LOCALE.fullmatch(key.key) else None for key in keys]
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
