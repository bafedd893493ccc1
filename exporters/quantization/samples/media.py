"""The recordings and pictures that quantization is calibrated and checked on, with their texts."""

from collections.abc import Iterator, Sequence
from itertools import chain, count, cycle, islice

import numpy as np

from seqedge.exporters.quantization.calibration.probe import ScriptedPrompt
from seqedge.exporters.quantization.samples.babble import babble
from seqedge.exporters.quantization.samples.text import Samples, made_up, shipped_sentences
from seqedge.runtime.bundle.manifest import Transcription
from seqedge.runtime.bundle.spec import Frontend, ImageFrontend, SpeechFrontend
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.media.clips import spoken_parts, windows_of
from seqedge.runtime.media.mel import speech_source
from seqedge.runtime.models.prompts import Prompt
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.search.protocol import Tokens

_SHARES_OF_WINDOW = (1.0, 0.5, 0.15, 0.9)  # short clips are mostly padding, which looks unlike any sound
_SPEECH_PROBES, _MOST_OWN_CLIPS = 2, 12
_POSITIONS = 4800  # of all the drawn pictures together
_PICTURE_PROBES, _MOST_PICTURES = 4, 32
_SPOKEN_SENTENCES = 8


def media_samples(model: Model, frontend: Frontend, files: Sequence[str]) -> Samples[Prompt]:
    """Made-up input gives the model little to write, so the decoder is led through sentences instead."""
    settings, longest = model.manifest.generation, model.manifest.spec.longest_sequence
    sentences = iter(shipped_sentences("en") * 2)
    if frontend.kind == "speech":
        sources, probes, origin = _speech_sources(frontend, files), _SPEECH_PROBES, "synthetic speech sounds"
        scripts = _transcripts(model, sentences)
    else:
        sources, probes, origin = (
            picture_sources(frontend, files, _PICTURE_PROBES),
            _PICTURE_PROBES,
            "drawn pictures",
        )
        # Every other picture is a printed line, which the model may read by itself.
        scripts = (
            () if index % 2 else tuple(model.tokenizer.encode_target(next(sentences))) for index in count()
        )
    prompts: list[Prompt] = [
        ScriptedPrompt(source, settings, script[: longest // 2])
        for source, script in zip(sources, scripts, strict=False)
    ]
    return Samples(prompts[probes:], prompts[:probes], origin)


def picture_sources(frontend: ImageFrontend, files: Sequence[str], probes: int) -> list[Floats]:
    """The probes first, and the user's pictures last."""
    from seqedge.exporters.quantization.samples.drawings import printed_line, scene
    from seqedge.runtime.media.pictures import picture_source

    random, sentences = np.random.default_rng(0), shipped_sentences("en")
    wanted = min(_MOST_PICTURES, max(2, _POSITIONS // frontend.source_shape[0]))
    drawn = [
        printed_line(" ".join(sentences[index].split()[:7]), random) if index % 2 else scene(random)
        for index in range(probes + max(2, wanted - len(files)))
    ]
    own = [picture_source(file, frontend) for file in files[:_MOST_PICTURES]]
    return [picture_source(picture, frontend) for picture in drawn] + own


def _speech_sources(frontend: SpeechFrontend, files: Sequence[str]) -> list[Floats]:
    random, rate = np.random.default_rng(0), frontend.sampling_rate
    shares = _SHARES_OF_WINDOW[:_SPEECH_PROBES] + _SHARES_OF_WINDOW
    sounds = [babble(share * frontend.frames * frontend.hop / rate, rate, random) for share in shares]
    if files:
        from seqedge.runtime.media.audio import read_audio

        windows = chain.from_iterable(windows_of(read_audio(file, rate), frontend) for file in files)
        sounds += (
            clip.samples for clip in islice(chain.from_iterable(map(spoken_parts, windows)), _MOST_OWN_CLIPS)
        )
    return [speech_source(samples, frontend) for samples in sounds]


def _transcripts(model: Model, sentences: Iterator[str]) -> Iterator[Tokens]:
    """In turn with and without times, and with words from all of the vocabulary among the sentences."""
    (task,), encode = model.manifest.tasks, model.tokenizer.encode_target
    assert isinstance(task, Transcription)
    words = cycle(made_up(model.tokenizer, 32, seed=0))
    for index in count():
        script = [task.languages[index // 2 % len(task.languages)].token] if task.languages else []
        script += [] if task.transcribe_token is None else [task.transcribe_token]
        script += [] if index % 2 else [task.untimed_token]
        for place in range(_SPOKEN_SENTENCES):
            start, stop = ([task.first_time_token + 180 * (place + end)] * (index % 2) for end in (0, 1))
            script += [*start, *encode(" " + next(words if place % 4 == 3 else sentences)), *stop]
        yield tuple(token for token in script if token < model.manifest.spec.decoder.vocabulary)
