import copy

import pytest
import torch
from own_models import LONGEST, SIZE, WIDTH, Seq2Seq, greedy, ids_of, lines, shaken, sinusoids
from running import raw_texts
from torch import nn

import seqedge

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


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_the_bundle_runs_on_a_gpu(device, fake_gpu, tmp_path):
    model = Seq2Seq()
    assert raw_texts(model.export(tmp_path / "float32"), lines(6), device=device) == pytorch_texts(model)
    assert {f"encoder.{device}.onnx", f"decoder.{device}.onnx"} <= {
        session.file for session in fake_gpu.opened
    }


def test_the_papers_positions_need_no_table_and_log_probabilities_serve_as_logits(tmp_path):
    model = Seq2Seq()
    bundle = model.export(tmp_path, positions="sinusoidal", forward=lambda *ids: model(*ids).log_softmax(-1))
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
    bundle = model.export(tmp_path / "float32", embedding_norm=model.norm)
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
    ("change", "cause"),
    [
        (lambda model: setattr(first_layer(model), "activation", nn.functional.relu6), "activation relu6"),
        (lambda model: setattr(first_layer(model), "norm_first", True), "differ in norm_first"),
        (lambda model: setattr(first_layer(model), "norm1", nn.RMSNorm(WIDTH)), "norm1 is RMSNorm"),
        (lambda model: setattr(first_layer(model).self_attn, "add_zero_attn", True), "add_zero_attn"),
        (lambda model: setattr(model.source, "max_norm", 1.0), "max_norm"),
        (lambda model: setattr(model.transformer, "decoder", nn.Identity()), "one nn.TransformerDecoder"),
        (lambda model: model.half(), "float16"),
        (lambda model: setattr(model, "mask", lambda length: None), "differs is the logits of step 1,"),
        (lambda model: setattr(model, "mask", window), "differs is the logits of step 13,"),
        (lambda model: setattr(model, "dropout", nn.Tanh()), "differs is the encoder's input"),
    ],
)
def test_a_look_alike_is_refused_by_name_and_leaves_nothing(change, cause, tmp_path):
    model = Seq2Seq()
    change(model)
    with pytest.raises(seqedge.SeqedgeError, match=cause):
        model.export(tmp_path / "bundle")
    assert list(tmp_path.iterdir()) == []
    assert model.training


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"embedding_scale": 2.0}, "differs is the encoder's input.*embedding_scale"),
        ({"positions": (sinusoids(), None)}, "differs is the decoder's input"),
        ({"positions": nn.Dropout()}, "positions must be"),
        ({"embeddings": nn.Embedding(SIZE - 1, WIDTH)}, "has only 29 tokens"),
        ({"forward": lambda source, written: None}, r"must return logits(.|\n)*forward="),
    ],
)
def test_a_wrong_description_is_named(changes, cause, tmp_path):
    with pytest.raises(seqedge.SeqedgeError, match=cause):
        Seq2Seq().export(tmp_path, **changes)
