"""The end of a decoder step: a few tokens' logits and the normalizer, so that no more leaves the graph."""

import numpy as np

from seqedge.exporters.graphs.graph import Graph
from seqedge.exporters.graphs.tables import all_logits, exact_logits, fixed_scale_logits
from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.spec import ModelSpec

GROUP = 128
LARGE_VOCABULARY = 64 * GROUP


def add_candidates(graph: Graph, spec: ModelSpec, hidden: str) -> None:
    count = graph.input(tensors.COUNT, np.int64, [1])
    asked = graph.input(tensors.ASKED, np.int64, ["rows", "asked_count"])
    table = spec.output_table
    if f"{table}.input_scale" in graph.tensor_index:
        logits, width = fixed_scale_logits(graph, table, hidden), graph.tensor_index[f"{table}.int8"].shape[0]
    else:
        logits, width = all_logits(graph, table, hidden), spec.decoder.vocabulary
        logits = graph.op("Add", logits, graph.weight("output.bias")) if spec.output_bias else logits

    best = _best(graph, logits, count, width)
    candidates = graph.op("Concat", best, asked, axis=1)
    scores = graph.op("GatherElements", logits, candidates, axis=1)
    # LogSoftmax is vectorized, and ReduceLogSumExp takes nine times as long.
    log_probabilities = graph.op("GatherElements", graph.op("LogSoftmax", logits), best, axis=1)
    peaks = [_row_maximum(graph, value) for value in (_first(graph, scores, count), log_probabilities)]
    normalizer = graph.op("Sub", *peaks)

    if f"{table}.weight" not in graph.tensor_index:
        scores = exact_logits(graph, table, hidden, candidates)
        if spec.output_bias:
            scores = graph.op("Add", scores, graph.op("Gather", graph.weight("output.bias"), candidates))
        normalizer = _corrected(graph, normalizer, log_probabilities, _first(graph, scores, count))

    graph.output(tensors.CANDIDATES, candidates, np.int64, ["rows", "candidate_count"])
    graph.output(tensors.LOGITS, scores, np.float32, ["rows", "candidate_count"])
    graph.output(tensors.LOG_NORMALIZER, normalizer, np.float32, ["rows", 1])


def _best(graph: Graph, logits: str, count: str, vocabulary: int) -> str:
    """The `count` best tokens lie in the `count` groups with the best maxima, and maxima are far cheaper."""
    groups = -(-vocabulary // GROUP)
    if vocabulary < LARGE_VOCABULARY:
        return graph.ops("TopK", 2, logits, count)[1]
    if padding := groups * GROUP - vocabulary:
        logits = graph.op("Pad", logits, graph.ints(0, 0, 0, padding), graph.constant(-np.inf))
    grouped = graph.reshape(logits, -1, groups, GROUP)
    maxima = graph.op("ReduceMax", grouped, graph.ints(2), keepdims=0)
    chosen = graph.ops("TopK", 2, maxima, graph.op("Min", count, graph.ints(groups)))[1]  # [rows, count]
    members = graph.op("GatherND", grouped, graph.op("Unsqueeze", chosen, graph.ints(2)), batch_dims=1)
    places = graph.ops("TopK", 2, graph.reshape(members, 0, -1), count)[1]
    size = graph.ints(GROUP)
    group = graph.op("GatherElements", chosen, graph.op("Div", places, size), axis=1)
    return graph.op("Add", graph.op("Mul", group, size), graph.op("Mod", places, size))


def _corrected(graph: Graph, normalizer: str, rough_log_probabilities: str, exact: str) -> str:
    """The normalizer, with the best tokens' rough share of it exchanged for their exact one."""

    def total(log_shares: str) -> str:
        return graph.op("ReduceSum", graph.op("Exp", log_shares), graph.ints(1))

    rest = graph.op("Relu", graph.op("Sub", graph.constant(1.0), total(rough_log_probabilities)))
    whole = graph.op("Add", rest, total(graph.op("Sub", exact, normalizer)))
    return graph.op("Add", normalizer, graph.op("Log", whole))


def _first(graph: Graph, values: str, count: str) -> str:
    return graph.op("Slice", values, graph.ints(0), count, graph.ints(1))


def _row_maximum(graph: Graph, values: str) -> str:
    return graph.op("ReduceMax", values, graph.ints(1))
