"""gettext catalogues and templates. Only the header and the entries that get a translation are rewritten."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polib

from seqedge.documents.passages.batch import Batch
from seqedge.documents.passages.messages import Message
from seqedge.documents.plurals import PluralForms, declared_forms, forms_of
from seqedge.documents.source import LineNumbers, MalformedError, Source, known_language, splice

_CHARSET = re.compile(
    rb'(?im)(?:^|(?<=\r))(?:msgstr)?[ \t]*"[^\r\n]{0,2000}?Content-Type:[^"\\]{0,80}?charset=([\w.:-]+)'
)
_LINE = re.compile(r'\s*(msgctxt|msgid|msgid_plural|msgstr(?:\[\d\])?)?\s*("(?:[^"\\]++|\\.)*+")\s*')
# polib can't read numeric escapes, and splits lines at characters that gettext takes for text.
_BEYOND_POLIB = re.compile(r"\\\\|(\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|a)|[\v\f\x1c-\x1e\x85\u2028\u2029])")
_SURROGATES = range(0xD800, 0xE000)
_PRINTF_FLAGS = {
    f"{name}-format"
    for name in (
        "c",
        "objc",
        "python",
        "php",
        "perl",
        "javascript",
        "awk",
        "lua",
        "ruby",
        "tcl",
        "java-printf",
    )
}
_ACCESS_KEY = re.compile(r"(?P<marker>(?<![A-Z&])&(?!\w+;)|(?<![^\s(])_(?=[^\W_]+(?!\w)))(?P<key>[^\W_])")
_PLACEHOLDER = re.compile(r"%[^\s%]|\{")


@dataclass(frozen=True)
class _Block:
    """An entry's lines, counted from 0."""

    flags: int | None
    keywords: int
    msgstr: int
    end: int


def declared_charset(data: bytes) -> str | None:
    """The encoding that a catalogue's header names. A template's header has a placeholder there."""
    declared = _CHARSET.search(data)
    return declared[1].decode() if declared and declared[1].upper() != b"CHARSET" else None


class _Text:
    """A msgid on its way to becoming a msgstr."""

    def __init__(self, text: str, flags: Sequence[str], batch: Batch, line: int) -> None:
        # The marker of a menu's access key would split its word.
        keys = list(_ACCESS_KEY.finditer(text)) if len(text) < 60 and not re.search(r"[/=]", text) else []
        self._key = keys[0] if len(keys) == 1 else None
        self._source = text
        self._plain = text[: self._key.start()] + text[self._key.start("key") :] if self._key else text
        self._message = Message(
            [self._plain],
            batch,
            line,
            printf=not _PRINTF_FLAGS.isdisjoint(flags),
            doubles_apostrophes="java-format" in flags,
        )

    def translated(self) -> str:
        text = self._message.text
        if text == self._plain:
            return self._source
        if self._key is None:
            return text
        words = list(re.finditer(r"(?<!\S)[^\W_]+", text))
        spots = (
            word.start() + word[0].lower().find(self._key["key"].lower())
            for word in words
            if self._key["key"].lower() in word[0].lower()
        )
        at = next(spots, words[0].start() if words else None)
        return text if at is None else text[:at] + self._key["marker"] + text[at:]


def translate(source: Source, batch: Batch) -> bytes:
    lines = source.text(declared_charset(source.data)).removesuffix("\n").split("\n")
    blocks = list(_blocks(lines))
    catalogue, stand_ins = _parse(lines)
    header = next((block for block in blocks if _is_header(lines, block)), None)
    entries = list(zip((block for block in blocks if block is not header), catalogue, strict=True))
    unfinished = [(b, e) for b, e in entries if e.msgid and not all(e.msgstr_plural.values() or [e.msgstr])]

    fields = {"Content-Type": "text/plain; charset=UTF-8"}
    forms = _plural_forms(catalogue, source)
    if unfinished:
        if any(entry.msgstr or any(entry.msgstr_plural.values()) for entry in catalogue):
            source.check_existing_translations(catalogue.metadata.get("Language"))
        fields["Plural-Forms"] = str(forms)
        if source.target:
            fields["Language"] = _locale(catalogue.metadata.get("Language", ""), source.target)
    texts = [
        [
            _Text(text, entry.flags, batch, block.keywords + 1)
            for text in (entry.msgid, entry.msgid_plural)
            if text
        ]
        for block, entry in unfinished
    ]
    batch.run()

    edits = list(_header_edit(lines, header, fields)) if header or unfinished else []
    for (block, entry), (singular, *plural) in zip(unfinished, texts, strict=True):
        if not entry.fuzzy:
            edits.append(_fuzzy_edit(lines, block))
        written = (
            _plurals(entry, forms, singular, plural[0]) if plural else _field("msgstr", singular.translated())
        )
        edits.append((block.msgstr, block.end, written.translate(stand_ins)))
    text = "\n".join(lines) + "\n"
    offsets = LineNumbers(text).starts
    edits.sort(key=lambda edit: edit[:2])
    return source.encode(splice(text, [(offsets[a], offsets[b], new) for a, b, new in edits]))


def _blocks(lines: Sequence[str]) -> Iterator[_Block]:
    """Where each entry is. polib's writer would rewrap comments, and drop some of obsolete entries."""
    flags = keywords = msgstr = None
    end = 0
    for index, line in enumerate([*lines, "#"]):
        text = line.strip()
        if not text:
            continue
        match = _LINE.fullmatch(line)
        if match is None and not text.startswith("#"):
            raise MalformedError("not valid in a PO file. Is a quote missing, or one not escaped?", index + 1)
        keyword = (match[1] or "") if match else "#"
        if keywords is not None and msgstr is not None and keyword in ("#", "msgctxt", "msgid"):
            yield _Block(flags, keywords, msgstr, end)
            flags = keywords = msgstr = None
        if text.startswith("#,"):
            flags = index
        elif text.startswith("#~"):
            flags = None
        elif keyword in ("msgctxt", "msgid") and keywords is None:
            keywords = index
        elif keyword.startswith("msgstr") and msgstr is None:
            msgstr = index
        end = index + 1
    if keywords is not None:
        raise MalformedError("this entry has no msgstr", keywords + 1)


def _parse(lines: Sequence[str]) -> tuple[polib.POFile, dict[int, str]]:
    """The live entries, and what the stand-ins in their text are to be written as."""
    stand_ins: dict[str, int] = {}

    def stand_in(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        return chr(stand_ins.setdefault(match[0], _SURROGATES[len(stand_ins)]))

    readable: list[str] = []
    flags: list[str] = []
    for line in lines:
        match = _LINE.fullmatch(line)
        if line.lstrip().startswith("#,"):
            flags.append(line.lstrip()[2:])
        elif line.lstrip().startswith("#~"):
            flags = []
        if match and flags:
            # Some comment line came before, and is blank in this copy.
            readable[-1] = "#, " + ",".join(flags)
            flags = []
        readable.append(f"{match[1] or ''} {_BEYOND_POLIB.sub(stand_in, match[2])}" if match else "")
    try:
        # The extra line keeps polib from taking a short text for a file's name.
        catalogue = polib.pofile("\n".join(readable) + "\n\n", encoding="utf-8")
    except OSError as error:
        line_number = re.search(r"line (\d+)", str(error))
        raise MalformedError(
            "this line is out of place in a PO entry", line_number and int(line_number[1])
        ) from None
    return catalogue, {code: written for written, code in stand_ins.items()}


def _is_header(lines: Sequence[str], block: _Block) -> bool:
    return re.fullmatch(r'\s*msgid(?:\s*"")+\s*', "".join(lines[block.keywords : block.msgstr])) is not None


def _plural_forms(catalogue: polib.POFile, source: Source) -> PluralForms:
    """The header's own rule stands if it is the target's, or if translations already depend on it."""
    declared = declared_forms(catalogue.metadata.get("Plural-Forms", ""))
    is_targets = known_language(catalogue.metadata.get("Language")) == known_language(source.target)
    if declared and is_targets:
        return declared
    usual = forms_of((source.target or "").replace("-", "_"))
    counts = {len(entry.msgstr_plural) for entry in catalogue if any(entry.msgstr_plural.values())}
    return declared if declared and counts - {usual.count} else usual


def _locale(declared: str, target: str) -> str:
    is_more_exact = "-" not in target and known_language(declared) == target and declared.startswith(target)
    return declared if is_more_exact else target.replace("-", "_")


def _header_edit(
    lines: Sequence[str], header: _Block | None, fields: dict[str, str]
) -> Iterator[tuple[int, int, str]]:
    strings = (_LINE.fullmatch(line) for line in lines[header.msgstr : header.end]) if header else ()
    old = "".join(match[2][1:-1] for match in strings if match)
    rows = [
        row
        for row in re.sub(r"\\\\|(\\n)", lambda match: "\n" if match[1] else match[0], old).split("\n")
        if row
    ]
    new = list(rows)
    if header is None:
        fields = {"MIME-Version": "1.0", **fields, "Content-Transfer-Encoding": "8bit"}
    for name, value in fields.items():
        index = next((i for i, row in enumerate(new) if row.lower().startswith(f"{name.lower()}:")), len(new))
        held = "".join(new[index : index + 1]).partition(":")[2]
        if held.replace(" ", "").lower() != value.replace(" ", "").lower():
            new[index : index + 1] = [f"{name}: {value}"]
    written = 'msgstr ""\n' + "".join(f'"{row}\\n"\n' for row in new)
    if header is None:
        yield 0, 0, f'msgid ""\n{written}\n'
    elif new != rows:
        yield header.msgstr, header.end, written


def _fuzzy_edit(lines: Sequence[str], block: _Block) -> tuple[int, int, str]:
    if block.flags is not None:
        others = lines[block.flags].strip()[2:].strip()
        return block.flags, block.flags + 1, f"#, fuzzy, {others}\n" if others else "#, fuzzy\n"
    # Flags come before the previous msgid.
    at = block.keywords
    while at and lines[at - 1].lstrip().startswith("#|"):
        at -= 1
    return at, at, "#, fuzzy\n"


def _plurals(entry: polib.POEntry, forms: PluralForms, singular: _Text, plural: _Text) -> str:
    # "One file" can't stand in a form that is also used for 0 or 21.
    shows_number = len(_PLACEHOLDER.findall(entry.msgid)) >= len(_PLACEHOLDER.findall(entry.msgid_plural))
    singular_form = forms.singular if shows_number or forms.singular_means_one else None
    existing = {index: text for index, text in entry.msgstr_plural.items() if text}
    return "".join(
        _field(
            f"msgstr[{index}]",
            existing.get(index) or (singular if index == singular_form else plural).translated(),
        )
        for index in range(max([forms.count - 1, *existing]) + 1)
    )


def _field(keyword: str, text: str) -> str:
    rows = re.findall(r"[^\n]*\n|[^\n]+", text)
    return f"{keyword} " + "".join(
        f'"{polib.escape(row)}"\n' for row in (rows if len(rows) == 1 else ["", *rows])
    )
