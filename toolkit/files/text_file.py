"""Lines in, lines out: to a stream as they are finished, or to a file that a killed job can resume."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from seqedge.files.blocks import read_blocks
from seqedge.files.charsets import decode_stream
from seqedge.files.lines import Line, join_wrapped, split_lines
from seqedge.files.writing import atomic_write, check_destination, is_device, json_line, refuse_overwrite
from seqedge.runtime.errors import InputError, SourceTooLongError
from seqedge.runtime.results import Translation
from seqedge.runtime.text.check.flags import describe
from seqedge.translation.call import TranslationCall
from seqedge.translation.options import TranslateOptions
from seqedge.translation.texts import WINDOW_TEXTS, windows
from seqedge.translator import Translator

logger = logging.getLogger("seqedge")

# Work is saved after each window. They start small and double, so a kill loses little, early or late.
_FIRST_SAVE_LINES = 128
_MOST_UNSAVED_LINES = 1024


@dataclass(frozen=True)
class TextJob:
    """One plain text on its way through a translation call."""

    call: TranslationCall
    name: str  # of the input, for messages
    as_json: bool = False
    on_translation: Callable[[Translation], object] | None = None

    def read(
        self, blocks: Iterable[bytes], *, encoding: str | None = None, join_lines: bool = False
    ) -> Iterator[list[Line]]:
        chunks = decode_stream(blocks, name=self.name, language=self.call.source, encoding=encoding)
        groups = split_lines(chunks, self.name)
        return join_wrapped(groups, self.name) if join_lines else groups

    def to_stream(self, groups: Iterable[list[Line]], output: BinaryIO) -> int:
        """Returns the number of flagged lines."""
        flagged = 0
        for group in groups:
            for window in windows(group, _length, lambda: WINDOW_TEXTS):
                for line, translation in self._translate(window):
                    flagged += self._report(line, translation)
                    output.write(self._render(line, translation))
                output.flush()
        return flagged

    def to_stream_live(self, groups: Iterable[list[Line]], output: BinaryIO) -> int:
        """Like `to_stream`, with each piece of a line written as soon as it is certain."""

        def write(text: str) -> None:
            output.write(text.encode())
            output.flush()

        flagged = 0
        for line in chain.from_iterable(groups):
            with self._naming_the_line([line]):
                translation = self.call.translate_live(line.text, write)
            write(line.ending)
            flagged += self._report(line, translation)
        return flagged

    def to_file(self, groups: Iterable[list[Line]], output: Path) -> int:
        """Returns the number of flagged lines."""
        from seqedge.files.journal import open_journal

        check_destination(output)
        if is_device(output):
            with output.open("wb") as device:
                return self.to_stream(groups, device)
        flagged = resumed = saved = 0

        def window_size() -> int:
            return min(_FIRST_SAVE_LINES + saved, _MOST_UNSAVED_LINES)

        with open_journal(output, self.call.fingerprint()) as journal:
            for group in groups:
                fresh = []
                for line in group:
                    if translation := journal.replay(line):
                        flagged += self._report(line, translation)
                        resumed += 1
                    else:
                        fresh.append(line)
                self.call.meter.skip(len(group) - len(fresh))
                if fresh and resumed and not saved:
                    logger.warning("Resuming %s after %d finished lines.", output, resumed)
                for window in windows(fresh, _length, window_size):
                    finished = self._translate(window)
                    journal.save(finished)
                    saved += len(finished)
                    flagged += sum(self._report(*pair) for pair in finished)
            with atomic_write(output) as file:
                file.writelines(self._render(*pair) for pair in journal.finished())
        return flagged

    def _translate(self, lines: list[Line]) -> list[tuple[Line, Translation]]:
        with self._naming_the_line(lines):
            return list(zip(lines, self.call.translate([line.text for line in lines]), strict=True))

    @contextmanager
    def _naming_the_line(self, lines: list[Line]) -> Iterator[None]:
        try:
            yield
        except SourceTooLongError as error:
            raise InputError(f"{self.name}:{lines[error.index].number}: {error}") from None

    def _report(self, line: Line, translation: Translation) -> bool:
        if self.on_translation:
            self.on_translation(translation)
        if translation.flags:
            logger.warning("%s: line %d: %s", self.name, line.number, describe(translation.flags))
        return bool(translation.flags)

    def _render(self, line: Line, translation: Translation) -> bytes:
        if translation.alternatives and not self.as_json:
            rows = (f"{line.number}\t{entry.score:.4f}\t{entry.text}" for entry in translation.alternatives)
            return "".join(row + (line.ending or "\n") for row in rows).encode()
        if not self.as_json:
            return (translation.text + line.ending).encode()
        record = {
            "line": line.number,
            "source": translation.source,
            "text": translation.text,
            "confidence": round(translation.confidence, 4),
            "flags": translation.flags,
            **({"from_memory": translation.from_memory} if self.call.has_memory else {}),
        }
        if listed := translation.alternatives:
            record["alternatives"] = [
                {"text": entry.text, "score": round(entry.score, 6)} for entry in listed
            ]
        return json_line(record)


def translate_text_file(
    translator: Translator,
    input: Path,
    output: Path,
    options: TranslateOptions,
    *,
    encoding: str | None = None,
    join_lines: bool = False,
) -> int:
    """Translate a plain text file into UTF-8, and return the number of flagged lines."""
    refuse_overwrite(output, input)
    job = TextJob(translator.start(options), str(input))
    with input.open("rb") as file:
        return job.to_file(job.read(read_blocks(file), encoding=encoding, join_lines=join_lines), output)


def _length(line: Line) -> int:
    return len(line.text)
