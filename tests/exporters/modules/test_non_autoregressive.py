import pytest
import torch
from own_models import END, LONGEST, MASK, SIDES, SIZE, WIDTH, ids_of, lines, shaken, text_of
from running import raw_texts
from torch import nn

import seqedge
from seqedge.modules import export_non_autoregressive


class Predicting(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.positions = nn.Embedding(SIZE, WIDTH), nn.Embedding(LONGEST, WIDTH)
        self.layer = nn.TransformerDecoderLayer(WIDTH, 2, 32, batch_first=True)
        self.lengths, self.output = nn.Linear(WIDTH, 11), nn.Linear(WIDTH, SIZE)
        shaken(self)

    def embed(self, tokens):
        return self.embedding(tokens) + self.positions(torch.arange(tokens.shape[1]))

    def encode(self, source):
        return self.embed(source), self.lengths(self.embedding(source).mean(1))

    def decode(self, tokens, memory):
        return self.output(self.layer(self.embed(tokens), memory))

    def start(self, source):
        memory, scores = self.encode(source)
        return memory, int(scores[0, 1:].argmax()) + 1


class Filling(Predicting):
    def encode(self, source):
        return self.embed(source)

    def start(self, source):
        return self.encode(source), 12


class Tagging(Predicting):
    """It writes a token for each of the source's, and can't write any other number."""

    def encode(self, source):
        return self.embed(source), torch.ones_like(source).sum(1)

    def decode(self, tokens, memory):
        return self.output(self.layer(self.embedding(tokens) + memory, memory))

    def start(self, source):
        return self.embed(source), source.shape[1]


@torch.no_grad()
def mask_predict(model, line, rounds):
    memory, length = model.eval().start(ids_of(line))
    tokens, certainty, hidden = [MASK] * length, [0.0] * length, range(length)
    for left in range(rounds, -1, -1):
        fed = torch.tensor([[MASK if place in hidden else token for place, token in enumerate(tokens)]])
        best = model.decode(fed, memory)[0].softmax(-1).max(-1)
        for place in hidden:
            tokens[place], certainty[place] = int(best.indices[place]), float(best.values[place])
        end = tokens.index(END) + 1 if END in tokens else length
        hidden = [
            *sorted(range(end), key=certainty.__getitem__)[: end * left // (rounds + 1)],
            *range(end, length),
        ]
    return text_of(tokens[:end], hidden=range(5))


def export(model, folder, **options):
    return export_non_autoregressive(model.encode, model.decode, folder, **SIDES, mask="<mask>", **options)


@pytest.mark.parametrize(
    ("kind", "options"),
    [(Predicting, {"rounds": 0}), (Filling, {"rounds": 3, "fixed_length": 12}), (Tagging, {"rounds": 1})],
)
def test_each_way_to_a_length_writes_what_pytorch_does(kind, options, tmp_path):
    model = kind()
    model.output.bias.data[END] += 2
    expected = [mask_predict(model, line, options["rounds"]) for line in lines(30)]
    assert raw_texts(export(model, tmp_path, **options), lines(30)) == expected


@pytest.fixture(scope="module")
def refining(tmp_path_factory):
    return export(Predicting(), tmp_path_factory.mktemp("refining"), rounds=2)


def test_rounds_predict_the_least_certain_tokens_again(refining):
    model = Predicting()
    once, refined = ([mask_predict(model, line, rounds) for line in lines(30)] for rounds in (0, 2))
    assert raw_texts(refining, lines(30)) == refined != once


def test_a_beam_tries_several_lengths_and_keeps_the_best(refining):
    translator = seqedge.Translator(refining)
    narrow = translator.translate(lines(), raw=True, beam=1)
    wide = translator.translate(lines(), raw=True, decoding=seqedge.Decoding(n_best=4))
    gains = [best.confidence - first.confidence for best, first in zip(wide, narrow, strict=True)]
    assert min(gains) > -1e-6 and max(gains) > 1e-3
    for best, first in zip(wide, narrow, strict=True):
        assert first.text in [alternative.text for alternative in best.alternatives]


def test_int8_keeps_most_tokens_in_any_batch(refining, tmp_path):
    int8 = seqedge.quantize(refining, tmp_path)
    assert seqedge.inspect(int8).loss.identical_tokens > 0.8
    together, alone = (
        seqedge.Translator(int8, batch_size=size).translate(lines(40), raw=True) for size in (None, 1)
    )
    assert together == alone


def test_what_needs_a_search_from_token_to_token_is_refused(refining):
    translator = seqedge.Translator(refining)
    with pytest.raises(seqedge.SeqedgeError, match="`top_k` steers"):
        translator.translate("ba", decoding=seqedge.Decoding(top_k=3))
    with pytest.raises(seqedge.SeqedgeError, match="can't score"):
        translator.score("ba", "de")


def test_an_encoder_without_lengths_needs_a_fixed_one(tmp_path):
    with pytest.raises(seqedge.SeqedgeError, match="give fixed_length"):
        export(Filling(), tmp_path)
