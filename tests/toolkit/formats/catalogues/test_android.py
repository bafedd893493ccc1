import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from document_doubles import HOSTILE, FakeTranslator, awkward_text, reversing, seen, translated, writing
from hypothesis import example, given

from seqedge.runtime.errors import InputError

FILE = r"""<?xml version="1.0" encoding="utf-8"?>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
    <!-- The name -->
    <string name="app" translatable="false">Green Garden</string>
    <string name='open'>Don\'t open &quot;it&quot;, \"%1$s\".</string>
    <string name="quoted">"It's  Here "</string>
    <string name="wrapped">One
        sentence\nTwo</string>
    <string name="style">Press <b>start</b> for <xliff:g id="n">%d kg</xliff:g></string>
    <string name="html"><![CDATA[Read <a href=\"/x\">this</a> now]]></string>
    <string name="escaped">Read &lt;i>that&lt;/i> now</string>
    <string name="link">@string/app</string>
    <string name="brand">Acme</string> <!-- Do not translate -->
    <string name="pref_theme_key">theme</string>
    <string name="empty"/>
    <color name="red">#f00</color>
    <string-array name="sizes"><item>Small</item><item>@string/app</item></string-array>
    <string-array name="size_values"><item>small</item><item>large</item></string-array>
    <plurals name="dogs">
        <item quantity="one">%d dog, 5%% off</item>
        <item quantity="other">%d dogs, 5%% off</item>
    </plurals>
</resources>
"""


def test_the_model_sees_what_an_app_shows():
    assert seen("android", FILE) == [
        *('Don\'t open it, "@".', "It's", "Here", "One sentence", "Two", "Press [start] for @"),
        *("Read [this] now", "Read [that] now", "Small", "@ dog, 5% off", "@ dogs, 5% off"),
    ]
    assert translated("android", FILE, FakeTranslator()) == FILE


def test_a_translation_is_escaped():
    assert set(translated("android", FILE).splitlines()) - set(FILE.splitlines()) == {
        r"""    <string name='open'>DON\'T OPEN IT, \"%1$s\".</string>""",
        r"""    <string name="quoted">IT\'S \u0020HERE\u0020</string>""",
        r"""    <string name="wrapped">ONE SENTENCE\nTWO</string>""",
        r"""    <string name="style">PRESS <b>START</b> FOR <xliff:g id="n">%d kg</xliff:g></string>""",
        r"""    <string name="html"><![CDATA[READ <a href=\"/x\">THIS</a> NOW]]></string>""",
        r"""    <string name="escaped">READ &lt;i&gt;THAT&lt;/i&gt; NOW</string>""",
        r"""    <string-array name="sizes"><item>SMALL</item><item>@string/app</item></string-array>""",
        r"""        <item quantity="one">%d DOG, 5%% OFF</item>""",
        r"""        <item quantity="other">%d DOGS, 5%% OFF</item>""",
    }


@given(awkward_text)
@example(HOSTILE)
def test_model_output_adds_no_element(text):
    def elements(file):
        return [(element.tag, element.attrib) for element in ElementTree.fromstring(file).iter()]

    assert elements(translated("android", FILE, writing(text))) == elements(FILE)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("aapt2"), reason="needs Android's aapt2")
@pytest.mark.parametrize(
    "translator", [writing(HOSTILE), writing("@a 5 % b 6 % c"), writing("?l'a"), reversing()]
)
def test_aapt_compiles_the_result_into_the_same_resources(translator, tmp_path):
    def resources(text):
        (tmp_path / "values").mkdir(exist_ok=True)
        (tmp_path / "values/strings.xml").write_text(text, "utf-8")
        subprocess.run(["aapt2", "compile", "values/strings.xml", "-o", "."], cwd=tmp_path, check=True)
        command = ["aapt2", "dump", "apc", "values_strings.arsc.flat"]
        dump = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
        return re.findall(r"resource \S+ (\S+)|\(\) (@\S+)", dump.stdout + dump.stderr)

    assert resources(translated("android", FILE, translator, target="ru")) == resources(FILE) != []


@pytest.mark.parametrize(
    ("text", "error"), [("<resources>\n<string>", "in.android:2: not well-formed"), ("<a/>", "not Android")]
)
def test_a_malformed_file_is_refused(text, error):
    with pytest.raises(InputError, match=error):
        translated("android", text)
