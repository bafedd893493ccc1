import pytest

from seqedge.runtime.errors import InputError
from seqedge.translation.memory_file import read_memory

TMX = """<?xml version="1.0" encoding="{encoding}"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="en-US"/><body>
<tu><tuv xml:lang="PT-pt"><seg>Ecrã</seg></tuv><tuv xml:lang="EN-US"><seg>Screen</seg></tuv>
    <tuv xml:lang="pt_BR"><seg>Tela</seg></tuv></tu>
<tu><tuv lang="en"><seg>A <bpt i="1">&lt;b></bpt>day<ept i="1">&lt;/b></ept></seg></tuv>
    <tuv lang="pt"><seg>Um <bpt i="1">&lt;b></bpt>dia<ept i="1">&lt;/b></ept></seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>Door</seg></tuv><tuv xml:lang="de"><seg>Tür</seg></tuv></tu>
</body></tmx>"""
PO = """msgid ""
msgstr "Language: de\\nContent-Type: text/plain; charset={encoding}\\n"

msgid "Open"
msgstr "Öffnen"

msgctxt "state"
msgid "Open"
msgstr "Offen"

#, fuzzy
msgid "Close"
msgstr "Nah"

msgid "Empty"
msgstr ""

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d Datei"
msgstr[1] "%d Dateien"

#~ msgid "Gone"
#~ msgstr "Weg"
"""
XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en" target-language="de"><body>
<trans-unit id="1"><source>Hi <x id="0" equiv-text="{n}"/></source>
  <target state="final">Hallo <x id="0" equiv-text="{n}"/></target></trans-unit>
<trans-unit id="2"><source>Close</source><target state="needs-review-translation">Nah</target></trans-unit>
<trans-unit id="3"><source>None</source></trans-unit>
</body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0"
  srcLang="en" trgLang="de"><file id="f">
<unit id="1"><segment><source>Hi <ph id="0" equiv="{n}"/></source>
<target>Hallo <ph id="0" equiv="{n}"/></target>
</segment></unit>
<unit id="2"><segment state="translated" subState="seqedge:needs-review">
<source>Close</source><target>Nah</target>
</segment></unit></file></xliff>"""


@pytest.fixture
def read(tmp_path):
    def read(name, text, target="de", encoding="utf-8"):
        (tmp_path / name).write_bytes(
            text.replace("{encoding}", encoding.removesuffix("-sig")).encode(encoding)
        )
        entries = read_memory(tmp_path / name, ("en", target)).translations
        return {source: text for source, text in entries.items() if "\0" not in source}

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize(("target", "screen"), [("pt-BR", "Tela"), ("pt-PT", "Ecrã")])
def test_tmx_gives_the_asked_variant(read, encoding, target, screen):
    assert read("m.TMX", TMX, target, encoding) == {
        "Screen": screen,
        "A day": "Um dia",
        "A <b>day</b>": "Um <b>dia</b>",
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
def test_po_gives_what_a_person_approved(read, encoding):
    expected = {"Open": "Öffnen", "%d file": "%d Datei", "%d files": "%d Dateien"}
    assert read("m.PO", PO.replace("\n", "\r\n"), encoding=encoding) == expected


def tmx(*units, source="en"):
    variants = (
        "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in u.items()) for u in units
    )
    return f'<tmx><header srclang="{source}"/><body><tu>{"</tu><tu>".join(variants)}</tu></body></tmx>'


@pytest.mark.parametrize(
    ("target", "best", "other"),
    [
        ("pt-BR", "pt-BR", "pt"),
        ("de", "de-DE", "de-CH"),
        ("zh", "zh-CN", "zh-TW"),
        ("zh-Hant", "zh-TW", "zh"),
        ("zh-CN", "zh-Hans", "zh-Hant"),
        ("sr-Latn", "sr@latin", "sr"),
        ("de", "de", "qps-ploc"),
    ],
)
def test_the_closest_variant_counts_wherever_it_stands(read, target, best, other):
    units = {"en": "Door", best: "right"}, {"en": "Door", other: "wrong"}
    assert read("m.tmx", tmx(*units), target) == {"Door": "right"}


def test_any_source_language_is_one_that_is_not_the_target(tmp_path):
    (tmp_path / "m.tmx").write_text(tmx({"de": "Haus", "en": "House"}, source="*all*"))
    assert read_memory(tmp_path / "m.tmx", (None, "de")).translations == {"House": "Haus"}


def test_a_tools_formatting_codes_never_become_text(read):
    units = [
        {"en": "Save all", "de": r"<bpt>{\b </bpt>Alles<ept>}</ept> sichern"},
        {"en": "Stop", "de": "<ph>&lt;img&gt;</ph>Halt"},
        {"en": "Delete", "de": "Entfernen"},
        {"en": 'Delete <ph x="1"/>', "de": '<ph x="1"/> entfernen'},
        {"en": '<ph x="1"/> to <ph x="2"/>', "de": '<ph x="2"/> von <ph x="1"/>'},
    ]
    expected = {"Save all": "Alles sichern", "Delete": "Entfernen", "Delete \ufffc": "\ufffc entfernen"}
    assert read("m.tmx", tmx(*units)) == expected


def test_a_code_that_only_the_source_spells_is_known_by_its_id(read):
    text = XLIFF_1.replace('Hallo <x id="0" equiv-text="{n}"/>', 'Hallo <x id="0"/>')
    assert read("m.xlf", text) == {"Hi {n}": "Hallo {n}"}


def test_po_is_known_by_its_content(read):
    assert read("memory", PO)["Open"] == "Öffnen"


def test_po_keeps_contexts_and_every_plural_form(tmp_path):
    forms = "".join(f'msgstr[{index}] "form {index}"\n' for index in range(6))
    text = PO.replace("Language: de", "Language: ar").replace("{encoding}", "utf-8")
    (tmp_path / "m.po").write_text(f'{text}\nmsgid "A day"\nmsgid_plural "%d days"\n{forms}', "utf-8")
    memory = read_memory(tmp_path / "m.po", ("en", "ar"))
    assert [memory.get("Open", context) for context in ("", "state", "verb")] == ["Öffnen", "Offen", "Öffnen"]
    assert [memory.get("%d days", count=n)[-1] for n in (0, 1, 2, 7, 11, 100)] == list("012345")
    assert (memory.get("A day"), memory.get("%d days")) == ("form 1", "form 5")


@pytest.mark.parametrize("text", [XLIFF_1, XLIFF_2])
def test_xliff_leaves_out_what_waits_for_review(read, text):
    assert read("m.xlf", text) == {"Hi {n}": "Hallo {n}"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.tmx", TMX, "no approved translation from en into fr"),
        ("m.po", PO, "no approved translation from en into fr"),
        ("m.xlf", XLIFF_1, "no approved translation from en into fr"),
        ("m.tmx", TMX[:300], "not well-formed"),
        ("m.po", "msgid oops\nand more", "not valid in a PO"),
        ("m.xml", "<resources/>", "must be TMX, PO or XLIFF"),
        ("m.csv", "a,b", "must be TMX, PO or XLIFF"),
    ],
)
def test_a_file_that_is_of_no_use_is_refused_by_name(read, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(name, text, "fr")
