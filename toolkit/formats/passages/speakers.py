"""The labels at the start of subtitle lines. A name is kept; another label is translated on its own."""

from collections import Counter
from collections.abc import Iterable

import regex

_WORD = r"[\p{Lu}\p{Lo}\d#][\w.'’-]*+"
_PARTICLE = r"(?:van|von|der|den|de|del|da|di|du|la|le|al|bin|ter|and|&)"
LABEL = regex.compile(
    rf"(?P<name>(?:(?=\p{{L}}){_WORD}(?:,? (?:{_PARTICLE} ){{0,2}}{_WORD}){{0,4}}"
    r"|\p{Ll}[\w.@-]*+(?: \p{Ll}\w*+)?)"
    r"(?: ?(?:\([^()\n]{1,40}\)|\[[^\[\]\n]{1,40}\]))?)(?: ?:(?: +|$)|： *)"
)
_ORNAMENTS = "-–—> \t"
# English labels that tell the viewer something: who speaks without a name, or what kind of remark follows.
_NO_NAMES = frozenset(
    """man woman boy girl child kid baby narrator announcer reporter interviewer host audience crowd student
    teacher voice all both mother father mom dad driver male female note warning caution tip hint example
    question answer step part chapter lesson rule number first second third next finally remember important
    update summary problem solution reason source translation subtitles subtitle music look listen well so
    yes no okay ok now then one two three i he she we they you it the a this that""".split()  # noqa: SIM905
)


def names_in(cues: Iterable[str]) -> set[str]:
    """The labels that are speakers' names, from the cues' text without its tags."""
    lines = (line.lstrip(_ORNAMENTS) for cue in cues for line in cue.split("\n"))
    counts = Counter(label["name"] for line in lines if (label := LABEL.match(line)))
    counts = Counter(
        {name: count for name, count in counts.items() if name.split()[0].lower() not in _NO_NAMES}
    )
    # A word in lower case may be the end of a sentence, so it takes more to be a user's name.
    likely = {name: count for name, count in counts.items() if count >= (5 if name[0].islower() else 1)}
    is_dialogue = sum(likely.values()) > 1
    return {name for name in likely if is_dialogue or " " in name}
