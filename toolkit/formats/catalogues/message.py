"""One string of a program's interface, on its way through the model.

The program reads placeholders, tags and ICU selectors in it. All of those become tags, so that any such
syntax in the translated text is the model's own, and can be made harmless.
"""

import html
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import regex

from seqedge.formats.catalogues import icu
from seqedge.formats.catalogues.markup import BOUNDED, hide_markup, without_new_markup
from seqedge.formats.catalogues.placeholders import (
    ACTIVE,
    ACTIVE_PERCENT,
    DIRECTIVE,
    FILLED_ENDING,
    HIDDEN,
    HIDDEN_CHARACTER,
    PATTERNS,
    count_among,
    date_pattern_words,
    has_only_directives,
    is_id,
    is_positional,
    is_stray_space,
    role_of_match,
    with_wrapping_placeholders,
)
from seqedge.formats.catalogues.tree import leading_space
from seqedge.formats.passages.batch import Batch, Passage
from seqedge.formats.passages.pieces import Piece, Role, Tag, disarmed, plain_text, scan
from seqedge.formats.source import MalformedError
from seqedge.runtime.text.segments import merge_text
from seqedge.translation.memory import Memory, put_markup

_ACCESS_KEY = regex.compile(
    r"(?P<marker>(?<!&)(?:(?<![A-Z])|(?=.\p{Ll}))&(?!\w+;)"
    r"|(?<=(?:^|[\s(])(?:\p{Lu}\p{Ll}*)?)_(?=[^\W_]+(?!\w)))(?P<key>[^\W_])"
)
_LONGEST_LABEL = 60

_NAMED = regex.compile(r"(?|%\(([^()]*)\)|\{\s*+([\w.]*+)\s*+[,:!}])")
_APOSTROPHE = regex.compile(r"(?<=\p{L})'")

_ICU_VERBATIM = regex.compile(r"''|'[{}#](?:''|[^'])*+'?|#")
_LAST_APOSTROPHE = regex.compile(r"(?<=(?P<letter>\w)?)'\Z")


@dataclass(frozen=True)
class AccessKey:
    """A menu's shortcut, as in &Save or _Open. Its marker would split the word for the model."""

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


def _find_access_key(text: str) -> AccessKey | None:
    if len(text) >= _LONGEST_LABEL or regex.search(r"[/=`]|[^\W_]_(?!\w)", text):
        return None
    found = list(_ACCESS_KEY.finditer(text))
    if len(found) != 1:
        return None
    [match] = found
    return AccessKey(match["marker"], match["key"], text[: match.start()] + text[match.start("key") :])


def _filled_in(text: str, source: str) -> tuple[set[str], list[str]]:
    """The names and printf types that a program fills in. A date pattern's fields differ by language."""
    if date_pattern_words(source) is not None:
        return set(), []
    # In an ICU selector, a branch of one word looks like a placeholder.
    return set() if icu.has_selector(source) else set(_NAMED.findall(text)), sorted(DIRECTIVE.findall(text))


def _approved_message(
    content: Sequence[Piece],
    memory: Memory | None,
    context: str,
    count: int | None,
    *,
    doubles_apostrophes: bool,
) -> list[Piece] | None:
    """The whole message from a translation memory, if that has the message's own placeholders and tags."""
    tags = [piece for piece in content if isinstance(piece, Tag)]
    if memory is None or not all(tag.text for tag in tags):
        return None
    source = "".join(piece if isinstance(piece, str) else piece.text for piece in content)
    found = memory.get(source, context, count)
    # A form of a plural may spell its count out, or show one that the source spells out.
    if found is None or (count is None and _filled_in(found, source) != _filled_in(source, source)):
        return None
    if doubles_apostrophes and "''" not in found:
        found = _APOSTROPHE.sub("''", found)
    # A memory ignores the space at a message's ends, and programs don't.
    text = leading_space(source) + found + source[len(source.rstrip()) :]
    pieces = put_markup(text, ((tag, tag.text) for tag in tags))
    return pieces if pieces and _paired(pieces) == _paired(tags) else None


def _paired(pieces: Sequence[Piece]) -> list[str]:
    return [piece.text for piece in pieces if isinstance(piece, Tag) and piece.role in ("open", "close")]


@dataclass(frozen=True)
class MessageSyntax:
    """What a format knows about a message beyond its text."""

    printf: bool = False  # so a percent sign is doubled
    doubles_apostrophes: bool = False
    indented: bool = False  # a line end with indentation after it is only the file's layout
    access_keys: bool = False


@dataclass(frozen=True)
class Setting:
    """What the messages of one catalogue share."""

    batch: Batch
    source: str | None
    target: str | None
    memory: Memory | None = None


class Message:
    """`result` gives the translation as text, with the format's own tags where they belong.

    `number` is a count that the message is used for, if it is a form of a plural. `context` is PO's msgctxt.
    """

    def __init__(
        self,
        content: Sequence[Piece],
        line: int,
        setting: Setting,
        syntax: MessageSyntax,
        number: int | None = None,
        context: str = "",
    ) -> None:
        self._content = list(content)
        self._setting, self._syntax, self._line = setting, syntax, line
        self._hidden: list[Tag] = []  # the value of each is the list of what it is written as
        self._passages: list[Passage] = []
        self._has_new_forms = False
        self._approved = _approved_message(
            self._content,
            setting.memory,
            context,
            number,
            doubles_apostrophes=syntax.doubles_apostrophes,
        )
        text = "".join(map(self._with_tags_hidden, content))
        if self._approved is not None or self._is_literal(text):
            return
        self._access_key = _find_access_key(text) if syntax.access_keys and not self._hidden else None
        text = self._access_key.label if self._access_key else text
        self._printf = syntax.printf or (
            "%%" in text and not regex.search(r"%(?![\w(.])", text.replace("%%", ""))
        )
        self._may_be_printf = has_only_directives(text)
        self._is_icu = icu.has_selector(text)
        self._has_choice = bool(icu.CHOICE.search(text))
        self._doubles_apostrophes = syntax.doubles_apostrophes or (self._is_icu and "''" in text)
        self._has_entities = bool(regex.search(r"&(?:amp|lt|gt);", text))
        has_filled_ending = FILLED_ENDING.search(text)
        text = hide_markup(icu.CHOICE.sub(self._choice, text), self._hide_text, is_icu=self._is_icu)
        self._passage = self._add(self._icu(text) if self._is_icu else self._pieces(text), number)
        if has_filled_ending:
            setting.batch.flag(self._passage, "the program seems to add a plural's ending to a word")

    @property
    def result(self) -> list[Piece]:
        if self._approved is not None:
            return self._approved
        if not (self._has_new_forms or any(passage.changed for passage in self._passages)):
            return self._content
        pieces = merge_text(self._written(self._passage))
        return [self._access_key.marked("".join(map(str, pieces)))] if self._access_key else pieces

    @property
    def text(self) -> str:
        return plain_text(self.result)

    def _is_literal(self, text: str) -> bool:
        words = date_pattern_words(text)
        if words:
            self._setting.batch.notify(
                f"a date pattern is left as it is, with {', '.join(words)}", self._line
            )
        return words is not None or is_id(text)

    def _add(self, pieces: Iterable[Piece], number: int | None = None) -> Passage:
        listed = with_wrapping_placeholders(merge_text(pieces))
        count = None if number is None else count_among(listed)
        listed = [replace(count, number=number) if count and piece is count else piece for piece in listed]
        self._passages.append(self._setting.batch.add(listed, self._line))
        return self._passages[-1]

    def _hide(self, tag: Tag) -> str:
        if len(self._hidden) == len(HIDDEN):
            raise MalformedError(
                f"a message has more than {len(HIDDEN):,} tags, which is the limit", self._line
            )
        self._hidden.append(tag)
        return chr(HIDDEN[len(self._hidden) - 1])

    def _hide_text(self, text: str, role: Role, name: str) -> str:
        is_ordered = bool(regex.search(r"%[^\s%\d({]|\{\}", text))
        return self._hide(Tag(role, self._verbatim(text), name, is_ordered, self._spelling(text)))

    def _with_tags_hidden(self, piece: Piece) -> str:
        if isinstance(piece, Tag):
            return self._hide(replace(piece, value=[piece]))
        return str(HIDDEN_CHARACTER.sub(lambda match: self._hide(Tag("word", [match[0]])), piece))

    def _tag(self, character: str) -> Tag:
        return self._hidden[ord(character) - HIDDEN.start]

    def _verbatim(self, text: str) -> list[Any]:
        """A tag's value: the text as it stands, with all that was hidden back in it."""
        parts = enumerate(HIDDEN_CHARACTER.split(text))
        return [item for index, part in parts for item in (self._tag(part).value if index % 2 else [part])]

    def _spelling(self, text: str) -> str:
        return str(HIDDEN_CHARACTER.sub(lambda match: self._tag(match[0]).text, text))

    def _pieces(self, text: str) -> Iterator[Piece]:
        for piece in scan(text, PATTERNS[self._printf], self._piece):
            yield piece.replace("''", "'") if isinstance(piece, str) and self._doubles_apostrophes else piece

    def _piece(self, match: regex.Match[str]) -> Piece:
        if match["percent"] and self._printf:
            return "%"
        if match["entity"] and match[0] in ("&amp;", "&nbsp;", "&#39;", "&apos;", "&rsquo;"):
            return html.unescape(match[0])
        if HIDDEN_CHARACTER.fullmatch(match[0]):
            return replace(self._tag(match[0]))
        if match["boundary"] and is_stray_space(match):
            return match[0]
        role = role_of_match(match, indented=self._syntax.indented)
        name = BOUNDED if match["url"] else (match["element"] or "").lower()
        is_layout = match["newline"] or match["boundary"]
        is_ordered = role == "word" and is_positional(match)
        return Tag(
            role, self._verbatim(match[0]), name, is_ordered, "" if is_layout else self._spelling(match[0])
        )

    def _choice(self, match: regex.Match[str]) -> str:
        """Java's {0,choice,0#none|1#one}: one word of its sentence, and each branch a passage of its own."""
        value: list[Any] = [match["head"]]
        for label, branch in zip(match.captures("label"), match.captures("branch"), strict=True):
            value += [label, self._add(self._pieces(match["stem"] + branch))]
        return self._hide(Tag("word", [*value, "}"], text=self._spelling(match[0])))

    def _icu(self, text: str) -> list[Piece]:
        parts = icu.parse_icu(text)
        if parts is None:
            self._setting.batch.flag(self._add([]), "not a valid ICU message; it is left as it is")
            return []
        parts = icu.with_whole_words(parts)
        if icu.has_endings(parts):
            self._setting.batch.flag(
                self._add([]), "a selector holds only a word's ending; it is left as it is"
            )
            return []
        parts = icu.with_target_forms(parts, self._setting.source, self._setting.target)
        self._has_new_forms = icu.spelling(parts) != text
        return list(self._icu_pieces(parts, ()))

    def _icu_pieces(self, parts: icu.Parts, counts: Sequence[tuple[icu.Argument, int]]) -> Iterator[Piece]:
        """A selector is one word of its sentence, and each branch a passage of its own.

        `counts` has the plurals around the parts, the innermost first, each with a number that leads here.
        """
        for part in parts:
            if isinstance(part, str):
                yield from self._icu_text(part)
                continue
            value = self._verbatim(part.head)
            for branch in part.branches:
                # The # in a select is still the count of the plural around it.
                inner = counts if branch.number is None else [(part, branch.number), *counts]
                value += [
                    *self._verbatim(branch.opening),
                    self._add(self._icu_pieces(branch.parts, inner)),
                    "}",
                ]
            spelling = "" if part.branches else self._spelling(part.head + part.tail)
            number = next((own for plural, own in counts if icu.is_count(part, plural)), None)
            yield Tag("word", value + self._verbatim(part.tail), text=spelling, number=number)

    def _icu_text(self, text: str) -> Iterator[Piece]:
        for piece in scan(text, _ICU_VERBATIM, lambda match: Tag("word", match[0])):
            if isinstance(piece, str):
                yield from self._pieces(piece)
            else:
                yield "'" if piece.value == "''" else Tag("word", self._verbatim(piece.value))

    def _written(self, passage: Passage) -> Iterator[Piece]:
        pieces = without_new_markup(passage.result, passage.pieces) if passage.changed else passage.result
        for index, piece in enumerate(pieces):
            if isinstance(piece, Tag):
                for part in piece.value:
                    yield from self._written(part) if isinstance(part, Passage) else [part]
                continue
            text = self._harmless(piece)
            following = pieces[index + 1] if index + 1 < len(pieces) else ""
            if self._doubles_apostrophes:
                text = text.replace("'", "''")
            elif self._is_icu or (isinstance(following, Tag) and _first_character(following) in ("{", "<")):
                # To ICU, the apostrophe of l'{name} begins a quotation. A curly one is right everywhere.
                text = _LAST_APOSTROPHE.sub(lambda match: "’" if match["letter"] else "‘", text)
            yield text

    def _harmless(self, text: str) -> str:
        """No escape works in every message library, so stray syntax is written with look-alikes."""
        text = disarmed(text, ACTIVE)
        if self._is_icu or self._has_choice:
            text = text.replace("#", "＃")
        if self._has_choice:
            # Java reads a branch with an argument twice, so no escape of an apostrophe suits every branch.
            text = text.replace("'", "’").replace("<", "＜").replace("≤", "≦")
        text = text.replace("&", "&amp;") if self._has_entities else text
        if self._printf or self._may_be_printf:
            return text.replace("%", "%%" if self._printf else "％")
        return disarmed(text, ACTIVE_PERCENT)


def _first_character(tag: Tag) -> str:
    return next((part[0] if isinstance(part, str) else "" for part in tag.value if part), "")
