"""Reads a PO file as entries that keep their lines. A PO library's writer would wrap them anew."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from seqedge.formats.catalogues.tree import Cutter, Node
from seqedge.formats.source import MalformedError

_LINE = re.compile(r'\s*(msgctxt|msgid|msgid_plural|msgstr(?:\[(\d)\])?)?\s*"((?:[^"\\]++|\\.)*+)"\s*')
_OBSOLETE = re.compile(r"\s*#~ ?")
_MAY_FOLLOW = {
    "": ("msgctxt", "msgid"),
    "msgctxt": ("msgid",),
    "msgid": ("msgid_plural", "msgstr"),
    "msgid_plural": ("msgstr[]",),
    "msgstr[]": ("msgstr[]",),
}
_ESCAPE = re.compile(r"\\(?:(?P<octal>[0-7]{1,3})|x(?P<hex>[0-9a-fA-F]{1,2})|.)")
_NAMED = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_WRITTEN = {character: f"\\{name}" for name, character in _NAMED.items()}
_BYTES = 0xDC00  # an escaped byte above 127 is read as this plus its value, as in Python's surrogateescape


@dataclass
class Entry:
    # Its lines, without the #~ of an obsolete entry.
    comments: list[str] = field(default_factory=list)
    id_lines: list[str] = field(default_factory=list)
    translation_lines: list[str] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)  # msgctxt, msgid and msgid_plural
    forms: dict[int, str] = field(default_factory=dict)  # a plain msgstr is form 0
    is_obsolete: bool = False
    line: int = 1  # of its first keyword

    @property
    def is_header(self) -> bool:
        return self.fields == {"msgid": ""} and not self.is_obsolete

    @property
    def is_plural(self) -> bool:
        return "msgid_plural" in self.fields

    @property
    def flags(self) -> list[str]:
        listed = ",".join(line[2:] for line in self.comments_of(","))
        return [flag.strip() for flag in listed.split(",") if flag.strip()]

    def comments_of(self, signs: str) -> list[str]:
        """The comments of these kinds. A translator's own have a space as their sign."""
        return [line.strip() for line in self.comments if line.strip() and _sign(line) in signs]

    def without_comments(self, signs: str) -> "Entry":
        return replace(self, comments=[line for line in self.comments if _sign(line) not in signs])

    def with_flags(self, flags: list[str]) -> "Entry":
        if flags == self.flags:
            return self
        # Flags come before the previous msgid.
        comments = [*self.without_comments(",|").comments, f"#, {', '.join(flags)}", *self.comments_of("|")]
        return replace(self, comments=comments)

    def with_forms(self, forms: dict[int, str]) -> "Entry":
        keywords = {index: f"msgstr[{index}]" if self.is_plural else "msgstr" for index in sorted(forms)}
        lines = [line for index, keyword in keywords.items() for line in _field(keyword, forms[index])]
        return replace(self, forms=forms, translation_lines=lines)

    def written(self) -> str:
        lines = [*self.id_lines, *self.translation_lines]
        if not self.is_obsolete:
            return "\n".join([*self.comments, *lines])
        comments = [f"#~{line.lstrip()[1:]}" if _sign(line) == "|" else line for line in self.comments]
        return "\n".join([*comments, *(f"#~ {line}" for line in lines)])


def parse_po(text: str) -> Node:
    """Each node's `data` is its entry."""
    cutter, lines = Cutter(text), text.split("\n")
    entries = list(_entries(lines))
    live = {_key(entry) for entry, _, _ in entries if not entry.is_obsolete}
    nodes = []
    for entry, first, last in entries:
        span = cutter.lines.starts[first], cutter.lines.starts[last] + len(lines[last])
        key = _key(entry) + "\0obsolete" * (entry.is_obsolete and _key(entry) in live)
        nodes.append(cutter.leaf(key, span, span, data=entry, is_optional=entry.is_obsolete))
    return cutter.root(nodes)


def escaped(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        return _WRITTEN.get(match[0], f"\\{ord(match[0]) % 256:03o}")

    return re.sub(r'["\\\x00-\x1f\x7f\udc80-\udcff]', escape, text)


def _entries(lines: list[str]) -> Iterator[tuple[Entry, int, int]]:
    """Each with its first and last line, counted from 0."""
    entry, first, last, state = Entry(), None, 0, ""
    parts: list[tuple[str, list[str]]] = []
    for index, written in enumerate([*lines, "#"]):
        mark = _OBSOLETE.match(written)
        line = written[mark.end() :] if mark else written
        match = _LINE.fullmatch(line)
        if not written.strip():
            entry.comments += [written] if entry.comments and not state else []
            continue
        if match is None and not written.lstrip().startswith("#"):
            raise MalformedError("not valid in a PO file: a quote may be missing, or not escaped", index + 1)
        keyword = re.sub(r"\d", "", match[1] or "") if match else "#"
        if state.startswith("msgstr") and keyword in ("#", "msgctxt", "msgid"):
            yield _finished(entry, parts), first or 0, last
            entry, first, state, parts = Entry(), None, "", []
        first, last = index if first is None else first, index
        if match is None:
            if state:
                raise MalformedError("this entry has no msgstr", entry.line)
            entry.comments.append(f"#{line}" if mark and line.startswith("|") else written)
            continue
        if keyword not in _MAY_FOLLOW.get(state, ()) if keyword else not state:
            raise MalformedError("this line is out of place in a PO entry", index + 1)
        if not state:
            entry.line, entry.is_obsolete = index + 1, bool(mark)
        if keyword:
            state = keyword
            parts.append(((match[2] or "0") if keyword.startswith("msgstr") else keyword, []))
        parts[-1][1].append(_ESCAPE.sub(_character, match[3]))
        (entry.translation_lines if state.startswith("msgstr") else entry.id_lines).append(line)


def _finished(entry: Entry, parts: list[tuple[str, list[str]]]) -> Entry:
    entry.fields = {name: "".join(texts) for name, texts in parts if not name.isdigit()}
    entry.forms = {int(name): "".join(texts) for name, texts in parts if name.isdigit()}
    return entry


def _character(match: re.Match[str]) -> str:
    if not (match["octal"] or match["hex"]):
        return _NAMED.get(match[0][1], match[0])
    value = (int(match["octal"], 8) if match["octal"] else int(match["hex"], 16)) % 256
    return chr(value if value < 128 else _BYTES + value)


def _key(entry: Entry) -> str:
    context = entry.fields.get("msgctxt")
    return entry.fields["msgid"] if context is None else f"{context}.{entry.fields['msgid']}\0{len(context)}"


def _sign(comment: str) -> str:
    sign = comment.lstrip()[1:2]
    return sign if sign and sign in ".:,|" else " "


def _field(keyword: str, text: str) -> list[str]:
    rows = re.findall(r"[^\n]*\n|[^\n]+", text)
    first, *rest = (f'"{escaped(row)}"' for row in (rows if len(rows) == 1 else ["", *rows]))
    return [f"{keyword} {first}", *rest]
