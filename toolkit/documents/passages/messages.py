"""The strings of a program's interface, as PO, JSON and XLIFF files hold them.

The program reads placeholders, tags and ICU selectors in them. All of those become tags, so that any
such syntax in the translated text is the model's own, and can be made harmless.
"""

import html
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import regex
from pyicumessageformat import Parser

from seqedge.documents.passages.batch import Batch, Passage
from seqedge.documents.passages.html_roles import KEPT, role_of_element
from seqedge.documents.passages.pieces import Piece, Tag, disarmed, merged, scan

_FOREIGN = "\uffff"  # stands for one of the format's own tags; XML can't hold it
_PRINTF = (
    r"%(?:\([^()]*\)|\d+\$)?[-+#0'{space}]*+(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?)?)?"
    r"(?:<PRI\w+>|(?:(?:hh?|ll?|[Lzjt])(?=[diouxXfegcs]))?[a-zA-Z@])"
)
_BRACES = r"[$%#]?\{(?:[^{}]|\{[^{}]*+\})*+\}"
_ACTIVE = regex.compile(r"[{}|]|<(?=[A-Za-z/!?]|\d+/?>)|\$(?=[\w{])|&(?=\#?\w+;)|@(?=:)")
_ACTIVE_PERCENT = regex.compile(r"(?<!\d)%(?=[\w(@%]|[-+\#.]\w)")
_SYNTAX = r"""(?x)
    (?P<quoted>(?<!\w)(?P<quote>''?)(?:{braces})(?P=quote))
  | (?P<code><(?P<kept>{kept})\b[^<>]*+>[^<]*+</(?P=kept)>)
  | <(?P<slash>/?)(?P<element>[A-Za-z0-9][\w.:-]*+)(?:\s[^<>]*+|/)?>
  | (?P<entity>&(?:\w+|\#\w+);)
  | (?P<percent>%%)
  | (?P<braces>{braces})
  | %[A-Z][A-Z0-9_]+% | %L?\d+(?![\d$.]*[a-zA-Z]) | (?P<printf>{printf})
  | \$t\([^()]*\) | \$\w+\$? | @(?:\.\w+)?:[\w.]*\w | (?<![\w:]):[a-z_]{{2,}}\b(?!:)
  | [\x1b\ud800-\udfff]\[[\d;]*[A-Za-z] | (?<![\w-])--?[a-zA-Z][\w-]*(?:=\S+)?
  | (?<![\w/])(?:https?|ftp)://[^\s<>"{{}}\uffff]*[^\s<>"{{}}\uffff.,;:!?)']
  | (?P<wall>(?<![ ])[ ]*+(?:\||\t\s*)[ ]*|(?<![ .!?])[ ]{{2,}}+(?!\n))
  | (?P<newline>(?<![ ])[ ]*+\r?\n\s*)
  | {active} | [\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufeff\ufffe\uffff]
"""
_PATTERNS = {
    is_printf: regex.compile(
        _SYNTAX.format(
            braces=_BRACES,
            active=f"{_ACTIVE.pattern}|{_ACTIVE_PERCENT.pattern}",
            kept="|".join(sorted(KEPT)),
            # Outside a format string, "50% off" and "5%ig" hold no directive.
            printf=_PRINTF.format(space=" ") if is_printf else r"(?<!\d)" + _PRINTF.format(space=""),
        )
    )
    for is_printf in (False, True)
}
_SELECTOR = regex.compile(r"\{\s*[^\s{},]+\s*,\s*(?:plural|selectordinal|select)\s*,")
_ICU_VERBATIM = regex.compile(r"''|'[{}#](?:''|[^'])*+'?|#")
_MUSTACHE = regex.compile(r"(?<!(?:=\d+|zero|one|two|few|many|other)\s*)\{\{[^{}]*\}\}")
_LAST_APOSTROPHE = regex.compile(r"(?<=(?P<letter>\w)?)'\Z")


class Message:
    """One string. `result` gives its translation as text, with the format's own tags where they belong.

    `indented` says that a line end with indentation after it is only the file's layout.
    """

    def __init__(
        self,
        content: Sequence[Piece],
        batch: Batch,
        line: int | None,
        *,
        printf: bool = False,
        doubles_apostrophes: bool = False,
        indented: bool = False,
    ) -> None:
        self._content = list(content)
        self._batch, self._line, self._is_indented = batch, line, indented
        self._foreign = (piece for piece in content if isinstance(piece, Tag))
        self._passages: list[Passage] = []
        text = "".join(piece if isinstance(piece, str) else _FOREIGN for piece in content)
        self._printf = printf or ("%%" in text and not regex.search(r"%(?![\w(.])", text.replace("%%", "")))
        self._is_icu = bool(_SELECTOR.search(text))
        self._doubles_apostrophes = doubles_apostrophes or (self._is_icu and "''" in text)
        self._has_entities = bool(regex.search(r"&(?:amp|lt|gt);", text))
        self._passage = self._add(self._icu(text) if self._is_icu else self._pieces(text))

    @property
    def result(self) -> list[Piece]:
        if not any(passage.changed for passage in self._passages):
            return self._content
        return merged(self._written(self._passage))

    @property
    def text(self) -> str:
        return "".join(piece for piece in self.result if isinstance(piece, str))

    def _add(self, pieces: Iterable[Piece]) -> Passage:
        self._passages.append(self._batch.add(pieces, self._line))
        return self._passages[-1]

    def _verbatim(self, text: str) -> list[Piece]:
        """A tag's value: the text as it stands, with the format's own tags back in it."""
        first, *rest = text.split(_FOREIGN)
        return [first, *(piece for part in rest for piece in (next(self._foreign, _FOREIGN), part))]

    def _pieces(self, text: str) -> Iterator[Piece]:
        for piece in scan(text, _PATTERNS[self._printf], self._piece):
            yield piece.replace("''", "'") if isinstance(piece, str) and self._doubles_apostrophes else piece

    def _piece(self, match: regex.Match[str]) -> Piece:
        if match["percent"] and self._printf:
            return "%"
        if match["entity"] and match[0] in ("&amp;", "&nbsp;", "&#39;", "&apos;", "&rsquo;"):
            return html.unescape(match[0])
        value = self._verbatim(match[0])
        if match[0] == _FOREIGN and isinstance(value[1], Tag):
            return replace(value[1], value=value)
        if name := match["element"]:
            role = role_of_element(name.lower(), closes=bool(match["slash"]), empty=match[0].endswith("/>"))
            # "<file>" in a usage line has no end tag, and is a word.
            if role == "open" and match.string.find(f"</{name}", match.end(), match.end() + 5000) < 0:
                role = "word"
            return Tag(role, value, name.lower(), text=match[0])
        if match["newline"]:
            if match[0].count("\n") > 1:
                return Tag("wall", value)
            return Tag("wrap" if self._is_indented and not match[0].endswith("\n") else "break", value)
        if match["wall"] or match[0].startswith(("{%", "{{#", "{{/")):
            return Tag("wall", value)
        is_positional = regex.search(r"\{[:!}]", match[0]) or (
            match["printf"] and not regex.search(r"[($]", match[0])
        )
        return Tag("word", value, ordered=bool(is_positional) or match[0] in "{}", text=match[0])

    def _icu(self, text: str) -> list[Piece]:
        """A selector is one word of its sentence, and each branch a passage of its own."""
        tokens = _icu_tokens(text)
        if tokens is None:
            self._batch.flag(self._add([]), "not a valid ICU message; it is left as it is")
            return []
        # Messages and the arguments in them alternate on the stack.
        stack: list[list[Any]] = [[]]
        position = 0
        for token in tokens:
            written = text[position : position + len(token["text"])]
            position += len(written)
            in_argument = len(stack) % 2 == 0
            if token["type"] == "syntax" and written == "{":
                stack.append([] if in_argument else ["{"])
            elif token["type"] == "syntax" and written == "}":
                done = stack.pop()
                stack[-1] += [Tag("word", [*done, "}"])] if in_argument else ["{", self._add(done), "}"]
            elif in_argument:
                stack[-1] += self._verbatim(written)
            elif token["type"] == "hash":
                stack[-1].append(Tag("word", ["#"], text="#"))
            else:
                stack[-1] += self._icu_text(written)
        return stack[0]

    def _icu_text(self, text: str) -> Iterator[Piece]:
        for piece in scan(text, _ICU_VERBATIM, lambda match: Tag("word", match[0])):
            if isinstance(piece, str):
                yield from self._pieces(piece)
            else:
                yield "'" if piece.value == "''" else Tag("word", self._verbatim(piece.value))

    def _written(self, passage: Passage) -> Iterator[Piece]:
        for index, piece in enumerate(passage.result):
            if isinstance(piece, Tag):
                for part in piece.value:
                    yield from self._written(part) if isinstance(part, Passage) else [part]
                continue
            text = self._harmless(piece)
            if self._is_icu:
                text = text.replace("#", "＃")
            following = passage.result[index + 1 : index + 2]
            if self._doubles_apostrophes:
                text = text.replace("'", "''")
            elif self._is_icu or any(
                str(tag.value[0]).startswith(("{", "<")) for tag in following if isinstance(tag, Tag)
            ):
                # To ICU, the apostrophe of l'{name} begins a quotation. A curly one is right everywhere.
                text = _LAST_APOSTROPHE.sub(lambda match: "’" if match["letter"] else "‘", text)
            yield text

    def _harmless(self, text: str) -> str:
        """No escape works in every message library, so stray syntax is written with look-alikes."""
        text = disarmed(text, _ACTIVE)
        text = text.replace("&", "&amp;") if self._has_entities else text
        return text.replace("%", "%%") if self._printf else disarmed(text, _ACTIVE_PERCENT)


def _icu_tokens(text: str) -> list[dict[str, str]] | None:
    # ICU has no {{name}}, but messages that mix the two conventions are common.
    for candidate in (text, _MUSTACHE.sub(lambda match: "_" * len(match[0]), text)):
        tokens: list[dict[str, str]] = []
        with suppress(SyntaxError, ValueError):
            Parser({"require_other": False}).parse(candidate, tokens)
            return tokens
    return None
