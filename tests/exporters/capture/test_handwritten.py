import math
from functools import partial

import handwritten
import pytest
import torch
from own_models import LONGEST, SIDES, beam_search, greedy, kind_of, lines, shaken
from running import raw_texts

import seqedge
from seqedge.exporters.capture.graph import Call, capture, samples_to_try
from seqedge.exporters.capture.incremental import split
from seqedge.exporters.capture.nodes import ancestors
from seqedge.exporters.capture.sizes import TARGET_LENGTH
from seqedge.exporters.modules.running import evaluating
from seqedge.modules import export_module


@pytest.fixture(scope="module", params=handwritten.BUILT + handwritten.REWRITTEN)
def exported(request, tmp_path_factory):
    torch.manual_seed(0)
    model = shaken(request.param()).eval()
    return model, export_module(model, tmp_path_factory.mktemp("bundle"), **SIDES, max_length=LONGEST)


def logits_of(model, source, written):
    result = model(source, written)
    result = result[0] if isinstance(result, tuple) else result
    return result.log() if isinstance(model, handwritten.Pointer) else result


def next_logits(model):
    return lambda source, written: logits_of(model, source, written)[0, -1]


def test_a_usual_transformer_is_built_and_any_other_rewritten(exported):
    model, bundle = exported
    assert kind_of(bundle) == ("seq2seq" if type(model) in handwritten.BUILT else "traced")


def test_it_writes_what_pytorch_does(exported):
    model, bundle = exported
    assert raw_texts(bundle, lines(6)) == [greedy(next_logits(model), line) for line in lines(6)]
    assert raw_texts(bundle, lines(3), beam=3) == [
        beam_search(next_logits(model), line, 3) for line in lines(3)
    ]


def test_no_product_is_worked_out_again_for_earlier_tokens(exported):
    """That is what keeps a token's time flat."""
    model, ordinary = exported[0], lambda *shape: torch.arange(math.prod(shape)).reshape(shape) % 20 + 5
    with evaluating(model):
        call = Call(partial(logits_of, model), ordinary, ordinary, LONGEST, LONGEST)
        step = split(capture(call, next(samples_to_try(call))))
    products = [node for node in ancestors(step.decoder.values()) if node.op in ("linear", "conv", "matmul")]
    assert products
    for node in products:
        assert len(node.axes_with(TARGET_LENGTH)) <= (node.op == "matmul"), node.place


@pytest.mark.slow
def test_it_quantizes(exported, tmp_path):
    small = seqedge.quantize(exported[1], tmp_path, calibration=lines(24))
    assert seqedge.inspect(small).precision == "int8"
    together = raw_texts(small, lines(8))
    assert together == [raw_texts(small, [line])[0] for line in lines(8)]
