import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest
from document_doubles import HOSTILE, FakeTranslator, shouting, writing
from packages import parts_of, translate_package, tree_of, with_part, with_replaced, zipped

from seqedge.runtime.errors import InputError

translate = partial(translate_package, "epub")
ID = "urn:uuid:0b3f2c1e-5a0d-4c53-9d3e-7f6a1b2c3d4e"
XHTML_11 = '<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.1//EN" "http://www.w3.org/TR/xhtml11/DTD/xhtml11.dtd">'
CONTAINER = """<container version="1.0" xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>
<rootfile full-path="book/package.opf" media-type="application/oebps-package+xml"/></rootfiles></container>"""
NCX = f"""<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/" version="2005-1" xml:lang="en">
<head><meta name="dtb:uid" content="{ID}"/></head><docTitle><text>the lake</text></docTitle>
<docAuthor><text>anonymous</text></docAuthor><navMap><navPoint id="a" playOrder="1">
<navLabel><text>the start</text></navLabel><content src="text/one.xhtml"/></navPoint></navMap></ncx>"""
NAV = """<nav xmlns:epub="http://www.idpf.org/2007/ops" epub:type="toc">
<ol><li><a href="text/one.xhtml">the start</a></li></ol></nav>"""
ONE, TWO, OPF = "book/text/one.xhtml", "book/text/twö.xhtml", "book/package.opf"


def page(body, doctype="<!DOCTYPE html>"):
    return (
        f'<?xml version="1.0" encoding="utf-8"?>{doctype}\n'
        '<html xmlns="http://www.w3.org/1999/xhtml" xml:lang="en">'
        f"<head><title>the lake</title></head>\n<body>{body}</body></html>"
    )


def book(version=3):
    is_new = version == 3
    opf = f"""<package xmlns="http://www.idpf.org/2007/opf" version="{version}.0" unique-identifier="id">
    <metadata xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:identifier id="id">{ID}</dc:identifier>
    <dc:title>the lake</dc:title><dc:creator>anonymous</dc:creator><dc:language>en-GB</dc:language>
    <dc:description>&lt;p&gt;a &lt;b&gt;short&lt;/b&gt; walk&lt;/p&gt;</dc:description>
    {'<meta property="dcterms:modified">2020-01-01T00:00:00Z</meta>' * is_new}</metadata><manifest>
    <item id="one" href="text/one.xhtml" media-type="application/xhtml+xml"/>
    <item id="two" href="text/tw%C3%B6.xhtml" media-type="application/xhtml+xml"/>
    <item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/>
    {'<item id="nav" href="nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>' * is_new}
    </manifest><spine toc="ncx"><itemref idref="one"/><itemref idref="two"/></spine></package>"""
    doctype, space = ("<!DOCTYPE html>", "&#160;") if is_new else (XHTML_11, "&nbsp;")
    parts = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": CONTAINER,
        OPF: opf,
        "book/toc.ncx": NCX,
        ONE: page('<h1>the start</h1><p><a id="p1"/>we <em>walked</em> there.</p>', doctype),
        TWO: page(f"<p>it was 5{space}km.</p><pre>x = y</pre>", doctype),
    }
    return zipped(parts | ({"book/nav.xhtml": page(NAV)} if is_new else {}))


def texts(data, part, name):
    return ["".join(element.itertext()) for element in tree_of(data, part).iter("{*}" + name)]


@pytest.mark.parametrize("version", [2, 3])
def test_chapters_title_contents_and_language_are_translated_in_one_batch(version):
    translator = shouting()
    result = translate(book(version), translator, target="pt-BR")
    assert len(translator.calls) == 1
    assert translator.seen.count("the start") == 1
    assert texts(result, ONE, "p") + texts(result, TWO, "body") == [
        "WE WALKED THERE.",
        "IT WAS 5\xa0KM.x = y",
    ]
    assert texts(result, "book/toc.ncx", "text") == ["THE LAKE", "anonymous", "THE START"]
    assert [
        texts(result, OPF, name)[0] for name in ("title", "description", "language", "creator", "identifier")
    ] == [
        "THE LAKE",
        "<p>A <b>SHORT</b> WALK</p>",
        "pt-BR",
        "anonymous",
        ID,
    ]
    assert [tree_of(result, part).xpath("@xml:lang") for part in (ONE, "book/toc.ncx")] == [["pt-BR"]] * 2
    assert version == 2 or texts(result, "book/nav.xhtml", "a") == ["THE START"]


def test_an_unchanged_translation_into_the_same_language_gives_the_same_file():
    data = with_replaced(book(), OPF, "en-GB", "en")
    assert translate(data, FakeTranslator(), target="en") == data


def test_a_right_to_left_book_turns_its_pages_the_other_way():
    result = translate(book(), target="ar")
    assert tree_of(result, OPF).find("{*}spine").get("page-progression-direction") == "rtl"
    assert tree_of(result, ONE).get("dir") == "rtl"
    back = translate(result, target="de")
    assert tree_of(back, OPF).find("{*}spine").get("page-progression-direction") == "ltr"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
def test_a_chapter_is_read_in_its_own_encoding(encoding):
    text = (
        page("<p>the café’s door</p>").replace("utf-8", encoding.removesuffix("-sig")).replace("\n", "\r\n")
    )
    assert texts(translate(with_part(book(), ONE, text.encode(encoding))), ONE, "p") == ["THE CAFé’S DOOR"]


def test_model_output_adds_no_element():
    data = book()
    result = translate(data, writing(HOSTILE))
    for part in (ONE, TWO, OPF, "book/toc.ncx"):
        assert [e.tag for e in tree_of(result, part).iter()] == [e.tag for e in tree_of(data, part).iter()]
    assert "<script>" not in texts(result, OPF, "description")[0]


def test_a_blurb_in_plain_text_gains_no_html():
    data = with_replaced(book(), OPF, "&lt;p&gt;a &lt;b&gt;short&lt;/b&gt; walk&lt;/p&gt;", "a walk")
    assert texts(translate(data, writing("<script>x & y")), OPF, "description") == ["＜script>x & y"]


def encrypted(algorithm):
    entry = f'<EncryptedData><EncryptionMethod Algorithm="{algorithm}"/></EncryptedData>'
    return with_part(book(), "META-INF/encryption.xml", f"<encryption>{entry}</encryption>")


@pytest.mark.parametrize(
    ("licence", "scheme"),
    [
        ("rights.xml", "Adobe ADEPT"),
        ("license.lcpl", "Readium LCP"),
        ("sinf.xml", "Apple FairPlay"),
        ("x", "an unknown"),
    ],
)
def test_drm_is_refused_by_name(licence, scheme):
    data = with_part(encrypted("http://www.w3.org/2001/04/xmlenc#aes128-cbc"), f"META-INF/{licence}", "")
    with pytest.raises(InputError, match=rf"in\.epub: locked with DRM \({scheme}"):
        translate(data)


def test_obfuscated_fonts_are_no_drm():
    assert texts(translate(encrypted("http://www.idpf.org/2008/embedding")), ONE, "h1") == ["THE START"]


def test_a_malformed_or_missing_chapter_is_named():
    with pytest.raises(InputError, match=f"in.epub: {ONE}:3: not well-formed"):
        translate(with_part(book(), ONE, page("<p>open")))
    with pytest.raises(InputError, match=f"lacks the chapter {ONE}"):
        translate(zipped({name: data for name, data in parts_of(book()).items() if name != ONE}))


def test_text_in_pictures_is_named(caplog):
    item = '<item id="map" href="map.svg" media-type="image/svg+xml"/></manifest>'
    translate(
        with_part(
            with_replaced(book(), OPF, "</manifest>", item), "book/map.svg", "<svg><text>Lake</text></svg>"
        )
    )
    assert caplog.messages == ["in.epub: left untranslated: book/map.svg (text in an SVG picture)"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("epubcheck"), reason="needs epubcheck")
@pytest.mark.parametrize("version", [2, 3])
def test_epubcheck_accepts_the_result(version, tmp_path):
    (tmp_path / "a.epub").write_bytes(translate(book(version), writing(HOSTILE), target="ar"))
    program = Path(shutil.which("epubcheck")).resolve()
    command = ["java", "-jar", program] if program.suffix == ".jar" else [program]  # Debian links to the JAR
    check = subprocess.run([*command, "a.epub"], cwd=tmp_path, capture_output=True, text=True)
    assert check.returncode == 0, check.stderr
