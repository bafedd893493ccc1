"""What the tasks return. Offsets count characters, and times seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GeneratedText:
    """A summary, the reply to a prompt, or the text for a picture."""

    text: str
    tokens: tuple[int, ...] = ()  # without the start token
    pieces: int = 1  # that the input was read in
    reached_limit: bool = False  # the length limit ended the text, not the model


@dataclass(frozen=True)
class Utterance:
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Transcript:
    """What is said in a recording, as a whole and in timed segments."""

    text: str
    language: str | None  # of most of the speech, as an ISO 639 code; None where there is none
    duration: float
    segments: tuple[Utterance, ...]


@dataclass(frozen=True)
class Classification:
    """The label that a model gives a text or a picture, and how it scores the others."""

    label: str  # the likeliest
    score: float  # its probability, or a regression's value
    scores: dict[str, float]  # of every label, the highest first
    logits: tuple[float, ...]  # in the model's order
    pieces: int = 1


@dataclass(frozen=True)
class Entity:
    """A name that was found in a text, with its kind and its offsets there."""

    text: str
    label: str
    start: int
    end: int
    score: float


@dataclass(frozen=True)
class Answer:
    """The span of a passage that answers a question, with its offsets there."""

    text: str
    start: int
    end: int
    score: float


@dataclass(frozen=True)
class Guess:
    text: str
    token: int
    score: float


@dataclass(frozen=True)
class Mask:
    start: int
    end: int
    guesses: tuple[Guess, ...]  # the likeliest first


@dataclass(frozen=True)
class Filled:
    """A text whose masks are filled in, and the guesses for each mask."""

    text: str  # with the likeliest guess in the place of each mask
    masks: tuple[Mask, ...]
