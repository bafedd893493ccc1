"""A user's state, any nest of tensors, as the runtime's: named tensors with rows on the first axis."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from seqedge.exporters.modules.running import described
from seqedge.runtime.errors import CheckpointError

Rows = dict[str, torch.Tensor]

BATCHES = 2, 3  # a tensor's batch axis is the one that has these sizes in turn


@dataclass(frozen=True)
class Slot:
    batch_axis: int | None  # None for what all rows share, such as a step counter
    axes: int
    dtype: torch.dtype


@dataclass(frozen=True)
class StateLayout:
    nest: Any
    leaves: dict[str, Any]  # in the nest's order: a `Slot`, or a plain value that never changes

    @property
    def slots(self) -> dict[str, Slot]:
        return {name: leaf for name, leaf in self.leaves.items() if isinstance(leaf, Slot)}

    def to_rows(self, state: Any, rows: int) -> Rows:
        leaves, result = leaves_of(state), {}
        if changed := sorted(leaves.keys() ^ self.leaves.keys()):
            raise CheckpointError(f"{changed[0]} comes and goes. Grow a tensor of the state, not a list.")
        for name, leaf in leaves.items():
            known = self.leaves[name]
            if not isinstance(known, Slot):
                if isinstance(leaf, torch.Tensor) or leaf != known:
                    raise _not_a_tensor(name, known)
            elif not isinstance(leaf, torch.Tensor) or (leaf.ndim, leaf.dtype) != (known.axes, known.dtype):
                raise CheckpointError(
                    f"{name} must keep its type and its number of axes after the first step."
                )
            elif known.batch_axis is None:
                result[name] = leaf[None].expand(rows, *[-1] * leaf.ndim)
            else:
                result[name] = leaf.movedim(known.batch_axis, 0) if known.batch_axis else leaf
        return result

    def from_rows(self, tensors: Mapping[str, torch.Tensor]) -> Any:
        def restored(name: str, leaf: Any) -> Any:
            if not isinstance(leaf, Slot):
                return leaf
            tensor = tensors[name]
            if leaf.batch_axis is None:
                return tensor[0].clone()
            # A copy, as a step may write into its state, or take a view that needs it contiguous.
            tensor = tensor.movedim(0, leaf.batch_axis) if leaf.batch_axis else tensor
            return tensor.clone(memory_format=torch.contiguous_format)

        return pytree.tree_unflatten([restored(*item) for item in self.leaves.items()], self.nest)


def leaves_of(state: Any) -> dict[str, Any]:
    return {f"state{pytree.keystr(path)}": leaf for path, leaf in pytree.tree_flatten_with_path(state)[0]}


def learn_layout(smaller: Any, larger: Any) -> StateLayout:
    """From the states of two batches, of the sizes in `BATCHES`, that are otherwise alike."""
    others, leaves = leaves_of(larger), leaves_of(smaller)
    if others.keys() != leaves.keys():
        raise CheckpointError("The state's parts depend on the batch size. Give its tensors a batch axis.")
    for name, leaf in leaves.items():
        if isinstance(leaf, torch.Tensor):
            leaves[name] = Slot(_batch_axis(name, leaf, others[name]), leaf.ndim, leaf.dtype)
        elif not isinstance(leaf, bool | int | float | str | None) or leaf != others[name]:
            raise _not_a_tensor(name, leaf)
    return StateLayout(pytree.tree_structure(smaller), leaves)


def _batch_axis(name: str, smaller: torch.Tensor, larger: torch.Tensor) -> int | None:
    sizes = list(zip(smaller.shape, larger.shape, strict=False))
    differing = [pair for pair in sizes if pair[0] != pair[1]]
    if smaller.ndim != larger.ndim or differing not in ([], [BATCHES]):
        raise CheckpointError(
            f"{name} has shape {list(smaller.shape)} for a batch of {BATCHES[0]}, and {list(larger.shape)} "
            f"for {BATCHES[1]}. Beam search needs the batch on one axis of its own."
        )
    return sizes.index(BATCHES) if differing else None


def _not_a_tensor(name: str, leaf: Any) -> CheckpointError:
    return CheckpointError(
        f"{name} is {described(leaf)}, which a graph can't carry. Make it a tensor, or a dict, list or "
        "tuple of tensors."
    )
