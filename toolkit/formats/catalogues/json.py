"""JSON message files. Only string values are rewritten, so layout, order and numbers stay as written."""

import json
import re
from collections.abc import Iterator, Sequence

from seqedge.formats import limits
from seqedge.formats.catalogues.catalogue import Catalogue, ValueSyntax, translated_tree
from seqedge.formats.catalogues.placeholders import forbids_translation
from seqedge.formats.catalogues.plurals import with_target_forms
from seqedge.formats.catalogues.tree import Cutter, Node
from seqedge.formats.passages.pieces import Piece, plain_text
from seqedge.formats.source import MalformedError

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}]+')

# Browser extensions, Docusaurus and FormatJS give each message an object, with notes for translators.
_MESSAGE_KEYS = {"message", "defaultMessage"}
_NOTE_KEYS = {"description", "placeholders", "id", "meaning"}


# In a record, as in a chat's {"role": "user"}, the words of a key say whom its value is for.
_KEY_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_FOR_PROGRAMS = re.compile(r"role|from|speaker|sender|author|type|kind|id|key|model|status|lang(?:uage)?")
_FOR_READERS = re.compile(
    r"(?:text|content|value|message|title|name|label|description|caption|comment|body|question|answer"
    r"|prompt|response|completion|instruction|input|output|word|sentence)s?"
)
_TOKEN_OF_A_PROGRAM = re.compile(r"[a-z][a-z\d_-]*+")


def translate(catalogue: Catalogue) -> bytes:
    source, existing = catalogue.trees(lambda file: parse_json(file.text()))
    for root in filter(None, (source, existing)):
        _fix_metadata(root)
    if catalogue.source.is_cell:
        _fix_program_values(source)
    if locale := existing and existing.child("@@locale"):
        catalogue.check_language(locale.text, locale.line)
    for root in filter(None, (source, existing)):
        if (locale := root.child("@@locale")) and catalogue.source.target:
            locale.text = catalogue.locale(locale.text if root is existing else "", "_")
            locale.value = _json_string(locale.text)
    with_target_forms(source, catalogue.source)
    return catalogue.encode(translated_tree(source, existing, ValueSyntax(_write), catalogue).written())


def parse_json(text: str, depth: int = limits.NESTING + 1) -> Node:
    """Every value but a string is fixed. So is a group `depth` levels down, which is left whole."""
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        # Before Python 3.13, the error is at the bracket, which may be some lines below the comma.
        if (
            text[error.pos : error.pos + 1] in ("]", "}")
            and (start := text[: error.pos].rstrip())[-1:] == ","
        ):
            error = json.JSONDecodeError("a comma after the last entry", text, len(start) - 1)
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


def _json_string(text: str) -> str:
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


def _write(pieces: Sequence[Piece], node: Node, source: Node) -> None:
    node.text = plain_text(pieces)
    node.value = _json_string(node.text)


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


def _fix_program_values(root: Node) -> None:
    """A cell holds data, where a catalogue holds only messages."""
    for leaf in root.leaves():
        words = [word.lower() for word in _KEY_WORD.findall(leaf.key)]
        if leaf.is_fixed or not words:
            continue
        if _FOR_PROGRAMS.fullmatch(words[-1]):
            leaf.is_fixed = " " not in leaf.text
        elif words == ["arguments"]:  # of a call to a tool: JSON within JSON
            leaf.is_fixed = leaf.text.startswith("{")
        elif not any(map(_FOR_READERS.fullmatch, words)):
            leaf.is_fixed = bool(_TOKEN_OF_A_PROGRAM.fullmatch(leaf.text))
    for group in root.walk():
        is_call = group.key == "function" or any(group.child(key) for key in ("role", "arguments"))
        if is_call and (name := group.child("name")) and " " not in name.text:
            name.is_fixed = True


def _is_locked(notes: Node) -> bool:
    description = notes.child("description")
    return description is not None and forbids_translation(description.text)
