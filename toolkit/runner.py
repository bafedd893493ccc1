"""The public API for every task but translation."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, TypeVar, Unpack

import numpy as np

from seqedge.models.loading import LoadArguments, LoadOptions, ModelName, load_model, model_identity
from seqedge.runtime.bundle.manifest import Embedding, Labelling, Transcription, Writing
from seqedge.runtime.bundle.spec import ImageFrontend, SpeechFrontend
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.errors import BundleError, InputError, TaskError, UsageError
from seqedge.runtime.media.files import MediaFile
from seqedge.runtime.models.encoder_model import EncoderModel
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.options import Decoding, check_range
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.tasks import answering, classifying, embedding, entities, masks, speech, writing
from seqedge.runtime.tasks.results import Answer, Classification, Entity, Filled, GeneratedText, Transcript
from seqedge.translation.texts import Texts, checked_text, each_text, windows

if TYPE_CHECKING:
    from seqedge.runtime.media.pictures import Picture
    from seqedge.translator import Translator

T = TypeVar("T")

MAX_TEXT_CHARACTERS = 5_000_000
_TEXTS_AT_ONCE = 4096
_PICTURES_AT_ONCE = 8
_MOST_GUESSES = 1000
_log = logging.getLogger("seqedge")


class Runner:
    """A loaded model, with a method for each task. One instance can serve many threads at once.

    Args:
        model: A bundle, a checkpoint folder or a hub id. The last two are exported and quantized once, into
            the user's cache.
        options: How to load it. Its fields can be given as keywords too, as in `threads=2`. `prefix` goes
            before each text to summarize, to answer as a prompt or to embed.

    A method takes one input or many, and gives a result for each, in order.
    """

    def __init__(
        self, model: ModelName, options: LoadOptions | None = None, **keywords: Unpack[LoadArguments]
    ) -> None:
        options = replace(options or LoadOptions(), **keywords)
        self._name, self._model, self._prefix = model, load_model(model, options), options.prefix
        self._manifest = self._model.manifest

    @property
    def tasks(self) -> tuple[str, ...]:
        """What the model does, the usual task first."""
        return self._manifest.task_names

    def summarize(
        self, texts: Texts, *, beam: int | None = None, decoding: Decoding | None = None
    ) -> list[GeneratedText]:
        """A summary of each text, with the checkpoint's own search settings, unless others are given."""
        return self._write("summarize", texts, beam, decoding)

    def prompt(
        self, texts: Texts, *, beam: int | None = None, decoding: Decoding | None = None
    ) -> list[GeneratedText]:
        """Gives each text to the model as it is."""
        return self._write("prompt", texts, beam, decoding)

    def transcribe(
        self, recording: MediaFile | Floats, *, language: str | None = None, timestamps: bool = False
    ) -> Transcript:
        """The speech in one recording: a file, or mono samples at 16 kHz from -1 to 1.

        The language is detected unless it is given. With `timestamps`, the segments are phrases, not
        whole spans of speech.
        """
        task, frontend = (
            self._task("transcribe", Transcription),
            self._part(self._manifest.spec.frontend, SpeechFrontend),
        )
        with progress_bar("Transcribing", None, "s") as advance:
            blocks = speech.blocks_of(recording, frontend)
            return speech.transcribe(self._decoder, task, frontend, blocks, language, timestamps, advance)

    def image_to_text(
        self,
        pictures: "Picture | Iterable[Picture]",
        *,
        beam: int | None = None,
        decoding: Decoding | None = None,
    ) -> list[GeneratedText]:
        """Reads or describes each picture, which is a file, a Pillow image or an array of uint8."""
        task, groups = self._task("image-to-text", Writing), self._pictures(pictures)
        results = (writing.write_for_pictures(self._decoder, task, group, beam, decoding) for group in groups)
        return _noted([result for group in results for result in group])

    def classify_images(self, pictures: "Picture | Iterable[Picture]") -> list[Classification]:
        """A label for each picture, with the scores of all labels."""
        task, groups = self._task("classify-image", Labelling), self._pictures(pictures)
        return [
            result for group in groups for result in classifying.classify_pictures(self._encoder, task, group)
        ]

    def classify(self, texts: Texts, second: Texts | None = None) -> list[Classification]:
        """A label for each text, with the scores of all labels.

        With `second`, each text is the first of a pair. A single string is paired with every text.
        """
        return self._classify("classify", texts, second)

    def next_sentence(self, texts: Texts, second: Texts) -> list[Classification]:
        """Whether each second text follows the first: the label is `next` or `not next`."""
        return self._classify("next-sentence", texts, second)

    def entities(self, texts: Texts) -> list[list[Entity]]:
        """The names of people, places and the like in each text, with their offsets."""
        task = self._task("entities", Labelling)
        return [
            found for group in _groups(texts) for found in entities.find_entities(self._encoder, task, group)
        ]

    def answer(self, question: str, contexts: Texts) -> list[Answer]:
        """The span of each context that answers the question best."""
        self._task("answer", Labelling)
        asked = _checked(question)
        return [
            found
            for group in _groups(contexts)
            for found in answering.find_answers(self._encoder, asked, group)
        ]

    def fill_masks(self, texts: Texts, *, top: int = 5) -> list[Filled]:
        """The `top` likeliest words for each `[MASK]` or `<mask>`."""
        self._task("fill-mask", Labelling)
        check_range("top", top, 1, _MOST_GUESSES)
        return [filled for group in _groups(texts) for filled in masks.fill_masks(self._encoder, group, top)]

    def embed(self, texts: Texts) -> Floats:
        """A vector for each text, as an array of the shape [texts, width]."""
        task = self._task("embed", Embedding)
        task = task if self._prefix is None else replace(task, prefix=self._prefix)
        results = [
            result for group in _groups(texts) for result in embedding.embed(self._encoder, task, group)
        ]
        _note_pieces([pieces for _, pieces in results])
        vectors = np.array([vector for vector, _ in results], np.float32)
        return vectors.reshape(len(results), self._encoder.manifest.spec.width)

    def translator(self) -> "Translator":
        """The same loaded model as a `Translator`, if translation is one of its tasks."""
        from seqedge.translation.models import NamedModel
        from seqedge.translator import translator_for

        self.require("translate")
        return translator_for(
            NamedModel(self._decoder, self._prefix), identity=model_identity(self._name, self._prefix)
        )

    def require(self, task: str) -> None:
        """Raises an error that names the model's tasks, unless this is one of them."""
        if task not in self.tasks:
            is_old = self._manifest.format_version == 1
            raise TaskError(
                f"{self._manifest.origin.name} has no task {task!r}. It has {', '.join(self.tasks)}."
                + (
                    " The bundle is of format 1, and may gain tasks if it is exported again."
                    if is_old
                    else ""
                )
            )

    def _write(
        self, name: str, texts: Texts, beam: int | None, decoding: Decoding | None
    ) -> list[GeneratedText]:
        task = self._task(name, Writing)
        task = task if self._prefix is None else replace(task, prefix=self._prefix)
        results = (
            writing.write_for_texts(self._decoder, task, group, beam, decoding) for group in _groups(texts)
        )
        return _noted([result for group in results for result in group])

    def _classify(self, name: str, texts: Texts, second: Texts | None) -> list[Classification]:
        task, columns = self._task(name, Labelling), [_listed(texts)]
        if second is not None:
            columns.append(_listed(second) * (len(columns[0]) if isinstance(second, str) else 1))
            if len(columns[0]) != len(columns[1]):
                raise UsageError(
                    f"There are {len(columns[0]):,} first texts and {len(columns[1]):,} second ones."
                )
        groups = windows(zip(*columns, strict=True), lambda item: sum(map(len, item)), _TEXTS_AT_ONCE)
        results = [
            result for group in groups for result in classifying.classify_texts(self._encoder, task, group)
        ]
        _note_pieces([result.pieces for result in results])
        return results

    def _pictures(self, pictures: "Picture | Iterable[Picture]") -> Iterator[list[Floats]]:
        from seqedge.runtime.media.pictures import each_picture, picture_source

        frontend = self._part(self._manifest.spec.frontend, ImageFrontend)
        sources = (picture_source(picture, frontend) for picture in each_picture(pictures))
        while group := list(islice(sources, _PICTURES_AT_ONCE)):
            yield group

    def _task(self, name: str, kind: type[T]) -> T:
        self.require(name)
        return self._part(self._manifest.tasks[self.tasks.index(name)], kind)

    @property
    def _decoder(self) -> Model:
        return self._part(self._model, Model)

    @property
    def _encoder(self) -> EncoderModel:
        return self._part(self._model, EncoderModel)

    def _part(self, part: object, kind: type[T]) -> T:
        if not isinstance(part, kind):
            raise BundleError(
                f"The manifest of {self._manifest.origin.name} names a task that its model can't do."
            )
        return part


def _checked(text: str) -> str:
    if len(checked_text(text)) > MAX_TEXT_CHARACTERS:
        raise InputError(f"A text is longer than {MAX_TEXT_CHARACTERS:,} characters. Divide it into several.")
    return text


def _listed(texts: Texts) -> list[str]:
    return list(map(_checked, each_text(texts)))


def _groups(texts: Texts) -> Iterator[list[str]]:
    return windows(_listed(texts), len, _TEXTS_AT_ONCE)


def _noted(results: list[GeneratedText]) -> list[GeneratedText]:
    _note_pieces([result.pieces for result in results])
    if count := sum(result.reached_limit for result in results):
        _log.warning("The length limit ended %d of %d outputs. `max_length` raises it.", count, len(results))
    return results


def _note_pieces(pieces: Sequence[int]) -> None:
    if long := [count for count in pieces if count > 1]:
        subject = "A text is" if len(long) == 1 else f"{len(long):,} texts are"
        _log.info("%s longer than the model's window: read in %d pieces.", subject, sum(long))
