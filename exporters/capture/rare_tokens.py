"""Tokens that a model's code treats apart, as by `source == UNKNOWN`. Random tokens would miss them."""

from collections.abc import Collection, Iterable, Sequence

import torch

from seqedge.exporters.capture.evaluation import evaluate
from seqedge.exporters.capture.graph import Draw
from seqedge.exporters.capture.nodes import BOOL, Node, ancestors, rearranged
from seqedge.exporters.capture.sizes import Sizes


def singled_out(roots: Iterable[Node], side: str, tokens: Collection[int]) -> list[int]:
    """Those of the `tokens` that a comparison, or a table of flags, tells from the others of `side`."""
    ids, found = torch.tensor(sorted(tokens), dtype=torch.int64), set()
    for node in ancestors(roots):
        reads = [rearranged(x).options.get("name") == side for x in node.inputs]
        fixed = [x for x in node.inputs if not x.depends]
        if sum(reads) != 1 or len(fixed) != len(reads) - 1:
            continue
        if node.op == "Cast" and node.dtype == BOOL:
            found.add(0)
        elif node.op == "Equal":
            found.update(_values(fixed[0]).tolist())
        elif node.op in ("Less", "LessOrEqual"):
            bound, includes = _values(fixed[0])[0], reads[0] == (node.op == "LessOrEqual")
            found.update(_minority(ids, ids <= bound if includes else ids < bound))
        elif node.op == "take" and reads[1] and fixed[0].rank == 1:
            listed = ids[ids < fixed[0].shape[0]]
            found.update(_minority(listed, _values(fixed[0])[listed]))
    return [token for token in ids.tolist() if token in found]


def with_tokens(draw: Draw, tokens: Sequence[int]) -> Draw:
    """They go into batches of an odd size alone, so that the model is seen with and without them."""

    def drawn(rows: int, length: int) -> torch.Tensor:
        ids = draw(rows, length)
        for index, place in enumerate(range(1, length - 2, 2) if tokens and rows % 2 else ()):
            ids[0, place] = tokens[index % len(tokens)]
        return ids

    return drawn


def _values(node: Node) -> torch.Tensor:
    return evaluate([node], Sizes(0, 0, 0), {})[node].flatten()


def _minority(ids: torch.Tensor, values: torch.Tensor) -> list[int]:
    return list(ids[values != values.mode().values].tolist()) if len(ids) else []
