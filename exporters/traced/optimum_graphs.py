"""Optimum's graphs, with a merged or a split decoder, rewired into a bundle's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from seqedge.exporters.checkpoint.onnx_files import MERGED
from seqedge.exporters.checkpoint.settings import Settings
from seqedge.exporters.traced.body import Body, Cut, body_of, copy, cut, read_model, write_cuts
from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.manifest import GraphFiles
from seqedge.runtime.bundle.spec import LONGEST_UNBOUNDED, TracedSpec, TracedStack
from seqedge.runtime.errors import CheckpointError

FILES = GraphFiles(first_step="decoder_first.onnx")

_SWITCH = "use_cache_branch"
_HIDDEN, _HISTORY = "source_hidden", "history"
_INTEGER_OPERATORS = {"MatMulInteger", "MatMulNBits", "DynamicQuantizeMatMul", "DequantizeLinear"}


def write_graphs(files: list[Path], config: Settings, folder: Path) -> TracedSpec:
    """The decoders' weights, which Optimum repeats in each, are stored once."""
    models = write_cuts(folder, _graphs(files))
    return _spec(config, models[FILES.decoder].graph.output[0].type.tensor_type.shape.dim[-1].dim_value)


def _graphs(files: list[Path]) -> Iterator[tuple[str, Cut]]:
    """One at a time, as a file under 2 GB holds its weights within it."""
    encoder, *decoders = files
    yield FILES.encoder, _encoder(_body(encoder))
    cached = len(decoders) == 2 or decoders[0].name == MERGED
    assert FILES.first_step
    yield FILES.first_step, _decoder(_body(decoders[0]), first=True, cached=cached)
    yield FILES.decoder, _decoder(_body(decoders[-1], later=True), first=False, cached=cached)


def _body(file: Path, later: bool = False) -> Body:
    body = body_of(read_model(file), file.parent, {_SWITCH: later})
    if _INTEGER_OPERATORS.intersection(node.op_type for node in body.nodes):
        raise CheckpointError(f"{file} is already quantized. Export its unquantized original.")
    if "input_ids" not in body.inputs or not {"logits", "last_hidden_state"}.intersection(body.outputs):
        raise CheckpointError(f"{file} is not a part of a text-to-text model as Optimum exports it.")
    return body


def _encoder(body: Body) -> Cut:
    body.nodes[:0] = [
        _fitted(body, tensors.SOURCE, "input_ids"),
        _fitted(body, tensors.SOURCE_MASK, "attention_mask"),
    ]
    body.nodes.append(copy("last_hidden_state", _HIDDEN))
    ids = _ids("sentences", "source_length")
    hidden = helper.make_tensor_type_proto(TensorProto.FLOAT, ["sentences", "source_length", "width"])
    return cut(body, {tensors.SOURCE: ids, tensors.SOURCE_MASK: ids}, {_HIDDEN: hidden})


def _decoder(body: Body, first: bool, cached: bool) -> Cut:
    if "logits" not in body.outputs:
        raise CheckpointError("The ONNX decoder has no output layer. Export it for text2text-generation.")
    vocabulary = body.outputs["logits"].tensor_type.shape.dim[-1].dim_value or "vocabulary"
    inputs = {
        tensors.TOKENS: _ids("rows"),
        tensors.SOURCE_MASK: _ids("rows", "source_length"),
        _HIDDEN: helper.make_tensor_type_proto(TensorProto.FLOAT, ["rows", "source_length", "width"]),
    }
    outputs = {tensors.ALL_LOGITS: helper.make_tensor_type_proto(TensorProto.FLOAT, ["rows", vocabulary])}
    body.constants["seqedge.column"] = lambda: np.array([-1, 1], np.int64)
    body.constants["seqedge.last"] = lambda: np.array(-1, np.int64)
    before = [helper.make_node("Reshape", [tensors.TOKENS, "seqedge.column"], ["seqedge.new"])]
    after = [helper.make_node("Gather", ["logits", "seqedge.last"], [tensors.ALL_LOGITS], axis=1)]
    fed = "seqedge.new"
    if not cached:
        fed, inputs[_HISTORY] = tensors.updated(_HISTORY), _ids("rows", "steps")
        outputs[fed] = _ids("rows", "next_steps")
        before.append(
            helper.make_node("Concat", [*([] if first else [_HISTORY]), "seqedge.new"], [fed], axis=1)
        )
    before += [
        _fitted(body, fed, "input_ids"),
        _fitted(body, tensors.SOURCE_MASK, "encoder_attention_mask"),
        copy(_HIDDEN, "encoder_hidden_states"),
    ]
    for name, kind in body.inputs.items():
        if name.startswith("past_key_values.") and not first:
            inputs[_state(name)] = kind
            before.append(copy(_state(name), name))
    for name, kind in body.outputs.items():
        # After the first step, the source's keys and values come back unchanged, or as empty stand-ins.
        if cached and name.startswith("present.") and (first or ".encoder." not in name):
            outputs[tensors.updated(_state(name))] = kind
            after.append(copy(name, tensors.updated(_state(name))))
    body.nodes[:] = [*before, *body.nodes, *after]
    return cut(body, inputs, outputs)


def _state(name: str) -> str:
    return f"cache.{name.partition('.')[2]}"


def _ids(*shape: str) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(TensorProto.INT64, shape)


def _fitted(body: Body, ours: str, theirs: str) -> onnx.NodeProto:
    kind = body.inputs[theirs].tensor_type.elem_type if theirs in body.inputs else TensorProto.INT64
    return helper.make_node("Cast", [ours], [theirs], to=kind)


def _spec(config: Settings, outputs: int) -> TracedSpec:
    """A model that was put together from two others has a config for each."""
    encoder, decoder = (
        Settings(config.name, config.get(side, dict(config.values))) for side in ("encoder", "decoder")
    )
    keys = ("max_position_embeddings", "max_encoder_position_embeddings", "max_decoder_position_embeddings")
    longest = min(side.size(key, LONGEST_UNBOUNDED) for side in (encoder, decoder) for key in keys)
    source = encoder.size("src_vocab_size" if "src_vocab_size" in encoder.values else "vocab_size")
    return TracedSpec(TracedStack(source), TracedStack(outputs or decoder.size("vocab_size")), longest)
