"""Translators for the document tests. They need no model, and what they write is known."""

import re
from collections.abc import Callable

from hypothesis import strategies as st

from seqedge.documents import translate_document
from seqedge.runtime.languages.codes import language_code
from seqedge.runtime.results import MarkedTranslation, Markup

HOSTILE = (
    "<script>alert(1)</script> --> * | \"q\" 's' \\ \\N {x} {{y}} %s 5% # & &amp; `c` [a](b) _u_ ~~s~~"
    " $m$ ]]>"
    '\n\n2\n00:00:09,000 --> 00:00:10,000\n\nmsgid "x"\n# h\n- i\x00\x07 end'
)
SYNTAX = [
    *"<>&\"'\\*_|`[](){}#%$~!-+=:.1 \n\t\r\x00é",
    "-->",
    "<b>",
    "</p>",
    "&amp;",
    "%s",
    "word",
    "\n\n",
    "    ",
]
awkward_text = st.lists(st.sampled_from(SYNTAX), min_size=1, max_size=10).map("".join)


class FakeTranslator:
    def __init__(self, rewrite: Callable = lambda segment: segment, flags: tuple[str, ...] = ()):
        self.rewrite, self.flags = rewrite, flags
        self.calls = []

    def languages(self, source=None, target=None):
        return language_code(source or "en"), language_code(target or "de")

    def translate_marked(self, segments, *, source=None, target=None, **options):
        self.languages(source, target)
        self.calls.append(list(segments))
        return [MarkedTranslation(tuple(self.rewrite(segment)), flags=self.flags) for segment in segments]

    @property
    def seen(self) -> list[str]:
        """Each segment, with a pair as [...] and lone markup as @."""
        return [show(segment) for call in self.calls for segment in call]


def show(segment) -> str:
    signs = {"open": "[", "close": "]", "alone": "@"}
    return "".join(part if isinstance(part, str) else signs[part.role] for part in segment)


def each_text(change: Callable[[str], str]) -> FakeTranslator:
    return FakeTranslator(
        lambda segment: [change(part) if isinstance(part, str) else part for part in segment]
    )


def shouting() -> FakeTranslator:
    return each_text(lambda text: re.sub("[a-z]+", lambda match: match[0].upper(), text))


def writing(text: str) -> FakeTranslator:
    return each_text(lambda part: text)


def reversing() -> FakeTranslator:
    """Writes words and markup in the opposite order."""

    def flip(part):
        if isinstance(part, str):
            return " ".join(reversed(part.split(" ")))
        return Markup(part.key, {"open": "close", "close": "open", "alone": "alone"}[part.role])

    return FakeTranslator(lambda segment: [flip(part) for part in reversed(segment)])


def phrase_book(entries: dict[str, str]) -> FakeTranslator:
    """Translates the listed segments, written as `show` does. Markup comes back in its old order."""

    def rewrite(segment):
        markup = (part for part in segment if isinstance(part, Markup))
        parts = re.split(r"([\[\]@])", entries[show(segment)])
        return [next(markup) if part in ("[", "]", "@") else part for part in parts]

    return FakeTranslator(rewrite)


def translated(format: str, document: str | bytes, translator=None, **options) -> str:
    data = document.encode() if isinstance(document, str) else document
    result = translate_document(translator or shouting(), data, format=format, name=f"in.{format}", **options)
    return result.data.decode()


def seen(format: str, document: str, **options) -> list[str]:
    translator = FakeTranslator()
    translated(format, document, translator, **options)
    return translator.seen
