"""JSON message files. Only string values are rewritten, so layout, order and numbers stay as written."""

from collections.abc import Sequence

from seqedge.formats.catalogues.job import CatalogueJob
from seqedge.formats.catalogues.messages.literals import forbids_translation
from seqedge.formats.catalogues.monolingual import Syntax, plain, translated_tree
from seqedge.formats.catalogues.plural_keys import with_target_forms
from seqedge.formats.catalogues.readers.json_tree import json_string, parse_json
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.passages.pieces import Piece

# Browser extensions, Docusaurus and FormatJS give each message an object, with notes for translators.
_MESSAGE_KEYS = {"message", "defaultMessage"}
_NOTE_KEYS = {"description", "placeholders", "id", "meaning"}


def translate(job: CatalogueJob) -> bytes:
    source, existing = job.trees(lambda file: parse_json(file.text()))
    for root in filter(None, (source, existing)):
        _fix_metadata(root)
    if locale := existing and existing.child("@@locale"):
        job.check_language(locale.text, locale.line)
    for root in filter(None, (source, existing)):
        if (locale := root.child("@@locale")) and job.source.target:
            locale.text = job.locale(locale.text if root is existing else "", "_")
            locale.value = json_string(locale.text)
    with_target_forms(source, job.source)
    return job.encode(translated_tree(source, existing, Syntax(_write), job).written())


def _write(pieces: Sequence[Piece], node: Node, source: Node) -> None:
    node.text = plain(pieces)
    node.value = json_string(node.text)


def _fix_metadata(root: Node) -> None:
    entries = [entry for entry in root.children or () if entry.key != "$schema"]
    keys = [{field.key for field in entry.children or ()} for entry in entries]
    if all(found & _MESSAGE_KEYS and found <= _MESSAGE_KEYS | _NOTE_KEYS for found in keys):
        for entry in entries:
            for field in entry.children or ():
                if field.key in _NOTE_KEYS or _is_locked(entry):
                    field.fix()
    for group in root.walk():
        notes = {child.key: child for child in group.children or () if child.key.startswith(("@", "$schema"))}
        for child in (group.children or ()) if notes else ():
            # ARB and MediaWiki describe a message or the file in an "@name" object.
            if child.key in notes and (child.children is not None or child.key.startswith(("@@", "$"))):
                child.is_optional = child.key != "@@locale"
                child.fix()
            elif f"@{child.key}" in notes and _is_locked(notes[f"@{child.key}"]):
                child.fix()


def _is_locked(notes: Node) -> bool:
    description = notes.child("description")
    return description is not None and forbids_translation(description.text)
