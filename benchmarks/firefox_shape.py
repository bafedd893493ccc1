"""Writes a student of Firefox's tiny or base size, in all the forms that the engines read.

Its weights are random, but for a few feed-forward units that make each token call for the next of one fixed
sentence. So every engine writes the same tokens, with as much arithmetic for each as in a real student.
"""

import io
import struct
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from seqedge.runtime.bundle.manifest import Route

sys.path.append(str(Path(__file__).parent.parent / "tests" / "support"))
from marian_models import STUDENT, firefox_bin, random_tensors, with_options

SIZES = {"tiny": (256, 1536), "base": (512, 2048)}  # the width, and the feed-forward layer's
VOCABULARY = 32000
OUTPUT_LENGTH = 26  # with the end token
FREQUENT = BEST = 50  # as in Firefox's lex.50.50 files
BIN, SHORTLIST = "model.ende.intgemm.alphas.bin", "lex.50.50.ende.s2t.bin"
_SHORTLIST_MAGIC = 0xF11A48D5013417F5


def piece_model(text: list[str]) -> bytes:
    """Learnt from the text, and filled up with pieces that never occur."""
    data = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text),
        model_writer=data,
        eos_id=0,
        unk_id=1,
        bos_id=-1,
        vocab_size=7000,
        num_threads=1,
        minloglevel=2,
    )
    model = sentencepiece_model_pb2.ModelProto.FromString(data.getvalue())
    for number in range(VOCABULARY - len(model.pieces)):
        model.pieces.add(piece=f"▁w{number}w", score=-30)
    return bytes(model.SerializeToString())


def student(size: str) -> dict[str, np.ndarray]:
    width, hidden = SIZES[size]
    options = STUDENT | {"dim-emb": width, "transformer-dim-ffn": hidden, "transformer-heads": 8}
    options |= {"enc-depth": 6, "dim-vocabs": [VOCABULARY, VOCABULARY]}
    tensors = random_tensors(options)
    for name in tensors:
        if name.startswith("decoder") and name.endswith(("_W", "_Wo", "_W2")):
            tensors[name] *= 0.05  # so that the last token is still plain to see in the last layer
    sentence, norm = tensors["Wemb"][[*range(2, OUTPUT_LENGTH + 1), 0]], width**0.5
    units = slice(OUTPUT_LENGTH - 1)
    tensors["decoder_l2_ffn_W1"][:, units], tensors["decoder_l2_ffn_b1"][0, units] = (
        sentence[:-1].T,
        -0.4 * norm,
    )
    tensors["decoder_l2_ffn_W2"][units] = 20 * sentence[1:]
    tensors["decoder_l2_ffn_b2"][0] = 3 * norm * sentence[0]  # wins where no unit fires
    return with_options(tensors, options)


def binary_shortlist(targets: list[np.ndarray]) -> bytes:
    """From each source token's target tokens."""
    offsets = np.cumsum([0, *map(len, targets)]).astype("<u8")
    body = struct.pack("<4Q", FREQUENT, BEST, len(offsets), offsets[-1])
    body += offsets.tobytes() + np.concatenate(targets).astype("<u4").tobytes()
    checksum = 0
    for word in np.frombuffer(body, "<u8", len(body) // 8).tolist():
        checksum ^= (word + 0x9E3779B9 + (checksum << 6) + (checksum >> 2)) % 2**64
    return struct.pack("<2Q", _SHORTLIST_MAGIC, checksum) + body


def write(size: str, text: list[str], folder: Path) -> None:
    tensors, random = student(size), np.random.default_rng(0)
    linears = [name for name in tensors if "_W" in name[-3:]]
    scales = {f"{name}_QuantMultA": np.full((1, 1), 127 / 10, np.float32) for name in [*linears, "none"]}
    by_zipf = (VOCABULARY ** random.random((VOCABULARY, BEST))).astype(int)
    folder.mkdir(parents=True)
    (folder / "vocab.ende.spm").write_bytes(piece_model(text))
    (folder / BIN).write_bytes(firefox_bin(tensors | scales))
    (folder / SHORTLIST).write_bytes(binary_shortlist(list(map(np.unique, by_zipf))))
    (folder / "marian").mkdir()
    np.savez(folder / "marian" / "model.npz", **tensors)
    (folder / "marian" / "model.intgemm8.bin").write_bytes(firefox_bin(tensors, upstream=True))


def quantize(original: Path, screened: bool, folder: Path) -> None:
    """A student with one sentence would pass any screen's test, so it gets one of t5-small's proportions."""
    from seqedge.exporters.quantization.calibration.screen_size import ScreenSize
    from seqedge.exporters.quantization.quantize import quantize_bundle
    from seqedge.runtime.bundle.folder import open_bundle

    bundle = open_bundle(original)
    if screened:
        quantize_bundle(bundle, folder, screen=ScreenSize(8064, bundle.manifest.spec.width * 3 // 8))
    else:  # as for a source language that has no text to test a screen on
        quantize_bundle(
            replace(bundle, manifest=replace(bundle.manifest, routes=(Route("fi", "de"),))), folder
        )


if __name__ == "__main__":
    kind, given, output = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    if kind in SIZES:
        write(kind, given.read_text("utf-8").splitlines(), output)
    else:
        quantize(given, kind == "screened", output)
