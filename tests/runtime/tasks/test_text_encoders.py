"""Each head of each family, from text to result, against Transformers."""

import numpy as np
import pytest
import tiny_encoders
import tiny_models
import torch
import transformers
from tiny_encoders import WINDOW

import seqedge
from seqedge import Runner
from seqedge.runtime.errors import CheckpointError, InputError, TaskError

FAMILIES = ["Bert", "Roberta", "DistilBert", "Albert"]
TEXTS = ["red cat", "Big dóg runs.", "blue tree", "cloud"]
LONG = " ".join(tiny_models.sentences(30, seed=4))


def load(folder, loader):
    """Our model, Transformers' model, and its tokenizer."""
    runner = Runner(seqedge.export(folder, folder.with_name("bundle")))
    original = getattr(transformers, loader).from_pretrained(folder).eval().requires_grad_(False)
    return runner, original, transformers.AutoTokenizer.from_pretrained(folder)


@pytest.fixture
def build(tmp_path):
    def build(family, head, **changes):
        return load(tiny_encoders.text_encoder(tmp_path / "model", family, head, **changes), family + head)

    return build


@pytest.mark.parametrize("family", FAMILIES)
def test_texts_and_pairs_are_classified_as_in_transformers(build, family):
    runner, original, tokenizer = build(family, "ForSequenceClassification", num_labels=3)
    for second in (None, TEXTS[::-1]):
        named = {} if family in ("Roberta", "DistilBert") else {"return_token_type_ids": True}
        logits = original(**tokenizer(TEXTS, second, padding=True, return_tensors="pt", **named)).logits
        results = runner.classify(TEXTS, second)
        np.testing.assert_allclose([result.logits for result in results], logits, atol=1e-4)
        assert [result.label for result in results] == [f"LABEL_{index}" for index in logits.argmax(1)]
        np.testing.assert_allclose([result.score for result in results], logits.softmax(1).amax(1), atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "function"),
    [({"num_labels": 1}, torch.clone), ({"problem_type": "multi_label_classification"}, torch.sigmoid)],
)
def test_a_regression_gives_its_value_and_independent_labels_their_own_probabilities(
    build, changes, function
):
    runner, original, tokenizer = build("Bert", "ForSequenceClassification", **changes)
    expected = function(original(**tokenizer("red cat", return_tensors="pt")).logits[0])
    scores = runner.classify("red cat")[0].scores
    assert scores == pytest.approx({f"LABEL_{i}": float(value) for i, value in enumerate(expected)}, abs=1e-5)


def test_every_part_of_a_long_text_counts_in_its_label(build):
    runner, *_ = build("Bert", "ForSequenceClassification")
    words = LONG.split()
    changed = [" ".join([*words[:index], "7", *words[index + 1 :]]) for index in range(len(words))]
    whole, *others = runner.classify([LONG, *changed])
    assert whole.pieces == -(-len(words) // (WINDOW - 2))
    assert all(other.logits != whole.logits for other in others)
    assert runner.classify("red cat", LONG)[0].pieces > 1
    with pytest.raises(InputError, match="Both texts of a pair are long"):
        runner.classify(LONG, LONG)


@pytest.mark.parametrize("family", FAMILIES)
def test_masks_are_filled_as_in_transformers(build, family):
    runner, original, tokenizer = build(family, "ForMaskedLM")
    inputs = tokenizer(f"red {tokenizer.mask_token} cat {tokenizer.mask_token}", return_tensors="pt")
    expected = original(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id].softmax(-1).topk(3)
    for mask in ("[MASK]", "<mask>"):
        (filled,) = runner.fill_masks(f"red {mask} cat {mask}", top=3)
        assert [[guess.token for guess in each.guesses] for each in filled.masks] == expected.indices.tolist()
        scores = [[guess.score for guess in each.guesses] for each in filled.masks]
        np.testing.assert_allclose(scores, expected.values, atol=1e-5)
        assert (filled.masks[0].start, filled.masks[0].end) == (4, 10)
    assert len(runner.fill_masks(f"[MASK] {LONG} [MASK] {LONG} [MASK]")[0].masks) == 3
    with pytest.raises(InputError, match="has no mask"):
        runner.fill_masks("red cat")


@pytest.mark.parametrize("family", ["Bert", "Albert"])
def test_a_pretrained_model_also_judges_the_next_sentence(build, family):
    runner, original, tokenizer = build(family, "ForPreTraining")
    expected = original(**tokenizer("red cat", "big dog", return_tensors="pt", return_token_type_ids=True))[
        1
    ][0]
    (result,) = runner.next_sentence("red cat", "big dog")
    assert runner.tasks == ("fill-mask", "next-sentence")
    assert result.scores["next"] == pytest.approx(float(expected.softmax(0)[0]), abs=1e-5)
    with pytest.raises(TaskError, match="It has fill-mask, next-sentence"):
        runner.classify("red cat")


@pytest.mark.parametrize("family", ["Bert", "DistilBert"])
def test_entities_are_grouped_as_the_pipeline_groups_them(build, family):
    runner, original, tokenizer = build(
        family, "ForTokenClassification", id2label=dict(enumerate(tiny_encoders.ENTITY_LABELS))
    )
    pipeline = transformers.pipeline(
        "token-classification", original, tokenizer=tokenizer, aggregation_strategy="first"
    )
    texts = [f"Zoë {text}, Kim." for text in tiny_models.sentences(20, seed=1)]
    found = runner.entities(texts)
    assert sum(map(len, found)) > 20
    for text, ours, theirs in zip(texts, found, pipeline(texts), strict=True):
        assert [(e.label, e.start, e.end) for e in ours] == [
            (e["entity_group"], e["start"], e["end"]) for e in theirs
        ]
        assert [e.score for e in ours] == pytest.approx([e["score"] for e in theirs], abs=1e-5)
        assert [e.text for e in ours] == [text[e.start : e.end] for e in ours]


@pytest.mark.parametrize("family", ["Roberta", "Albert"])
def test_every_word_of_a_long_text_gets_a_label(build, family):
    runner, *_ = build(family, "ForTokenClassification", id2label={0: "B-A", 1: "B-B"})
    assert [entity.text for entity in runner.entities(f"{LONG},")[0]] == [*LONG.split(), ","]


@pytest.mark.parametrize("family", ["Bert", "DistilBert"])
def test_the_answer_is_the_span_with_the_best_logits(build, family):
    runner, original, tokenizer = build(family, "ForQuestionAnswering")
    contexts = tiny_models.sentences(12, seed=2, longest=20)
    for context, answer in zip(contexts, runner.answer("big dog?", contexts), strict=True):
        inputs = tokenizer("big dog?", context, return_tensors="pt")
        starts, ends = (logits[0] for logits in original(**inputs)[:2])
        places = [index for index, text in enumerate(inputs.sequence_ids()) if text == 1]
        _, first, last = max((starts[i] + ends[j], i, j) for i in places for j in places if i <= j)
        assert (answer.start, answer.end) == (
            inputs.token_to_chars(first).start,
            inputs.token_to_chars(last).end,
        )
        assert answer.text == context[answer.start : answer.end]
    with pytest.raises(InputError, match="The question has"):
        runner.answer(LONG, "red cat")


@pytest.mark.parametrize(("mode", "normalize"), [("mean_tokens", True), ("cls_token", False)])
def test_embeddings_are_pooled_as_the_checkpoint_says(tmp_path, mode, normalize):
    runner, original, tokenizer = load(
        tiny_encoders.sentence_model(tmp_path / "model", mode, normalize), "BertModel"
    )
    for text, vector in zip(TEXTS, runner.embed(TEXTS), strict=True):
        states = original(**tokenizer(text, return_tensors="pt")).last_hidden_state[0]
        expected = states.mean(0) if mode == "mean_tokens" else states[0]
        np.testing.assert_allclose(vector, expected / expected.norm() if normalize else expected, atol=1e-5)
    assert not np.allclose(*runner.embed([f"{LONG} cat", f"{LONG} dog"]))
    assert runner.embed([]).shape == (0, 64)


def test_a_pooling_that_we_lack_is_refused_by_name(tmp_path):
    with pytest.raises(CheckpointError, match="pooling_mode to 'max_tokens'"):
        seqedge.export(
            tiny_encoders.sentence_model(tmp_path / "model", "max_tokens", True), tmp_path / "bundle"
        )
