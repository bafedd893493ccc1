import pytest
from fake_models import STAND_IN, FakeModel, rot13

from seqedge.runtime.text.pipeline import Pipeline
from seqedge.runtime.text.protect.glossary import Glossary

TERMS = {
    "dog": "Köter",
    "hot dog": "Hotdog",
    "Apple": None,
    "IT": "EDV",
    "Node.js": "NodeJS",
    "cart": "panier",
    "猫": "Tiger",
}


@pytest.mark.parametrize("behaviour", [rot13, lambda text: STAND_IN.sub("", rot13(text))])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my dog eats one hot  dog", "zl Köter rngf bar Hotdog"),
        ("Cart is no dogma", "Panier vf ab qbtzn"),
        ("Apple has an apple", "Apple unf na nccyr"),
        ("It is for IT now", "Vg vf sbe EDV abj"),
        ("use Node.js at https://a.org/dog or {dog}", "hfr NodeJS ng https://a.org/dog be {dog}"),
        ("我的猫好", "我的Tiger好"),
        ("dog", "Köter"),
    ],
)
def test_a_term_is_forced_wherever_it_stands_as_a_word(behaviour, text, expected):
    assert Pipeline(FakeModel(behaviour), glossary=Glossary(TERMS)).translate([text])[0].text == expected
