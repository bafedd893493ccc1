"""A recording as blocks of mono samples at one rate, decoded as they are asked for."""

import logging
import os
from collections.abc import Iterator
from itertools import groupby
from types import SimpleNamespace
from typing import BinaryIO

import numpy as np

from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.errors import InputError
from seqedge.runtime.media.files import MediaFile, can_rewind, from_extra, opened

with from_extra("audio"):
    import av

# Only containers that hold their own sound. FFmpeg also knows playlists, which name other files and URLs.
_CONTAINERS = "wav,w64,flac,mp3,ogg,aiff,au,caf,aac,ac3,amr,wv,asf,mov,matroska,avi,mpegts,nistsphere"
_OPTIONS = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
_LOWEST_RATE = 1000
_UNKNOWN_SIZE = 0x7F00_0000  # a writer that can't go back to the header states some size above this
_MISSING_BYTES = 1024
_MISSING_SECONDS = 0.5  # encoders pad and round a stated length by less


def read_audio(file: MediaFile, rate: int) -> Iterator[Floats]:
    with opened(file) as (stream, name):
        _refuse_truncated(stream, name)
        seconds = 0.0
        try:
            for block in _decode(stream, name, rate):
                if not np.isfinite(block).all():
                    raise InputError(f"{name} is damaged: some of its samples are not numbers.")
                seconds += len(block) / rate
                yield block
        except av.FFmpegError as error:
            if seconds:
                raise InputError(
                    f"{name} is damaged after {seconds:.1f} seconds: {error.strerror}."
                ) from error
            raise InputError(
                f"{name} is damaged or is not a recording. This model takes audio, such as WAV, FLAC or MP3."
            ) from error
        if not seconds:
            raise InputError(f"{name} holds no audio. This model takes recordings, such as WAV, FLAC or MP3.")


def _refuse_truncated(stream: BinaryIO, name: str) -> None:
    """FFmpeg takes what is left of a WAV file for all of it."""
    if not can_rewind(stream):
        return
    start = stream.tell()
    header, size = stream.read(8), stream.seek(0, os.SEEK_END) - start
    stream.seek(start)
    stated = int.from_bytes(header[4:], "little")
    if header.startswith(b"RIFF") and size + _MISSING_BYTES < stated < _UNKNOWN_SIZE:
        raise InputError(f"{name} is damaged: it is cut short, at {size:,} of {stated + 8:,} bytes.")


def _decode(stream: BinaryIO, name: str, rate: int) -> Iterator[Floats]:
    # Without the name, the format goes by the content alone.
    methods = {"read": stream.read} | (
        {"seek": stream.seek, "tell": stream.tell} if can_rewind(stream) else {}
    )
    with av.open(SimpleNamespace(**methods), "r", container_options=_OPTIONS) as container:
        if not (track := container.streams.best("audio")):
            return
        assert isinstance(track, av.AudioStream)
        seconds = 0.0
        # Files that were joined may change their rate or their channels on the way.
        for (own_rate, *_), frames in groupby(container.decode(track), _form):
            if own_rate < _LOWEST_RATE:
                raise InputError(f"{name} has {own_rate} samples a second, which is too few for speech.")
            for block in _resampled(frames, rate):
                seconds += len(block) / rate
                yield block
        if track.duration and track.time_base:
            stated = float(track.duration * track.time_base)
            if 0 < seconds < stated - _MISSING_SECONDS:
                logging.getLogger("seqedge").warning(
                    "%s may be cut short: it has %.1f of a stated %.1f seconds.", name, seconds, stated
                )


def _mono(channels: Floats) -> Floats:
    """The mean, unless the channels cancel, as they do when one is wired the wrong way round."""
    mean, levels = channels.mean(axis=1), channels.std(axis=0)
    cancels = mean.std() * len(levels) < 0.1 * levels.max()
    return np.asarray(channels[:, levels.argmax()] if cancels else mean)


def _form(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.layout.name, frame.format.name


def _resampled(frames: Iterator[av.AudioFrame], rate: int) -> Iterator[Floats]:
    resampler = av.AudioResampler("flt", rate=rate, frame_size=rate)

    def mixed(frame: av.AudioFrame | None) -> Iterator[Floats]:
        for part in resampler.resample(frame):
            yield _mono(part.to_ndarray().reshape(part.samples, -1).astype(np.float32, copy=False))

    for frame in frames:
        yield from mixed(frame)
    yield from mixed(None)
