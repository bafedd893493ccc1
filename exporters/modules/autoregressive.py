"""An encoder and a one-step decoder of any design, traced for the traced interface."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from seqedge.exporters.bundle.staging import staged
from seqedge.exporters.modules.comparison import shapes_to_check
from seqedge.exporters.modules.running import (
    SHORTEST_LIMIT,
    call,
    checked_logits,
    described,
    evaluating,
    longest_that_runs,
    module_of,
)
from seqedge.exporters.modules.state import BATCHES, Rows, StateLayout, learn_layout, leaves_of
from seqedge.exporters.modules.text_side import require_start_and_end, stepwise_settings, write_text_side
from seqedge.exporters.modules.tracing import Part, write_parts
from seqedge.exporters.modules.vocabulary import Lexicon, Vocabulary, read_vocabulary
from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.manifest import GraphFiles, Origin
from seqedge.runtime.bundle.spec import LONGEST_UNBOUNDED, TracedSpec, TracedStack
from seqedge.runtime.errors import CheckpointError
from seqedge.runtime.options import check_range

_FIRST_STEP = "decoder_first.onnx"
_STEPS = 3, 0, 1, 2, 8  # that are checked in each batch; a cache's length is neither 0 nor 1 at the first


def export_autoregressive(
    encoder: Callable[[torch.Tensor], Any],
    decoder: Callable[[torch.Tensor, Any], tuple[torch.Tensor, Any]],
    output: str | os.PathLike[str],
    *,
    source: Vocabulary,
    target: Vocabulary,
    max_length: int = 256,
) -> Path:
    """Writes a float32 bundle for two modules, or two methods of one.

    `encoder(source)` takes token ids of shape [batch, length], never padded, and returns a state: a tensor,
    or any nest of dicts, lists and tuples of them. `decoder(tokens, state)` takes each row's latest token,
    of shape [batch], and returns logits of shape [batch, vocabulary] and the next state.
    """
    modules = module_of(encoder, "encoder"), module_of(decoder, "decoder")
    check_range("max_length", max_length, SHORTEST_LIMIT, LONGEST_UNBOUNDED)
    model = _Model(encoder, decoder, read_vocabulary(source, "source"), read_vocabulary(target, "target"))
    require_start_and_end(model.target)
    with evaluating(*modules), staged(output) as stage:
        longest = longest_that_runs(lambda length: model.state_at(1, BATCHES[0], length), max_length)
        longest_output = longest_that_runs(lambda steps: model.state_at(steps, 1, SHORTEST_LIMIT), max_length)
        vocabulary = model.step(model.target.draw(1, 1)[0], model.state_at(0, 1, SHORTEST_LIMIT))[0].shape[-1]
        model.target.refuse_fewer_rows(vocabulary, "the decoder's output")
        parts = _parts(model, longest, longest_output)
        write_parts(stage.folder, modules, parts)
        spec = TracedSpec(TracedStack(model.source.size), TracedStack(vocabulary), longest, longest_output)
        origin = Origin(type(modules[1]).__name__, "autoregressive PyTorch modules")
        generation = stepwise_settings(model.target)
        manifest = write_text_side(stage.folder, origin, spec, model.source, model.target, generation)
        files = GraphFiles(first_step=_FIRST_STEP if _FIRST_STEP in parts else None)
        return stage.publish(replace(manifest, graphs={"cpu": files})).folder


@dataclass(frozen=True)
class _Model:
    encoder: Callable[..., Any]
    decoder: Callable[..., Any]
    source: Lexicon
    target: Lexicon

    def step(self, tokens: torch.Tensor, state: Any) -> tuple[torch.Tensor, Any]:
        result = call("The decoder", self.decoder, tokens, state)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise CheckpointError(f"The decoder must return (logits, state), not {described(result)}.")
        expected = "The decoder must return logits of shape [batch, vocabulary]"
        return checked_logits(result[0], tuple(tokens.shape), expected), result[1]

    def walk(self, rows: int, length: int, steps: int) -> Iterator[tuple[torch.Tensor, Any]]:
        """What the decoder is fed at each of `steps` steps, and at the one after them."""
        state = call("The encoder", self.encoder, self.source.draw(rows, length))
        *fed, last = self.target.draw(rows, steps + 1).T.contiguous()
        for tokens in fed:
            yield tokens, state
            state = self.step(tokens, state)[1]
        yield last, state

    def state_at(self, step: int, rows: int, length: int) -> Any:
        return next(islice(self.walk(rows, length, step), step, None))[1]


def _parts(model: _Model, longest: int, longest_output: int) -> dict[str, Part]:
    first, later = (
        learn_layout(*(model.state_at(step, rows, SHORTEST_LIMIT) for rows in BATCHES)) for step in (0, 1)
    )
    sources: dict[str, Rows] = {}
    firsts: dict[str, Rows] = {}
    laters: dict[str, Rows] = {}
    for rows, length in shapes_to_check(longest):
        case = f"for a batch of {rows} with sources of {length} tokens"
        sources[case] = {tensors.SOURCE: model.source.draw(rows, length)}
        steps = [step for step in _STEPS if step < longest_output]
        steps += [longest_output // 2, longest_output - 1] if length == longest else []
        fed = {
            step: {tensors.TOKENS: tokens}
            | {name: x.clone() for name, x in (later if step else first).to_rows(state, rows).items()}
            for step, (tokens, state) in enumerate(model.walk(rows, length, max(steps)))
            if step in steps
        }
        for step in steps:
            (laters if step else firsts)[f"at step {step + 1}, {case}"] = fed[step]

    def encode(inputs: Rows) -> Rows:
        source = inputs[tensors.SOURCE]
        return first.to_rows(call("The encoder", model.encoder, source.clone()), source.shape[0])

    if not first.slots:
        raise CheckpointError("The encoder must return the decoder's first state, and it returns no tensor.")
    files = GraphFiles()
    parts = {files.encoder: Part("the encoder", encode, sources)}
    # A state that starts as None or empty tends to take another path through the user's code.
    if first.leaves == later.leaves and all(x.numel() for case in firsts.values() for x in case.values()):
        return parts | {files.decoder: _decoder("the decoder", model, later, later, laters | firsts)}
    return parts | {
        files.decoder: _decoder("the decoder", model, later, later, laters),
        _FIRST_STEP: _decoder("the decoder's first step", model, first, later, firsts),
    }


def _decoder(
    name: str, model: _Model, before: StateLayout, after: StateLayout, cases: dict[str, Rows]
) -> Part:
    """What a step hands on untouched is no output, so that the runtime neither copies nor reorders it."""
    changing: set[str] = set()
    for inputs in cases.values():
        state = before.from_rows(inputs)
        given = leaves_of(state)
        versions = {key: given[key]._version for key in before.slots}  # which a write in place raises
        returned = leaves_of(model.step(inputs[tensors.TOKENS], state)[1])
        for key in after.slots:
            if (
                key not in versions
                or returned.get(key) is not given[key]
                or given[key]._version > versions[key]
            ):
                changing.add(key)
    return Part(name, partial(_step, model, before, after, sorted(changing)), cases)


def _step(model: _Model, before: StateLayout, after: StateLayout, changing: list[str], inputs: Rows) -> Rows:
    tokens = inputs[tensors.TOKENS]
    logits, state = model.step(tokens.clone(), before.from_rows(inputs))
    rows = after.to_rows(state, tokens.shape[0])
    return {tensors.ALL_LOGITS: logits.float()} | {tensors.updated(name): rows[name] for name in changing}
