"""Calls the task, and writes each result as text or as JSON."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields
from itertools import islice
from typing import Any

from seqedge.cli.endpoints import Endpoints
from seqedge.cli.run.inputs import halves, media_files, text_groups
from seqedge.cli.run.options import MEDIA, RunOptions
from seqedge.files.captions import subtitles
from seqedge.files.lines import Line
from seqedge.files.writing import json_line
from seqedge.runner import Runner
from seqedge.runtime.media.files import MediaFile
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.tasks.results import Classification, Entity, Filled, GeneratedText
from seqedge.translation.texts import windows

_LINES_AT_ONCE = 1024


@dataclass(frozen=True)
class _Result:
    record: dict[str, Any]
    text: str  # with its line ends


def carry_out(runner: Runner, task: str, request: RunOptions, model: str) -> None:
    """`model` is from `model_identity`."""
    if task == "translate":
        _translate(runner, request, model)
        return
    groups = _for_media(runner, task, request) if task in MEDIA else _for_texts(runner, task, request)
    with request.open_output(*request.named_files) as output:
        for group in groups:
            for source, result in group:
                output.write(
                    json_line({"source": source, **result.record})
                    if request.as_json
                    else result.text.encode()
                )
            output.flush()


def _translate(runner: Runner, request: RunOptions, model: str) -> None:
    from seqedge.cli.translate.dispatch import run_requests
    from seqedge.cli.translate.request import Request
    from seqedge.documents.job import FileOptions, Job
    from seqedge.translation.options import TranslateOptions

    endpoints = {field.name: getattr(request, field.name) for field in fields(Endpoints)}
    options = TranslateOptions(source=request.language, target=request.to, beam=request.beam)
    files = FileOptions(encoding=request.encoding, force=request.force, as_json=request.as_json)
    if run_requests([Request(**endpoints, job=Job(runner.translator, model, options, files))]).failed:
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
    with progress_bar("Running", None, "lines") if request.output else nullcontext(int) as advance:
        for group in text_groups(request, task):
            for lines in windows(group, lambda line: len(line.text), lambda: _LINES_AT_ONCE):
                filled = [line for line in lines if line.text.strip()]
                results = iter(_answers(runner, task, request, filled) if filled else [])
                is_empty = is_empty and not filled
                yield [(line.text, next(results) if line.text.strip() else blank) for line in lines]
                advance(len(lines))
    if is_empty:
        logging.getLogger("seqedge").warning("There is no text in %s.", request.name)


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
        first, second = zip(*(halves(line, request.name) for line in lines), strict=True)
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
        text = _row(transcript.text) if transcript.text or len(request.arguments) > 1 else ""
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
