import pytest

from seqedge.files.memory_file import read_memory
from seqedge.runtime.errors import InputError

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
        return read_memory(tmp_path / name, ("en", target)).translations

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize(("target", "screen"), [("pt-BR", "Tela"), ("pt-PT", "Ecrã")])
def test_tmx_gives_the_asked_variant(read, encoding, target, screen):
    assert read("m.TMX", TMX, target, encoding) == {"Screen": screen, "A <b>day</b>": "Um <b>dia</b>"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
def test_po_gives_what_a_person_approved(read, encoding):
    expected = {"Open": "Öffnen", "%d file": "%d Datei", "%d files": "%d Dateien"}
    assert read("m.PO", PO.replace("\n", "\r\n"), encoding=encoding) == expected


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
        ("m.po", "msgid oops\nand more", "not a valid PO"),
        ("m.xml", "<resources/>", "must be TMX, PO or XLIFF"),
        ("m.csv", "a,b", "must be TMX, PO or XLIFF"),
    ],
)
def test_a_file_that_is_of_no_use_is_refused_by_name(read, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(name, text, "fr")
