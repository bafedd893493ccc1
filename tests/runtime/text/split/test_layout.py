import pytest
from fake_models import FakeModel

from seqedge.runtime.text.pipeline import Pipeline
from seqedge.runtime.text.split.wrapping import unwrap


@pytest.mark.parametrize(
    "text", ["", "  ", "-", "12345", "* * *", "3.", "a)", "🎉", "https://a.org", "{x}: %s", "=====\n"]
)
def test_a_line_with_nothing_to_translate_never_reaches_the_model(text):
    model = FakeModel()
    result = Pipeline(model).translate([text])[0]
    assert (result.text, result.confidence, result.flags, model.calls) == (text, 1.0, (), [])


@pytest.mark.parametrize(
    "marker", ["    ", "\t- ", "* [x] ", "12. ", "2.1. ", "(a) ", "iv. ", "## ", "> > ", "•"]
)
def test_indentation_and_list_markers_are_kept_from_the_model(marker):
    model = FakeModel()
    assert Pipeline(model).translate([f"{marker}Buy milk "])[0].text == f"{marker}Ohl zvyx "
    assert model.seen == ["Buy milk"]


def test_line_ends_and_columns_are_kept():
    text = "one\r\n\r\ntwo\tsix | ten    end\rlast\u2028line"
    assert (
        Pipeline(FakeModel()).translate([text])[0].text == "bar\r\n\r\ngjb\tfvk | gra    raq\rynfg\u2028yvar"
    )


def test_a_repeated_sentence_is_translated_once_in_one_batch():
    model = FakeModel()
    pipeline = Pipeline(model)
    pipeline.translate(["Go home. Stay here.", "- Stay here.", "Hello {a}!", "Hello {b}!"])
    pipeline.translate(["Go home."])
    assert model.calls == [["Go home.", "Stay here.", "Hello X1!"]]


def test_wrapped_lines_are_joined_but_lists_headings_and_paragraphs_stay_apart():
    text = "# Title\nA well-\nknown line\n  goes on.\n\n- one\n  more\n- two\n---\n你好，\n世界\n"
    assert unwrap(text) == "# Title\nA well-known line goes on.\n\n- one more\n- two\n---\n你好，世界\n"
