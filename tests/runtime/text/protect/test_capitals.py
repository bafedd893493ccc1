from fake_models import FakeModel

from seqedge.runtime.text.pipeline import Pipeline


def test_capitals_are_taken_off_for_the_model_and_put_back():
    model = FakeModel()
    assert (
        Pipeline(model).translate(["THE MEETING AT {place} IS OFF."])[0].text
        == "GUR ZRRGVAT NG {place} VF BSS."
    )
    assert model.seen == ["The meeting at X1 is off."]


def test_a_phrase_in_capitals_keeps_its_emphasis_and_an_acronym_is_left():
    model = FakeModel()
    assert (
        Pipeline(model).translate(["Please DO NOT OPEN the USB lid."])[0].text
        == "Cyrnfr QB ABG BCRA gur HFO yvq."
    )
    assert model.seen[0] == "Please do not open the USB lid."


def test_chinese_around_an_acronym_is_not_taken_for_capitals():
    model = FakeModel(lambda text: "I like the NBA", source="zh", target="en", alphabet=None)
    assert Pipeline(model).translate(["我喜欢NBA"])[0].text == "I like the NBA"


def test_a_title_that_the_model_copies_is_tried_again_in_small_letters():
    model = FakeModel(lambda text: "speichern als" if text == "save as" else text)
    assert Pipeline(model).translate(["Save As"])[0].text == "Speichern als"
