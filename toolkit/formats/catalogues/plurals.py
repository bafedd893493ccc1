"""The plural forms that a language needs, by CLDR and by gettext, and which source form each is made from."""

import gettext
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property

from seqedge.formats.catalogues.placeholders import shows_number
from seqedge.formats.catalogues.tree import Node, Siblings
from seqedge.formats.source import Source

CATEGORIES = ("zero", "one", "two", "few", "many", "other")

# Counts to show a model, best first. It sees a category's form best in a small whole number.
_EXAMPLES = (7, 5, 3, 2, *range(4, 200), 0)

_FORM_KEY = re.compile(rf"(?s)(?P<stem>.+_|)(?P<category>{'|'.join(CATEGORIES)})")
_COUNT = re.compile(r"(?i)count|%\S*d")

_HEADER = re.compile(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=\s*([^;]+)")
# CLDR gives these a third form for round millions. Their gettext catalogues have two, and catalogues that
# a program loads together must agree.
_CUSTOMARY = dict.fromkeys(("fr", "pt_BR"), "(n > 1)") | dict.fromkeys(("ca", "es", "it", "pt"), "(n != 1)")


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
        return next((number for number in _EXAMPLES if self.of_number[number] == category), None)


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


def with_target_forms(root: Node, source: Source, *, always: tuple[str, ...] = ()) -> None:
    """Gives the target's categories to plurals whose forms are entries: `files_one`, or `one` under `files`.

    Changes the tree in place. The categories in `always` are never dropped.
    """
    for group in root.walk():
        plurals = _plurals(group)
        if not plurals:
            continue
        siblings, replacements = Siblings(group), {}
        for stem, nodes in plurals.items():
            shows = "one" not in nodes or shows_number(nodes["one"].text, nodes["other"].text)
            ordinal = stem.endswith("_ordinal_")
            forms = target_forms(
                nodes, source.language, source.target, ordinal=ordinal, singular_shows_number=shows
            )
            wanted = {name: Form(name, name, None) for name in always if name in nodes}
            wanted |= {form.category: form for form in forms}
            for category, node in nodes.items():
                added = [name for name in wanted if name not in nodes] if category == "other" else []
                names = [*added, category] if category in wanted else added
                replacements[node] = [_form_node(stem, nodes, wanted[name]) for name in names]
        for child in group.children or ():
            prefix = siblings.prefix_of(child)
            if replacements.get(child) == []:
                siblings.leave(prefix)
            for index, node in enumerate(replacements.get(child, [child])):
                siblings.add(node, siblings.separator if index else prefix)
        result = siblings.group()
        group.children, group.tail = result.children, result.tail
        # Copies share their original's span, by which the first of a group is known.
        for index, node in enumerate(group.children or ()):
            node.span = (node.span[0], index)


def _plurals(group: Node) -> dict[str, dict[str, Node]]:
    stems: dict[str, dict[str, Node]] = defaultdict(dict)
    for child in () if group.is_list else group.children or ():
        match = _FORM_KEY.fullmatch(child.key)
        if match and child.children is None and not child.is_fixed and match["category"] in child.head:
            stems[match["stem"]][match["category"]] = child
    return {stem: nodes for stem, nodes in stems.items() if _is_plural(stem, nodes, group)}


def _is_plural(stem: str, nodes: dict[str, Node], group: Node) -> bool:
    """`gender_other` is no plural, and nor are `step_one`, `step_two` and `step_other`."""
    if "other" not in nodes or (not stem and len(nodes) < len(group.children or ())):
        return False
    is_counted = _COUNT.search(nodes["other"].text) or stem.endswith("_ordinal_")
    return bool(is_counted) or ("one" in nodes and ("two" not in nodes or "few" in nodes))


def _form_node(stem: str, nodes: dict[str, Node], form: Form) -> Node:
    if form.made_from == form.category:
        return replace(nodes[form.category], number=form.number)
    origin = nodes[form.made_from]
    before, _, after = origin.head.rpartition(form.made_from)
    return replace(origin, key=stem + form.category, head=before + form.category + after, number=form.number)


@dataclass(frozen=True)
class PluralForms:
    """gettext's rule: how many forms a language has, and a C expression that gives a count's form."""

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
        return next((number for number in _EXAMPLES if self._forms[number] == form), None)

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
