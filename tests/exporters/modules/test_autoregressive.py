import pytest
import torch
from own_models import END, LONGEST, SIDES, SIZE, START, WIDTH, greedy, ids_of, lines, shaken, text_of
from running import raw_texts
from torch import nn

import seqedge
from seqedge.modules import export_autoregressive
from seqedge.runtime.models.direction import direction_of
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.options import SearchOptions


class Recurrent(nn.Module):
    """The batch is its state's second axis, and the memory is handed on untouched."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.output = nn.Embedding(SIZE, WIDTH), nn.Linear(WIDTH, SIZE)
        self.encoder, self.decoder = nn.LSTM(WIDTH, WIDTH, 2), nn.GRU(WIDTH, WIDTH, 2, dropout=0.5)
        self.attention = nn.MultiheadAttention(WIDTH, 2)
        shaken(self)

    def encode(self, source):
        memory, (hidden, _) = self.encoder(self.embedding(source.T))
        return memory, hidden

    def step(self, tokens, state):
        memory, hidden = state
        x, hidden = self.decoder(self.embedding(tokens)[None], hidden)
        return 3 * self.output(x + self.attention(x, memory, memory)[0])[0], (memory, hidden)


class Cached(Recurrent):
    """Its cache starts as None and grows, it counts its steps, and its table of positions has an end."""

    def __init__(self):
        super().__init__()
        self.positions, self.cell = nn.Embedding(LONGEST, WIDTH), nn.LSTMCell(WIDTH, WIDTH)

    def encode(self, source):
        memory = self.embedding(source) + self.positions(torch.arange(source.shape[1]))
        return {"summary": memory.mean(1), "past": None, "step": torch.tensor(0)}

    def step(self, tokens, state):
        x = self.cell(self.embedding(tokens) + self.positions(state["step"]), (state["summary"],) * 2)[0]
        state["past"] = x[:, None] if state["past"] is None else torch.cat([state["past"], x[:, None]], 1)
        state["step"] += 1
        return 9 * self.output(x + state["past"].mean(1)), state


class Packed(Recurrent):
    def encode(self, source):
        packed = nn.utils.rnn.pack_padded_sequence(
            self.embedding(source.T), (source != 0).sum(1), enforce_sorted=False
        )
        memory, (hidden, _) = self.encoder(packed)
        return nn.utils.rnn.pad_packed_sequence(memory)[0], hidden


class Newer(Cached):
    """TorchScript's exporter lacks one of its operators."""

    def encode(self, source):
        state = super().encode(source)
        return state | {"summary": nn.functional.rms_norm(state["summary"], [WIDTH])}


def export(model, folder, **options):
    return export_autoregressive(
        model.encode, model.step, folder, **SIDES, **({"max_length": LONGEST} | options)
    )


@torch.no_grad()
def log_probabilities(model, source, written):
    """[written, vocabulary]"""
    state, steps = model.eval().encode(source), []
    for tokens in written.T:
        logits, state = model.step(tokens, state)
        steps.append(logits[0].log_softmax(-1))
    return torch.stack(steps)


@pytest.mark.parametrize("kind", [Recurrent, Cached, Packed, Newer])
@pytest.mark.slow
def test_any_state_writes_what_pytorch_does_and_the_bundle_holds_no_path(kind, tmp_path, capfd):
    model = kind()
    bundle = export(model, tmp_path, max_length=100 if issubclass(kind, Cached) else LONGEST)
    assert all(module.training for module in model.modules())
    expected = [greedy(lambda *ids: log_probabilities(model, *ids)[-1], line) for line in lines()]
    assert raw_texts(bundle, lines()) == expected
    assert not any(b".py" in file.read_bytes() for file in bundle.glob("*.onnx"))
    assert capfd.readouterr().out == ""


@pytest.fixture(scope="module")
def recurrent(tmp_path_factory):
    return export(Recurrent(), tmp_path_factory.mktemp("recurrent"))


def test_each_beam_keeps_its_own_state(recurrent):
    outputs, model = direction_of(Model(recurrent)).generate(lines(), SearchOptions(4)), Recurrent()
    assert [output.text for output in outputs] != raw_texts(recurrent, lines())
    for line, output in zip(lines(), outputs, strict=True):
        steps = log_probabilities(model, ids_of(line), torch.tensor([[START, *output.tokens[:-1]]]))
        total = steps[range(len(steps)), output.tokens].sum().item()
        assert (output.text, output.log_probability) == (
            text_of(output.tokens),
            pytest.approx(total, abs=1e-3),
        )


def test_a_lone_row_gets_the_very_numbers_that_it_gets_in_a_batch(recurrent):
    direction = direction_of(Model(recurrent))
    alone = [direction.generate([line], SearchOptions(1))[0] for line in lines()]
    assert alone == direction.generate(lines(), SearchOptions(1))


def test_int8_shrinks_recurrent_weights_too_and_no_result_depends_on_its_batch(recurrent, tmp_path):
    int8 = seqedge.quantize(recurrent, tmp_path)
    assert (int8 / "weights.bin").stat().st_size < 0.45 * (recurrent / "weights.bin").stat().st_size
    assert seqedge.inspect(int8).loss.identical_tokens > 0.9
    together, alone = (
        seqedge.Translator(int8, batch_size=size).translate(lines(40), raw=True) for size in (None, 1)
    )
    assert together == alone


def test_a_graph_that_differs_is_refused_by_its_first_such_output(tmp_path):
    class Branching(Cached):
        def encode(self, source):
            summary = self.embedding(source).mean(1)
            return super().encode(source) | {"summary": summary if len(source.T) < 10 else -summary}

    with pytest.raises(
        seqedge.SeqedgeError, match=r"differs is state\['summary'\] of the encoder.* 12 tokens"
    ):
        export(Branching(), tmp_path / "bundle")
    assert list(tmp_path.iterdir()) == []


def stepping(change):
    """A model whose step's logits and state go through `change`."""

    class Changed(Recurrent):
        calls = 0

        def encode(self, source):
            return {"own": super().encode(source), "extra": 0}

        def step(self, tokens, state):
            self.calls += 1
            logits, own = super().step(tokens, state["own"])
            logits, extra = change(self, tokens, logits, state["extra"])
            return logits, {"own": own, "extra": extra}

    return Changed()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _, tokens, x, extra: (-x if tokens[0] == END else x, extra), r"value at test_auto\w+.py:\d+"),
        (lambda _, tokens, x, extra: (x, extra + 1), r"state\['extra'\] is .*int.*Make it a tensor"),
        (lambda _, tokens, x, extra: (x, [*(extra or []), x]), "Grow a tensor"),
        (lambda _, tokens, x, extra: (x, x.flatten()), "one axis of its own"),
        (lambda _, tokens, x, extra: (x - x.mean(0), extra), "its own inputs alone"),
        (lambda model, tokens, x, extra: (x * model.calls, extra), "earlier calls"),
        (lambda _, tokens, x, extra: (x[:, None], extra), r"logits of shape \[batch, vocabulary\]"),
        (lambda _, tokens, x, extra: (x[:, :-1], extra), "has only 29 tokens"),
    ],
)
def test_what_a_graph_cannot_hold_is_refused_by_name(change, cause, tmp_path):
    with pytest.raises(seqedge.SeqedgeError, match=cause):
        export(stepping(change), tmp_path)
