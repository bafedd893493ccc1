"""Whether an output lost a negation, a list's item, or the "or older" of "18 or older".

The evidence is that the output is as likely given the source without those words as with them. Each
such question costs a scoring pass, so it is asked only where the output has fewer words of that kind.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import regex

from seqedge.runtime.models.protocol import BareModel
from seqedge.runtime.text.batching import Step, rescore
from seqedge.runtime.text.check import flags, guards
from seqedge.runtime.text.check.frames import ROUNDS
from seqedge.runtime.text.check.meaning.invention import grounded
from seqedge.runtime.text.check.outcome import Outcome
from seqedge.runtime.text.check.tries import Tries
from seqedge.runtime.text.protect.sentence import Sentence

_NEGATIONS = {
    "en": r"not|no|never|without|nor|neither|nothing|nobody|none|cannot|\w+n['’]t",
    "de": r"nicht\w*|kein\w*|nie|niemals|niemand\w*|nirgend\w+|ohne|weder|nein",
    "fr": r"(?:ne\s|n['’])(?:\w+['’\s-]){1,3}?(?:pas|jamais|rien|aucune?)"
    r"|ne|n(?=['’])|pas|non|sans|jamais|aucune?|rien|ni",
    "ro": r"nu|n(?=-)|fără|nici\w*|nimic|nimeni",
    "es": r"no|nunca|jamás|sin|ni|nada|nadie|ning[uú]n\w*",
    "it": r"non|no|mai|senza|né|niente|nulla|nessun\w*",
    "pt": r"não|nunca|sem|nem|nada|ninguém|nenhum\w*",
    "nl": r"niet|niets|geen|nooit|zonder|niemand|nee|noch",
}
_ALTERNATIVES = {
    "en": "or",
    "de": "oder|bzw|mindestens|höchstens|ab|noch",
    "fr": "ou|ni|au moins|au plus",
    "ro": "sau|ori|nici|cel puţin|cel puțin|cel mult",
    "es": "o|u|ni|al menos",
    "it": "o|oppure|né|almeno",
    "pt": "ou|nem|pelo menos",
    "nl": "of|noch|minstens",
}
_AFFIRMED = {"cannot": "can", "can't": "can", "won't": "will", "shan't": "shall", "without": "with"}
_NEGATIVE_PREFIX = regex.compile(r"\b(?:dis|un|non-?)(\p{Ll}{4,})")  # English
_COMMA = regex.compile(r"[,;،](?!\d)|[、，]")
_LAST_COMMA = regex.compile(r",(?= (?:and|or)\b)")
_LIST = regex.compile(r"(?:[,،、，]\s*+[^\s,،、，]{1,30}+(?:\s[^\s,،、，]{1,30}+)?(?=[,،、，]))++")
_LAST_ITEMS = regex.compile(
    r"[,،]\s\S++(?:\s\S++)?\s(?:and|or|und|oder|et|ou|[yeoi]|en|of|[șş]i|sau)\s|[、，]"
)
_ITEM = regex.compile(r"[,،、，][^,،、，]++")
_MOST_QUESTIONS = 8
_SHORT = 100  # letters; most longer sentences have some word that starts like a negative one
_NEXT_TO_NOTHING = 0.5  # nats; words that the output renders are mostly worth five or more


def checked(tries: Tries, sentence: Sentence, outcome: Outcome) -> Step[Outcome]:
    """The outcome if it has lost nothing, else a framed try that hasn't, else the outcome with a flag."""
    if not (yield from _has_lost(tries.model, outcome)):
        return outcome
    text, suspects = sentence.text, len(_suspects(tries.model, outcome))
    for frames in ROUNDS:
        for other in (yield from tries.framed(sentence, frames)):
            if len(_suspects(tries.model, other)) >= suspects or guards.copies(text, other.text):
                continue
            if (yield from grounded(tries, [other])) and not (yield from _has_lost(tries.model, other)):
                return other
    return replace(outcome, flags=(flags.OMITTED,))


def _has_lost(model: BareModel, outcome: Outcome) -> Step[bool]:
    if outcome.exchange is None or not model.can_score:
        return False
    asked, generation = outcome.exchange.asked, outcome.exchange.generation
    shorter = _suspects(model, outcome)[:_MOST_QUESTIONS]
    if not shorter:
        return False
    is_plain = outcome.exchange.is_plain
    scores = yield from rescore(shorter if is_plain else [*shorter, asked], generation)
    whole = outcome.log_probability if is_plain else scores.pop()
    return max(scores) > whole - _NEXT_TO_NOTHING


def _suspects(model: BareModel, outcome: Outcome) -> list[str]:
    exchange = outcome.exchange
    return list(_without_suspects(model, exchange.asked, exchange.generation.text)) if exchange else []


def _without_suspects(model: BareModel, source: str, output: str) -> Iterator[str]:
    """The source, each time without one thing that the output may have lost."""

    def without(match: regex.Match[str], rest: str = "") -> str:
        return " ".join((source[: match.start()] + rest + source[match.end() :]).split())

    negation, written = (_words(_NEGATIONS.get(language or "")) for language in (model.source, model.target))
    negations, kept = list(negation.finditer(source)), len(written.findall(output))
    if len(negations) > kept:
        for match in negations:
            word = match[0].replace("’", "'")
            yield without(match, _AFFIRMED.get(word.lower(), word[:-3] if word.endswith("n't") else ""))
    if model.source == "en" and not kept and len(source) <= _SHORT:
        for match in _NEGATIVE_PREFIX.finditer(source):
            if model.count_tokens([match[1]]) == [1]:
                yield without(match, match[1])
    alternative, written = (
        _words(_ALTERNATIVES.get(language or "")) for language in (model.source, model.target)
    )
    if len(alternative.findall(source)) > len(written.findall(output)):
        for match in regex.finditer(rf"\s{alternative.pattern}\s\w++", source):
            yield without(match)
    # A list's last comma is optional in English, and wrong in most languages.
    if len(_COMMA.findall(_LAST_COMMA.sub("", source))) > len(_COMMA.findall(output)):
        for run in _LIST.finditer(source):
            items = list(_ITEM.finditer(source, *run.span()))
            if len(items) > 1 or _LAST_ITEMS.match(source, run.end()):  # not the "however" between two commas
                yield from map(without, items)


@cache
def _words(pattern: str | None) -> regex.Pattern[str]:
    return regex.compile(rf"\b(?i:{pattern or '(?!)'})\b")
