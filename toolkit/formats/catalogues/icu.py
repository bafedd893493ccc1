"""Reads the selectors of ICU's MessageFormat and of Java's, and gives a plural the target's categories."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

import regex
from pyicumessageformat import Parser

from seqedge.formats.catalogues.plurals import CATEGORIES, target_forms
from seqedge.runtime.text.segments import merge_text

_SELECTOR = regex.compile(r"\{\s*[^\s{},]+\s*,\s*(?:plural|selectordinal|select)\s*,")
_HEAD = regex.compile(r"\{\s*(?P<name>[^\s{},]+)\s*,\s*(?P<kind>\w+)\s*,(?:\s*offset\s*:\s*(?P<offset>\d+))?")
_LABEL = regex.compile(r"(?r)\s*(?P<label>[^\s{},]+)\s*\Z")
_MUSTACHE = regex.compile(r"(?<!(?:=\d+|zero|one|two|few|many|other)\s*)\{\{[^{}]*\}\}")
CHOICE = regex.compile(
    r"(?P<stem>(?<!\p{L})\p{Cased}++|)"  # of file{0,choice,1#|1<s}, whose branches are endings
    r"(?P<head>\{\s*\d+\s*,\s*choice\s*,)"
    r"(?:(?P<label>\|?[^#<≤|{}]++[#<≤])(?P<branch>(?:[^|{}]|\{[^{}]*+\})*+))++\}"
)
# Each level of plurals may be written up to six times.
_DEEPEST_EXPANDED = 3
_LONGEST_EXPANDED = 10_000  # characters of a message that is written once for each branch
_WORD_END, _WORD_REST = regex.compile(r"(?r)\p{Cased}"), regex.compile(r"['’]?\p{Ll}")
_ORDINAL_ENDING = regex.compile(r"\p{Ll}{1,4}")
_PLAIN_HASH = regex.compile(r"(?:''|'[{}#](?:''|[^'])*+'?)(*SKIP)(*F)|#")


@dataclass(frozen=True)
class Branch:
    label: str
    opening: str  # all from the previous branch to this one's text
    parts: list["str | Argument"]
    number: int | None = None  # a count that takes this branch


@dataclass
class Argument:
    head: str
    branches: list[Branch] = field(default_factory=list)
    tail: str = ""


Parts = list[str | Argument]


def has_selector(text: str) -> bool:
    return bool(_SELECTOR.search(text))


def parse_icu(text: str) -> Parts | None:
    """Text as it is written, and arguments. None for broken syntax."""
    # ICU has no {{name}}, but messages that mix the two conventions are common.
    for candidate in (text, _MUSTACHE.sub(lambda match: "_" * len(match[0]), text)):
        tokens: list[dict[str, str]] = []
        with suppress(SyntaxError, ValueError):
            Parser({"require_other": False}).parse(candidate, tokens)
            return _parts(_written(text, tokens))
    return None


def _written(text: str, tokens: list[dict[str, str]]) -> Iterator[tuple[str, str]]:
    position = 0
    for token in tokens:
        yield token["type"], text[position : position + len(token["text"])]
        position += len(token["text"])


def _parts(tokens: Iterator[tuple[str, str]]) -> Parts:
    parts: Parts = []
    for kind, text in tokens:
        if (kind, text) == ("syntax", "}"):
            break
        if (kind, text) == ("syntax", "{"):
            parts.append(_argument(tokens))
        else:
            parts.append(Argument("#") if kind == "hash" else text)
    return parts


def _argument(tokens: Iterator[tuple[str, str]]) -> Argument:
    argument, pending = Argument(""), "{"
    for kind, text in tokens:
        if (kind, text) == ("syntax", "}"):
            break
        if (kind, text) != ("syntax", "{"):
            pending += text
            continue
        label = _LABEL.search(pending)
        start = label.start() if label and not argument.branches else 0
        argument.head += pending[:start]
        argument.branches.append(
            Branch(label["label"] if label else "", pending[start:] + "{", _parts(tokens))
        )
        pending = ""
    argument.tail = pending + "}"
    return argument


def spelling(parts: Parts) -> str:
    def branches(argument: Argument) -> str:
        return "".join(f"{branch.opening}{spelling(branch.parts)}}}" for branch in argument.branches)

    return "".join(p if isinstance(p, str) else p.head + branches(p) + p.tail for p in parts)


def is_count(argument: Argument, selector: Argument) -> bool:
    """Whether an argument in one of the selector's branches shows the number that selects."""
    head = _HEAD.match(selector.head)
    name = regex.match(r"\{\s*([^\s{},]+)", argument.tail)
    return argument.head == "#" or bool(head and name and not argument.branches and name[1] == head["name"])


def with_whole_words(parts: Parts, depth: int = 0) -> Parts:
    """Moves the text around a selector into its branches, if those hold only a part of a word.

    No other language can use the "s" of "letter{n, plural, one {} other {s}}", or the "th" of "#th".
    """
    at = _with_endings(parts) if depth < _DEEPEST_EXPANDED else None
    selector = "" if at is None else parts[at]
    # The # of an outer plural would become an inner one's number.
    has_count = any(isinstance(part, Argument) and part.head == "#" for part in parts)
    if (
        at is None
        or isinstance(selector, str)
        or (has_count and _is_plural(selector))
        or len(selector.branches) * len(spelling(parts)) > _LONGEST_EXPANDED
    ):
        return [part if isinstance(part, str) else _with_branches(part, depth) for part in parts]
    branches = []
    for branch in selector.branches:
        before, after = (_chosen(side, selector, branch) for side in (parts[:at], parts[at + 1 :]))
        branches.append(replace(branch, parts=merge_text([*before, *branch.parts, *after])))
    return [_with_branches(replace(selector, branches=branches), depth + 1)]


def _with_branches(argument: Argument, depth: int) -> Argument:
    branches = [replace(branch, parts=with_whole_words(branch.parts, depth)) for branch in argument.branches]
    return replace(argument, branches=branches)


def has_endings(parts: Parts) -> bool:
    branches = (branch for part in parts if isinstance(part, Argument) for branch in part.branches)
    return _with_endings(parts) is not None or any(has_endings(branch.parts) for branch in branches)


def _is_plural(selector: Argument) -> bool:
    head = _HEAD.match(selector.head)
    return head is not None and head["kind"] in ("plural", "selectordinal")


def _with_endings(parts: Parts) -> int | None:
    """The index of the first selector whose branches share a word with the text around it."""
    for index, selector in enumerate(parts if len(parts) > 1 else ()):
        if isinstance(selector, str):
            continue
        before, after = parts[index - 1] if index else "", next(iter(parts[index + 1 : index + 2]), "")
        for branch in selector.branches:
            match branch.parts:
                case [Argument() as count, str(ending)] if is_count(count, selector):
                    if _ORDINAL_ENDING.fullmatch(ending):
                        return index
            if branch.parts and (
                _are_joined(before, branch.parts[0]) or _are_joined(branch.parts[-1], after)
            ):
                return index
    return None


def _are_joined(first: str | Argument, second: str | Argument) -> bool:
    is_stem = bool(_WORD_END.match(first)) if isinstance(first, str) else not first.branches
    return is_stem and isinstance(second, str) and bool(_WORD_REST.match(second))


def _chosen(parts: Parts, selector: Argument, branch: Branch) -> Iterator[str | Argument]:
    """The parts as they read in one branch of the selector, which also settles other selectors like it."""

    def outline(argument: Argument) -> tuple[list[str], set[str]]:
        return argument.head.replace(",", " ").split(), {other.label for other in argument.branches}

    for part in parts:
        if isinstance(part, Argument) and outline(part) == outline(selector):
            yield from next(other.parts for other in part.branches if other.label == branch.label)
        elif isinstance(part, str) and _is_plural(selector):
            yield _PLAIN_HASH.sub("'#'", part)
        else:
            yield part


def with_target_forms(parts: Parts, source: str | None, target: str | None, depth: int = 0) -> Parts:
    result: Parts = []
    for part in parts:
        if isinstance(part, Argument) and part.branches:
            head = _HEAD.match(part.head)
            is_plural = _is_plural(part)
            branches = [
                replace(branch, parts=with_target_forms(branch.parts, source, target, depth + is_plural))
                for branch in part.branches
            ]
            part = replace(part, branches=branches)
            if head and is_plural and depth < _DEEPEST_EXPANDED:
                part.branches = _plural_branches(part, head, source, target)
        result.append(part)
    return result


def _plural_branches(
    plural: Argument, head: regex.Match[str], source: str | None, target: str | None
) -> list[Branch]:
    present = {branch.label: branch for branch in plural.branches if branch.label in CATEGORIES}
    counted = {
        label: any(isinstance(part, Argument) and is_count(part, plural) for part in branch.parts)
        for label, branch in present.items()
    }
    shows_number = counted.get("one", True) or not counted.get("other")
    ordinal = head["kind"] == "selectordinal"
    forms = target_forms(present, source, target, ordinal=ordinal, singular_shows_number=shows_number)
    wanted = {form.category: form for form in forms}
    exact = f"={int(head['offset'] or 0) + 1}"
    # "One file" is still right for exactly 1 where no category of the target stands for just that.
    needs_exact = not (shows_number or ordinal or any(form.made_from == "one" for form in forms))
    branches = []
    for branch in plural.branches:
        if branch.label not in CATEGORIES:
            number = branch.label.removeprefix("=")
            is_plain = number.isdecimal() and len(number) < 4 and not head["offset"]
            branches.append(replace(branch, number=int(number) if is_plain else None))
            continue
        if branch.label == "one" and needs_exact and all(other.label != exact for other in plural.branches):
            branches.append(_relabelled(branch, exact, branch.parts, 1))
        added = [name for name in wanted if name not in present] if branch.label == "other" else []
        for form in (wanted[name] for name in (*added, branch.label) if name in wanted):
            branches.append(_relabelled(branch, form.category, present[form.made_from].parts, form.number))
    return branches


def _relabelled(branch: Branch, label: str, parts: Parts, number: int | None) -> Branch:
    return Branch(label, branch.opening.replace(branch.label, label), parts, number)
