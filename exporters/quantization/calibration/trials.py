"""How the quantizer runs a model: to calibrate it, to try a choice of weights, and to measure its loss."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from seqedge.exporters.bundle.weights import WeightFile, weights_of
from seqedge.exporters.graphs.cpu.decoder import build_decoder
from seqedge.exporters.graphs.cpu.encoder import build_encoder
from seqedge.exporters.graphs.heads import build_lone_encoder
from seqedge.exporters.graphs.loading import is_large, open_graph, open_sparingly
from seqedge.exporters.quantization.calibration.probe import (
    Reference,
    agreement,
    greedy_outputs,
    reference_of,
)
from seqedge.exporters.quantization.calibration.screen_size import (
    SMALLEST_VOCABULARY,
    Screen,
    ScreenSize,
    best_tokens,
    choose_screen,
)
from seqedge.exporters.quantization.calibration.statistics import (
    ROWS_OF_LARGE_MODEL,
    Needs,
    Statistics,
    calibrate,
    calibrate_encoder,
    final_states,
)
from seqedge.exporters.quantization.recipes.screen import OutputLayer
from seqedge.exporters.quantization.samples.encoder import encoder_samples
from seqedge.exporters.quantization.samples.media import media_samples
from seqedge.exporters.quantization.samples.rare_words import SCRAMBLED, screen_samples
from seqedge.exporters.quantization.samples.text import choose_samples
from seqedge.runtime.bundle.folder import AnyBundle, Bundle, EncoderBundle
from seqedge.runtime.bundle.manifest import Embedding, QuantizationLoss, ScreenRecord
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.devices.cores import usable_cores
from seqedge.runtime.devices.sessions import Sessions
from seqedge.runtime.engine.assembly import encoder_engine, seq2seq_engine
from seqedge.runtime.engine.caller import Progress
from seqedge.runtime.engine.encoder_only import EncoderInput, EncoderJob, output_for
from seqedge.runtime.engine.engine import Engine
from seqedge.runtime.models.encoder_model import EncoderModel
from seqedge.runtime.models.prompts import Prompt
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.progress import progress_bar

_TRIED_TEXTS, _TRIED_MEDIA = 40, 2


class DecoderTrial:
    def __init__(self, original: Bundle, own: Sequence[str], forced: ScreenSize | None = None) -> None:
        self._original, self._spec, self._own, self._forced = original, original.manifest.spec, own, forced
        self._screen_record: ScreenRecord | None = None
        frontend, model = self._spec.frontend, Model(original)
        self.samples = media_samples(model, frontend, own) if frontend else choose_samples(model, own)

    def calibrate(self, weights: WeightFile, needs: Needs, on_progress: Progress) -> Statistics:
        assert self._spec.kind == "seq2seq"
        return calibrate(self._spec, weights, self.samples.calibration, on_progress, needs)

    def screen(self, weights: WeightFile, rounded: WeightFile, statistics: Statistics) -> Screen | None:
        """A screen for the output layer, if one is worth having and can be shown to be safe.

        Its samples go through the `rounded` model, which is several times faster, and is what it will serve.
        """
        spec = self._spec
        assert spec.kind == "seq2seq"
        if spec.decoder.vocabulary < SMALLEST_VOCABULARY and not self._forced:
            return None
        if not (samples := screen_samples(Model(self._original), self._own)):
            return None
        with progress_bar("Screening", len(samples.calibration) + len(samples.probe), "samples") as advance:
            fitted, held_out = final_states(spec, rounded, [samples.calibration, samples.probe], advance)
        states = np.concatenate([*statistics.states.parts, fitted])
        table = weights[f"{spec.output_table}.weight"]
        bias = weights["output.bias"] if spec.output_bias else np.zeros(len(table), np.float32)
        layer = OutputLayer(table, bias, partial(best_tokens, spec, rounded))
        screen = choose_screen(layer, states, held_out, self._forced, samples.probe_text == SCRAMBLED)
        self._screen_record = screen.record if screen else None
        return screen

    def divergence(self, weights: WeightFile) -> float:
        return agreement(self._engine(weights), self._tried).divergence

    def loss(self, quantized: AnyBundle, advance: Progress) -> QuantizationLoss:
        assert isinstance(quantized, Bundle)
        reference = self._reference(self.samples.probe)
        advance(1)
        engine = Model(quantized).engine
        outputs = greedy_outputs(engine, self._spec, self.samples.probe)
        same = [ours == theirs for ours, theirs in zip(outputs, reference.outputs, strict=True)]
        tokens = agreement(engine, reference).tokens
        loss = _loss(self._original, quantized, self.samples.probe_text, same, tokens)
        return replace(loss, screen=self._screen_record)

    @cached_property
    def _tried(self) -> Reference:
        return self._reference(
            self.samples.calibration[: _TRIED_MEDIA if self._spec.frontend else _TRIED_TEXTS]
        )

    def _reference(self, prompts: Sequence[Prompt]) -> Reference:
        is_built = self._spec.kind == "seq2seq"
        engine = self._engine(weights_of(self._original)) if is_built else Model(self._original).engine
        return reference_of(engine, self._spec, prompts)

    def _engine(self, weights: WeightFile) -> Engine:
        spec = self._spec
        assert spec.kind == "seq2seq"

        def open_sessions(threads: int) -> Sessions:
            graphs = build_encoder(spec, weights.tensor_index), build_decoder(spec, weights.tensor_index)
            return Sessions(*(open_sparingly(graph, weights, threads) for graph in graphs))

        if is_large(weights):  # one batch, whose steps the cores share
            return seq2seq_engine(lambda _: open_sessions(usable_cores()), spec, 1, ROWS_OF_LARGE_MODEL)
        return seq2seq_engine(open_sessions, spec, usable_cores())


class EncoderTrial:
    def __init__(self, original: EncoderBundle, own: Sequence[str]) -> None:
        self._original, self._spec, self._task = original, original.manifest.spec, original.manifest.tasks[0]
        self._output = output_for(self._task.name)
        self.samples = encoder_samples(EncoderModel(original), own)

    def calibrate(self, weights: WeightFile, needs: Needs, on_progress: Progress) -> Statistics:
        return calibrate_encoder(
            self._spec, weights, self.samples.calibration, self._output, on_progress, needs
        )

    def divergence(self, weights: WeightFile) -> float:
        graph = build_lone_encoder(self._spec, weights.tensor_index)
        ours = self._rows(
            encoder_engine(partial(open_graph, graph, weights.folder), usable_cores()), self._tried
        )
        return float(np.square(np.concatenate(ours) - self._tried_rows).mean())

    def loss(self, quantized: AnyBundle, advance: Progress) -> QuantizationLoss:
        assert isinstance(quantized, EncoderBundle)
        theirs = self._rows(EncoderModel(self._original).engine, self.samples.probe)
        advance(1)
        ours = self._rows(EncoderModel(quantized).engine, self.samples.probe)
        measured = partial(_loss, self._original, quantized, self.samples.probe_text)
        if isinstance(self._task, Embedding):
            pooled = np.s_[:] if self._task.pooling == "mean" else np.s_[:1]
            cosines = [
                _cosine(a[pooled].mean(0), b[pooled].mean(0)) for a, b in zip(ours, theirs, strict=True)
            ]
            return measured([False] * len(ours), 0.0, min(cosines))
        if self._spec.labels == 1:  # a regression's values on all the probes make one vector
            return measured([False] * len(ours), 0.0, _cosine(np.ravel(ours), np.ravel(theirs)))
        axis = 0 if self._task.name == "answer" else 1  # the best start and end, or each row's best label
        same = [a.argmax(axis) == b.argmax(axis) for a, b in zip(ours, theirs, strict=True)]
        return measured([bool(own.all()) for own in same], float(np.concatenate(same).mean()))

    @property
    def _tried(self) -> list[EncoderInput]:
        tried = self.samples.calibration[: _TRIED_MEDIA if self._spec.frontend else _TRIED_TEXTS]
        return [replace(item, picked=item.picked[::8]) for item in tried]

    @cached_property
    def _tried_rows(self) -> Floats:
        return np.concatenate(self._rows(EncoderModel(self._original).engine, self._tried))

    def _rows(self, engine: Engine, inputs: Sequence[EncoderInput]) -> list[Floats]:
        return engine.run(EncoderJob(inputs, self._output, np.copy))


Trial = DecoderTrial | EncoderTrial


def trial_of(original: Bundle | EncoderBundle, own: Sequence[str], screen: ScreenSize | None = None) -> Trial:
    """`own` holds the user's sentences, or the files of their recordings or pictures."""
    return (
        DecoderTrial(original, own, screen) if isinstance(original, Bundle) else EncoderTrial(original, own)
    )


def _cosine(first: Floats, second: Floats) -> float:
    return round(float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-30)), 4)


def _loss(
    original: AnyBundle,
    quantized: AnyBundle,
    text: str,
    same: Sequence[bool],
    tokens: float,
    cosine: float | None = None,
) -> QuantizationLoss:
    size = sum(file.stat().st_size for file in quantized.folder.iterdir())
    return QuantizationLoss(
        text, len(same), round(sum(same) / len(same), 4), round(tokens, 4), size, original.size, cosine
    )
