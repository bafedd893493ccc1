"""The options of one translation call."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, TypedDict, cast

from seqedge.runtime.errors import UsageError
from seqedge.runtime.languages.codes import language_code, tag_of_name
from seqedge.runtime.options import Decoding, SearchOptions

if TYPE_CHECKING:
    from seqedge.runtime.text.protect.glossary import Glossary
    from seqedge.translation.memory import Memory

MemoryLike: TypeAlias = "Memory | Mapping[str, str] | str | PathLike[str] | None"
GlossaryLike: TypeAlias = "Glossary | Mapping[str, str | None] | str | PathLike[str] | None"
LANG = "{lang}"
_TAG = re.compile(r"[A-Za-z]{2,3}(?:[-_@][A-Za-z0-9]+)*")


class TranslateArguments(TypedDict, total=False):
    """The fields of `TranslateOptions`, as keywords."""

    source: str | None
    target: str | None
    beam: int | None
    decoding: Decoding | None
    raw: bool | None
    glossary: GlossaryLike
    memory: MemoryLike


@dataclass(frozen=True, kw_only=True)
class TranslateOptions:
    """How texts are translated. Every function that takes this object also takes its fields as keywords.

    Attributes:
        source: The texts' language, as `de`, `de-DE`, `deu` or `German`. It may be left out where the model
            has only one. "auto" detects it, once for all the texts.
        target: The language to translate into. It too may be left out where the model has only one.
        beam: The width of the search, by default the bundle's own, or 4. 1 is greedy.
        decoding: Penalties, n-best lists, sampling and the like.
        raw: Gives each text to the model as one sequence, with no splitting, protection or retry. By
            default only a bundle that was exported with `raw` does so, and only for plain text.
        glossary: A CSV or TSV file, or a mapping of terms to their translations. None keeps a term.
        memory: Approved translations to use before the model: a TMX, PO or XLIFF file, or a mapping.
    """

    source: str | None = None
    target: str | None = None
    beam: int | None = None
    decoding: Decoding | None = None
    raw: bool | None = None
    glossary: GlossaryLike = None
    memory: MemoryLike = None

    @property
    def arguments(self) -> TranslateArguments:
        """The options that are set, as keywords."""
        values = ((option.name, getattr(self, option.name)) for option in fields(TranslateOptions))
        given = {name: value for name, value in values if value is not None}
        return cast(TranslateArguments, given)

    @property
    def files(self) -> dict[str, Path]:
        """The glossary and the memory, where they are given as files."""
        given = {"glossary": self.glossary, "memory": self.memory}
        return {name: Path(path) for name, path in given.items() if isinstance(path, str | PathLike)}

    def search(self, usual_beam: int | None = None) -> SearchOptions:
        """Also refuses options that don't go together."""
        search = SearchOptions.of(self.beam, self.decoding, usual_beam)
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
        from seqedge.runtime.text.protect.glossary import Glossary
        from seqedge.translation.glossary_file import read_glossary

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
        from seqedge.formats.source import language_tag
        from seqedge.translation.memory_file import read_memory

        return read_memory(
            self.memory, (language_tag(source, self.source), language_tag(target, self.target))
        )

    def with_files_read(self, source: str | None, target: str | None) -> Self:
        """For many calls with these options, which would each read the glossary and the memory again."""
        return replace(
            self, glossary=self.load_glossary(source, target), memory=self.load_memory(source, target)
        )


def is_auto(source: str | None) -> bool:
    return isinstance(source, str) and source.strip().casefold() == "auto"


def for_language(path: Path, target: str | None) -> Path:
    """The path with the target language in place of `{lang}`."""
    if LANG not in str(path):
        return path
    if target is None:
        raise UsageError(f"{LANG} in {path} stands for the target language. Name that with `target`.")
    return Path(str(path).replace(LANG, tag_for_names(target)))


def tag_for_names(target: str) -> str:
    """The target as it was written, such as pt_BR, or its code if it was a name."""
    target = tag_of_name(target)
    return target if _TAG.fullmatch(target) else language_code(target)
