"""A number keeps its unit. Models learn from translators who convert, but they convert only the unit."""

from collections.abc import Callable
from dataclasses import replace

import regex

from seqedge.runtime.languages.units import FRACTION, WRITTEN_NUMBER, Mention, UnitNames, unit_names
from seqedge.runtime.models.protocol import BareModel
from seqedge.runtime.text.batching import Step
from seqedge.runtime.text.check import flags
from seqedge.runtime.text.check.numbers import may_hold_a_number, names_money
from seqedge.runtime.text.check.outcome import Outcome
from seqedge.runtime.text.protect.patterns import Kind
from seqedge.runtime.text.protect.protection import Kept
from seqedge.runtime.text.protect.sentence import Sentence
from seqedge.runtime.text.scripts import SPACED_LETTER

# "30 miles an hour" is rightly "30 mph".
_SPEEDS = {"length-mile": "speed-mile-per-hour", "length-kilometer": "speed-kilometer-per-hour"}
_ENDING = rf"{SPACED_LETTER}{{0,3}}+(?!{SPACED_LETTER})"  # of a case; "Quartiere" holds no quart
_ONE_BEFORE = regex.compile(r"(?ri)\b(?:an?|one|per)\ ")  # English
_KINDS = {"angle": "temperature", "speed": "length", "area": "length", "volume": "mass"}


def with_units_kept(
    model: BareModel, sentence: Sentence, translate: Callable[[Sentence], Step[Outcome]]
) -> Step[Outcome]:
    """Another unit in the output is replaced. A quantity that is lost is hidden behind a stand-in."""
    outcome, text = (yield from translate(sentence)), sentence.text
    if outcome.text == text or not (model.source and model.target):
        return outcome
    if not (sentence.kept or may_hold_a_number(text, model.source)):
        return outcome
    source = unit_names(model.source)
    wanted = list(source.find(_with_fractions(sentence))) if source else []
    if not wanted or not (target := unit_names(model.target)):
        return outcome
    output, lost = _corrected(text, wanted, outcome.text, target)
    if not lost:
        return replace(outcome, text=output)
    hidden, quantities = _hide(sentence, lost, outcome.text, target)
    other = yield from translate(hidden)
    if other.text == hidden.text and other.flags:
        return replace(other, text=text)
    rest = [mention for mention in wanted if mention not in lost]
    output, lost = _corrected(text, rest, other.text, target)
    return replace(other, text=output.translate(quantities), flags=(flags.UNIT,) * bool(lost) + other.flags)


def _with_fractions(sentence: Sentence) -> str:
    """The text with the ½ of "1½ cups" in place, which is a span if the model can't spell it."""
    values = {ord(slot): str(kept.value) for slot, kept in sentence.kept.items()}
    return sentence.text.translate(
        {slot: one for slot, one in values.items() if regex.fullmatch(FRACTION, one)}
    )


def _corrected(
    source: str, wanted: list[Mention], output: str, names: UnitNames
) -> tuple[str, list[Mention]]:
    """The output with the source's units in place of others, and the quantities that it still lacks."""
    free, missing, wrong = list(names.find(output)), [], []

    def take(fits: Callable[[Mention], object]) -> Mention | None:
        if found := next(filter(fits, free), None):
            free.remove(found)
        return found

    def pair(mentions: list[Mention], fits: Callable[[Mention, Mention], object]) -> list[Mention]:
        """Those that stay without a partner in the output."""
        single = []
        for mention in mentions:
            if (partner := take(lambda other: fits(mention, other))) is None:  # noqa: B023
                single.append(mention)
            elif not _is_same(mention, partner):
                wrong.append((mention, partner))
        return single

    missing = pair(wanted, lambda own, other: own.digits == other.digits and _is_same(own, other))
    missing = pair(missing, lambda own, other: own.digits and own.digits == other.digits)
    missing = pair(missing, _is_same)
    missing = [mention for mention in missing if not _is_written(mention, source, output, names)]
    units = {mention.unit for mention in wanted}
    missing = pair(missing, lambda own, other: other.unit not in units and _may_stand_for(own, other))
    for mention, partner in sorted(wrong, key=lambda both: -both[1].start):
        if name := _name_for(mention, partner, source, names):
            space = " " * (partner.is_symbol and output[partner.start - 1].isdigit() and name[0].isalpha())
            name = name.upper() if output.isupper() and not partner.is_symbol else name
            output = output[: partner.start] + space + name + output[partner.end :]
    return output, [mention for mention in missing if _must_be_written(mention, names)]


def _is_same(own: Mention, other: Mention) -> bool:
    return _SPEEDS.get(own.unit, own.unit) == _SPEEDS.get(other.unit, other.unit)


def _kind(mention: Mention) -> str:
    kind = mention.unit.partition("-")[0]
    return _KINDS.get(kind, kind)


def _may_stand_for(own: Mention, other: Mention) -> bool:
    """Only the same number shows a changed time: "24 hours" is rightly "a day", and "second" no unit."""
    return _kind(own) == _kind(other) != "duration"


def _is_written(mention: Mention, source: str, output: str, names: UnitNames) -> bool:
    """In a compound, in the source's own spelling, or as the money of the same name."""
    spelling = regex.escape(source[mention.start : mention.end].rstrip("."))
    return (
        any(
            regex.search(regex.escape(stem) + _ENDING, output.lower(), regex.V1)
            for stem in names.stems(mention.unit)
        )
        or regex.search(rf"(?i)(?<!\p{{L}}){spelling}(?!\p{{L}})", output) is not None
        or (mention.unit == "mass-pound" and not mention.is_symbol and names_money("£", output))
    )


def _must_be_written(mention: Mention, names: UnitNames) -> bool:
    """Times, degrees and tons have more right translations than CLDR lists: "aged 18", "a U-turn"."""
    is_measure = not mention.unit.startswith(("duration", "angle", "mass-tonne"))
    return bool(mention.number and is_measure and names.pattern(mention.unit, mention.digits))


def _name_for(mention: Mention, partner: Mention, source: str, names: UnitNames) -> str | None:
    unit = _SPEEDS.get(mention.unit, mention.unit) if partner.unit.startswith("speed") else mention.unit
    count = "1" if _ONE_BEFORE.match(source, 0, mention.start) else _count(mention)
    return names.name(unit, count, _length(mention, source, names))


def _count(mention: Mention) -> str | None:
    return mention.digits if mention.number and len(mention.digits or "") > 3 else mention.number


def _length(mention: Mention, source: str, names: UnitNames) -> str:
    """A symbol stays one where both languages have it."""
    symbol = names.name(mention.unit, mention.digits, "short") or ""
    return "short" if symbol.casefold() == source[mention.start : mention.end].casefold() else "long"


def _hide(
    sentence: Sentence, lost: list[Mention], output: str, names: UnitNames
) -> tuple[Sentence, dict[int, str]]:
    """The sentence with a span for each lost quantity, and each span's text in the target language."""
    text, kept, quantities = sentence.text, dict(sentence.kept), {}
    # The first output has the numbers in the target language's format.
    numbers = {
        "".join(filter(str.isdigit, number)): number for number in regex.findall(WRITTEN_NUMBER, output)
    }
    for mention in reversed(lost):
        number = str(mention.number)
        if not number.isdigit() and not regex.search(f"/|{FRACTION}", number):
            number = numbers.get(mention.digits or "", number)
        pattern = names.pattern(mention.unit, _count(mention), _length(mention, sentence.text, names))
        slot = Sentence.slot(len(kept))
        quantities[ord(slot)] = (
            str(pattern).replace("{0}", number).replace("\u00a0", " ").replace("\u202f", " ")
        )
        kept[slot] = Kept(quantities[ord(slot)], Kind.OPAQUE)
        text = text[: mention.number_start] + slot + text[mention.end :]
    return Sentence(text, kept), quantities
