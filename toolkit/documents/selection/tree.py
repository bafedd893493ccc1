"""The files of an input folder that a run takes."""

import logging
import os
from dataclasses import dataclass, field
from pathlib import Path

from seqedge.documents.job import Job
from seqedge.documents.selection.patterns import is_named, matches
from seqedge.documents.selection.tables import format_in_folder
from seqedge.documents.selection.translations import is_translated_folder
from seqedge.files.journal import JOURNAL_SUFFIX
from seqedge.files.outputs.record import RECORD_NAME
from seqedge.formats.registry import format_named, table_named

_OUR_OWN = (RECORD_NAME, JOURNAL_SUFFIX, ".seqedge-lock", ".seqedge-partial")
_log = logging.getLogger("seqedge")


@dataclass
class Tree:
    files: list[Path] = field(default_factory=list)  # in a fixed order, from the input folder
    hidden: int = 0  # a hidden folder counts as one
    unreadable: list[OSError] = field(default_factory=list)


def list_tree(job: Job, input: Path, output: Path) -> Tree:
    """Leaves out hidden files, Word's lock files, what the options exclude, and translations in the input."""
    tree, root, options = Tree(), input.resolve(), job.files
    only = options.format and (table_named(options.format) or format_named(options.format))
    for folder, folders, files in os.walk(input, onerror=tree.unreadable.append):
        wanted = []
        for name in sorted([*folders, *files]):
            path = Path(folder, name)
            relative = path.relative_to(input)
            if name.endswith(_OUR_OWN) or matches(relative, options.exclude):
                continue
            if name.startswith((".", "~$")) and not is_named(relative, options.include):
                tree.hidden += 1
            elif path.is_dir() and output.exists() and path.samefile(output):
                continue
            elif path.is_dir() and not path.is_symlink():
                if is_named(relative, options.include) or not is_translated_folder(
                    path, output, job.source_code
                ):
                    wanted.append(name)
                else:
                    _log.info("%s: left out, as it is itself a translation.", path)
            elif options.include and not matches(relative, options.include):
                continue
            elif not (path.is_file() and path.resolve().is_relative_to(root)):
                _log.warning("%s: skipped, as it is a link to elsewhere or not a regular file", path)
            elif not only or only == format_in_folder(path, bool(options.column)):
                tree.files.append(relative)
        folders[:] = wanted
    return tree
