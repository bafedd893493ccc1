import io
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqedge.formats.text import join_wrapped
from seqedge.io.lines import Line, split_lines
from seqedge.io.streams import count_lines, read_blocks
from seqedge.runtime.errors import InputError


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab\r\n\u2028", max_size=6)))
def test_lines_are_those_that_python_reads_however_the_text_arrives(chunks):
    lines = [line for group in split_lines(chunks, "f") for line in group]
    expected = io.StringIO("".join(chunks), newline="").readlines()
    assert [(line.number, line.text + line.ending) for line in lines] == list(enumerate(expected, 1))


def test_an_endless_line_is_refused():
    with pytest.raises(InputError, match="f:1: longer than"):
        list(split_lines(iter(lambda: "a" * 2**22, None), "f"))


def test_a_paragraph_is_joined_across_chunks_and_keeps_its_first_number():
    groups = join_wrapped(split_lines(["\r\nOne\r\n", "two.\r\n\r\n- six\r\n- ten"], "f"), "f")
    assert [line for group in groups for line in group] == [
        Line(1, "", "\r\n"),
        Line(2, "One two.", "\r\n"),
        Line(4, "", "\r\n"),
        Line(5, "- six", "\r\n"),
        Line(6, "- ten", ""),
    ]


def test_a_pipe_gives_what_has_come_without_waiting_for_more():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe:
        blocks = read_blocks(pipe)
        os.write(writing, b"one\ntwo\n")
        assert next(blocks) == b"one\ntwo\n"
        os.close(writing)
        assert list(blocks) == []


def test_counting_lines_leaves_the_file_unread():
    file = io.BytesIO(b"a\nb\n")
    assert (count_lines(file), file.read()) == (2, b"a\nb\n")
