"""Each catalogue format as a writer of source files, and a reader of translations that isn't ours."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from xml.etree import ElementTree

import javaproperties
import polib
import yaml
from document_doubles import shouting

from seqedge.documents import translate_document
from seqedge.formats.catalogues.merge import Update


@dataclass(frozen=True)
class Sample:
    format: str
    write: Callable[[dict[str, str]], str]  # keys are "group.name"
    read: Callable[[str], dict[str, str]]
    mark: str | None  # what shows that a translation awaits review


def _nested(messages):
    groups = {}
    for key, text in messages.items():
        groups.setdefault(key.split(".")[0], {})[key.split(".")[1]] = text
    return groups


def _flat(groups):
    return {f"{group}.{name}": text for group, texts in groups.items() for name, text in texts.items()}


def _each(template, messages, separator=""):
    return separator.join(template.format(key=key, text=text) for key, text in messages.items())


def _xliff_1(messages):
    unit = (
        '  <trans-unit id="{key}">\n   <source>{text}</source>\n   <note>On {key}</note>\n  </trans-unit>\n'
    )
    body = f"<body>\n{_each(unit, messages)}</body>"
    return f'<xliff version="1.2"><file source-language="en">{body}</file></xliff>\n'


def _xliff_2(messages):
    unit = (
        ' <unit id="{key}">\n  <notes><note>On {key}</note></notes>\n'
        "  <segment>\n   <source>{text}</source>\n  </segment>\n </unit>\n"
    )
    return f'<xliff version="2.0" srcLang="en"><file id="f">\n{_each(unit, messages)}</file></xliff>\n'


def _read_xliff(text):
    units = (unit for unit in ElementTree.fromstring(text).iter() if unit.tag.endswith("unit"))
    return {unit.get("id"): unit.find(".//target").text for unit in units}


def _xcstrings(messages):
    strings = {
        key: {"localizations": {"en": {"stringUnit": {"state": "translated", "value": text}}}}
        for key, text in messages.items()
    }
    return json.dumps({"sourceLanguage": "en", "strings": strings}, indent=2, separators=(",", " : "))


def _read_xcstrings(text):
    entries = json.loads(text)["strings"].items()
    return {key: entry["localizations"]["de"]["stringUnit"]["value"] for key, entry in entries}


SAMPLES = {
    "json": Sample("json", lambda m: json.dumps(_nested(m), indent=2), lambda t: _flat(json.loads(t)), None),
    "yaml": Sample(
        "yaml",
        lambda m: yaml.safe_dump({"en": _nested(m)}, sort_keys=False),
        lambda t: _flat(yaml.safe_load(t)["de"]),
        "# seqedge:",
    ),
    "properties": Sample(
        "properties",
        lambda m: "# Licence\n\n" + _each("# On {key}\n{key} = {text}\n", m),
        javaproperties.loads,
        "# seqedge:",
    ),
    "strings": Sample(
        "strings",
        lambda m: _each('/* No comment */\n"{key}" = "{text}";\n', m, "\n"),
        lambda t: dict(re.findall(r'(?m)^"(.*)" = "(.*)";$', t)),
        "/* seqedge:",
    ),
    "android": Sample(
        "android",
        lambda m: "<resources>\n" + _each('    <string name="{key}">{text}</string>\n', m) + "</resources>\n",
        lambda t: {element.get("name"): element.text for element in ElementTree.fromstring(t)},
        "<!-- seqedge:",
    ),
    "po": Sample(
        "po",
        lambda m: _each('#. On {key}\nmsgctxt "{key}"\nmsgid "{text}"\nmsgstr ""\n', m, "\n"),
        lambda t: {entry.msgctxt: entry.msgstr for entry in polib.pofile(t) if not entry.obsolete},
        "#~ ",
    ),
    "xliff 1.2": Sample("xliff", _xliff_1, _read_xliff, "needs-review-translation"),
    "xliff 2.0": Sample("xliff", _xliff_2, _read_xliff, "seqedge:source-changed"),
    "xcstrings": Sample("xcstrings", _xcstrings, _read_xcstrings, "needs_review"),
}


@dataclass
class Project:
    """An output file and its record, from run to run."""

    format: str
    output: str | None = None
    record: dict = field(default_factory=dict)
    target: str = "de"

    def run(self, source: str | None = None, **options) -> list[str]:
        """Returns what the model saw. Without a source, the output is updated in place."""
        translator, existing = shouting(), self.output and self.output.encode()
        update = Update(existing, self.record, in_place=source is None, name="out", **options)
        data = existing if source is None else source.encode()
        self.result = translate_document(
            translator, data, format=self.format, update=update, target=self.target
        )
        self.output, self.record = self.result.data.decode(), json.loads(json.dumps(self.result.record))
        return translator.seen

    def edit(self, old: str, new: str) -> None:
        assert old in self.output
        self.output = self.output.replace(old, new, 1)
