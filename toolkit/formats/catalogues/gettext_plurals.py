"""gettext's plural forms: how many a language has, and which of them is the singular."""

import gettext
import re
from dataclasses import dataclass
from functools import cached_property

from seqedge.formats.catalogues.plurals import EXAMPLES

_HEADER = re.compile(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=\s*([^;]+)")
# CLDR gives these a third form for round millions. Their gettext catalogues have two, and catalogues that
# a program loads together must agree.
_CUSTOMARY = dict.fromkeys(("fr", "pt_BR"), "(n > 1)") | dict.fromkeys(("ca", "es", "it", "pt"), "(n != 1)")


@dataclass(frozen=True)
class PluralForms:
    count: int
    expression: str

    def __str__(self) -> str:
        return f"nplurals={self.count}; plural={self.expression};"

    @cached_property
    def _forms(self) -> list[int]:
        return list(map(gettext.c2py(self.expression), range(200)))

    def form(self, count: int) -> int:
        return self._forms[count]

    @property
    def singular(self) -> int | None:
        """None where one is counted like two, as in Japanese."""
        return self._forms[1] if self._forms[1] != self._forms[2] else None

    def example(self, form: int) -> int | None:
        """A count that takes the form."""
        if form == self.singular:
            return 1
        return next((number for number in EXAMPLES if self._forms[number] == form), None)

    @property
    def singular_means_one(self) -> bool:
        """False in Russian, where 21 takes the singular too, and in French, where 0 does."""
        return self._forms.count(self._forms[1]) == 1


def declared_forms(header: str) -> PluralForms | None:
    match = _HEADER.match(header)
    if match is None:
        return None
    forms = PluralForms(int(match[1]), match[2].strip())
    try:
        return forms if max(forms._forms) < forms.count else None
    except (ValueError, ZeroDivisionError):
        return None


def forms_of(locale: str) -> PluralForms:
    from babel.messages.plurals import DEFAULT_PLURAL, PLURALS

    language = locale.partition("_")[0]
    if expression := _CUSTOMARY.get(locale) or _CUSTOMARY.get(language):
        return PluralForms(2, expression)
    return PluralForms(*PLURALS.get(locale) or PLURALS.get(language) or DEFAULT_PLURAL)
