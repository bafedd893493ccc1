"""Finds the translations that lie among their sources, so that a folder run doesn't translate them again."""

import re
from collections.abc import Iterator
from pathlib import Path

from seqedge.files.outputs.record import RECORD_NAME, Record
from seqedge.runtime.languages.codes import TWO_LETTER_CODES

_TAG = r"(?P<code>[a-z]{2})(?:[-_](?:r?[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))?"
_LANGUAGE_FOLDER = re.compile(r"([a-z]{2})(?:[-_](?:[A-Za-z]{2}|[A-Za-z]{4}|\d{3}))?")
_TAG_IN_NAME = re.compile(rf"(?P<separator>^|[._-]){_TAG}(?=(?:\.\w+)?$)")


def is_translated_folder(folder: Path, output: Path, source: str) -> bool:
    """An earlier run's output, or a folder that is named for another language and mirrors the source."""
    named = _LANGUAGE_FOLDER.fullmatch(folder.name)
    if named and named[1] == source:
        return False
    if Record(folder / RECORD_NAME).is_whole_folder:
        return True
    if not named or named[1] not in TWO_LETTER_CODES:
        return False
    files = [path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file()]
    mirrored = sum(
        (folder.parent / file).is_file() or (folder.parent / source / file).is_file() for file in files
    )
    # One shared name is weak evidence, as a section such as docs/hr may hold just an index.md.
    is_beside_output = folder.resolve().parent == output.resolve().parent
    return 2 * mirrored > len(files) and (mirrored > 1 or is_beside_output)


def is_translated_file(path: Path, source: str, *, is_in_subfolder: bool) -> bool:
    """As de.json is beside en.json, README.de.md beside README.md, and values-de/ beside values/."""
    originals = [path.with_name(name) for name in _source_names(path.name, source)]
    # A folder with just a tag for its name is judged as a whole, by `is_translated_folder`.
    if is_in_subfolder and not _LANGUAGE_FOLDER.fullmatch(folder := path.parent.name):
        originals += [path.parent.with_name(name) / path.name for name in _source_names(folder, source)]
    return any(original.is_file() for original in originals)


def _source_names(name: str, source: str) -> Iterator[str]:
    """What the source of a file or folder would be called, if its name holds another language's tag."""
    for tag in _TAG_IN_NAME.finditer(name):
        before, after = name[: tag.start()], name[tag.end() :]
        is_extension = tag["separator"] == "." and not after
        if is_extension or tag["code"] == source or tag["code"] not in TWO_LETTER_CODES:
            continue
        yield f"{before}{tag['separator']}{source}{after}"
        # Elsewhere a name that just ends in two letters proves nothing: user_id.md may be beside user.md.
        if before and (tag["separator"] == "." or before == "values" or after == ".properties"):
            yield before + after
