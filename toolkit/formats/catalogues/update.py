"""What a caller says about a catalogue's existing translation, and what it learns of the merge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from seqedge.runtime.errors import InputError

BILINGUAL = ("po", "xliff", "xcstrings")  # these hold their own source text, so they can be updated in place


class ExistingOutputError(InputError):
    """The existing output can't be merged with: it is malformed, or in a third language."""


@dataclass(frozen=True)
class Update:
    existing: bytes | None = None  # the output file as it is now
    record: Mapping[str, object] = field(default_factory=dict)  # `TranslatedDocument.record` of the last run
    in_place: bool = False  # the input is also the output
    refresh: bool = False  # translate our own unedited messages again, as when the model has changed
    include_keys: Sequence[str] = ()  # patterns such as "menu.*"; with none, every key is included
    exclude_keys: Sequence[str] = ()
    name: str = "<output>"  # of the output file, for errors and notices


@dataclass(frozen=True)
class Counts:
    """What became of a catalogue's messages."""

    translated: int = 0
    unchanged: int = 0  # our own earlier translations, still up to date
    kept: int = 0  # written, edited or approved by a person
    outdated: int = 0  # those of the kept whose source has changed or gone since the last run
    removed: int = 0  # our own earlier translations, whose source has gone
