"""What `seqedge run` does: it checks the options for a task, reads the input, and writes each result."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from seqedge.cli.endpoints import hint_at_input_option
from seqedge.cli.options import flag
from seqedge.formats.registry import format_of, is_catalogue
from seqedge.formats.subtitles import FORMATS, subtitles
from seqedge.io.encodings import check_encoding
from seqedge.io.lines import Line
from seqedge.io.writing import json_line
from seqedge.jobs.detect_format import PICTURE, RECORDING, media_kind
from seqedge.jobs.job import FileJob, FileOptions, Input
from seqedge.jobs.outputs import check_output, open_output
from seqedge.jobs.run import run
from seqedge.jobs.stream import read_text
from seqedge.runner import MAX_TEXT_CHARACTERS, Runner
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.media.files import MediaFile
from seqedge.runtime.options import Decoding
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.tasks.results import Classification, Entity, Filled, GeneratedText
from seqedge.translation.texts import windows

MEDIA = {"transcribe": "recording", "image-to-text": "picture", "classify-image": "picture"}

_TEXT, _SEARCH = ("lines", "encoding"), ("beam", "min_length", "max_length")
_OPTIONS = {
    "translate": ("language", "to", "prefix", "beam", "encoding"),
    "summarize": (*_TEXT, *_SEARCH, "prefix"),
    "prompt": (*_TEXT, *_SEARCH, "prefix"),
    "transcribe": ("language", "timestamps"),
    "image-to-text": _SEARCH,
    "classify-image": ("top",),
    "classify": (*_TEXT, "pair", "pairs", "top"),
    "next-sentence": (*_TEXT, "pair", "pairs", "top"),
    "entities": _TEXT,
    "answer": (*_TEXT, "question"),
    "fill-mask": (*_TEXT, "top"),
    "embed": (*_TEXT, "prefix"),
}
_WHOLE_BY_DEFAULT = ("summarize", "answer")
_READERS = {RECORDING: "seqedge.runtime.media.audio", PICTURE: "seqedge.runtime.media.pictures"}
_LINES_AT_ONCE = 1024


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    input: Input
    output: Path | BinaryIO
    force: bool
    encoding: str | None = None
    as_json: bool
    question: str | None = None
    pair: str | None = None
    pairs: bool
    lines: bool | None = None
    language: str | None = None
    to: str | None = None
    timestamps: bool
    top: int | None = None
    prefix: str | None = None
    beam: int | None = None
    min_length: int | None = None
    max_length: int | None = None

    @property
    def decoding(self) -> Decoding:
        return Decoding(min_length=self.min_length, max_length=self.max_length)

    @property
    def subtitle_format(self) -> str | None:
        suffix = self.output.suffix[1:].lower() if isinstance(self.output, Path) else None
        return suffix if suffix in FORMATS else None

    @property
    def named_files(self) -> list[Path]:
        """The arguments that are the names of files."""
        # Path.is_file raises for a text that is too long for a name.
        return [Path(argument) for argument in self.input.texts if os.path.isfile(argument)]  # noqa: PTH113

    def check_files(self) -> None:
        """The output of a folder or a catalogue is left to `translate`, which may update it."""
        check_encoding(self.encoding)
        if self.input.is_folder or is_catalogue(format_of(self.input.path)):
            self.input.check(self.output)
        else:
            check_output(self.output, self.input, self.force, *self.named_files)

    def usual_task(self, tasks: Sequence[str]) -> str:
        """The model's first, unless an option belongs to another one."""
        if self.to and "translate" in tasks:
            return "translate"
        is_pair = self.pairs or self.pair is not None
        return "next-sentence" if is_pair and "next-sentence" in tasks else tasks[0]

    def check_options(self, task: str) -> None:
        for name in sorted({name for names in _OPTIONS.values() for name in names} - {*_OPTIONS[task]}):
            if getattr(self, name) is not None and (getattr(self, name) is not False or name == "lines"):
                option = "--whole" if getattr(self, name) is False else flag(name)
                raise UsageError(f"{option} has no meaning for the task {task}.")
        if task == "answer" and self.question is None:
            raise UsageError("This model finds the answer to a question in the text. Add --question.")
        if task == "next-sentence" and self.pair is None and not self.pairs:
            raise UsageError("This task takes two texts. Add --pair TEXT, or --pairs for lines with a tab.")
        if self.pairs and (self.pair is not None or self.lines is False):
            raise UsageError("--pairs finds both texts on each line, so it takes neither --pair nor --whole.")
        if self.subtitle_format and task != "translate":
            if task != "transcribe":
                raise UsageError(
                    f"Subtitles are made from speech, and this task is {task}. Name another output."
                )
            if self.as_json or len(self.input.texts) > 1:
                raise UsageError("A subtitle file is for one recording, and takes no --json.")


def require_extras(request: RunOptions) -> None:
    """Imports the reader of a recording or picture, so that a missing extra is found before a download."""
    for file in filter(None, [request.input.path, *request.named_files]):
        if kind := media_kind(file):
            import_module(_READERS[kind])


def media_files(request: RunOptions, task: str) -> list[tuple[str, MediaFile]]:
    """Each with its name."""
    for argument in request.input.texts:
        if not os.path.exists(argument):  # noqa: PTH110  # Path raises for a text that is too long for a name
            raise InputError(
                f"This model takes a {MEDIA[task]}, not text, and there is no file {argument[:60]!r}. "
                "Name one with -i."
            )
    if names := request.input.texts or ([request.input.name] if request.input.path else []):
        return [(os.fsencode(name).decode(errors="replace"), name) for name in names]
    if sys.stdin.isatty():
        raise UsageError(f"This model takes a {MEDIA[task]}. Name its file with -i.")
    return [(request.input.name, sys.stdin.buffer)]


def text_groups(request: RunOptions, task: str) -> Iterator[list[Line]]:
    if request.input.texts:
        for path in request.named_files:
            _refuse_media(path, task)
        hint_at_input_option(request.input)
        yield [Line(number, text, "") for number, text in enumerate(request.input.texts, 1)]
        return
    is_whole = task in _WHOLE_BY_DEFAULT if request.lines is None else not request.lines
    with request.input.open() as file:
        options = FileOptions(format="text", encoding=request.encoding, join_lines=False)
        groups = read_text(options, request.input, file, None)
        try:
            yield from [[_whole(groups, request.input.name)]] if is_whole else groups
        except InputError:
            if request.input.path:
                _refuse_media(request.input.path, task)
            raise


def halves(line: Line, name: str) -> tuple[str, str]:
    first, *others = line.text.split("\t")
    if len(others) != 1:
        raise InputError(f"{name}:{line.number}: a pair needs two texts with one tab between them.")
    return first, others[0]


def _whole(groups: Iterable[list[Line]], name: str) -> Line:
    """With its line ends as they are, so that offsets count the file's own characters."""
    parts, length = [], 0
    for group in groups:
        parts.append("".join(line.text + line.ending for line in group))
        if (length := length + len(parts[-1])) > MAX_TEXT_CHARACTERS:
            raise InputError(
                f"{name} is longer than {MAX_TEXT_CHARACTERS:,} characters. Divide it, or add --lines."
            )
    return Line(1, "".join(parts).rstrip(), "")


def _refuse_media(file: Path, task: str) -> None:
    if kind := media_kind(file):
        raise InputError(f"{file} is {kind}, and this model takes text, for the task {task}.")


@dataclass(frozen=True)
class _Result:
    record: dict[str, Any]
    text: str  # with its line ends


def carry_out(runner: Runner, task: str, request: RunOptions) -> None:
    if task == "translate":
        _translate(runner, request)
        return
    groups = _for_media(runner, task, request) if task in MEDIA else _for_texts(runner, task, request)
    with open_output(request.output, request.input, request.force, *request.named_files) as output:
        for group in groups:
            for source, result in group:
                output.write(
                    json_line({"source": source, **result.record})
                    if request.as_json
                    else result.text.encode()
                )
            output.flush()


def _translate(runner: Runner, request: RunOptions) -> None:
    options = FileOptions(
        source=request.language,
        target=request.to,
        beam=request.beam,
        encoding=request.encoding,
        force=request.force,
        as_json=request.as_json,
    )
    hint_at_input_option(request.input)
    reports = run(FileJob.of(runner.translator(), options), request.input, request.output)
    if any(report.status == "failed" for report in reports):
        raise SystemExit(1)


def _for_media(runner: Runner, task: str, request: RunOptions) -> Iterator[list[tuple[str, _Result]]]:
    named = media_files(request, task)
    if task == "transcribe":
        yield from ([(name, _transcribed(runner, file, request))] for name, file in named)
        return
    names, files = zip(*named, strict=True)
    if task == "classify-image":
        results = [_labelled(result, request) for result in runner.classify_images(files)]
    else:
        results = list(
            map(_written, runner.image_to_text(files, beam=request.beam, decoding=request.decoding))
        )
    yield list(zip(names, results, strict=True))


def _for_texts(runner: Runner, task: str, request: RunOptions) -> Iterator[list[tuple[str, _Result]]]:
    """A blank line keeps its place, and has no result."""
    blank, is_empty = _Result({}, "" if task == "entities" else "\n"), True
    # The bar would get between the lines that a terminal shows.
    with (
        progress_bar("Running", None, "lines")
        if isinstance(request.output, Path)
        else nullcontext(int) as advance
    ):
        for group in text_groups(request, task):
            for lines in windows(group, lambda line: len(line.text), _LINES_AT_ONCE):
                filled = [line for line in lines if line.text.strip()]
                results = iter(_answers(runner, task, request, filled) if filled else [])
                is_empty = is_empty and not filled
                yield [(line.text, next(results) if line.text.strip() else blank) for line in lines]
                advance(len(lines))
    if is_empty:
        logging.getLogger("seqedge").warning("There is no text in %s.", request.input.name)


def _answers(runner: Runner, task: str, request: RunOptions, lines: Sequence[Line]) -> list[_Result]:
    texts = [line.text for line in lines]
    match task:
        case "summarize" | "prompt":
            write = runner.summarize if task == "summarize" else runner.prompt
            return list(map(_written, write(texts, beam=request.beam, decoding=request.decoding)))
        case "entities":
            return list(map(_found, lines, runner.entities(texts)))
        case "answer":
            answers = runner.answer(request.question or "", texts)
            return [_Result(asdict(answer), _row(answer.text)) for answer in answers]
        case "fill-mask":
            return [_filled(filled, request) for filled in runner.fill_masks(texts, top=request.top or 5)]
        case "embed":
            vectors = ([str(number) for number in vector] for vector in runner.embed(texts))
            return [
                _Result({"embedding": list(map(float, vector))}, _row(" ".join(vector))) for vector in vectors
            ]
    if request.pairs:
        first, second = zip(*(halves(line, request.input.name) for line in lines), strict=True)
        results = (runner.classify if task == "classify" else runner.next_sentence)(first, second)
    elif task == "classify":
        results = runner.classify(texts, request.pair)
    else:
        results = runner.next_sentence(texts, request.pair or "")
    return [_labelled(result, request) for result in results]


def _transcribed(runner: Runner, file: MediaFile, request: RunOptions) -> _Result:
    timed = request.timestamps or request.subtitle_format is not None
    transcript = runner.transcribe(file, language=request.language, timestamps=timed)
    if request.subtitle_format:
        text = subtitles(transcript, request.subtitle_format)
    elif timed:
        text = "".join(
            _row(f"{part.start:.2f}", f"{part.end:.2f}", part.text) for part in transcript.segments
        )
    else:
        text = _row(transcript.text) if transcript.text or len(request.input.texts) > 1 else ""
    if not transcript.text:
        logging.getLogger("seqedge").info("No speech was heard.")
    return _Result(asdict(transcript), text)


def _written(written: GeneratedText) -> _Result:
    return _Result(asdict(written), _row(written.text))


def _labelled(result: Classification, request: RunOptions) -> _Result:
    scores = dict(islice(result.scores.items(), request.top))
    cells = [
        cell for label, score in islice(scores.items(), request.top or 1) for cell in (label, f"{score:.4f}")
    ]
    return _Result(asdict(result) | {"scores": scores}, _row(*cells))


def _found(line: Line, entities: Sequence[Entity]) -> _Result:
    rows = (_row(line.number, entity.start, entity.end, entity.label, entity.text) for entity in entities)
    return _Result({"entities": list(map(asdict, entities))}, "".join(rows))


def _filled(filled: Filled, request: RunOptions) -> _Result:
    guesses = [guess for mask in filled.masks for guess in mask.guesses] if request.top else []
    cells = [cell for guess in guesses for cell in (guess.text, f"{guess.score:.4f}")]
    return _Result(asdict(filled), _row(filled.text, *cells))


def _row(*cells: object) -> str:
    """One line, whatever the cells hold."""
    return "\t".join(" ".join(str(cell).split()) for cell in cells) + "\n"
