"""The command's options, and which of them suit which task."""

from collections.abc import Sequence
from dataclasses import dataclass

from seqedge.cli.endpoints import Endpoints
from seqedge.cli.flags import flag
from seqedge.files.captions import FORMATS
from seqedge.formats.registry import REGISTRY, format_of
from seqedge.runtime.errors import UsageError
from seqedge.runtime.options import Decoding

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


@dataclass(frozen=True, kw_only=True)
class RunOptions(Endpoints):
    as_json: bool
    question: str | None
    pair: str | None
    pairs: bool
    lines: bool | None
    language: str | None
    to: str | None
    timestamps: bool
    top: int | None
    prefix: str | None
    beam: int | None
    min_length: int | None
    max_length: int | None

    @property
    def decoding(self) -> Decoding:
        return Decoding(min_length=self.min_length, max_length=self.max_length)

    @property
    def subtitle_format(self) -> str | None:
        suffix = self.output.suffix[1:].lower() if self.output else None
        return suffix if suffix in FORMATS else None

    def check_files(self) -> None:
        """The output of a folder or a catalogue is left to `translate`, which may update it."""
        kind = format_of(self.input)
        if (self.input and self.input.is_dir()) or (kind and REGISTRY[kind].is_catalogue):
            self.check_inputs()
        else:
            self.check(*self.named_files)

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
            if self.as_json or len(self.arguments) > 1:
                raise UsageError("A subtitle file is for one recording, and takes no --json.")
