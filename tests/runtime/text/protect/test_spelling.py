"""What a real vocabulary can spell reaches the model, and nothing else does."""

import pytest
from fake_models import FakeModel

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.tokenizers import tokenizer_of
from seqedge.runtime.text.protect.protection import HOLE, protect
from seqedge.runtime.text.protect.spelling import Spelling
from seqedge.runtime.tokenization.sentencepiece_vocab import PieceTokenizer

TOKENIZERS = ["opus-mt-zh-en", "opus-mt-tc-big-fr-en", "m2m100_418M"]


class PairsOnly(FakeModel):
    """Its vocabulary has 浏 only in 浏览, and ạ only in Bạn."""

    def can_spell(self, text):
        return not set("浏ạ龘") & set(text.replace("浏览", "").replace("Bạn", ""))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("请打开浏览器。", "请打开浏览器。"),
        ("龘打开浏览器浏。", f"{HOLE}打开浏览器{HOLE}。"),
        ("Bạn, lạ Bạn", f"Bạn, {HOLE} Bạn"),
    ],
)
def test_a_letter_is_judged_in_its_place(text, shown):
    assert protect((text,), Spelling(PairsOnly()), None).text == shown


@pytest.fixture(scope="module")
def spelling_of(shared_data):
    def spelling_of(name):
        exported = tokenizer_of(Checkpoint(shared_data / "models" / name, "test"), 10**6)
        files = {role: data for role, (_, data) in exported.files.items()}
        tokenizer, model = PieceTokenizer(files, target_marks=exported.kind == "marian"), FakeModel()
        model.can_spell = tokenizer.can_spell
        model.can_write = lambda text: tokenizer.rewrite(text).split() == text.split()
        return Spelling(model), tokenizer

    return spelling_of


@pytest.mark.parametrize(
    ("name", "text"), [("opus-mt-zh-en", "请打开浏览器。"), ("m2m100_418M", "Bạn cần nhập mật khẩu lần đầu.")]
)
def test_everyday_words_are_not_withheld(spelling_of, name, text):
    spelling, _ = spelling_of(name)
    assert protect((text,), spelling, None).text == text


@pytest.mark.parametrize("stride", [40, pytest.param(1, marks=pytest.mark.large)])
@pytest.mark.parametrize("name", TOKENIZERS)
def test_news_reaches_the_model_whole_if_it_can_and_never_with_an_unknown_token(
    shared_data, spelling_of, name, stride
):
    spelling, tokenizer = spelling_of(name)
    for file in (shared_data / "parallel" / "ntrex").glob("*.txt"):
        for line in file.read_text("utf-8").splitlines()[::stride]:
            spans = list(spelling.unspellable(line))
            if tokenizer.can_spell(spelling.plain(line)):
                assert not any(line[span.start : span.end].isalpha() for span in spans), line
            for span in reversed(spans):
                line = f"{line[: span.start]} X1 {line[span.end :]}"
            assert tokenizer.can_spell(spelling.plain(line)), line
