"""YAML message files, as Rails, Symfony and Hugo have them. Only strings and the locale are rewritten."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import yaml

from seqedge.formats.catalogues.job import CatalogueJob
from seqedge.formats.catalogues.monolingual import Syntax, plain, translated_tree
from seqedge.formats.catalogues.plural_keys import with_target_forms
from seqedge.formats.catalogues.readers.yaml_tree import LOADER, locale_roots, parse_yaml
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.passages.pieces import Piece
from seqedge.formats.source import MalformedError, known_language

_LOCALE = "\0locale"  # the key of the root, under which the same messages are found in every language
_SETTINGS = {("date", "order"), ("format", "round_mode"), ("i18n", "plural"), ("i18n", "transliterate")}
_BOOLEANS = re.compile(r"(?i)y|n|yes|no|on|off|true|false|null")
_UNPRINTABLE = re.compile(r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]')
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def translate(job: CatalogueJob) -> bytes:
    source, existing = job.trees(lambda file: parse_yaml(file.text()))
    if roots := locale_roots(source, job.source.language):
        _set_locale(_own_root(roots, job), "", job)
        if existing is not None:
            _match_root(existing, job)
    _fix_settings(source, job)
    # Rails without its plural rules asks for `one` in every language, and fails if it is missing.
    with_target_forms(source, job.source, always=("one",))
    text = translated_tree(source, existing, Syntax(_write, comment="# {}"), job).written()
    if existing is not None and not job.is_unchanged(text):
        with job.reading_existing():
            parse_yaml(text)  # a new alias may have come before its anchor
    return job.encode(text)


def _own_root(roots: list[Node], job: CatalogueJob) -> Node:
    """Of a file in several languages, only the source's part is translated."""
    own = next((root for root in roots if known_language(root.key) == job.source.language), roots[0])
    for root in roots:
        if root is own:
            continue
        if root.key.replace("_", "-") == job.source.target:
            raise MalformedError(
                f"already has a part for {root.key}. Give the source a file of its own", root.line
            )
        root.fix()
    return own


def _match_root(existing: Node, job: CatalogueJob) -> None:
    target = known_language(job.source.target)
    roots = locale_roots(existing, target) or existing.children or []
    root = next((root for root in roots if known_language(root.key) == target), roots[0] if roots else None)
    if root is not None and known_language(root.key):
        job.check_language(root.key, root.line)
        _set_locale(root, root.key, job)


def _set_locale(root: Node, declared: str, job: CatalogueJob) -> None:
    locale = job.locale(declared, "-") or root.key
    # Norwegian's bare `no` would be read as false.
    is_bare = root.head.startswith(root.key) and locale != root.key
    root.head = root.head.replace(
        root.key, f'"{locale}"' if is_bare and _BOOLEANS.fullmatch(locale) else locale, 1
    )
    root.key = _LOCALE


def _fix_settings(root: Node, job: CatalogueJob) -> None:
    for group in root.walk():
        for child in group.children or ():
            if (group.key, child.key) in _SETTINGS:
                child.fix()
            elif child.value in ("Yes", "No", "On", "Off") and job.existing is None:
                job.batch.notify(
                    f"{child.value} is a boolean to YAML. Quote it to have it translated", child.line
                )


def _write(pieces: Sequence[Piece], node: Node, source: Node) -> None:
    """In the old value's style if YAML reads the text back from that, and else in double quotes."""
    text = plain(pieces)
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
