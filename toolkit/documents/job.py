"""A run into one language: its options, and a model that is loaded only when a file needs it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from seqedge.files.charsets import check_encoding
from seqedge.files.compression import without_compression
from seqedge.files.outputs.hashes import hash_file, hash_values
from seqedge.formats.registry import format_by_extension
from seqedge.formats.source import known_language, language_tag
from seqedge.runtime.errors import UsageError
from seqedge.runtime.results import MarkedTranslation, Segment
from seqedge.translation.options import TranslateOptions

if TYPE_CHECKING:
    from seqedge.tables.cluster.settings import Cluster
    from seqedge.translation.memory import Memory
    from seqedge.translator import Translator

Patterns = str | Sequence[str]


@dataclass(frozen=True)
class FileReport:
    input: Path
    output: Path
    flagged: int = 0
    error: str | None = None  # set by translate_folder, which goes on to the next file
    # "kept" is a folder's output that holds a person's work, and was left as it is.
    status: Literal["translated", "unchanged", "kept", "failed"] = "translated"


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How files are chosen, read and replaced."""

    format: str | None = None
    encoding: str | None = None
    force: bool = False
    join_lines: bool | None = None  # None joins where wrapping is plain to see, and keeps the number of lines
    as_json: bool = False
    include: Patterns = ()
    exclude: Patterns = ()
    include_keys: Patterns = ()
    exclude_keys: Patterns = ()
    column: Patterns = ()  # of a table
    add_columns: bool = False

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        for name in ("include", "exclude", "include_keys", "exclude_keys", "column"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        if self.add_columns and not self.column:
            raise UsageError("`add_columns=True` is for a table. Name what to translate with `column`.")


@dataclass
class Job:
    load: Callable[[], "Translator"]
    model: str  # from `model_identity`
    options: TranslateOptions
    files: FileOptions
    is_one_of_many: bool = False  # its output was named with {lang}
    cluster: "Cluster | None" = None  # translates tables and plain text in place of the model of `load`
    checks_at_start: bool = False  # or else a fault in the options would be reported for every file
    failed_to_start: bool = False  # then the fault is not with any one file
    _memories: "dict[tuple[str | None, ...], Memory | None]" = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, translator: "Translator", options: TranslateOptions, files: FileOptions, ray: str | None = None
    ) -> Self:
        job = cls(lambda: translator, getattr(translator, "identity", ""), options, files)
        if ray is not None:
            from seqedge.tables.cluster.settings import Cluster

            job.cluster = Cluster.like(translator, ray)
        return job

    @property
    def source_code(self) -> str:
        """The language that the inputs are taken to be in before any has been read."""
        return known_language(self.options.source) or "en"

    @cached_property
    def started(self) -> tuple["Translator", TranslateOptions]:
        """The loaded model, and the options with their glossary and memory read."""
        from seqedge.translation.models import is_auto

        self.failed_to_start = True
        translator = self.load()
        options, languages = self.options, translator.languages(self.options.source, self.options.target)
        if not is_auto(options.source):  # else each file's own language picks the glossary's column
            options = self.with_memory(languages).with_files_read(*languages)
        if self.checks_at_start:
            translator.translate_marked([], **options.arguments)
        self.failed_to_start = False
        return translator, options

    def with_memory(self, languages: tuple[str | None, ...]) -> TranslateOptions:
        """The options with their memory read. That happens once, however many files use it."""
        if languages not in self._memories:
            self._memories[languages] = self.options.load_memory(*languages)
        return replace(self.options, memory=self._memories[languages])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the model and of the options that shape a translation. It is the same in every clone."""
        options = self.options
        facts: dict[str, object] = dict(options.arguments) | {
            "source": _tag(options.source or "en"),
            "target": _tag(options.target),
            "glossary": _content(options.glossary, "terms"),
            "memory": _content(options.memory, "translations"),
            "decoding": options.decoding and _changed_fields(options.decoding),
        }
        return hash_values(self.model, {name: value for name, value in facts.items() if value})

    def source_hash(self, content: str, kind: str | None) -> str:
        """A hash of an input's `content` and of how it is read. Empty where no two runs are alike."""
        decoding, files = self.options.decoding, self.files
        if not content or (decoding and decoding.samples and decoding.seed is None):
            return ""
        ways = files.encoding, files.join_lines, files.as_json, files.include_keys, files.exclude_keys
        return hash_values(content, kind, *ways, *([files.column, files.add_columns] if files.column else []))

    def joining(self, input: Path | None) -> bool | None:
        """Hard wrapping is looked for in a .txt file or a README, unless each line needs its own result."""
        if self.files.join_lines is not None:
            return self.files.join_lines
        decoding = self.options.decoding
        if input is None or self.files.as_json or self.options.raw or (decoding and decoding.n_best):
            return False
        name = without_compression(input)
        return None if input.is_file() and (format_by_extension(name) == "text" or not name.suffix) else False


class LazyTranslator:
    """Stands in for a job's translator, so that a merge with nothing to translate loads no model."""

    def __init__(self, job: Job, languages: tuple[str | None, ...]) -> None:
        """`languages` are those that the same options selected in an earlier run, if that is known."""
        self._job, self.known_languages = job, languages

    def languages(self, source: str | None = None, target: str | None = None) -> tuple[str | None, ...]:
        if (source, target) != (self._job.options.source, self._job.options.target):
            return self._job.started[0].languages(source, target)
        self.known_languages = self.known_languages or self._job.started[0].languages(source, target)
        return self.known_languages

    def translate_marked(self, segments: Sequence[Segment], **arguments: Any) -> list[MarkedTranslation]:
        translator, options = self._job.started
        arguments.update(glossary=options.glossary, memory=options.memory)
        return translator.translate_marked(segments, **arguments)


def _tag(language: str | None) -> str | None:
    return language_tag(known_language(language), language) or language


def _content(given: object, attribute: str) -> object:
    """A glossary or a memory, in any of the forms that the API takes."""
    if isinstance(given, str | os.PathLike):
        return hash_file(Path(given)) if Path(given).is_file() else os.urandom(8).hex()  # a pipe is read once
    return given and dict(given if isinstance(given, Mapping) else getattr(given, attribute))


def _changed_fields(settings: Any) -> dict[str, object]:
    """Defaults are left out, so that a release with a new setting makes no output out of date."""
    values = ((setting, getattr(settings, setting.name)) for setting in fields(settings))
    return {setting.name: value for setting, value in values if value != setting.default}
