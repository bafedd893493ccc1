"""The header of a PO file: its language, its encoding and its plural forms."""

from collections.abc import Sequence
from dataclasses import replace

from seqedge.formats.catalogues.gettext_plurals import PluralForms, declared_forms, forms_of
from seqedge.formats.catalogues.readers.po_entries import Entry, escaped
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.source import known_language


def header_field(root: Node, name: str) -> str:
    header = _header(root)
    rows = _rows(header.data) if header else []
    return "".join(rows[_index(rows, name) :][:1]).partition(":")[2].strip()


def plural_forms(root: Node, translated: Sequence[Entry], target: str | None) -> PluralForms:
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
        header = Node("", "", "", "", data=Entry(id_lines=['msgid ""'], forms={0: ""}))
        _put_first(header, root)
    if header is None:
        return
    rows = _rows(header.data)
    for name, value in fields.items():
        index = _index(rows, name)
        held = "".join(rows[index : index + 1]).partition(":")[2]
        if held.replace(" ", "").lower() != value.replace(" ", "").lower():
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
    root.children[0].lead = "\n\n" + root.children[0].lead.lstrip()
    root.children.insert(0, header)


def _header(root: Node) -> Node | None:
    return next((node for node in root.children or () if node.data.is_header), None)


def _rows(header: Entry) -> list[str]:
    return [row for row in header.forms[0].split("\n") if row]


def _index(rows: list[str], name: str) -> int:
    return next((i for i, row in enumerate(rows) if row.lower().startswith(f"{name.lower()}:")), len(rows))
