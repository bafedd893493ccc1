import pytest

from seqedge.formats.source import is_right_to_left


@pytest.mark.parametrize(
    "tag", ["ar", "AR-eg", "he", "fa", "ur", "dv", "ckb", "pes", "pa-Arab", "pa-PK", "arb_Arab"]
)
def test_right_to_left(tag):
    assert is_right_to_left(tag)


@pytest.mark.parametrize("tag", [None, "de", "zh-Hant", "pa", "ku", "ar-Latn", "qqq"])
def test_left_to_right(tag):
    assert not is_right_to_left(tag)
