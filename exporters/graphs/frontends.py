"""The start of an encoder: token ids, log-mel frames or patches become one row for each position."""

from dataclasses import dataclass

import numpy as np

from seqedge.exporters.graphs.graph import Graph
from seqedge.exporters.graphs.layers import Layers
from seqedge.exporters.graphs.linear import linear
from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.spec import ImageFrontend, SpeechFrontend


@dataclass(frozen=True)
class EmbeddedSource:
    rows: str  # [sentences * length, width]
    shape: str  # sentences and length
    positions: str  # [length]


def embed_source(layers: Layers, length_name: str = "source_length") -> EmbeddedSource:
    """Declares the graph's inputs too."""
    graph, frontend = layers.graph, layers.spec.frontend
    if frontend is None:
        source = graph.input(tensors.SOURCE, np.int64, ["sentences", length_name])
        x, shape = _tokens(layers, source, length_name), graph.op("Shape", source)
    else:
        states = _speech(graph, frontend) if frontend.kind == "speech" else _patches(layers, frontend)
        x, shape = graph.reshape(states, -1, layers.spec.width), graph.op("Shape", states, end=2)
    length = graph.cast(graph.op("Gather", shape, graph.constant(1, np.int64)), np.int32)
    positions = layers.count_to(length)
    x = layers.place(x, lambda: graph.reshape(graph.op("Expand", positions, shape), -1))
    if "front.widening.bias" in graph.tensor_index:
        x = linear(graph, "front.widening", x)
    return EmbeddedSource(x, shape, positions)


def _tokens(layers: Layers, source: str, length_name: str) -> str:
    graph, spec = layers.graph, layers.spec
    x = layers.look_up(graph.reshape(source, -1))
    if spec.kind != "encoder" or not spec.segments:
        return x
    segments = graph.input(tensors.SEGMENTS, np.int64, ["sentences", length_name])
    return graph.op(
        "Add", x, graph.op("Gather", graph.weight("encoder.segments"), graph.reshape(segments, -1))
    )


def _speech(graph: Graph, frontend: SpeechFrontend) -> str:
    source = graph.input(tensors.SOURCE, np.float32, ["sentences", *frontend.source_shape])
    x = graph.op("Transpose", graph.reshape(source, -1, frontend.frames, frontend.bands), perm=[0, 2, 1])
    for stride in (1, 2):
        weights = graph.weight(f"front.{stride}.kernel"), graph.weight(f"front.{stride}.bias")
        x = graph.op("Gelu", graph.op("Conv", x, *weights, pads=[1, 1], strides=[stride]))
    return graph.op("Transpose", x, perm=[0, 2, 1])


def _patches(layers: Layers, frontend: ImageFrontend) -> str:
    graph, (patches, values) = layers.graph, frontend.source_shape
    source = graph.input(tensors.SOURCE, np.float32, ["sentences", patches, values])
    x = linear(graph, "front.patches", graph.reshape(source, -1, values))
    # The leading position has no patch. Its learned state is in the position table.
    return graph.op("Pad", graph.reshape(x, -1, patches, layers.spec.width), graph.ints(0, 1, 0, 0, 0, 0))
