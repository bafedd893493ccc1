"""What a job is: its input, its options, and a model that is loaded only when something needs it."""

import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Self

from seqedge.formats.registry import format_by_extension
from seqedge.formats.source import known_language, language_tag
from seqedge.io.encodings import check_encoding
from seqedge.io.streams import decompressed, hash_file, hash_values, read_blocks, without_compression
from seqedge.io.writing import File, is_open_as
from seqedge.runtime.errors import InputError, UsageError
from seqedge.translation.options import TranslateArguments, TranslateOptions, is_auto

if TYPE_CHECKING:
    from seqedge.jobs.actors import Cluster
    from seqedge.jobs.windows import TranslateWindow
    from seqedge.translation.memory import Memory
    from seqedge.translator import Translator

Patterns = str | Sequence[str]

_SAMPLE_BYTES = 1 << 14
_UPLOAD_BLOCK_BYTES = 1 << 16  # small, so that a server holds only a few thousand lines as objects


@dataclass(frozen=True)
class Input:
    """What a job reads. It has one of a path, a stream, data or texts."""

    name: str  # for messages
    path: Path | None = None  # of a file, a folder or a named pipe
    stream: BinaryIO | None = None  # such as stdin
    data: bytes | None = None  # an upload. Its `name` tells its format, and nothing is opened by that
    texts: Sequence[str] = ()  # the command's arguments

    @classmethod
    def at(cls, path: Path) -> Self:
        return cls(str(path), path)

    @property
    def file_name(self) -> Path | None:
        return self.path if self.data is None else Path(self.name)

    @property
    def is_file(self) -> bool:
        """Whether it can be read more than once."""
        return self.data is not None or bool(self.path and self.path.is_file())

    @property
    def is_folder(self) -> bool:
        return bool(self.path and self.path.is_dir())

    @property
    def files(self) -> list[File]:
        """Those whose permissions limit the output's."""
        if self.stream:
            with suppress(OSError):  # a stream in memory has no descriptor
                return [self.stream.fileno()]
        return [self.path] if self.path else []

    def open(self) -> AbstractContextManager[BinaryIO]:
        return self.path.open("rb") if self.path else nullcontext(self.stream or io.BytesIO(self.data or b""))

    def blocks(self, file: BinaryIO) -> Iterator[bytes]:
        """The open input, decompressed. An upload isn't, as a small one could then fill a server's memory."""
        if self.data is not None:
            return iter(partial(file.read, _UPLOAD_BLOCK_BYTES), b"")
        return decompressed(read_blocks(file), self.name)

    def start(self, size: int = _SAMPLE_BYTES) -> bytes:
        """The first bytes, decompressed. Empty for a pipe, which reading them would drain."""
        if self.data is not None or not self.is_file:
            return (self.data or b"")[:size]
        with self.open() as file:
            return next(decompressed(iter(partial(file.read, size), b""), self.name), b"")[:size]

    def check(self, output: Path | BinaryIO, *others: Path) -> None:
        """Refuses an input that is missing, or that the output is redirected to. `others` are read too."""
        for path in filter(None, (self.path, *others)):
            if not path.exists():
                raise InputError(f"Can't read {path}: there is no such file.")
            if not isinstance(output, Path) and is_open_as(path, output):
                raise UsageError(f"The output is redirected to the input, {path}. Choose another output.")
        if isinstance(output, Path) and is_open_as(output, self.stream):
            raise UsageError(f"The output {output} is also the input. Choose another output.")


@dataclass(frozen=True)
class FileReport:
    """What became of one file.

    Attributes:
        input: The file that was read.
        output: The file that was written, or would have been.
        flagged: The number of lines, passages or cells whose translation is in doubt.
        error: Why a folder's file failed.
        status: "translated", "unchanged" or "failed", or "kept" for an output that holds a person's work.
        outdated: The number of people's translations whose source has changed, and which nobody has edited
            or accepted since. A document counts as one.
    """

    input: Path
    output: Path
    flagged: int = 0
    error: str | None = None
    status: Literal["translated", "unchanged", "kept", "failed"] = "translated"
    outdated: int = 0


class FileArguments(TranslateArguments, total=False):
    """The fields of `FileOptions`, as keywords."""

    format: str | None
    encoding: str | None
    force: bool
    accept: bool
    join_lines: bool | None
    as_json: bool
    include: Patterns
    exclude: Patterns
    include_keys: Patterns
    exclude_keys: Patterns
    column: Patterns
    add_columns: bool
    ray: str | None


@dataclass(frozen=True, kw_only=True)
class FileOptions(TranslateOptions):
    """How files are chosen, read, translated and replaced: all of `TranslateOptions`, and these fields.

    Attributes:
        format: The input's format, such as "markdown" or "text". By default, its extension tells.
        encoding: The input's encoding. By default it is detected.
        force: Translates again what is up to date, and replaces an output that holds a person's work,
            of which it keeps a copy.
        accept: Takes people's translations as right for the present source, so that none is outdated.
        join_lines: For plain text. True writes each hard-wrapped paragraph as one line, and False goes line
            by line. By default, a .txt file's wrapped sentences are translated whole and keep their lines.
        as_json: For plain text. Writes a JSON object for each line, with its confidence and flags.
        include: Takes only the files of a folder that match these patterns, which are those of .gitignore.
        exclude: Leaves out the files of a folder that match.
        include_keys: Translates only the messages of a catalogue whose keys match, as in "menu.*".
        exclude_keys: Leaves out the messages whose keys match.
        column: The columns of a table to translate: names, or dotted paths.
        add_columns: Keeps those columns, and adds their translations, flags and confidences.
        ray: The address of a Ray cluster, or "local", to translate tables and plain text on.
    """

    format: str | None = None
    encoding: str | None = None
    force: bool = False
    accept: bool = False
    join_lines: bool | None = None
    as_json: bool = False
    include: Patterns = ()
    exclude: Patterns = ()
    include_keys: Patterns = ()
    exclude_keys: Patterns = ()
    column: Patterns = ()
    add_columns: bool = False
    ray: str | None = None

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        for name in ("include", "exclude", "include_keys", "exclude_keys", "column"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        if self.add_columns and not self.column:
            raise UsageError("`add_columns=True` is for a table. Name what to translate with `column`.")

    @property
    def n_best(self) -> int | None:
        return self.decoding.n_best if self.decoding else None

    def joining(self, input: Input) -> bool | None:
        """Hard wrapping is looked for in a .txt file or a README, unless each line needs its own result."""
        if self.join_lines is not None:
            return self.join_lines
        if not (input.file_name and input.is_file) or self.as_json or self.raw or self.n_best:
            return False
        name = without_compression(input.file_name)
        return None if format_by_extension(name) == "text" or not name.suffix else False


@dataclass
class FileJob:
    """The translation of a text, a file or a folder into one language."""

    load: Callable[[], "Translator"]
    model: str  # from `model_identity`
    options: FileOptions
    stream: bool = False  # write each token as it comes
    explain: Path | None = None  # where to write the page of attention maps
    cluster: "Cluster | None" = None
    is_one_of_many: bool = False  # its output was named with {lang}
    actors: "TranslateWindow | None" = None  # the cluster's, while they translate in place of `load`'s model
    checks_at_start: bool = False  # or else a fault in the options would be reported for every file
    failed_to_start: bool = False  # then the fault is not with any one file
    _memories: "dict[tuple[str | None, ...], Memory | None]" = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, translator: "Translator", options: FileOptions) -> Self:
        job = cls(lambda: translator, getattr(translator, "identity", ""), options)
        if options.ray is not None:
            from seqedge.jobs.actors import Cluster

            loading = translator.load_options
            job.cluster = Cluster(options.ray, translator.model, loading, loading.device)
        return job

    @cached_property
    def started(self) -> tuple["Translator", TranslateOptions]:
        """The loaded model, and the options with their glossary and memory read."""
        self.failed_to_start = True
        translator, options = self.load(), TranslateOptions(**self.options.arguments)
        languages = translator.languages(options.source, options.target)
        if not is_auto(options.source):  # else each file's own language picks the glossary's column
            options = replace(options, memory=self.memory_for(languages)).with_files_read(*languages)
        if self.checks_at_start:
            translator.translate_marked([], **options.arguments)
        self.failed_to_start = False
        return translator, options

    @property
    def languages(self) -> tuple[str | None, str | None]:
        """The model's codes for the source and the target."""
        return self.started[0].languages(self.options.source, self.options.target)

    def source_language(self) -> str | None:
        """The inputs' language, before any is read. Unless the options name it, the model is asked."""
        if is_auto(self.options.source):
            return None
        return known_language(self.options.source) or self.languages[0]

    def memory_for(self, languages: tuple[str | None, ...]) -> "Memory | None":
        """The memory is read once, however many files use it."""
        if languages not in self._memories:
            self._memories[languages] = self.options.load_memory(*languages)
        return self._memories[languages]

    # Records hold the next two hashes. If either changes, people's outputs look out of date.
    @cached_property
    def fingerprint(self) -> str:
        """A hash of the model and of the options that shape a translation. It is the same in every clone."""
        from seqedge.translator import stores_raw

        options = self.options
        facts: dict[str, object] = dict(options.arguments) | {
            "source": _tag(options.source or "en"),
            "target": _tag(options.target),
            "glossary": _content(options.glossary, "terms"),
            "memory": _content(options.memory, "translations"),
            "decoding": options.decoding and _changed_fields(options.decoding),
        }
        facts["no_raw"] = options.raw is False and stores_raw(self.load())  # elsewhere it changes nothing
        return hash_values(self.model, {name: value for name, value in facts.items() if value})

    def source_hash(self, content: str, kind: str) -> str:
        """A hash of an input's `content` and of how it is read. Empty where no run may be skipped."""
        options, decoding = self.options, self.options.decoding
        if not content or self.explain or (decoding and decoding.samples and decoding.seed is None):
            return ""
        ways = (
            options.encoding,
            options.join_lines,
            options.as_json,
            options.include_keys,
            options.exclude_keys,
        )
        columns = [options.column, options.add_columns] if options.column else []
        return hash_values(content, None if kind == "text" else kind, *ways, *columns)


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
