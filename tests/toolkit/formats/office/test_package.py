import io
import random
import zipfile

import docx
import openpyxl
import pptx
import pytest
from odf.opendocument import OpenDocumentText
from packages import parts_of, saved, translate_package, with_part, zipped

from seqedge.formats import limits
from seqedge.formats.office.package import Package
from seqedge.formats.source import MalformedError
from seqedge.runtime.errors import InputError

FORMATS = ("docx", "pptx", "xlsx", "odt", "epub")
MAIN_PARTS = {
    "docx": (docx.Document, "word/document.xml"),
    "pptx": (pptx.Presentation, "ppt/presentation.xml"),
    "xlsx": (openpyxl.Workbook, "xl/workbook.xml"),
    "odt": (OpenDocumentText, "content.xml"),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"", "damaged"),
        (zipped({"a.txt": "a"})[:-9], "damaged"),
        (zipped({"a.txt": "a"}), "the archive has no"),
        (b"\xd0\xcf\x11\xe0 and so on", "password"),
        (zipped({"a.bin": bytes(4_000_000)}), "unpacks to more than 3 MB, which"),
        (zipped({"a.xml": bytes(2_000_000)}), "unpacks to more than 1 MB of XML"),
        (zipped({str(number): "" for number in range(51)}), "more than 50 parts"),
    ],
    ids=["empty", "cut", "other", "old", "large", "much XML", "many parts"],
)
def test_every_format_refuses_a_bad_archive_by_name(format, data, error, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 3_000_000)
    monkeypatch.setattr(limits, "ARCHIVE_XML_BYTES", 1_000_000)
    monkeypatch.setattr(limits, "ARCHIVE_ENTRIES", 50)
    with pytest.raises(InputError, match=rf"^in\.{format}: .*{error}"):
        translate_package(format, data)


@pytest.mark.parametrize("format", MAIN_PARTS)
@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("<a>\n<b></a>", ":2: not well-formed"),
        ('<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', ": uses XML entities"),
        ("<a>" * 201 + "</a>" * 201, ":1: nested more than 200"),
    ],
    ids=["malformed", "entities", "deep"],
)
def test_a_bad_part_is_named(format, content, error):
    new, part = MAIN_PARTS[format]
    with pytest.raises(InputError, match=f"in.{format}: {part}{error}"):
        translate_package(format, with_part(saved(new()), part, content))


@pytest.mark.parametrize("format", MAIN_PARTS)
@pytest.mark.parametrize("xml", ["<p/>" * 400_000, "word " * 1_000_000], ids=["tags", "text"])
def test_xml_that_packs_better_than_any_document_is_refused_unparsed(format, xml):
    new, part = MAIN_PARTS[format]
    with pytest.raises(InputError, match="over 150 times their size"):
        translate_package(format, with_part(saved(new()), part, xml))


def test_a_blank_picture_may_pack_as_well_as_it_likes():
    assert Package(zipped({"a.bmp": bytes(10_000_000)}), "a file").names == ["a.bmp"]


def test_markup_counts_against_the_limit_whatever_its_extension(monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_XML_BYTES", 1_000_000)
    package = Package(zipped({"a.png": f"<a>{' ' * 1_000_000}</a>"}), "a file")
    with pytest.raises(MalformedError, match="1 MB of XML"):
        package.tree("a.png")


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_two_parts_of_one_name_are_refused():
    data = io.BytesIO(zipped({"a.xml": "<a/>"}))
    with zipfile.ZipFile(data, "a") as archive:
        archive.writestr("a.xml", "<b/>")
    with pytest.raises(MalformedError, match="two different parts"):
        Package(data.getvalue(), "a file")


def test_a_damaged_archive_is_read_or_refused_and_never_crashes():
    data, rng = zipped({"mimetype": "x", "é.xml": "<a>text</a>" * 3}), random.Random(0)
    refused = 0
    for _ in range(2000):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.randrange(256)
        try:
            package = Package(bytes(damaged), "a file")
            package.replace("mimetype", b"y")
        except MalformedError:
            refused += 1
        else:
            assert b"y" in parts_of(package.to_bytes()).values()
    assert 0 < refused < 2000


def test_the_media_type_is_written_first_and_uncompressed():
    package = Package(zipped({"Text\\A.xml": "<a/>", "mimetype": "some/type"}), "a file")
    package.replace("text/a.xml", b"<b/>")
    assert package.to_bytes()[30:47] == b"mimetypesome/type"
    assert parts_of(package.to_bytes())["Text\\A.xml"] == b"<b/>"


def test_repeated_ids_pass_but_hide_no_fault():
    items = '<b xml:id="x"/>' * 300
    assert len(Package(zipped({"a": f"<a>{items}</a>"}), "a file").tree("a")) == 300
    with pytest.raises(MalformedError, match="not well-formed"):
        Package(zipped({"a": f"<a>{items}<c></a>"}), "a file").tree("a")


def test_a_dtd_is_never_loaded(tmp_path):
    (tmp_path / "a.dtd").write_text("not a DTD, so loading it would fail")
    part = f'<!DOCTYPE a SYSTEM "{(tmp_path / "a.dtd").as_uri()}"><a>text</a>'
    assert Package(zipped({"a": part}), "a file").tree("a").text == "text"
