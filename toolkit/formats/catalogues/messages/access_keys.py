"""The marker of a menu's access key, as in &Save or _Open. It would split its word for the model."""

from dataclasses import dataclass

import regex

_MARKER = regex.compile(
    r"(?P<marker>(?<!&)(?:(?<![A-Z])|(?=.\p{Ll}))&(?!\w+;)"
    r"|(?<=(?:^|[\s(])(?:\p{Lu}\p{Ll}*)?)_(?=[^\W_]+(?!\w)))(?P<key>[^\W_])"
)
_LONGEST_LABEL = 60


@dataclass(frozen=True)
class AccessKey:
    marker: str
    letter: str
    label: str  # without the marker

    def marked(self, translation: str) -> str:
        """On the same letter if the translation has it, and else on its first."""
        words = list(regex.finditer(r"(?:<[^<>]*+>|\{[^{}]*+\})(*SKIP)(*F)|(?<!\S)[^\W_]+", translation))
        spots = (
            word.start() + index
            for word in words
            for index, letter in enumerate(word[0])
            if letter.lower() == self.letter.lower()
        )
        at = next(spots, words[0].start() if words else None)
        return translation if at is None else translation[:at] + self.marker + translation[at:]


def access_key(text: str) -> AccessKey | None:
    if len(text) >= _LONGEST_LABEL or regex.search(r"[/=`]|[^\W_]_(?!\w)", text):
        return None
    found = list(_MARKER.finditer(text))
    if len(found) != 1:
        return None
    [match] = found
    return AccessKey(match["marker"], match["key"], text[: match.start()] + text[match.start("key") :])
