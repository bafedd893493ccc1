"""Replays finished outputs through a second decoder graph, built in memory on the bundle's weights."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from seqedge.explaining import ExplainedStep, Explanation
from seqedge.exporters.bundle.weights import weights_of
from seqedge.exporters.graphs.cpu.decoder import build_decoder
from seqedge.exporters.graphs.cpu.encoder import build_encoder
from seqedge.exporters.graphs.loading import open_graph
from seqedge.runtime.devices.sessions import Sessions
from seqedge.runtime.engine.decoders.cpu.decoder import CpuDecoder
from seqedge.runtime.models.direction import Direction
from seqedge.runtime.models.prompts import Prompt
from seqedge.runtime.models.protocol import Generation
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.results import TokenScore
from seqedge.runtime.search.protocol import Feed

_SHOWN = 5
_RANKED = 8  # int8 ranks roughly, so a few more are scored than shown


def explain_history(direction: Direction) -> Iterator[Explanation]:
    if not direction.history:
        return
    model = direction.model
    spec, weights = model.manifest.spec, weights_of(model.bundle)
    assert spec.kind == "seq2seq"
    reproducible = model.manifest.reproducible
    graphs = (
        build_encoder(spec, weights.tensor_index, reproducible),
        build_decoder(spec, weights.tensor_index, attention_maps=True, reproducible=reproducible),
    )
    sessions = Sessions(*(open_graph(graph, weights.folder, threads=1) for graph in graphs))
    decoder = CpuDecoder(sessions, spec, beam=1, positions=0)
    distinct = {
        (tuple(prompt.source), output.tokens): (prompt, output) for prompt, output in direction.history
    }
    for prompt, output in distinct.values():
        yield _explain(model, decoder, prompt, output)


def _explain(model: Model, decoder: CpuDecoder, prompt: Prompt, output: Generation) -> Explanation:
    tokenizer, steps, maps = model.tokenizer, [], []
    count = min(_RANKED, model.manifest.spec.decoder.vocabulary)
    decoder.add(*decoder.encode([prompt.source]))
    for previous, token in pairwise((prompt.settings.start_token, *output.tokens)):
        decoder.start_step(Feed(np.array([[previous]]), np.array([[True]]), np.array([[[token]]])), count)
        scores = decoder.scores()
        log_probabilities = np.minimum(scores.logits - scores.log_normalizer, 0)[0, 0].tolist()
        *best, chosen = (
            TokenScore(tokenizer.token_text(candidate, target=True), candidate, value)
            for candidate, value in zip(scores.candidates[0, 0].tolist(), log_probabilities, strict=True)
        )
        best.sort(key=lambda score: -score.log_probability)
        steps.append(ExplainedStep(chosen, tuple(best[:_SHOWN])))
        maps.append(decoder.attention[0, :, 0, : len(prompt.source)].copy())
    decoder.keep(np.array([False]))
    source = tuple(tokenizer.token_text(token, target=False) for token in prompt.source)
    return Explanation(model.manifest.origin.name, source, output.text, tuple(steps), np.stack(maps, axis=1))
