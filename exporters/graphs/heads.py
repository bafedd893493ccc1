"""The graph of an encoder alone, which ends in its heads."""

from pathlib import Path

import numpy as np

from seqedge.exporters.graphs.encoder import encode
from seqedge.exporters.graphs.fronts import embed_source
from seqedge.exporters.graphs.graph import Graph
from seqedge.exporters.graphs.layers import Layers
from seqedge.exporters.graphs.products import product
from seqedge.exporters.graphs.tables import all_logits
from seqedge.exporters.weights import Directory
from seqedge.runtime import tensors
from seqedge.runtime.manifest import GraphFiles
from seqedge.runtime.spec import EncoderSpec


def write_lone_encoder(folder: Path, spec: EncoderSpec, directory: Directory) -> dict[str, GraphFiles]:
    files = GraphFiles(decoder="")
    (folder / files.encoder).write_bytes(build_lone_encoder(spec, directory).serialize())
    return {"cpu": files}


def build_lone_encoder(spec: EncoderSpec, directory: Directory) -> Graph:
    graph = Graph("encoder", directory)
    layers = Layers(graph, spec, "encoder")
    states = encode(layers, embed_source(layers), graph.input(tensors.PICKED, np.int64, ["picked_count"]))
    outputs = {}
    if spec.labels:
        outputs[tensors.LABEL_LOGITS] = _label_logits(graph, spec, states), spec.labels
    if spec.predicts_words:
        outputs[tensors.WORD_LOGITS] = _word_logits(layers, states), spec.encoder.vocabulary
    for name, (value, width) in (outputs or {tensors.STATES: (states, spec.width)}).items():
        graph.output(name, value, np.float32, ["picked_count", width])
    return graph


def _label_logits(graph: Graph, spec: EncoderSpec, x: str) -> str:
    if spec.label_activation:
        x = graph.op(spec.label_activation.title(), product(graph, "head.pooler", x))
    return product(graph, "head.labels", x)


def _word_logits(layers: Layers, x: str) -> str:
    graph = layers.graph
    hidden = layers.norm("head.words.norm", layers.activate(product(graph, "head.words", x)))
    return graph.op("Add", all_logits(graph, layers.stack.table, hidden), graph.weight("output.bias"))
