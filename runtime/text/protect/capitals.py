"""Text in capitals, which models have rarely seen, put into ordinary case and back."""

import regex

from seqedge.runtime.models.protocol import BareModel

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:['’]\p{L}++)?")
_CAPITAL_WORD = r"\p{Lu}++(?:['’]\p{Lu}++)?(?![\p{L}\d])"
_CAPITAL_RUN = regex.compile(rf"(?<![\p{{L}}\d]){_CAPITAL_WORD}(?:[\ ,\-]{{1,2}}{_CAPITAL_WORD})*+")
_SHORT_WORD = 2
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
        if is_phrase and any(len(word) >= _LONG_WORD and _is_common(word, model) for word in words):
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


def without_title_case(text: str, model: BareModel) -> str:
    """Common words in small letters. Rare ones are probably names."""
    return _WORD.sub(
        lambda word: (
            word[0].lower()
            if word[0].istitle() and len(word[0]) > 1 and _is_common(word[0], model)
            else word[0]
        ),
        text,
    )


def with_case_of(source: str, translation: str) -> str:
    """Give back their capitals to the first word and to the words that came through unchanged."""
    spelled = {word.lower(): word for word in _WORD.findall(source) if len(word) > _SHORT_WORD}
    text = _WORD.sub(lambda word: spelled.get(word[0], word[0]), translation)
    before, after = _WORD.search(source), _WORD.search(text)
    if before and after and before[0][0].isupper():
        return text[: after.start()] + after[0][0].upper() + text[after.start() + 1 :]
    return text


def _is_common(word: str, model: BareModel) -> bool:
    small, capitalized = model.count_tokens([word.lower(), word.capitalize()])
    return small == 1 or (small == 2 and capitalized > 2)


def _usual_case(word: str, model: BareModel) -> str:
    if model.source == "en" and regex.fullmatch(r"I(?:['’]\w+)?", word):
        return word.capitalize()
    forms = [form for form in (word.lower(), word.capitalize(), word.upper()) if model.can_spell(form)] or [
        word
    ]
    if len(word) == 1:
        return forms[0]
    if len(word) == _SHORT_WORD:  # OK, not Ok
        forms.sort(key=str.istitle)
    counts = model.count_tokens(forms)
    return forms[counts.index(min(counts))]
