"""Reads a PO file as a header and entries that keep their lines. A PO library would wrap them anew."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from seqedge.formats.catalogues.plurals import PluralForms, declared_forms, forms_of
from seqedge.formats.catalogues.tree import Cutter, Node
from seqedge.formats.source import MalformedError, known_language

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
class PoEntry:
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

    def without_comments(self, signs: str) -> "PoEntry":
        return replace(self, comments=[line for line in self.comments if _sign(line) not in signs])

    def with_flags(self, flags: list[str]) -> "PoEntry":
        if flags == self.flags:
            return self
        # Flags come before the previous msgid.
        comments = [*self.without_comments(",|").comments, f"#, {', '.join(flags)}", *self.comments_of("|")]
        return replace(self, comments=comments)

    def with_forms(self, forms: dict[int, str]) -> "PoEntry":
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


def _entries(lines: list[str]) -> Iterator[tuple[PoEntry, int, int]]:
    """Each with its first and last line, counted from 0."""
    entry, first, last, state = PoEntry(), None, 0, ""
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
            entry, first, state, parts = PoEntry(), None, "", []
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


def _finished(entry: PoEntry, parts: list[tuple[str, list[str]]]) -> PoEntry:
    entry.fields = {name: "".join(texts) for name, texts in parts if not name.isdigit()}
    entry.forms = {int(name): "".join(texts) for name, texts in parts if name.isdigit()}
    return entry


def _character(match: re.Match[str]) -> str:
    if not (match["octal"] or match["hex"]):
        return _NAMED.get(match[0][1], match[0])
    value = (int(match["octal"], 8) if match["octal"] else int(match["hex"], 16)) % 256
    return chr(value if value < 128 else _BYTES + value)


def _key(entry: PoEntry) -> str:
    context = entry.fields.get("msgctxt")
    return entry.fields["msgid"] if context is None else f"{context}.{entry.fields['msgid']}\0{len(context)}"


def _sign(comment: str) -> str:
    sign = comment.lstrip()[1:2]
    return sign if sign and sign in ".:,|" else " "


def _field(keyword: str, text: str) -> list[str]:
    rows = re.findall(r"[^\n]*\n|[^\n]+", text)
    first, *rest = (f'"{escaped(row)}"' for row in (rows if len(rows) == 1 else ["", *rows]))
    return [f"{keyword} {first}", *rest]


def header_field(root: Node, name: str) -> str:
    header = _header(root)
    rows = _rows(header.data) if header else []
    return "".join(rows[_row_index(rows, name) :][:1]).partition(":")[2].strip()


def plural_forms(root: Node, translated: Sequence[PoEntry], target: str | None) -> PluralForms:
    """The header's own rule stands if it is the target's, or if translations already depend on it."""
    declared = declared_forms(header_field(root, "Plural-Forms"))
    if declared and known_language(header_field(root, "Language")) == known_language(target):
        return declared
    usual = forms_of((target or "").replace("-", "_"))
    counts = {len(entry.forms) for entry in translated if entry.is_plural}
    return declared if declared and counts - {usual.count} else usual


def set_header_fields(root: Node, fields: dict[str, str], *, create: bool) -> None:
    header = _header(root)
    if header is None and create:
        fields = {"MIME-Version": "1.0", **fields, "Content-Transfer-Encoding": "8bit"}
        header = Node("", "", "", "", data=PoEntry(id_lines=['msgid ""'], forms={0: ""}))
        _put_first(header, root)
    if header is None:
        return
    rows = _rows(header.data)
    for name, value in fields.items():
        index = _row_index(rows, name)
        current = "".join(rows[index : index + 1]).partition(":")[2]
        if current.replace(" ", "").lower() != value.replace(" ", "").lower():
            rows[index : index + 1] = [f"{name}: {value}"]
    if rows != _rows(header.data):
        lines = ['msgstr ""', *(f'"{escaped(row)}\\n"' for row in rows)]
        header.value = replace(header.data, translation_lines=lines).written()


def share_header(existing: Node, source: Node) -> None:
    """Gives a source without a header the existing one, so that no new entry comes before that."""
    header = _header(existing)
    if header and source.children and not _header(source):
        _put_first(replace(header, span=(-1, -1)), source)


def _put_first(header: Node, root: Node) -> None:
    assert root.children
    root.children[0].prefix = "\n\n" + root.children[0].prefix.lstrip()
    root.children.insert(0, header)


def _header(root: Node) -> Node | None:
    return next((node for node in root.children or () if node.data.is_header), None)


def _rows(header: PoEntry) -> list[str]:
    return [row for row in header.forms[0].split("\n") if row]


def _row_index(rows: list[str], name: str) -> int:
    return next((i for i, row in enumerate(rows) if row.lower().startswith(f"{name.lower()}:")), len(rows))
