"""Audio files in any format, written by FFmpeg's encoders."""

import av
import numpy as np

RATE = 16_000


def write_audio(path, samples, rate, codec="pcm_s16le", layout="mono"):
    """`samples` is [channels, length], or one row."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        packed = np.atleast_2d(samples).T.reshape(1, -1).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(packed, format="flt", layout=layout)
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def tone(seconds, rate=RATE, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(int(seconds * rate)) / rate)


def silence(seconds):
    return np.zeros(int(seconds * RATE), np.float32)
