"""ONNX graphs built from a spec and the tensors at hand. Nothing is traced."""

from pathlib import Path

from seqedge.exporters.graphs.decoder import build_decoder
from seqedge.exporters.graphs.encoder import build_encoder
from seqedge.exporters.weights import Directory
from seqedge.runtime.manifest import GraphFiles
from seqedge.runtime.spec import ModelSpec


def write_graphs(folder: Path, spec: ModelSpec, directory: Directory) -> None:
    files = GraphFiles()
    (folder / files.encoder).write_bytes(build_encoder(spec, directory).serialize())
    (folder / files.decoder).write_bytes(build_decoder(spec, directory).serialize())
