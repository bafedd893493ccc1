import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqedge.files.charsets import decode, decode_stream
from seqedge.runtime.errors import InputError, UsageError

TEXTS = ["Señor Muñoz", "It’s “ok” – €5\r\n", "We have 5 dogs.\n", "café", "plain\n" * 3000 + "Größe\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_usual_encoding_gives_the_same_text(encoding):
    assert [decode(text.encode(encoding), name="f", language="en") for text in TEXTS] == TEXTS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_no_byte_order_mark(encoding):
    assert decode("We have 5 dogs, señor.\n".encode(encoding), name="f") == "We have 5 dogs, señor.\n"


@pytest.mark.parametrize(
    ("language", "encoding", "text"),
    [
        ("ru", "cp1251", "У нас пять собак."),
        ("pl", "cp1250", "Łódź jest duża."),
        ("zh", "gbk", "我们有五只狗。"),
    ],
)
def test_the_legacy_code_page_follows_the_language(language, encoding, text):
    assert decode(text.encode(encoding), name="f", language=language) == text


def test_a_named_encoding_overrides_detection():
    assert decode("Größe".encode("cp437"), name="f", encoding="cp437") == "Größe"
    assert decode("Größe".encode("utf-8-sig"), name="f", encoding="utf-8") == "Größe"


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_refused(encoding):
    with pytest.raises(UsageError, match=encoding):
        decode(b"a", name="f", encoding=encoding)


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), b"PK\x03\x04\x14\0\0\0\x08\0", bytes(99)]
)
def test_a_binary_file_is_refused_by_name(data):
    with pytest.raises(InputError, match=r"photo is binary"):
        decode(data, name="photo")


def test_a_stream_that_changes_its_encoding_is_refused_with_the_line():
    with pytest.raises(InputError, match="f:3: not valid utf-8"):
        list(decode_stream(["café\n".encode(), "ok\ncafé\n".encode("cp1252")], name="f"))


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.integers(1, 20))
def test_it_does_not_matter_where_a_pipe_cuts_its_blocks(encoding, size):
    text = "One line\nand 東京 é\n🎉 too"
    data = text.encode(encoding)
    blocks = [data[start : start + size] for start in range(0, len(data), size)]
    assert "".join(decode_stream(blocks, name="f")) == text
