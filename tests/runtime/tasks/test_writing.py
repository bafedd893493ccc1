"""Summaries and prompts."""

import pytest
import tiny_models
import transformers
from hypothesis import given
from hypothesis import strategies as st

import seqedge
from seqedge import Decoding, Runner
from seqedge.runtime.errors import TaskError
from seqedge.runtime.tasks.writing import pieces_of

T5 = "google-t5/t5-small"
ARTICLE = (
    "The town of Marlow will replace its old bridge next spring, the council said on Monday. Engineers found "
    "cracks in two of its arches last year, and lorries have been banned from it since. The new bridge will "
    "cost nine million pounds and take eighteen months to build. A ferry will carry people across the river "
    "in the meantime. Shop owners fear that they will lose half of their customers."
)


def as_in_transformers(name, text, **settings):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    return tuple(model.generate(**tokenizer(text, return_tensors="pt"), **settings)[0, 1:].tolist())


def test_t5_summarizes_with_the_settings_of_its_config(t5_float32):
    settings = transformers.AutoConfig.from_pretrained(T5).task_specific_params["summarization"]
    expected = as_in_transformers(T5, settings.pop("prefix") + ARTICLE, **settings)
    (summary,) = Runner(t5_float32).summarize(ARTICLE)
    assert (summary.tokens, summary.pieces, summary.reached_limit) == (expected, 1, False)


def test_a_prompt_goes_to_the_model_as_it_is_and_a_cut_reply_is_reported(t5_float32, caplog):
    runner, prompt = Runner(t5_float32), "translate English to German: We have 5 dogs."
    assert runner.tasks == ("prompt", "summarize", "translate")
    assert [reply.text for reply in runner.prompt([prompt, " "])] == ["Wir haben 5 Hunde.", ""]
    assert runner.prompt(prompt, decoding=Decoding(max_length=2))[0].reached_limit
    assert "`max_length`" in caplog.text


def test_a_long_text_is_summarized_to_its_end(t5_float32, caplog):
    caplog.set_level("INFO", "seqedge")
    ending = "Astronomers in Chile have discovered a comet that will pass the Earth in June. " * 20
    (summary,) = Runner(t5_float32).summarize(f"{ARTICLE} " * 4 + ending, beam=1)
    assert summary.pieces == 2
    assert "bridge" in summary.text and "comet" in summary.text
    assert "read in 2 pieces" in caplog.text


@given(
    st.lists(st.sampled_from(["Go on", "ab", ". ", ", ", " ", "\n\n", "x" * 90, "。"]), max_size=80).map(
        "".join
    )
)
def test_pieces_fit_the_window_and_lose_nothing(text):
    pieces = list(pieces_of(text, lambda part: len(part) + 3, 60))
    assert all(len(piece) <= 57 for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


def test_a_translation_model_has_no_other_task(marian_float32):
    with pytest.raises(TaskError, match="It has translate"):
        Runner(marian_float32).summarize(tiny_models.sentences(1, 0))


@pytest.mark.large
def test_bart_summarizes_as_in_transformers(tmp_path):
    name = "facebook/bart-large-cnn"
    runner = Runner(seqedge.export(name, tmp_path / "bundle", check=False))
    assert runner.tasks[0] == "summarize"
    assert runner.summarize(ARTICLE)[0].tokens == as_in_transformers(name, ARTICLE)
