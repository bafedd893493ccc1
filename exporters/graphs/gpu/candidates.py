"""The end of a step: the best tokens besides the asked ones, so that their number is fixed for a job."""

import numpy as np

from seqedge.exporters.graphs.graph import Graph, Shape
from seqedge.exporters.graphs.tables import all_logits
from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.spec import ModelSpec


def add_candidates(graph: Graph, spec: ModelSpec, hidden: str) -> None:
    count = graph.op("Shape", graph.input(tensors.RANKS, np.int32, ["count"]))
    asked = graph.op(
        "Flatten", graph.input(tensors.ASKED, np.int64, ["sentences", "beam", "asked_count"]), axis=2
    )
    logits = all_logits(graph, spec.output_table, hidden)
    if spec.output_bias:
        logits = graph.op("Add", logits, graph.weight("output.bias"))

    lowest = graph.op("Expand", graph.constant(np.finfo(np.float32).min), graph.op("Shape", asked))
    best = graph.ops("TopK", 2, graph.op("ScatterElements", logits, asked, lowest, axis=1), count)[1]
    candidates = graph.op("Concat", best, asked, axis=1)
    # Any token's logit less its log-probability. ReduceLogSumExp would need cuDNN.
    first = graph.op("Gather", best, graph.ints(0), axis=1)
    pair = (
        graph.op("GatherElements", row, first, axis=1) for row in (logits, graph.op("LogSoftmax", logits))
    )

    shape: Shape = ["rows", "candidate_count"]
    graph.output(tensors.LOG_NORMALIZER, graph.op("Sub", *pair), np.float32, ["rows", 1])
    graph.output(tensors.LOGITS, graph.op("GatherElements", logits, candidates, axis=1), np.float32, shape)
    graph.output(tensors.CANDIDATES, candidates, np.int64, shape)
