"""What an encoder alone is calibrated and checked on: input in the form that its task has."""

from collections.abc import Sequence

import numpy as np

from seqedge.exporters.quantization.samples.media import picture_sources
from seqedge.exporters.quantization.samples.text import Samples, choose_texts, paragraphs, shipped_sentences
from seqedge.runtime.engine.encoder_only import EncoderInput
from seqedge.runtime.models.encoder_model import EncoderModel
from seqedge.runtime.tasks.masks import mask_of

_PICTURE_PROBES = 16
_MASKED = 0.1


def encoder_samples(model: EncoderModel, own: Sequence[str]) -> Samples[EncoderInput]:
    """Calibration picks every position, so that the last layer is shown enough rows too."""
    spec, tasks = model.manifest.spec, model.manifest.task_names
    if spec.frontend and spec.frontend.kind == "image":
        sources = picture_sources(spec.frontend, own, _PICTURE_PROBES)
        calibration = [
            EncoderInput(source, range(spec.position_range)) for source in sources[_PICTURE_PROBES:]
        ]
        return Samples(
            calibration, [EncoderInput(source, [0]) for source in sources[:_PICTURE_PROBES]], "drawn pictures"
        )

    reader, random = model.reader, np.random.default_rng(0)
    texts = choose_texts(reader.tokenizer, shipped_sentences("en"), own, others=16)

    def input_of(parts: Sequence[str], is_probe: bool) -> EncoderInput:
        ids = [reader.split(text).ids[: reader.capacity(len(parts)) // len(parts)] for text in parts]
        framed = reader.frame(*ids)
        source, picked = list(framed.ids), list(range(len(framed.ids)))
        if tasks[0] == "fill-mask":
            masked = [place for place in picked[1:-1] if random.random() < _MASKED] or [len(source) // 2]
            for place in masked:
                source[place] = mask_of(reader)[1]
            picked = masked if is_probe else picked
        elif is_probe and tasks[0] in ("classify", "next-sentence"):
            picked = [0]
        return EncoderInput(source, picked, framed.segments)

    lines = texts.calibration
    pairs = len(lines) * 3 // 4 if tasks[0] == "answer" else len(lines) // 4
    items = [
        *zip(lines[0:pairs:2], lines[1:pairs:2], strict=False),
        *zip(lines[pairs:]),
        *zip(paragraphs(lines, 2)),
    ]
    probes = zip(texts.probe, texts.probe[::-1], strict=True) if tasks[0] == "answer" else zip(texts.probe)
    return Samples(
        [input_of(item, False) for item in items], [input_of(item, True) for item in probes], texts.probe_text
    )
