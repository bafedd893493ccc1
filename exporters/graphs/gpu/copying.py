"""The graph that copies within a GPU's memory. It is the same for all models, so the runtime carries it.

`python -m seqedge.exporters.graphs.gpu.copying > runtime/devices/copying.onnx` writes it again.
"""

import sys

import numpy as np

from seqedge.exporters.graphs.graph import Graph, Shape
from seqedge.runtime.bundle import tensors


def build_copier() -> Graph:
    """Copies runs of 32-bit words, in each of several planes. All is read before anything is written."""
    graph = Graph("copier", {}, "webgpu")  # whose operators CUDA has too
    shape: Shape = ["planes", "destination_words"]
    source = graph.input("source", np.int32, ["planes", "source_words"])
    destination = graph.input("destination", np.int32, shape)
    run = graph.input("run", np.int32, ["run_words"])  # 0, 1, 2 and so on
    read, written = (
        graph.reshape(graph.op("Add", graph.input(name, np.int32, ["runs", 1]), run), -1)
        for name in ("source_starts", "destination_starts")
    )
    words = graph.op("Gather", source, read, axis=1)
    # ScatterND would need fewer indices, but CUDA gives each of its runs to a single thread.
    indices = graph.op("Expand", written, graph.op("Shape", words))
    copied = graph.op("ScatterElements", destination, indices, words, axis=1)
    graph.output(tensors.updated(destination), copied, np.int32, shape)
    return graph


if __name__ == "__main__":
    sys.stdout.buffer.write(build_copier().serialize())
