"""The screened output layer against numpy, and the quantizer's choice of it."""

from dataclasses import replace

import numpy as np
import pytest
import tiny_families
import tiny_models

import seqedge
from seqedge.exporters.bundle.weights import weights_of, write_weights
from seqedge.exporters.graphs.cpu.candidates import add_candidates
from seqedge.exporters.graphs.graph import Graph
from seqedge.exporters.graphs.loading import open_graph
from seqedge.exporters.quantization.calibration.screen_size import MOST_MISSED, ScreenSize, choose_screen
from seqedge.exporters.quantization.quantize import quantize_bundle
from seqedge.exporters.quantization.recipes.rounding import PAIR_LIMIT
from seqedge.exporters.quantization.recipes.screen import OutputLayer, States
from seqedge.exporters.quantization.samples.rare_words import SCRAMBLED, screen_samples
from seqedge.exporters.quantization.samples.text import choose_samples, shipped_sentences
from seqedge.runtime.bundle.folder import open_bundle
from seqedge.runtime.bundle.manifest import Language, LanguageTokens, Route
from seqedge.runtime.bundle.spec import ModelSpec, StackSpec
from seqedge.runtime.models.seq2seq import Model

VOCABULARY, WIDTH, BANNED = 9001, 64, 8000


def layer_and_states(directions, count=300, languages=1):
    """The states vary in a few directions, and hardly at all in the others.

    With several languages, each favours 300 tokens of its own, which are scattered over the vocabulary.
    """
    random = np.random.default_rng(0)
    table = random.normal(size=(VOCABULARY, WIDTH)).astype("f")
    table *= 8 / np.linalg.norm(table, axis=1, keepdims=True)
    bias = random.normal(-18, size=VOCABULARY).astype("f")  # normalizers near 0 show their last bits
    table[3], bias[BANNED] = 0, -np.inf
    spread = np.where(np.arange(WIDTH) < directions, 5 / directions**0.5, 0.005)
    turn = np.linalg.qr(random.normal(size=(WIDTH, WIDTH)))[0]
    states = (random.normal(size=(2, count, WIDTH)) * spread + 0.1) @ turn
    targets = np.arange(count) % languages
    if languages > 1:
        own = turn[-languages:].astype("f")
        table -= table @ own.T @ own
        for direction, tokens in zip(
            own, random.permutation(VOCABULARY)[:9000].reshape(-1, 300), strict=False
        ):
            table[tokens] += 6 * direction
        states += 6 * own[targets]

    def best(rows, count):
        logits = rows @ table.T + bias
        tokens = np.argpartition(logits, -count)[:, -count:]
        return tokens, np.take_along_axis(logits, tokens, 1), np.log(np.exp(logits).sum(1, keepdims=True))

    return OutputLayer(table, bias, best), *(States(rows, targets) for rows in states.astype("f"))


@pytest.fixture(scope="module", params=["one head", "a head for each target"])
def screened(tmp_path_factory, request):
    """The screen, held-out states with their true logits, and a function that runs the graph."""
    has_one = request.param == "one head"
    layer, states, held_out = layer_and_states(12) if has_one else layer_and_states(40, 1500, languages=20)
    screen = choose_screen(layer, states, held_out)
    assert screen.record.target_heads == (0 if has_one else 20)
    held_out = held_out.rows[:300]
    stack = StackSpec(1, 1, WIDTH, WIDTH, VOCABULARY, "table")
    spec = ModelSpec(
        width=WIDTH,
        norm="rms",
        norm_epsilon=1e-6,
        norm_first=True,
        activation="relu",
        positions="relative",
        position_range=8,
        encoder=stack,
        decoder=stack,
        output_table="table",
        output_bias=True,
    )
    tensors = {f"table.{name}": part for name, part in screen.parts.items()} | {"output.bias": layer.bias}
    stored = write_weights(tmp_path_factory.mktemp("screen"), tensors.items())
    graph = Graph("output", stored.tensor_index)
    add_candidates(graph, spec, graph.input("hidden", np.float32, ["rows", WIDTH]))
    session = open_graph(graph, stored.folder, 1)

    def run(rows, count, asked=()):
        asked = np.tile(np.array(asked, np.int64), (len(rows), 1))
        return session.run(None, {"hidden": rows, "count": np.array([count]), "asked": asked})

    return screen, held_out, held_out @ layer.table.T + layer.bias, run


@pytest.mark.parametrize("count", [1, 4, 11, 64])
def test_finds_the_best_tokens_in_the_head_and_in_the_tail(screened, count):
    screen, states, expected, run = screened
    tokens, logits, normalizer = run(states, count)
    best = np.argsort(-expected)[:, : max(1, count // 2)]
    assert (
        0.2 < np.isin(best, screen.parts["tail.tokens"]).mean() < (1 if screen.record.target_heads else 0.9)
    )
    assert np.mean([set(ours) >= set(theirs) for ours, theirs in zip(tokens, best, strict=True)]) > 0.97
    np.testing.assert_allclose(logits, np.take_along_axis(expected, tokens, 1), atol=0.01)
    assert np.abs(normalizer[:, 0] - np.logaddexp.reduce(expected, 1)).mean() < 0.1


def test_any_token_can_be_asked_for_and_every_token_can_be_listed(screened):
    _, states, expected, run = screened
    asked = [0, 3, BANNED, VOCABULARY - 1]
    tokens, logits, _ = run(states[:2], VOCABULARY, asked)
    np.testing.assert_array_equal(np.sort(tokens[:, :VOCABULARY]), [range(VOCABULARY)] * 2)
    np.testing.assert_array_equal(tokens[:, VOCABULARY:], [asked] * 2)
    np.testing.assert_allclose(logits, np.take_along_axis(expected[:2], tokens, 1), atol=0.02)


@pytest.mark.parametrize(("count", "asked"), [(4, ()), (11, (5,)), (32, range(16))])
def test_a_row_is_the_same_to_the_bit_in_any_batch(screened, count, asked):
    _, states, _, run = screened
    together = run(states, count, asked)
    alone = zip(*(run(states[row : row + 1], count, asked) for row in range(len(states))), strict=True)
    for whole, rows in zip(together, alone, strict=True):
        np.testing.assert_array_equal(whole, np.concatenate(rows))


def test_the_screen_is_no_larger_than_it_must_be_and_cannot_saturate(screened):
    screen = screened[0]
    assert (screen.record.rank, screen.record.missed <= MOST_MISSED) == (16, True)
    for part in ("head", "projection", "tail"):
        codes = screen.parts[f"{part}.columns"].astype(int)
        assert np.abs(codes[0::2] + codes[1::2]).max() <= PAIR_LIMIT


def test_an_unsafe_screen_is_left_out_unless_it_is_forced():
    layer, states, held_out = layer_and_states(directions=WIDTH, count=100)
    assert choose_screen(layer, states, held_out) is None
    assert choose_screen(layer, states, held_out, ScreenSize(1024, 16)).record.missed > 100 * MOST_MISSED


def test_where_a_head_for_each_target_passes_one_for_all_would_not():
    layer, states, held_out = layer_and_states(40, 1500, languages=20)
    assert choose_screen(layer, states, held_out, ScreenSize(2304, 16)).record.missed > 100 * MOST_MISSED


@pytest.mark.slow
def test_a_screen_that_fails_one_target_is_left_out_though_the_average_passes():
    layer, states, held_out = layer_and_states(directions=12, count=4000)
    states = States(states.rows[:300], states.targets[:300])
    rows, targets = held_out.rows.copy(), held_out.targets.copy()
    rows[0], targets[:5] = np.roll(rows[0], 1) * 0.6, 1
    uneven, size = States(rows, targets), ScreenSize(1152, 16)
    assert 0.1 / 4000 < choose_screen(layer, states, uneven, size).record.missed < MOST_MISSED
    chosen = choose_screen(layer, states, uneven)
    assert chosen is None or chosen.record.missed < 0.1 / 4000


def test_a_screen_is_judged_on_states_that_it_was_not_fitted_to():
    layer, states, _ = layer_and_states(directions=12, count=100)
    assert choose_screen(layer, states, replace(states, rows=np.roll(states.rows, 1, axis=1))) is None


def test_t5_small_gets_a_screen_and_records_it(t5_int8):
    bundle = open_bundle(t5_int8)
    record, stored = bundle.manifest.loss.screen, weights_of(bundle).tensor_index
    (tail,) = (tensor for name, tensor in stored.items() if name.endswith(".tail.columns"))
    assert tail.shape == (record.rank, bundle.manifest.spec.decoder.vocabulary - record.head)
    assert 0 < record.missed <= MOST_MISSED


def test_t5_small_s_sentinels_are_in_the_head(t5_int8):
    """No sentence calls for them, and the tail misses them where a prompt does."""
    weights = weights_of(open_bundle(t5_int8))
    (head,) = (weights[name] for name in weights.tensor_index if name.endswith(".head.tokens"))
    assert set(range(32000, 32100)) <= set(head.tolist())


def test_the_probes_are_held_out_and_cover_each_direction_and_task(t5_float32):
    model = Model(t5_float32)
    samples = screen_samples(model, ())
    fitted, probed = (
        {model.tokenizer.decode(prompt.source) for prompt, _ in side}
        for side in (samples.calibration, samples.probe)
    )
    assert {text.partition(":")[0] for text in probed} >= {
        *(f"translate English to {language}" for language in ("German", "French", "Romanian")),
        "summarize",
        "Continue the story",
    }
    plain = {model.tokenizer.decode(prompt.source) for prompt in choose_samples(model).calibration}
    assert not probed & (fitted | plain)


def with_routes(folder, *routes, **more):
    bundle = open_bundle(folder)
    return Model(replace(bundle, manifest=replace(bundle.manifest, routes=routes, **more)))


def test_without_real_text_on_either_side_there_is_no_screen(marian_float32, caplog):
    caplog.set_level("INFO", "seqedge")
    model = with_routes(marian_float32, Route("my", "de"))
    assert screen_samples(model, ()) is None
    assert "`calibration`" in caplog.text
    assert len(screen_samples(model, tiny_models.sentences(120, seed=3)).probe) == 96


def test_a_model_that_reads_any_language_gets_shipped_sentences(t5_float32):
    model = with_routes(t5_float32, Route(None, "fi", "<2fi> "), Route(None, "en", "<2en> "))
    samples = screen_samples(model, ())
    assert samples.probe_text == choose_samples(model).probe_text == "model-written sentences"
    words = {0: [], 1: []}
    for prompt, target in samples.probe[:96]:
        words[target] += model.tokenizer.decode(prompt.source).split()
    into_finnish, into_english = words.values()
    assert into_finnish.count("the") > 10 > into_finnish.count("die")
    assert into_english.count("die") > into_english.count("the")


@pytest.mark.parametrize("source", ["de", "es", "fr"])
def test_shipped_sentences_serve_their_language_as_a_source(marian_float32, source):
    assert len(set(shipped_sentences(source))) >= 48 + 64
    samples = screen_samples(with_routes(marian_float32, Route(source, "my")), ())
    assert samples.probe_text == "model-written sentences"


def test_a_model_into_english_is_tried_on_english_outputs_and_only_at_the_largest_size(marian_float32):
    samples = screen_samples(with_routes(marian_float32, Route("my", "en")), ())
    assert samples.probe_text == SCRAMBLED and all(prompt.script for prompt, _ in samples.probe)
    layer, states, held_out = layer_and_states(directions=12, count=100)
    assert choose_screen(layer, states, held_out, largest=True).record.rank == 16 * 2


def test_each_target_of_a_multilingual_model_is_probed_from_another_language(marian_float32):
    codes = ["en", "de", "my", "ko", "sw", "is"]
    tokens = LanguageTokens(tuple(Language(code, code, 10 + index) for index, code in enumerate(codes)))

    def pairs(usual):
        samples = screen_samples(with_routes(marian_float32, usual, language_tokens=tokens), ())
        assert samples.probe_text == "model-written sentences"
        return {
            (codes[own.source[0] - 10], codes[own.settings.forced_first_token - 10])
            for own, _ in samples.probe
        }

    assert pairs(Route(None, None)) == {("de", "en"), *(("en", code) for code in codes[1:])}
    # No Korean is shipped, so the model writes its own.
    assert pairs(Route("ko", "en", "", 13, 10)) >= {("ko", code) for code in codes if code != "ko"}


@pytest.mark.slow
def test_a_multilingual_model_writes_its_own_calibration_text(tmp_path):
    checkpoint = tiny_families.multilingual(tmp_path / "checkpoint", "nllb", steps=60)
    bundle = seqedge.export(
        checkpoint, tmp_path / "int8", source="ko", target="en", precision="int8", check=False
    )
    assert seqedge.inspect(bundle).loss.text == "model-written sentences"


@pytest.mark.slow
def test_a_trained_model_with_language_tokens_writes_the_same_through_its_targets_heads(tmp_path):
    checkpoint = tiny_families.multilingual(tmp_path / "checkpoint", "nllb", steps=300, vocab_size=1024)
    original = seqedge.export(checkpoint, tmp_path / "float32", check=False)
    # The tail's rank is too low to find anything, and the common head has only tokens that are never used.
    bundle = quantize_bundle(open_bundle(original), tmp_path / "int8", screen=ScreenSize(256, 2, 128))
    assert bundle.manifest.loss.screen.target_heads == len(tiny_families.NLLB_LANGUAGES)
    texts = tiny_models.sentences(40, seed=5, longest=tiny_families.LONGEST)
    for target in ("de", "fr"):
        ours, theirs = (
            [
                own.text
                for own in seqedge.Translator(each).translate(texts, source="en", target=target, raw=True)
            ]
            for each in (bundle.folder, original)
        )
        assert np.mean(np.array(ours) == np.array(theirs)) >= 0.9
