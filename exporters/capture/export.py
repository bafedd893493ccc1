"""From a model's call to a bundle's graphs: built ones if the spec can express it, or else its own."""

import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from seqedge.exporters.bundle.weights import write_weights
from seqedge.exporters.capture.graph import Call, Draw, ModelGraph, capture, samples_to_try
from seqedge.exporters.capture.incremental import split
from seqedge.exporters.capture.lowering import write_split
from seqedge.exporters.capture.merging import OtherOperationsError
from seqedge.exporters.capture.nodes import SOURCE, WRITTEN
from seqedge.exporters.capture.probing import NotInSpecError
from seqedge.exporters.capture.rare_tokens import singled_out, with_tokens
from seqedge.exporters.capture.recognition import recognize
from seqedge.exporters.capture.recording import Forward, record
from seqedge.exporters.checks.parity import forced_scores
from seqedge.exporters.graphs import write_graphs
from seqedge.exporters.modules.comparison import MismatchError, difference, shapes_to_check
from seqedge.exporters.modules.running import SHORTEST_LIMIT, longest_that_runs
from seqedge.runtime.bundle.folder import Bundle
from seqedge.runtime.bundle.manifest import Manifest
from seqedge.runtime.bundle.spec import ModelSpec, Spec, TracedSpec, TracedStack
from seqedge.runtime.errors import BundleError, CheckpointError
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.options import Resources

Describe = Callable[[Spec], Manifest]  # writes the tokenizers' files, and says all but what the graphs are

_WATCHED = 500  # tokens, spread over the vocabulary
# Lengths at which an encoder's padding may change, and some between them.
_MORE_LENGTHS = 3, 4, 8, 16, 17, 24, 32, 48, 64, 65, 96, 128, 192, 256
_log = logging.getLogger("seqedge")


def call_within_reach(forward: Forward, source: Draw, written: Draw, most: tuple[int, int]) -> Call:
    """With the longest source and target, up to the `most`, at which the model runs."""
    short = SHORTEST_LIMIT
    longest_source = longest_that_runs(lambda length: forward(source(2, length), written(2, short)), most[0])
    longest_target = longest_that_runs(lambda length: forward(source(2, short), written(2, length)), most[1])
    return Call(forward, source, written, longest_source, longest_target)


def write_model(
    call: Call,
    folder: Path,
    describe: Describe,
    source_vocabulary: int,
    in_texts: Mapping[str, Collection[int]],
) -> Manifest:
    """`in_texts` has the tokens that a text can hold, for SOURCE and for WRITTEN."""
    write = partial(_write, folder, describe, source_vocabulary, in_texts)
    call = _with_rare_tokens(call, in_texts)
    usual, *others = samples_to_try(call)
    try:
        return write(capture(call, usual))
    except OtherOperationsError as error:
        for samples in others:
            with suppress(CheckpointError):
                return write(capture(call, samples))
        raise error


def _with_rare_tokens(call: Call, in_texts: Mapping[str, Collection[int]]) -> Call:
    if not any(in_texts.values()):
        return call
    recording = record(call.forward, *call.tokens(call.clipped(3, 7, 5)))
    roots = recording.logits, *recording.read_by_python
    source, written = (singled_out(roots, side, in_texts[side]) for side in (SOURCE, WRITTEN))
    return replace(call, source=with_tokens(call.source, source), written=with_tokens(call.written, written))


def _write(
    folder: Path,
    describe: Describe,
    source_vocabulary: int,
    in_texts: Mapping[str, Collection[int]],
    graph: ModelGraph,
) -> Manifest:
    call = graph.call
    try:
        manifest = _built(graph, folder, describe, in_texts)
        _log.info("The model is a usual Transformer, so its graphs were built. The logits match PyTorch's.")
        return manifest
    except NotInSpecError as error:
        reason = str(error)
    for file in folder.glob("*.onnx"):
        file.unlink()
    step = split(graph)
    stacks = TracedStack(source_vocabulary), TracedStack(graph.logits.shape[-1])
    manifest = describe(TracedSpec(*stacks, call.longest_source, call.longest_target))
    manifest = replace(manifest, graphs={"cpu": write_split(folder, step)})
    _check(call, Bundle(folder, manifest))
    _log.info(
        "The model's own graph was rewritten with a cache, and not built, because %s. "
        "The logits match PyTorch's.",
        reason,
    )
    for place in step.repeated:
        _log.warning("The product at %s gets no cache: each step works it out for all tokens so far.", place)
    return manifest


def _built(
    graph: ModelGraph, folder: Path, describe: Describe, in_texts: Mapping[str, Collection[int]]
) -> Manifest:
    description = recognize(graph)
    for side in (SOURCE, WRITTEN):
        if masked := singled_out([graph.logits], side, in_texts[side]):
            raise NotInSpecError(f"it masks the token {masked[0]}, which is not named as padding")
    assert isinstance(description.spec, ModelSpec)
    weights = write_weights(folder, description.weights)
    graphs = write_graphs(folder, description.spec, weights.tensor_index)
    manifest = replace(describe(description.spec), graphs=graphs)
    try:
        _check(graph.call, Bundle(folder, manifest))
    except MismatchError as error:
        raise NotInSpecError("a usual Transformer with its weights gives other logits") from error
    return manifest


def _check(call: Call, bundle: Bundle) -> None:
    """The bundle, token by token, against the model's call on all tokens at once."""
    vocabulary, longest = bundle.manifest.spec.decoder.vocabulary, call.longest_source
    watched = np.unique(np.linspace(0, vocabulary - 1, _WATCHED).astype(int)).tolist()
    cases = [(rows, length, length // 2 + 2) for rows, length in shapes_to_check(longest)]
    cases += [(1, length, 2) for length in (*_MORE_LENGTHS, longest - 1) if length < longest]
    model = Model(bundle, Resources(threads=1, device="cpu"))
    for rows, length, steps in [*cases, (1, min(9, longest), call.longest_target)]:
        source, written = call.source(rows, length), call.written(rows, min(steps, call.longest_target))
        try:
            logits = call.forward(source, written)
        except CheckpointError:
            if min(rows, length // SHORTEST_LIMIT, steps // SHORTEST_LIMIT) > 1:
                raise
            continue  # as where `squeeze()` drops the batch, or a convolution is wider than the source
        # A model may well end in a log-softmax, so logits can't be compared as they are.
        theirs = logits.float().log_softmax(-1)[..., watched].numpy()
        case = f"for a batch of {rows} with sources of {length} tokens"
        try:
            found = forced_scores(model, source.tolist(), [[*row, 0] for row in written.tolist()], watched)
        except BundleError as error:
            if torch.isnan(logits).any():  # all of a source is masked
                continue
            raise MismatchError(f"the logits, {case}", str(error).rstrip(".")) from error
        ours = np.where(np.isnan(theirs), 0, [log_probabilities for log_probabilities, _ in found])
        for step in range(written.shape[1]):
            if fault := difference(ours[:, step], np.where(np.isnan(theirs), 0, theirs)[:, step]):
                advice = "A row must depend on its own tokens alone, and the code on no branch on a size."
                raise MismatchError(f"the logits of step {step + 1}, {case}", fault, advice)
