import gzip

import pytest
from fake_models import rot13
from hypothesis import given, settings
from hypothesis import strategies as st
from table_doubles import translated

from seqedge.io.streams import decompressed
from seqedge.runtime.errors import InputError, UsageError

GO = "Go home."


@settings(max_examples=40)
@given(st.lists(st.binary(max_size=30), min_size=1, max_size=3), st.integers(1, 9), st.booleans())
def test_joined_members_are_read_however_the_blocks_fall(members, size, is_compressed):
    data = b"".join(map(gzip.compress, members)) if is_compressed else b"a" + b"".join(members)
    blocks = (data[start : start + size] for start in range(0, len(data), size))
    assert b"".join(decompressed(blocks, "a")) == (b"".join(members) if is_compressed else data)


def test_a_short_line_of_a_pipe_does_not_wait_for_more():
    def pipe():
        yield b"a\n"
        pytest.fail("It read on.")

    assert next(decompressed(pipe(), "a")) == b"a\n"


@pytest.mark.parametrize(("codec", "suffix"), [("gzip", "gz"), ("zstd", "ZST")])
@pytest.mark.parametrize(
    ("name", "text", "column"),
    [
        ("a.txt", "%s\r\n", ()),
        ("a.en", "%s\n", ()),
        ("a.csv", "text\n%s\n", "text"),
        ("a.json", '{"text": "%s"}', "text"),
    ],
)
def test_text_and_tables_are_read_and_written_compressed(tmp_path, codec, suffix, name, text, column):
    pa = pytest.importorskip("pyarrow")
    data, expected = pa.compress((text % GO).encode(), codec, asbytes=True), (text % rot13(GO)).encode()
    output = translated(tmp_path, f"{name}.{suffix}", data, column=column)
    assert pa.CompressedInputStream(pa.BufferReader(output), codec).read() == expected
    assert translated(tmp_path, f"{name}.{suffix}", data, column=column, output=f"plain-{name}") == expected
    with pytest.raises(InputError, match="cut off or damaged"):
        translated(tmp_path, f"{name}.{suffix}", data[:-3], column=column, output=f"cut-{name}")
    assert not list(tmp_path.glob("*cut-*"))


def test_documents_and_archives_are_not_taken_for_compressed_text(tmp_path):
    for name, cause in (("a.html.gz", "compressed HTML"), ("a.tar.gz", "an archive"), ("a.py.gz", "Python")):
        with pytest.raises(InputError, match=cause):
            translated(tmp_path, name, gzip.compress(b"x = 1\n"), column=())
    with pytest.raises(UsageError, match="doesn't convert"):
        translated(tmp_path, "a.md", GO, column=(), output="b.md.gz")
