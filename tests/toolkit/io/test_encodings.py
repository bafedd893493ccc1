import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqedge.io.encodings import decode, decode_stream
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
    with pytest.raises(InputError, match=r"photo is (binary|a picture|a ZIP)"):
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


@pytest.mark.parametrize("good", ["Café\n", "It’s “fine”\n" * 40, "我们有五只狗。\n", "У нас пять собак.\n"])
@pytest.mark.parametrize("stray", [b"it\x92s\n", b"caf\xe9 au lait\n"])
def test_one_stray_byte_in_utf8_is_named_by_its_line(good, stray):
    with pytest.raises(InputError, match=f"f:{good.count(chr(10)) + 1}: not valid utf-8"):
        decode(good.encode() + stray, name="f", language="en")


@pytest.mark.parametrize("text", ["Das ist „groß“.", "Il a dit «\xa0été\xa0».", "————— ••••"])
def test_a_code_page_that_looks_a_little_like_utf8_is_read_as_it_is(text):
    assert decode(text.encode("cp1252"), name="f", language="de") == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gb2312", "我们有五只狗，它们都很好。"),
        ("big5", "我們有五隻狗，牠們都很好。"),
        ("shift_jis", "私たちは犬を五匹飼っています。"),
        ("euc_kr", "우리는 개가 다섯 마리 있습니다."),
        ("cp1251", "У нас пять собак."),
        ("koi8-r", "У нас пять собак."),
    ],
)
def test_another_script_is_read_whatever_the_source_language(encoding, text):
    text = f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n"
    assert decode(text.encode(encoding), name="f", language="en") == text


@pytest.mark.parametrize(
    ("data", "cause"), [(b"%PDF-1.4\n%\xe2\xe3\n", "PDF"), (b"fLaC\0\0\0\x22", "seqedge run")]
)
def test_a_known_binary_format_is_named(data, cause):
    with pytest.raises(InputError, match=cause):
        decode(data, name="f")


def test_english_prose_is_refused_if_its_names_would_be_garbled_and_not_for_its_loans():
    with pytest.raises(InputError, match="cp1252 or in cp1250"):
        decode("We met Lech Wałęsa there.".encode("cp1250"), name="f", language="en")
    text = "A naïve café in Genève, at Noël."
    assert decode(text.encode("cp1252"), name="f", language="en") == text
