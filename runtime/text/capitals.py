"""Text in capitals, which models have rarely seen, put into ordinary case and back."""

import regex

from seqedge.runtime.bare import BareModel

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:['’]\p{L}++)?")
_CAPITAL_WORD = r"\p{Lu}++(?:['’]\p{Lu}++)?(?![\p{L}\d])"
_CAPITAL_RUN = regex.compile(rf"(?<![\p{{L}}\d]){_CAPITAL_WORD}(?:[\ ,\-]{{1,2}}{_CAPITAL_WORD})*+")
_LONG_WORD = 4  # shorter words in capitals are mostly acronyms


def is_shouted(text: str) -> bool:
    # Chinese around an acronym has no small letters either.
    return text.isupper() and not regex.search(r"\p{Lo}", text)


def shouted_runs(text: str, model: BareModel) -> list[tuple[int, int]]:
    """Phrases in capitals inside ordinary text. Acronyms and lone constants such as DEBUG are left."""
    runs: list[tuple[int, int]] = []
    if is_shouted(text):
        return runs
    for run in _CAPITAL_RUN.finditer(text):
        words = _WORD.findall(run[0])
        is_phrase = len(words) > 1 or (run.start() == 0 and text.startswith((":", "!"), run.end()))
        if is_phrase and any(
            len(word) >= _LONG_WORD and _usual_case(word, model).islower() for word in words
        ):
            runs.append(run.span())
    return runs


def ordinary_case(text: str, model: BareModel, *, opens_sentence: bool = True) -> str:
    """Each word in the case that the vocabulary knows best: "paris" is more pieces than "Paris"."""
    first = _WORD.search(text)

    def recase(match: regex.Match[str]) -> str:
        word = _usual_case(match[0], model)
        if (
            opens_sentence
            and first
            and match.start() == first.start()
            and not text[: match.start()].strip("\"'“‘(¿¡")
        ):
            word = word[0].upper() + word[1:]
        # Offsets into the text must stay valid, and a few letters change length with their case.
        return word if len(word) == len(match[0]) else match[0]

    return _WORD.sub(recase, text)


def _usual_case(word: str, model: BareModel) -> str:
    if model.source == "en" and regex.fullmatch(r"I(?:['’]\w+)?", word):
        return word.capitalize()
    forms = [form for form in (word.lower(), word.capitalize(), word.upper()) if model.can_spell(form)] or [
        word
    ]
    if len(word) == 1:
        return forms[0]
    counts = model.count_tokens(forms)
    return forms[counts.index(min(counts))]
