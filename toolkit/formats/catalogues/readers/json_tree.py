"""Reads JSON as a tree of nodes."""

import json
import re
from collections.abc import Iterator

from seqedge.formats import limits
from seqedge.formats.catalogues.tree import Cutter, Node
from seqedge.formats.source import MalformedError

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}]+')


def parse_json(text: str, depth: int = limits.NESTING + 1) -> Node:
    """Every value but a string is fixed. So is a group `depth` levels down, which is left whole."""
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise MalformedError(f"not valid JSON: {error.msg} (column {error.colno})", error.lineno) from None
    except RecursionError:
        raise MalformedError(limits.TOO_DEEP) from None
    cutter, tokens = Cutter(text), _TOKEN.finditer(text)

    def value(key: str, start: int, token: re.Match[str], level: int) -> Node:
        if token[0] not in "[{":
            is_string = token[0].startswith('"')
            read = json.loads(token[0]) if is_string else token[0]
            return cutter.leaf(key, (start, token.end()), token.span(), text=read, is_fixed=not is_string)
        if level >= limits.NESTING:
            raise MalformedError(limits.TOO_DEEP, cutter.lines.at(token.start()))
        if level == depth:
            end = _end_of_group(tokens, cutter, level)
            whole = text[token.start() : end]
            return cutter.leaf(key, (start, end), (token.start(), end), text=whole, is_fixed=True)
        is_list, children = token[0] == "[", []
        while (first := next(tokens))[0] not in "]}":
            name = "" if is_list else json.loads(first[0])
            children.append(value(name, first.start(), first if is_list else next(tokens), level + 1))
        return cutter.group(
            key, (start, first.end()), token.end(), children, is_list=is_list, has_commas=True
        )

    root = value("", 0, next(tokens), 0)
    root.tail += text[root.span[1] :]
    return root


def json_string(text: str) -> str:
    # Half of a surrogate pair is legal in JSON, but only as an escape.
    return json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _end_of_group(tokens: Iterator[re.Match[str]], cutter: Cutter, level: int) -> int:
    unclosed = 1
    while unclosed:
        token = next(tokens)
        unclosed += (token[0] in "[{") - (token[0] in "]}")
        if level + unclosed > limits.NESTING:
            raise MalformedError(limits.TOO_DEEP, cutter.lines.at(token.start()))
    return token.end()
