"""One output file: whose work it holds now, and replacing it so that neither a kill nor a race loses any."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import BinaryIO

from seqedge.io.streams import compressing, hash_bytes, hash_file
from seqedge.io.writing import (
    Draft,
    File,
    check_destination,
    is_device,
    locked,
    naming,
    refuse_overwrite,
    restrict,
    short_name,
)
from seqedge.jobs.job import Input
from seqedge.jobs.record import OutputEntry, Records
from seqedge.runtime.errors import InputError

BACKUP_SUFFIX = ".seqedge-backup"

_EMPTY = hash_bytes([])


class OutputExistsError(InputError):
    """The output holds work that seqedge didn't write, and it was left as it is. `force=True` replaces it."""

    def __init__(self, message: str, *, is_current: bool = False, is_outdated: bool = False) -> None:
        super().__init__(message)
        self.is_current = is_current  # it is an edited translation of the present source
        self.is_outdated = is_outdated  # it is an edited translation of an earlier source


class Output:
    """An output as it was found. `claim` gives one that no other job can write meanwhile."""

    def __init__(
        self, path: Path, records: Records, inputs: Sequence[File] = (), language: str | None = None
    ) -> None:
        """`inputs` limit who may read the output. `language` is for a file that holds several."""
        self.path, self.is_device = path, is_device(path)
        self.share_record = False  # whether its entry goes beside it, and not into the user's cache
        self._real, self._records, self._inputs, self._language = path.resolve(), records, inputs, language
        self.entry = OutputEntry() if self.is_device else records.entry(self._real, language)
        self.found = self._hash()

    @property
    def is_vacant(self) -> bool:
        return self.found == _EMPTY

    @property
    def is_ours(self) -> bool:
        """Whether seqedge wrote it and nobody has changed it since."""
        return self.found in self.entry.outputs

    @property
    def is_replaceable(self) -> bool:
        """Whether nobody's work would be lost with it."""
        return self.is_vacant or (self.is_ours and not self.entry.merged)

    def is_up_to_date(self, source: str, options: str) -> bool:
        is_same_job = bool(source) and (source, options) == (self.entry.source, self.entry.options)
        return is_same_job and self.is_ours and self.path.is_file()

    def check_replaceable(self, force: bool, source: str = "", accept: bool = False) -> None:
        """With the hash of the present `source`, a refusal says whether an edited output is outdated."""
        if force or self.is_replaceable:
            return
        is_known = bool(source and self.entry.source)
        is_outdated = is_known and self._is_outdated(source, accept)
        cause, remedy = "exists, and seqedge has no record of writing it", "Choose another output"
        if self.entry.outputs:
            cause = "was edited since seqedge wrote it"
        if is_outdated:
            cause, remedy = f"{cause}, and its source has changed", "Bring it up to date, `accept` it"
        raise OutputExistsError(
            f"{self.path} {cause}. {remedy}, or replace it with `force=True`, which keeps a copy.",
            is_current=is_known and not is_outdated,
            is_outdated=is_outdated,
        )

    def _is_outdated(self, source: str, accept: bool) -> bool:
        """An edited output is, from a change of its source until it is edited again or accepted."""
        if source == self.entry.source:
            return False
        state = f"{source}:{self.found}"
        if accept or (self.entry.outdated.startswith(source) and self.entry.outdated != state):
            # Without its options, our own earlier output can't pass for a translation of this source.
            self._save(replace(self.entry, source=source, options="", outdated=""))
            return False
        if self.entry.outdated != state:
            self._save(replace(self.entry, outdated=state))
        return True

    def keep(self, entry: OutputEntry | None = None) -> None:
        """Leaves the bytes as they are, and brings the record and the permissions up to date."""
        if entry or self._records.should_move(self._real, self._language, self.share_record):
            self._save(entry or self.entry)
        with suppress(OSError):
            restrict(self._real, self._inputs)

    @contextmanager
    def write(
        self,
        entry: OutputEntry | None = None,
        interim_messages: Mapping[str, object] | None = None,
        run_bits: int = 0,
        count_flagged: Callable[[], int] | None = None,
        is_merged: bool = False,
    ) -> Iterator[BinaryIO]:
        """The file appears when the block ends without an error. `entry` is what the record then says.

        `interim_messages` are hashes that fit both the old catalogue and the new one.
        `count_flagged` is for an output that is translated while it is written.
        People's work in the old file is kept in a copy, unless all of it `is_merged` into the new one.
        """
        if self.is_device:
            with self.path.open("wb") as device:
                yield device
            return
        with Draft(self._real, self._inputs, is_locked=True, run_bits=run_bits) as draft:
            yield draft.file
            draft.finish()
            entry = replace(entry or OutputEntry(), outputs=(hash_file(draft.path),))
            entry = replace(entry, flagged=count_flagged()) if count_flagged else entry
            # The record first says that either version is ours, as a kill may leave either.
            both = (self.found, *entry.outputs) if self.is_ours else entry.outputs
            before = self.entry if self.entry.options and not self.is_vacant else entry
            self._save(
                replace(
                    before,
                    outputs=both,
                    source="",
                    merged=entry.merged or before.merged,
                    messages=interim_messages or {},
                )
            )
            self._check_untouched()
            if not (is_merged or self.is_replaceable):
                self._back_up()
            draft.put_in_place()
        self._save(entry)

    def _back_up(self) -> None:
        """No earlier copy is overwritten."""
        names = (f"{short_name(self._real)}.{number}{BACKUP_SUFFIX}" for number in count(1))
        path = next(path for path in map(self._real.with_name, names) if not os.path.lexists(path))
        with self._real.open("rb") as old, Draft(path, [self._real], is_locked=True) as draft:
            shutil.copyfileobj(old, draft.file)
            draft.finish()
            draft.put_in_place()
        logging.getLogger("seqedge").warning("The earlier %s is kept as %s.", self.path, path)

    def _check_untouched(self) -> None:
        if self._hash() != self.found:
            raise OutputExistsError(
                f"{self.path} changed while seqedge was working, and was left as it is. Run it again."
            )

    def _hash(self) -> str:
        return hash_file(self.path) if self.path.is_file() else _EMPTY

    def _save(self, entry: OutputEntry) -> None:
        self._records.save(self._real, self._language, entry, self.share_record, self._inputs)


@contextmanager
def claim(
    path: Path, inputs: Sequence[File] = (), records: Records | None = None, language: str | None = None
) -> Iterator[Output]:
    check_destination(path)
    with naming(path), ExitStack() as stack:
        if not is_device(path):
            stack.enter_context(locked(path.resolve(), name=path))
        yield Output(path, records or stack.enter_context(Records()), inputs, language)


def check_output(output: Path | BinaryIO, input: Input, force: bool, *others: Path) -> None:
    """Raises what `open_output` would refuse, so that no model is loaded in vain."""
    input.check(output, *others)
    if isinstance(output, Path):
        check_destination(output)
        refuse_overwrite(output, *filter(None, (input.path, *others)))
        Output(output, Records()).check_replaceable(force)


@contextmanager
def open_output(output: Path | BinaryIO, input: Input, force: bool, *others: Path) -> Iterator[BinaryIO]:
    """For a result that is never skipped as up to date. `others` are the further files that it comes from."""
    if not isinstance(output, Path):
        yield output
        return
    with claim(output, [*input.files, *others]) as claimed:
        claimed.check_replaceable(force)
        with claimed.write() as draft, compressing(draft, output) as file:
            yield file
