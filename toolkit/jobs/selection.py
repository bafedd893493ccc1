"""Which of a folder's files a job translates, which it copies, and which it leaves out."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from seqedge.formats.registry import format_named, table_named
from seqedge.formats.source import known_language
from seqedge.io.encodings import rough_text
from seqedge.io.streams import without_compression
from seqedge.jobs.detect_format import format_in_folder
from seqedge.jobs.job import FileJob, Input
from seqedge.jobs.journal import JOURNAL_SUFFIX
from seqedge.jobs.outputs import BACKUP_SUFFIX
from seqedge.jobs.record import RECORD_NAME, RecordFile
from seqedge.runtime.languages.codes import TWO_LETTER_CODES

_OUR_OWN = (RECORD_NAME, JOURNAL_SUFFIX, BACKUP_SUFFIX, ".seqedge-lock", ".seqedge-partial")
_log = logging.getLogger("seqedge")

_TAG = r"(?P<code>[a-z]{2})(?:[-_](?:r?[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))?"
_LANGUAGE_FOLDER = re.compile(r"([a-z]{2})(?:[-_](?:[A-Za-z]{2}|[A-Za-z]{4}|\d{3}))?")
_TAG_IN_NAME = re.compile(rf"(?P<separator>^|[._-]){_TAG}(?=(?:\.\w+)?$)")

_PROGRAM_FOLDERS = ("node_modules", "bower_components", "site-packages", "*.egg-info", "*.dist-info")
_PROGRAM_TEXTS = """
    *requirements*.txt constraints*.txt cmakelists.txt cmakecache.txt meson_options.txt conanfile.txt
    runtime.txt apt.txt packages.txt version.txt *sums.txt *wordlist*.txt robots.txt ads.txt app-ads.txt
    merges.txt vocab.txt labels.txt stopwords*.txt
    """.split()  # noqa: SIM905
_WORDS = re.compile(r"""[("'“„¿¡*_]*[^\W\d_]+(?:['’-][^\W\d_]+)*[)"'”“*_.,;:!?…]*""")
_SETTING = re.compile(
    r"""[\w.-]+\s*(?:[=<>~!]=|=)|[\w-]+:\s*\S*[/*@_:]\S*$|[{\[<]["{\w?/!].*[}\]>,]$|-----BEGIN """
)


@dataclass
class Tree:
    files: list[Path] = field(default_factory=list)  # in a fixed order, from the input folder
    hidden: int = 0  # a hidden folder counts as one
    unreadable: list[OSError] = field(default_factory=list)


def list_tree(job: FileJob, input: Path, output: Path) -> Tree:
    """Leaves out hidden files, Word's lock files, what the options exclude, and translations in the input."""
    tree, root, options = Tree(), input.resolve(), job.options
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
                if is_named(relative, options.include) or not is_translated_folder(path, output, job):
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


def matches(relative: PurePath, patterns: Iterable[str]) -> bool:
    """Whether a pattern matches the path or a folder above it, in any letter case.

    As in .gitignore, a pattern without a slash matches a name at any depth. `*` stays within a name,
    and `**` crosses folders.
    """
    names = [name.lower() for name in relative.parts]
    return any(_starts_with(names, _parts(pattern)) for pattern in patterns)


def is_named(relative: PurePath, patterns: Iterable[str]) -> bool:
    """Whether a pattern spells out the file's own name, with no wildcard in it."""
    return matches(
        relative, [pattern for pattern in patterns if _parts(pattern)[-1:] == [relative.name.lower()]]
    )


def _parts(pattern: str) -> list[str]:
    pattern = pattern.lower().replace("\\", "/").rstrip("/")
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    return parts if "/" in pattern else ["**", *parts]


def _starts_with(names: Sequence[str], parts: Sequence[str]) -> bool:
    rests = {0}  # how many names the parts so far can have matched
    for part in parts:
        if part == "**":
            rests = set(range(min(rests, default=len(names) + 1), len(names) + 1))
        else:
            rests = {at + 1 for at in rests if at < len(names) and fnmatchcase(names[at], part)}
    return bool(rests)


def is_translated_folder(folder: Path, output: Path, job: FileJob) -> bool:
    """An earlier run's output, or a folder that is named for another language and mirrors the source."""
    named = _LANGUAGE_FOLDER.fullmatch(folder.name)
    if RecordFile(folder / RECORD_NAME).is_whole_folder:
        return not named or named[1] != (known_language(job.options.source) or "en")
    if not named or named[1] not in TWO_LETTER_CODES:
        return False
    if (source := source_language(job)) in (None, named[1]):
        return False
    files = [path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file()]
    mirrored = sum(
        (folder.parent / file).is_file() or (folder.parent / str(source) / file).is_file() for file in files
    )
    # One shared name is weak evidence, as a section such as docs/hr may hold just an index.md.
    is_beside_output = folder.resolve().parent == output.resolve().parent
    return 2 * mirrored > len(files) and (mirrored > 1 or is_beside_output)


def source_language(job: FileJob) -> str | None:
    """The language of a folder's originals: English if nothing tells, unless that is the target."""
    source = job.source_language() or "en"
    is_given = known_language(job.options.source) is not None
    return source if is_given or source != known_language(job.options.target) else None


def is_translated_file(
    path: Path,
    source: Callable[[], str | None],
    *,
    is_in_subfolder: bool,
    names_in: Callable[[Path], set[str]],
) -> bool:
    """As de.json is beside en.json, README.de.md beside README.md, and values-de/ beside values/.

    `source` may load a model, so it is asked only about a file that has a version in another language.
    """
    versions = [(own, other) for own, other, _ in _versions(path.name, names_in(path.parent))]
    # A folder with just a tag for its name is judged as a whole, by `is_translated_folder`.
    if is_in_subfolder and not _LANGUAGE_FOLDER.fullmatch(path.parent.name):
        folders = _versions(path.parent.name, names_in(path.parent.parent))
        versions += [
            (own, other)
            for own, other, name in folders
            if (path.parent.with_name(name) / path.name).is_file()
        ]
    return any(source() not in (None, own) and other in (None, source()) for own, other in versions)


def _versions(name: str, names: set[str]) -> Iterator[tuple[str, str | None, str]]:
    """Those of the `names` that have another language's tag than `name`, or none.

    Each comes as the language of `name`, its own language, and itself.
    """
    for tag in _TAG_IN_NAME.finditer(name):
        before, after, own = name[: tag.start()], name[tag.end() :], tag["code"]
        if (tag["separator"] == "." and not after) or own not in TWO_LETTER_CODES:  # such as .js
            continue
        others: dict[str | None, str] = {
            code: f"{before}{tag['separator']}{code}{after}" for code in TWO_LETTER_CODES - {own}
        }
        # Elsewhere a name that just ends in two letters proves nothing: user_id.md may be beside user.md.
        if before and (tag["separator"] == "." or before == "values" or after == ".properties"):
            others[None] = before + after
        yield from ((own, code, other) for code, other in others.items() if other in names)


def is_in_program_folder(relative: Path) -> bool:
    return any(fnmatchcase(part, name) for part in relative.parts[:-1] for name in _PROGRAM_FOLDERS)


def is_text_for_programs(path: Path) -> bool:
    """Whether a .txt file has a name that tools look for, or lines that aren't prose."""
    lines = [line.strip() for line in rough_text(Input.at(path).start()).splitlines()]
    lines = [line for line in lines if any(map(str.isalnum, line)) and not line.startswith(("#", "//"))]
    name = without_compression(path).name.lower()
    has_sentences = 2 * sum(len(line.split()) > 3 and _is_prose(line) for line in lines) > len(lines)
    if path.parent.name == "requirements" or any(fnmatchcase(name, pattern) for pattern in _PROGRAM_TEXTS):
        return name.startswith(("cmake", "robots")) or not has_sentences
    prose = sum(len(line) for line in lines if _is_prose(line))
    # A list of bare names, such as packages or test ids. One such word alone may be a greeting.
    is_list_of_names = len(lines) > 2 and all(re.fullmatch(r"[a-z0-9][!-~]*", line) for line in lines)
    return is_list_of_names or 2 * prose < sum(map(len, lines))


def _is_prose(line: str) -> bool:
    if _SETTING.match(line):
        return False
    tokens = [token for token in line.split() if any(map(str.isalpha, token))]
    return 2 * sum(bool(_WORDS.fullmatch(token)) or not token.isascii() for token in tokens) >= max(
        len(tokens), 1
    )
