"""ONNX graphs built from a spec and the tensors at hand. Nothing is traced."""

from pathlib import Path

from seqedge.exporters.graphs.decoder import build_decoder
from seqedge.exporters.graphs.encoder import build_encoder
from seqedge.exporters.graphs.heads import write_lone_encoder
from seqedge.exporters.weights import Directory
from seqedge.runtime.manifest import GraphFiles
from seqedge.runtime.spec import BuiltSpec, EncoderSpec


def write_graphs(folder: Path, spec: BuiltSpec, directory: Directory) -> dict[str, GraphFiles]:
    """Returns the files by provider."""
    if isinstance(spec, EncoderSpec):
        return write_lone_encoder(folder, spec, directory)
    files = GraphFiles()
    (folder / files.encoder).write_bytes(build_encoder(spec, directory).serialize())
    (folder / files.decoder).write_bytes(build_decoder(spec, directory).serialize())
    return {"cpu": files}
