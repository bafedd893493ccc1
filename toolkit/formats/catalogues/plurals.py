"""The CLDR plural categories that a language needs, and which of the source's forms each is made from."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

CATEGORIES = ("zero", "one", "two", "few", "many", "other")

# Counts to show a model, best first. It sees a category's form best in a small whole number.
EXAMPLES = (7, 5, 3, 2, *range(4, 200), 0)


@dataclass(frozen=True)
class Form:
    category: str
    made_from: str  # a category of the source
    number: int | None  # a count that takes this form


@dataclass(frozen=True)
class _Rule:
    categories: frozenset[str]
    of_number: tuple[str, ...]  # the category of 0, 1, 2...

    def numbers(self, category: str) -> list[int]:
        return [number for number, found in enumerate(self.of_number) if found == category]

    def example(self, category: str) -> int | None:
        if category != "other" and self.of_number[1] == category:
            return 1
        return next((number for number in EXAMPLES if self.of_number[number] == category), None)


@cache
def _rule(language: str | None, ordinal: bool) -> _Rule | None:
    from babel import Locale, UnknownLocaleError

    for name in (language, language.partition("-")[0]) if language else ():
        try:
            locale = Locale.parse(name, sep="-")
        except (UnknownLocaleError, ValueError):
            continue
        rule = locale.ordinal_form if ordinal else locale.plural_form
        return _Rule(frozenset({*rule.tags, "other"}), tuple(map(rule, range(200))))
    return None


def target_forms(
    present: Collection[str],
    source: str | None,
    target: str | None,
    *,
    ordinal: bool = False,
    singular_shows_number: bool = True,
) -> list[Form]:
    """The forms of a translation, in CLDR's order, for a message that has the `present` categories."""
    return _target_forms(frozenset(present), source, target, ordinal, singular_shows_number)


@cache
def _target_forms(
    present: frozenset[str], source: str | None, target: str | None, ordinal: bool, shows_number: bool
) -> list[Form]:
    theirs, ours = _rule(target, ordinal), _rule(source, ordinal) or _rule("en", ordinal)
    if theirs is None or ours is None or "other" not in present:
        return [Form(category, category, None) for category in CATEGORIES if category in present]
    forms = []
    for category in CATEGORIES:
        number = theirs.example(category)
        if category in present and category not in ours.categories:
            # The source's language lacks it, so a library gives it its meaning, as Rails does zero.
            forms.append(Form(category, category, number))
        elif category in theirs.categories:
            if category not in present and theirs.numbers(category) == ours.numbers(category) != []:
                continue  # the author did without it, for the very same counts
            made_from = "other" if number is None else ours.of_number[number]
            # "One file" can't stand in a form that is also used for 0 or 21.
            is_too_exact = number == 1 and not shows_number and theirs.numbers(category) != [1]
            forms.append(
                Form(category, made_from if made_from in present and not is_too_exact else "other", number)
            )
    return forms
