import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqedge import Translator
from seqedge.runtime.text.markup.emphasis import as_markup, as_text


@given(st.lists(st.sampled_from(["*", "**", "~~", " ", "word", "`", ".", "\n", "~/a"])).map("".join))
def test_marks_come_back_as_they_were(text):
    assert as_text(*as_markup(text)) == text


@pytest.mark.parametrize("text", ["2 * 3 * 4", "a*b*c", "* one * two", "Run `ls *a* .` now", "*open\nclose*"])
def test_other_stars_are_not_emphasis(text):
    assert as_markup(text) == ((text,), [])


def test_t5_keeps_every_mark_around_its_word(t5_int8):
    (result,) = Translator(t5_int8).translate("This is *very* important and **really** urgent.", target="de")
    assert "*sehr* wichtig" in result.text
    assert result.text.count("**") == 2
    assert result.text.count("*") == 6
