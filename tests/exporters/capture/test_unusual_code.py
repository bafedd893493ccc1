import inspect
import random

import pytest
import torch
from handwritten import Ends
from own_models import LONGEST, SIDES, SIZE, UNKNOWN, WIDTH, WORDS, greedy, lines, shaken
from running import raw_texts
from torch.nn import functional as F

import seqedge
from seqedge.modules import Vocabulary, export_module


class With(Ends):
    def __init__(self, part):
        torch.manual_seed(0)
        super().__init__(WIDTH)
        self.part = part
        shaken(self)

    def forward(self, source, written):
        return self.output(self.part(self.placed(self.target, written) + self.source(source).mean(1, True)))


def growing(x):
    return torch.stack([x[:, : step + 1].mean(1) for step in range(x.size(1))], 1)


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (lambda x: x + x.mean(1, keepdim=True), "its decoder sees the future"),
        (lambda x: F.scaled_dot_product_attention(x / 9, x, x), "its decoder sees the future"),
        (lambda x: F.avg_pool1d(x.mT, 3, 1, 1).mT, "its decoder sees the future"),
        (lambda x: x.flip(1), "its decoder sees the future"),
        (lambda x: x - x.mean(0), "it mixes the rows"),
        (lambda x: x.cummax(1).values, "it uses torch's cummax"),
        (lambda x: F.dropout(x, 0.1), "it uses dropout that stays on"),
        (lambda x: x + torch.randn_like(x), "it uses torch's randn"),
        (lambda x: x * 2 if x.max() < 1000 else x, "it branches on a tensor's value"),
        (lambda x: x / x.max().item(), "it uses a Python number"),
        (lambda x: x * 2 if x.max().item() < 1000 else x, "it uses a Python number"),
        (lambda x: x + torch.tensor(x.tolist()), "it uses a tensor that changes"),
        (lambda x: x.tanh() if x.size(1) > 8 else x.relu(), "it runs other operations"),
    ],
)
def test_a_fault_is_refused_with_its_file_and_line(part, cause, tmp_path):
    line = part.__code__.co_firstlineno
    with pytest.raises(seqedge.SeqedgeError, match=f"at test_unusual_code.py:{line}, {cause}"):
        export_module(With(part), tmp_path / "bundle", **SIDES, max_length=LONGEST)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (
            growing,
            f"test_unusual_code.py:{inspect.getsourcelines(growing)[1] + 1}, a loop does something else",
        ),
        (lambda x: F.pad(x, (0, 0, 1, 0))[:, :-1], "ignore the last token"),
        (lambda x: x * random.random(), "other logits when it is called again"),
        (lambda x: x * 2 if x.size(1) == 2 else x, "doesn't match PyTorch"),
    ],
)
def test_no_wrong_bundle_is_written(part, cause, tmp_path):
    with pytest.raises(seqedge.SeqedgeError, match=cause):
        export_module(With(part), tmp_path / "bundle", **SIDES, max_length=LONGEST)


def checked(x):
    assert x.isfinite().all()
    if x.isnan().any():
        raise ValueError
    assert x.abs().max().item() < 1000
    torch.linalg.svdvals(x)  # which has no graph, and which the logits don't need
    return x


def skewed(x):
    """Relative positions by padding and reshaping, as in Music Transformer."""
    length = x.size(1)
    relative = F.pad(x @ torch.arange(LONGEST * WIDTH).view(LONGEST, WIDTH)[-length:].cos().T, (1, 0))
    relative = relative.reshape(len(x), length + 1, length)[:, 1:]
    return (relative / 9 + torch.full((length, length), -torch.inf).triu(1)).softmax(-1) @ x


def starting_from_none(x):
    state, outputs = None, []
    for token in x.unbind(1):
        outputs.append(state := token if state is None else token + state.tanh())
    return torch.stack(outputs, 1)


def masked_row_by_row(x):
    mask = torch.zeros(x.size(1), x.size(1))
    for row in range(len(mask)):
        mask[row, row + 1 :] = -1e9
    return (x @ x.mT / 30 + mask).softmax(-1) @ x


def after_a_prefix(x):
    """Its one scaled tensor is in several matmuls, on which an optimizer of ONNX Runtime stumbles."""
    both = torch.cat([x[:, :1], x], 1) / 4
    both = F.scaled_dot_product_attention(both, both, both, is_causal=True)
    return F.scaled_dot_product_attention(both.tanh(), both, both, is_causal=True)[:, 1:]


@pytest.mark.parametrize(
    ("part", "warns"),
    [
        (checked, False),
        (starting_from_none, False),
        (masked_row_by_row, False),
        (skewed, True),
        (after_a_prefix, True),
    ],
)
def test_unusual_code_is_exported_and_a_part_without_a_cache_is_named(part, warns, tmp_path, caplog):
    model = With(part)
    bundle = export_module(model, tmp_path, **SIDES, max_length=LONGEST)
    assert raw_texts(bundle, lines(4)) == [greedy(lambda *ids: model(*ids)[0, -1], line) for line in lines(4)]
    assert (
        "test_unusual_code.py" in "".join(r.message for r in caplog.records if r.levelname == "WARNING")
    ) == warns


class LastStateOnly(Ends):
    def __init__(self):
        torch.manual_seed(0)
        super().__init__(WIDTH)
        self.cell, self.decoder = (
            torch.nn.LSTMCell(WIDTH, WIDTH),
            torch.nn.LSTM(WIDTH, WIDTH, batch_first=True),
        )
        shaken(self)

    def forward(self, source, written):
        state = None
        for tokens in source.T.flip(0):
            state = self.cell(self.source(tokens), state)
        return self.output(self.decoder(self.target(written), [x[None] for x in state])[0])


def test_a_loop_over_the_source_may_keep_only_its_last_state(tmp_path):
    model = LastStateOnly()
    bundle = export_module(model, tmp_path, **SIDES, max_length=LONGEST)
    assert raw_texts(bundle, lines(6)) == [greedy(lambda *ids: model(*ids)[0, -1], line) for line in lines(6)]


class Rare(Ends):
    """Of its many tokens, random ones hardly hold the one that it treats apart."""

    def __init__(self, part):
        torch.manual_seed(0)
        super().__init__(WIDTH)
        self.source, self.part = torch.nn.Embedding(SIZE + 20_000, WIDTH), part

    def forward(self, source, written):
        return self.output(self.target(written) + self.part(self.source(source), source).mean(1, True))


@pytest.mark.parametrize(
    "part",
    [
        lambda x, ids: x.masked_fill(ids[..., None] == UNKNOWN, 0) if (ids == UNKNOWN).any() else x,
        lambda x, ids: x * 2 if (ids == 777).sum().item() > 0 else x,
        lambda x, ids: x * 2 if UNKNOWN in ids.flatten().tolist() else x,
    ],
)
def test_a_branch_on_a_rare_token_is_refused(part, tmp_path):
    source = Vocabulary([*WORDS, *map(str, range(20_000))], split="words", end="</s>")
    with pytest.raises(seqedge.SeqedgeError, match=f"test_unusual_code.py:{part.__code__.co_firstlineno}"):
        export_module(Rare(part), tmp_path, **SIDES | {"source": source}, max_length=LONGEST)


class GrowsItsTable(With):
    def __init__(self):
        super().__init__(torch.tanh)
        self.register_buffer("table", torch.arange(3.0).cos())
        self.factors = {}

    def placed(self, table, ids):
        length = ids.size(1)
        if length > len(self.table):
            self.table = torch.arange(float(length)).cos()
        factors = self.factors.setdefault(length, torch.arange(float(length)).sin()[:, None])
        return table(ids) * factors + self.table[:length, None]


def test_tables_that_grow_on_demand_are_put_back(tmp_path):
    model = GrowsItsTable()
    bundle = export_module(model, tmp_path, **SIDES, max_length=LONGEST)
    assert (len(model.table), model.factors) == (3, {})
    assert raw_texts(bundle, lines(4)) == [greedy(lambda *ids: model(*ids)[0, -1], line) for line in lines(4)]


def test_a_branch_on_lengths_that_were_not_recorded_writes_no_bundle(tmp_path):
    model = Rare(lambda x, ids: x * 2 if 20 < ids.size(1) < 30 else x)
    with pytest.raises(seqedge.SeqedgeError, match="sources of 24 tokens"):
        export_module(model, tmp_path, **SIDES, max_length=40)
