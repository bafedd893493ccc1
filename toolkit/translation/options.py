"""The options of one translation call."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Self, TypeAlias, TypedDict, cast

from seqedge.runtime.errors import UsageError
from seqedge.runtime.options import Decoding, SearchOptions

if TYPE_CHECKING:
    from seqedge.runtime.text.protect.glossary import Glossary
    from seqedge.translation.memory import Memory

MemoryLike: TypeAlias = "Memory | Mapping[str, str] | str | PathLike[str] | None"
GlossaryLike: TypeAlias = "Glossary | Mapping[str, str | None] | str | PathLike[str] | None"


class TranslateArguments(TypedDict, total=False):
    """The keyword arguments that every translating function of the public API takes."""

    source: str | None
    target: str | None
    beam: int | None
    decoding: Decoding | None
    raw: bool
    glossary: GlossaryLike
    memory: MemoryLike


@dataclass(frozen=True, kw_only=True)
class TranslateOptions:
    """Those arguments as one object, which is how they travel inside the package."""

    source: str | None = None  # a language may be left out where the model has only one
    target: str | None = None
    beam: int | None = None
    decoding: Decoding | None = None  # penalties, n-best lists, sampling and the like
    raw: bool = False  # each text goes to the model as one sequence, with no splitting, protection or retry
    glossary: GlossaryLike = None  # a CSV or TSV file, or terms and their translations (None keeps a term)
    memory: MemoryLike = None  # a TMX, PO or XLIFF file, or texts and their approved translations

    @property
    def arguments(self) -> TranslateArguments:
        """The options that are set, for a call of the public API."""
        given = {
            name: value for name, value in vars(self).items() if value is not None and value is not False
        }
        return cast(TranslateArguments, given)

    def search(self) -> SearchOptions:
        """Also refuses options that don't go together."""
        search = SearchOptions.of(self.beam, self.decoding)
        if not self.raw and (names := search.decoding.whole_output_settings):
            raise UsageError(
                f"`{names[0]}` shapes one whole output, and by default a text is split, checked and retried. "
                "Add `raw=True`."
            )
        if self.raw and (names := [name for name in ("glossary", "memory") if name in self.arguments]):
            raise UsageError(
                f"`raw=True` is the bare model, which takes no `{names[0]}`. Leave out one of them."
            )
        if self.memory is not None and search.decoding.n_best:
            raise UsageError("A `memory` gives one translation of a text, so it takes no `n_best`.")
        return search

    def load_glossary(self, source: str | None, target: str | None) -> "Glossary | None":
        """The languages' codes pick the columns of a file."""
        if self.glossary is None:
            return None
        from seqedge.files.glossary_file import read_glossary
        from seqedge.runtime.text.protect.glossary import Glossary

        if isinstance(self.glossary, Glossary):
            return self.glossary
        if isinstance(self.glossary, Mapping):
            return Glossary(self.glossary)
        return read_glossary(self.glossary, source=source, target=target)

    def load_memory(self, source: str | None, target: str | None) -> "Memory | None":
        """The languages' codes pick the entries of a file."""
        if self.memory is None:
            return None
        from seqedge.translation.memory import Memory

        if isinstance(self.memory, Memory):
            return self.memory
        if isinstance(self.memory, Mapping):
            return Memory(self.memory)
        from seqedge.files.memory_file import read_memory
        from seqedge.formats.source import language_tag

        return read_memory(
            self.memory, (language_tag(source, self.source), language_tag(target, self.target))
        )

    def with_files_read(self, source: str | None, target: str | None) -> Self:
        """For many calls with these options, which would each read the glossary and the memory again."""
        return replace(
            self, glossary=self.load_glossary(source, target), memory=self.load_memory(source, target)
        )
