"""The YAML, TOML or JSON at the top of a page. Only the values that readers see are rewritten."""

import json
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass

import regex
import yaml

from seqedge.formats import limits
from seqedge.formats.source import MalformedError

_BLOCK = regex.compile(
    rb"(?s)---[ \t]*+\n(?=(?:[ \t]*+(?:#[^\n]*+)?\n)*+(?:---|[ ]*+[^\s:][^\n:]*+:(?!\S)))"
    rb"(?:[^\n]*+\n)*?(?:---|\.\.\.)[ \t]*+(?:\n|\Z)"
    rb"|\+\+\+[ \t]*+\n(?:[^\n]*+\n)*?\+\+\+[ \t]*+(?:\n|\Z)"
    rb'|\{\s++"[^"\n]++" ?:(?:[^\n]*+\n)*?\}[ \t]*+(?:\n|\Z)'
)
# Just the Docs finds a page's parent by its title, so those keys have to change with it.
_SHOWN = frozenset(
    """title description subtitle summary excerpt tagline linktitle sidebar_label sidebar_title sidebartitle
    pagination_label nav_title shorttitle menutitle sidebar.label parent grand_parent seo.title
    seo.description meta.title meta.description og.title og.description""".split()  # noqa: SIM905
)
_TOML_LINE = regex.compile(
    r"""(?m)^[ \t]*+(?:\[++(?P<table>[^\[\]\n]++)\]|(?P<key>[\w.-]++)[ \t]*+=[ \t]*+"""
    r'''(?P<value>"""(?s:\\.|(?!""").)*+"""|\'\'\'(?s:(?!\'\'\').)*+\'\'\'|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+'))'''
)


@dataclass(frozen=True)
class FrontMatterValue:
    key: str  # with a dot for each level
    text: str
    start: int  # of the value as it is written, in characters
    end: int
    is_bare: bool = False  # written without quotes
    is_shown: bool = False

    def written(self, text: str) -> str:
        if self.is_bare and regex.fullmatch(r"\p{L}[^:#\[\]{},]*", text) and yaml.safe_load(text) == text:
            return text
        # YAML and TOML read a JSON string as JSON does.
        return json.dumps(text, ensure_ascii=False)


def end_of_front_matter(data: bytes) -> int:
    block = _BLOCK.match(data)
    return block.end() if block else 0


def entries(block: str) -> list[FrontMatterValue] | None:
    """Every string in the front matter, or None if it can't be parsed."""
    try:
        return list(_toml_entries(block) if block.startswith("+++") else _yaml_entries(block))
    except (yaml.YAMLError, tomllib.TOMLDecodeError):
        return None


def _toml_entries(block: str) -> Iterator[FrontMatterValue]:
    table = ""
    for line in _TOML_LINE.finditer(block):
        if line["table"]:
            table = f"{line['table']}."
        else:
            key, text = table + line["key"], tomllib.loads(f"value = {line['value']}")["value"]
            yield FrontMatterValue(key, text, *line.span("value"), is_shown=key.lower() in _SHOWN)


def _yaml_entries(block: str) -> Iterator[FrontMatterValue]:
    content = block if block.startswith("{") else block[: block.rstrip().rfind("\n") + 1]
    # For each open collection: its path, and for a mapping the key whose value comes next.
    path: list[str | None] = []
    is_mapping: list[bool] = []
    for event in yaml.parse(content, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            path.append(None)
            is_mapping.append(isinstance(event, yaml.MappingStartEvent))
            if len(path) > limits.NESTING:
                raise MalformedError(limits.TOO_DEEP, event.start_mark.line + 1)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            del path[-1], is_mapping[-1]
        elif not path:
            continue
        elif is_mapping[-1] and path[-1] is None:
            path[-1] = getattr(event, "value", "")
            continue
        elif isinstance(event, yaml.ScalarEvent):
            yield _yaml_entry(".".join(key or "" for key in path), event, content)
        if path:
            path[-1] = None


def _yaml_entry(key: str, event: yaml.ScalarEvent, content: str) -> FrontMatterValue:
    start = event.start_mark.index
    end = start + len(content[start : event.end_mark.index].rstrip())
    is_bare = not event.style
    is_string = not is_bare or event.value.lower() not in ("true", "false", "yes", "no", "null", "on", "off")
    is_shown = key.lower() in _SHOWN and is_string and not (event.anchor or event.tag)
    return FrontMatterValue(key.rstrip("."), event.value.strip(), start, end, is_bare, is_shown)
