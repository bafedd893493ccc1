import copy

import pytest
import torch
from own_models import (
    LONGEST,
    SIDES,
    SIZE,
    WIDTH,
    WORDS,
    Seq2Seq,
    greedy,
    ids_of,
    kind_of,
    lines,
    shaken,
    sinusoids,
)
from running import raw_texts
from torch import nn

import seqedge
from seqedge.modules import Vocabulary, export_transformer

pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor")


def pytorch_texts(model, longest=LONGEST):
    # With gradients on, PyTorch runs the layers as it does in training, and not its fused kernel.
    forward = torch.enable_grad()(model.eval())
    return [greedy(lambda *ids: forward(*ids)[0, -1], line, longest) for line in lines(6)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"norm_first": True, "batch_first": True, "activation": "gelu", "learned": True},
        {"bias": False, "tied": True, "scale": WIDTH**0.5, "layer_norm_eps": 0.01},
        {"activation": nn.GELU("tanh"), "batch_first": True},  # of which the decoder keeps nothing
    ],
)
def test_each_variant_writes_what_pytorch_does(options, tmp_path):
    model = Seq2Seq(**options)
    assert raw_texts(model.export(tmp_path), lines(6)) == pytorch_texts(model)
    assert kind_of(tmp_path) == "seq2seq"


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_the_bundle_runs_on_a_gpu(device, fake_gpu, tmp_path):
    model = Seq2Seq()
    assert raw_texts(model.export(tmp_path / "float32"), lines(6), device=device) == pytorch_texts(model)
    assert {f"encoder.{device}.onnx", f"decoder.{device}.onnx"} <= {
        session.file for session in fake_gpu.opened
    }


def test_log_probabilities_serve_as_logits(tmp_path):
    model = Seq2Seq()
    bundle = model.export(tmp_path, forward=lambda *ids: model(*ids).log_softmax(-1))
    (score,) = seqedge.Translator(bundle).score("ba de", "ki ko")
    logits = model.eval()(ids_of("ba de"), ids_of("<s> ki ko")[:, :-1])
    expected = logits.log_softmax(-1)[0, range(3), ids_of("ki ko")[0]]
    assert [token.log_probability for token in score.tokens] == pytest.approx(expected.tolist(), abs=1e-4)


class TwoStacks(Seq2Seq):
    """They differ in heads, in a final norm and in how many positions they have."""

    def __init__(self):
        super().__init__()
        del self.transformer
        self.norm = nn.LayerNorm(WIDTH)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(WIDTH, 3, 16), 1)
        self.decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(WIDTH, 2, 32), 2, nn.LayerNorm(WIDTH))
        self.positions = (sinusoids(10)[:, None], nn.Embedding(20, WIDTH))
        shaken(self)

    def forward(self, source, written):
        memory = self.encoder(self.norm(self.source(source.T) + self.positions[0][: source.shape[1]]))
        x = self.norm(self.target(written.T) + self.positions[1](torch.arange(written.shape[1]))[:, None])
        return self.output(self.decoder(x, memory, tgt_mask=self.mask(len(x)))).transpose(0, 1)


def test_a_separate_encoder_and_decoder_each_keep_their_own_shape(tmp_path):
    model = TwoStacks()
    bundle = model.export(tmp_path / "float32")
    assert kind_of(bundle) == "seq2seq"
    expected = pytorch_texts(model, longest=20)
    assert max(len(text.split()) for text in expected) > 10
    assert raw_texts(bundle, lines(6)) == expected
    with pytest.raises(seqedge.SeqedgeError, match="at most 10"):
        raw_texts(bundle, ["ba " * 10])


def test_the_module_is_left_as_it_was(tmp_path):
    model = Seq2Seq(batch_first=True)
    model.transformer.encoder.eval()
    modes, weights = [module.training for module in model.modules()], copy.deepcopy(model.state_dict())
    random = torch.get_rng_state()
    model.export(tmp_path)
    assert [module.training for module in model.modules()] == modes
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), random)
    assert torch.backends.mha.get_fastpath_enabled()


def first_layer(model):
    return model.transformer.encoder.layers[0]


def window(length):
    return torch.ones(length, length, dtype=torch.bool).tril().triu(-11).logical_not()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda model: setattr(first_layer(model), "activation", nn.functional.relu6), "its activation"),
        (lambda model: setattr(first_layer(model), "norm_first", True), "place of the norms"),
        (lambda model: setattr(first_layer(model), "norm1", nn.RMSNorm(WIDTH)), "kind of norm"),
        (
            lambda model: setattr(first_layer(model).self_attn, "add_zero_attn", True),
            "one vector for each token",
        ),
        (lambda model: setattr(model, "mask", window), "a mask of its own"),
        (lambda model: setattr(model, "dropout", nn.Tanh()), "a step that a usual Transformer lacks"),
    ],
)
def test_a_look_alike_keeps_its_own_graph_and_says_why(change, reason, tmp_path, caplog):
    model = Seq2Seq()
    change(model)
    with caplog.at_level("INFO", "seqedge"):
        bundle = model.export(tmp_path)
    assert kind_of(bundle) == "traced"
    assert reason in caplog.text
    assert raw_texts(bundle, lines(6)) == pytorch_texts(model)


def test_a_mask_of_a_token_that_texts_hold_is_kept(tmp_path):
    model = Seq2Seq()
    words = ["zero", *WORDS[1:]]
    bundle = model.export(tmp_path, source=Vocabulary(words, split="words", end="</s>"))
    assert kind_of(bundle) == "traced"
    assert raw_texts(bundle, ["ba zero de zero"]) == [
        greedy(lambda *ids: model.eval()(*ids)[0, -1], "ba <pad> de <pad>")
    ]


@pytest.mark.parametrize(
    "hides",
    [
        lambda ids: (ids > 2) & (ids < 4),
        lambda ids: torch.isin(ids, torch.tensor([0, 3])),
        lambda ids: (torch.arange(SIZE) == 3)[ids],
    ],
)
def test_a_mask_of_the_unknown_token_is_kept_however_it_is_written(hides, tmp_path):
    model = Seq2Seq(batch_first=True)

    def forward(source, written):
        inputs = model.embed(model.source, source), model.embed(model.target, written)
        masks = {"tgt_mask": model.mask(written.shape[1]), "memory_key_padding_mask": hides(source)}
        return model.output(model.transformer(*inputs, **masks))

    assert kind_of(model.export(tmp_path, forward=forward)) == "traced"
    model.eval()
    assert raw_texts(tmp_path, ["ba xy de xy"]) == [
        greedy(lambda *ids: forward(*ids)[0, -1], "ba <unk> de <unk>")
    ]


def test_two_norms_without_gains_are_not_taken_for_one(tmp_path):
    model = Seq2Seq()
    for module in model.modules():
        if isinstance(module, nn.LayerNorm):
            module.reset_parameters()
    assert kind_of(model.export(tmp_path)) == "seq2seq"


def test_export_transformer_still_takes_the_names_of_the_parts(tmp_path):
    model = Seq2Seq()
    parts = {
        "embeddings": (model.source, model.target),
        "positions": "sinusoidal",
        "output_layer": model.output,
    }
    bundle = export_transformer(model, tmp_path, **SIDES, **parts, embedding_scale=1.0, max_length=12)
    assert raw_texts(bundle, lines(6)) == pytorch_texts(model, 12)


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        (lambda model: setattr(model.source, "max_norm", 1.0), {}, "max_norm"),
        (lambda model: model.half(), {}, "float16"),
        (
            lambda model: setattr(model, "mask", lambda length: None),
            {},
            r"own_models.py:\d+, its decoder sees the future",
        ),
        (
            lambda model: setattr(model, "source", nn.Embedding(SIZE - 1, WIDTH)),
            {},
            "tokenizers that it was trained with",
        ),
        (lambda model: None, {"forward": lambda *ids: None}, r"must return logits(.|\n)*`forward`"),
    ],
)
def test_what_cannot_be_exported_is_named_and_leaves_nothing(change, arguments, cause, tmp_path):
    model = Seq2Seq()
    change(model)
    with pytest.raises(seqedge.SeqedgeError, match=cause):
        model.export(tmp_path / "bundle", **arguments)
    assert list(tmp_path.iterdir()) == []
    assert model.training
