"""A call's decoding settings, and `score`, against Transformers."""

import math
import shutil
from collections import Counter

import numpy as np
import pytest
import tiny_families
import tiny_models
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import seqedge
from seqedge import Decoding, Translator
from seqedge.jobs.job import FileJob, FileOptions
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.search.sampling import shortlist

TEXTS = tiny_models.sentences(6, seed=4)
SENTENCES = [
    "We have 5 dogs.",
    "No, no, no, that is not what we agreed on, and you know it.",
    "The committee will meet again next week to discuss the budget.",
    "It rained and rained.",
]
THEIR_NAMES = {
    "min_length": "min_new_tokens",
    "max_length": "max_new_tokens",
    "n_best": "num_return_sequences",
}


class Reference:
    def __init__(self, checkpoint):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint).eval()

    def generate(self, text, beam, options, **more):
        options = {THEIR_NAMES.get(name, name): value for name, value in options.items()}
        inputs = self.tokenizer(text, return_tensors="pt")
        output = self.model.generate(
            **inputs, num_beams=beam, output_scores=True, return_dict_in_generate=True, **options, **more
        )
        texts = self.tokenizer.batch_decode(output.sequences, skip_special_tokens=True)
        return texts, output.sequences_scores.tolist() if beam > 1 else None

    def log_probabilities(self, source, translation):
        """The labels, and each step's whole distribution."""
        inputs = self.tokenizer(source, text_target=translation, return_tensors="pt")
        with torch.inference_mode():
            return inputs["labels"][0].tolist(), self.model(**inputs).logits[0].log_softmax(-1).numpy()


@pytest.fixture(scope="module")
def ours(unsure_float32):
    return Translator(unsure_float32)


@pytest.fixture(scope="module")
def theirs(unsure):
    return Reference(unsure)


@pytest.fixture(scope="module")
def t5(t5_int8):
    return Translator(t5_int8)


def assert_same_list(result, texts, scores):
    assert [entry.text for entry in result.alternatives] == texts
    assert [entry.score for entry in result.alternatives] == pytest.approx(scores, rel=1e-4, abs=1e-4)
    assert result.text == texts[0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"length_penalty": 0.0},
        {"length_penalty": 2.5},
        {"length_penalty": -1.0},
        {"repetition_penalty": 1.8},
        {"no_repeat_ngram_size": 2, "min_length": 12},
        {"max_length": 3},
    ],
    ids=str,
)
def test_n_best_lists_and_their_scores_are_those_of_transformers(ours, theirs, options):
    options = {"n_best": 3, "max_length": 20} | options
    results = ours.translate(TEXTS, raw=True, beam=4, decoding=Decoding(**options))
    for text, result in zip(TEXTS, results, strict=True):
        assert_same_list(result, *theirs.generate(text, 4, options))


@pytest.mark.parametrize(
    "options", [{"repetition_penalty": 3.0}, {"no_repeat_ngram_size": 1, "min_length": 9}]
)
def test_greedy_search_takes_penalties_as_transformers_does(ours, theirs, options):
    options = options | {"max_length": 20}
    results = [
        result.text for result in ours.translate(TEXTS, raw=True, beam=1, decoding=Decoding(**options))
    ]
    assert results == [theirs.generate(text, 1, options)[0][0] for text in TEXTS]
    assert results != [result.text for result in ours.translate(TEXTS, raw=True, beam=1)]


@pytest.mark.parametrize("first_token", [None, 5])
def test_a_target_prefix_is_the_decoder_prompt_of_transformers(unsure, tmp_path, first_token):
    checkpoint = shutil.copytree(unsure, tmp_path / "checkpoint")
    tiny_models.edit_json(checkpoint / "generation_config.json", forced_bos_token_id=first_token)
    ours, theirs = (
        Translator(seqedge.export(checkpoint, tmp_path / "bundle", check=False)),
        Reference(checkpoint),
    )
    prompt = [theirs.model.config.decoder_start_token_id, *filter(None, [first_token])]
    prompt += theirs.tokenizer(text_target="stone river")["input_ids"][:-1]
    decoding = Decoding(target_prefix="stone river ", n_best=2, max_length=20, length_penalty=0.7)
    options = {"n_best": 2, "max_length": 21 - len(prompt), "length_penalty": 0.7}
    for text, result in zip(TEXTS, ours.translate(TEXTS, raw=True, decoding=decoding), strict=True):
        assert_same_list(result, *theirs.generate(text, 4, options, decoder_input_ids=torch.tensor([prompt])))


def test_score_gives_each_token_the_log_probability_that_transformers_does(ours, theirs):
    translations = [*map(tiny_models.respelled, TEXTS[:3]), "cat cat cat", "", "dog ☃"]
    for score in ours.score(TEXTS, translations):
        labels, expected = theirs.log_probabilities(score.source, score.translation)
        assert [token.id for token in score.tokens] == labels
        wanted = expected[np.arange(len(labels)), labels]
        assert [token.log_probability for token in score.tokens] == pytest.approx(wanted, abs=1e-4)
        assert score.mean_log_probability == pytest.approx(wanted.mean(), abs=1e-4)


@pytest.mark.parametrize("kind", ["nllb", "mbart"])
def test_a_language_token_is_given_and_not_scored(tmp_path, kind):
    checkpoint = tiny_families.multilingual(tmp_path / "checkpoint", kind)
    ours, theirs = (
        Translator(seqedge.export(checkpoint, tmp_path / "bundle", check=False)),
        Reference(checkpoint),
    )
    theirs.tokenizer.src_lang, theirs.tokenizer.tgt_lang, _ = tiny_families.LANGUAGES[kind]
    labels, expected = theirs.log_probabilities("red cat", "blue dog")
    wanted = expected[np.arange(len(labels)), labels][np.s_[1:] if kind == "nllb" else np.s_[:-1]]
    (score,) = ours.score("red cat", "blue dog", source="en", target="de")
    assert [token.log_probability for token in score.tokens] == pytest.approx(wanted, abs=1e-4)


def test_t5_small_agrees_with_transformers_in_its_n_best_lists_and_scores(t5_float32):
    ours, theirs = Translator(t5_float32), Reference("google-t5/t5-small")
    options = {"n_best": 4, "length_penalty": 0.6, "repetition_penalty": 1.3, "max_length": 40}
    text = SENTENCES[1]
    (result,) = ours.translate(text, target="de", raw=True, decoding=Decoding(**options))
    assert_same_list(result, *theirs.generate(f"translate English to German: {text}", 4, options))
    (score,) = ours.score(text, "Nein, das war nicht abgemacht.", target="de")
    labels, expected = theirs.log_probabilities(f"translate English to German: {text}", score.translation)
    assert score.log_probability == pytest.approx(expected[np.arange(len(labels)), labels].sum(), abs=1e-3)


def test_score_refuses_lists_that_differ_in_length_and_texts_that_are_too_long(ours):
    with pytest.raises(InputError, match="2 sources and 1 translations"):
        ours.score(["cat", "dog"], ["dog"])
    with pytest.raises(InputError, match="at most 64") as error:
        ours.score(["cat", "dog"], ["dog", "cat " * 70])
    assert error.value.index == 1


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.floats(0.2, 3), st.integers(1, 40), st.floats(0.01, 0.99))
def test_the_sampled_distribution_is_that_of_transformers(seed, temperature, top_k, top_p):
    logits = expected = torch.tensor(np.random.default_rng(seed).normal(0, 2, (1, 30)))
    expected = transformers.TemperatureLogitsWarper(temperature)(None, expected)
    expected = transformers.TopKLogitsWarper(top_k)(None, expected)
    expected = transformers.TopPLogitsWarper(top_p)(None, expected)
    decoding = Decoding(temperature=temperature, top_k=top_k, top_p=top_p)
    tokens, bounds = shortlist(dict(enumerate(logits[0].tolist())), decoding)
    shares = np.zeros(30)
    shares[tokens] = np.diff([0, *bounds]) / bounds[-1]
    assert shares == pytest.approx(expected.softmax(-1)[0].numpy(), abs=1e-9)


def test_samples_come_as_often_as_the_model_says(ours, theirs):
    counts = Counter()
    for seed in range(20):
        decoding = Decoding(top_k=4, seed=seed, n_best=64, max_length=2)
        counts.update(
            entry.text for entry in ours.translate("cat", raw=True, decoding=decoding)[0].alternatives
        )
    shares = np.exp(theirs.log_probabilities("cat", "")[1][0])
    best = np.argsort(-shares)[:4]
    expected = Counter()
    for token in best:
        expected[theirs.tokenizer.decode([token], skip_special_tokens=True)] += (
            shares[token] / shares[best].sum()
        )
    assert {text: count / 1280 for text, count in counts.items()} == pytest.approx(dict(expected), abs=0.04)


@pytest.mark.parametrize(
    "decoding",
    [
        Decoding(temperature=1.3, seed=7, repetition_penalty=1.2, n_best=2),
        Decoding(repetition_penalty=1.4, n_best=2),
    ],
    ids=["sampled", "beam"],
)
def test_a_quantized_result_and_its_score_never_depend_on_the_batch(t5, decoding):
    def translate(texts):
        return t5.translate(texts, target="de", raw=True, decoding=decoding)

    for together, text in zip(translate(SENTENCES[::-1])[::-1], SENTENCES, strict=True):
        for ours, alone in zip(together.alternatives, translate(text)[0].alternatives, strict=True):
            # The normalizer's last bit follows the row's place in memory; a flipped rounding is far larger.
            assert (ours.text, ours.score) == (alone.text, pytest.approx(alone.score, abs=1e-6))


def test_samples_change_with_the_seed_and_without_one(ours):
    def sampled(seed):
        return ours.translate(TEXTS, raw=True, decoding=Decoding(temperature=2.0, seed=seed))

    assert sampled(1) == sampled(1) != sampled(2)
    assert sampled(None) != sampled(None)


@pytest.mark.parametrize(
    ("beam", "decoding"),
    [(1, None), (4, None), (3, Decoding(min_length=9)), (None, Decoding(sample=True, seed=1))],
)
def test_streamed_pieces_add_up_to_the_translation(ours, beam, decoding):
    for text, result in zip(
        TEXTS, ours.translate(TEXTS, raw=True, beam=beam, decoding=decoding), strict=True
    ):
        assert "".join(ours.stream_tokens(text, beam=beam, decoding=decoding)) == result.text


def test_a_stream_comes_word_by_word_and_holds_back_a_space_that_may_go(t5):
    assert list(t5.stream_tokens("We have 5 dogs.", target="de", beam=1)) == [
        "Wir",
        " haben",
        " 5",
        " Hunde",
        ".",
    ]
    decoding = Decoding(target_prefix="Il n ' y a pas , l ' eau do n't", max_length=30)
    (whole,) = t5.translate("Water.", target="fr", raw=True, beam=1, decoding=decoding)
    assert "".join(t5.stream_tokens("Water.", target="fr", beam=1, decoding=decoding)) == whole.text


def test_a_stream_passes_errors_on_and_can_be_left_early(ours):
    with pytest.raises(InputError, match="at most 64"):
        next(ours.stream_tokens("cat " * 70))
    pieces = ours.stream_tokens("cat", beam=1, decoding=Decoding(min_length=60))
    next(pieces)
    pieces.close()
    assert ours.translate("cat", raw=True)


def test_every_guarded_alternative_keeps_its_spans(t5):
    text = "You have {count} new messages. See https://example.com/a?b=1 for help."
    (result,) = t5.translate(text, target="de", decoding=Decoding(n_best=4))
    texts, scores = zip(*((entry.text, entry.score) for entry in result.alternatives), strict=True)
    assert texts[0] == result.text == t5.translate(text, target="de")[0].text
    assert len(set(texts)) == len(texts) > 1
    assert list(scores) == sorted(scores, reverse=True)
    assert all(text.count("{count}") == text.count("https://example.com/a?b=1") == 1 for text in texts)


def test_a_plain_sentence_has_the_same_list_with_and_without_guards(t5):
    options = {"target": "de", "decoding": Decoding(n_best=3, length_penalty=0.5)}
    guarded, bare = (t5.translate(SENTENCES[2], raw=raw, **options)[0] for raw in (False, True))
    assert guarded.alternatives == bare.alternatives
    assert math.isfinite(guarded.alternatives[-1].score)


def test_a_prefix_takes_the_place_of_the_task_and_of_its_languages(t5, t5_int8):
    prefixed = Translator(t5_int8, prefix="translate English to French: ")
    assert prefixed.translate("The house is red.") == t5.translate("The house is red.", target="fr")
    assert prefixed.languages("Spanish", "it-IT") == ("es", "it")
    with pytest.raises(UsageError, match="`model`"):
        Translator(prefix="translate: ")


def test_each_setting_changes_the_fingerprint(ours, unsure_float32):
    choices = [None, Decoding(n_best=2), Decoding(length_penalty=2), Decoding(target_prefix="cat")]
    choices += [Decoding(sample=True, seed=1), Decoding(sample=True, seed=2), Decoding(sample=True)]

    def fingerprint(translator, decoding=None):
        return FileJob.of(translator, FileOptions(raw=True, decoding=decoding)).fingerprint

    prints = [fingerprint(ours, decoding) for decoding in choices]
    prints.append(fingerprint(Translator(unsure_float32, prefix="red ")))
    assert len(set(prints)) == len(prints)
    assert fingerprint(ours, choices[4]) == prints[4]


@pytest.mark.parametrize(
    ("options", "call", "cause"),
    [
        ({"temperature": float("nan")}, {}, "`temperature` must be a number"),
        ({"top_k": 0}, {}, "`top_k` must be a whole number from 1"),
        ({"n_best": 2.5}, {}, "`n_best` must be a whole number"),
        ({"min_length": 5, "max_length": 4}, {}, "is above `max_length`"),
        ({"seed": 1}, {}, "Add `sample=True`"),
        ({"top_p": 0.9}, {"beam": 4}, "no `beam`"),
        ({"n_best": 5}, {"beam": 4}, "at least 5"),
        ({"length_penalty": 2.0}, {"beam": 1}, "ranks whole outputs"),
        ({"max_length": 5}, {"raw": False}, "Add `raw=True`"),
        ({"max_length": 65}, {}, "64 tokens"),
        ({"target_prefix": "cat dog", "max_length": 2}, {}, "leaves none"),
        ({"target_prefix": "☃"}, {}, "can't write"),
        ({"target_prefix": "cat</s>"}, {}, "control token"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(ours, options, call, cause):
    with pytest.raises(UsageError, match=cause):
        ours.translate("cat", decoding=Decoding(**options), **{"raw": True} | call)
