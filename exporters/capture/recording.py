"""One call of a model, on real tokens, recorded operator by operator as PyTorch dispatches them.

`torch.export` sees the same operators, but on symbolic sizes, which `len()`, NumPy, an `assert`, a loop or
an nn.GRU all turn into fixed ones. Here the model runs as it did in training.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from seqedge.exporters.capture import nodes
from seqedge.exporters.capture.evaluation import evaluate
from seqedge.exporters.capture.nodes import INT, SOURCE, WRITTEN, CaptureError, Node
from seqedge.exporters.capture.operators import OPERATORS
from seqedge.exporters.capture.sizes import Sizes

Forward = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

_NOT_THE_MODELS = str(Path(torch.__file__).parent), str(Path(__file__).parents[1])
_LIBRARIES = ("torch.", "transformers.")


@dataclass
class Recording:
    logits: Node
    # Where the model's own code makes a truth value or a number of what follows from the tokens, and that.
    branches: dict[str, Any]
    read_by_python: list[Node]


def record(forward: Forward, source: torch.Tensor, written: torch.Tensor) -> Recording:
    recorder = _Recorder()
    for name, ids in ((SOURCE, source), (WRITTEN, written)):
        recorder.held[ids] = _Held(Node("input", (), tuple(ids.shape), INT, {"name": name}))
    # Without autograd, operators such as `linear` and `lstm` arrive whole.
    with torch.inference_mode(), recorder:
        logits = forward(source, written)
    return Recording(recorder.node_of(logits), recorder.branches, recorder.read_by_python)


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing is compiled here, and importing the compiler takes seconds."""
        return False


class OtherBranch(_Mode):
    """Changes the answer wherever the code at `place` asks for a tensor's value."""

    def __init__(self, place: str, change: Callable[[Any], Any]) -> None:
        super().__init__()
        self._place, self._change = place, change

    def __torch_dispatch__(self, operator: Any, _: Any, arguments: Any = (), named: Any = None) -> Any:
        result = operator(*arguments, **(named or {}))
        is_asked = isinstance(result, int | float) and _place() == self._place
        return type(result)(self._change(result)) if is_asked else result


@dataclass
class _Held:
    """What a tensor holds now. A view follows its base when that is written to, and writes through to it."""

    node: Node
    base: "_Held | None" = None
    seen: Node | None = None  # what the base held when `node` was made from it

    @property
    def root(self) -> "_Held":
        return self.base.root if self.base else self

    def read(self) -> Node:
        if self.base and (now := self.base.read()) is not self.seen:
            steps, self.node, self.seen = self._steps(), now, now
            for step in reversed(steps):
                self.node = step.on([self.node, *step.inputs[1:]])
        return self.node

    def write(self, values: Node) -> None:
        if not self.base:
            # A loop that fills a mask or a table, row by row, leaves a constant.
            is_filled = values.op == "put" and not values.depends and values.place == self.node.place
            self.node = (
                nodes.constant(evaluate([values], Sizes(0, 0, 0), {})[values]) if is_filled else values
            )
            self.node.place = values.place
            return
        self.read()
        for step in self._steps():
            whole = step.inputs[0]
            if step.op == "slice":
                values = nodes.put(whole, values, step)
                values.place = _place()
            elif step.op == "permute":
                values = nodes.permute(values, map(step["order"].index, range(step.rank)))
            elif nodes.count(step.shape) == nodes.count(whole.shape) and step.op != "take":
                values = nodes.reshape(values, whole.shape)
            else:
                raise NotImplementedError("a write to a tensor whose elements share their memory")
        self.base.write(values)

    def _steps(self) -> list[Node]:
        steps, node = [], self.node
        while node is not self.seen:
            steps.append(node)
            node = node.inputs[0]
        return steps


@dataclass(eq=False)
class _Recorder(_Mode):
    held: Any = field(default_factory=WeakIdKeyDictionary)  # by tensor
    branches: dict[str, Any] = field(default_factory=dict)
    read_by_python: list[Node] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__init__()

    def node_of(self, tensor: torch.Tensor) -> Node:
        return self._held(tensor).read()

    def __torch_dispatch__(self, operator: Any, _: Any, arguments: Any = (), named: Any = None) -> Any:
        named, schema = named or {}, operator._schema
        name = operator.overloadpacket.__name__
        in_place = bool(arguments) and schema.arguments[0].is_write
        if in_place and not name.endswith("__"):
            name = name.removesuffix("_")
        rest = [named.get(x.name, x.default_value) for x in schema.arguments[len(arguments) :]]
        tensors = [x for x in pytree.tree_leaves((arguments, named)) if isinstance(x, torch.Tensor)]
        if in_place:
            self._keep_constant(arguments[0])
        inputs = [self._nodes_for(x) for x in (*arguments, *rest)]
        if name == "as_strided":
            inputs.append(arguments[0])
        before = arguments[0].clone() if in_place and name not in OPERATORS else None
        result = operator(*arguments, **named)
        outs = [x for x in pytree.tree_leaves(result) if isinstance(x, torch.Tensor)]
        if not outs:
            if isinstance(result, int | float):
                self._note_branch(result, [x for x in map(self.node_of, tensors) if x.reads_tokens])
            return result
        try:
            if before is not None:
                self.held[before] = _Held(inputs[0])
                operator = getattr(getattr(torch.ops.aten, name), operator._overloadname)
                arguments = before, *arguments[1:]
            made = self._translated(name, result, inputs) or self._decomposed(operator, arguments, named)
            for out, node in zip(outs, made, strict=True):
                self._bind(out, node, tensors, writes=in_place and name != "requires_grad")
        except Exception as error:  # a decomposition may raise anything
            is_named = isinstance(error, NotImplementedError) and error.args
            for out in outs:
                self._bind_unknown(
                    out, operator, tensors, str(error) if is_named else f"torch's {name}", in_place
                )
        return result

    def _bind_unknown(
        self, out: torch.Tensor, operator: Any, inputs: list[torch.Tensor], fault: str, writes: bool
    ) -> None:
        """What follows from no token is kept as its values. The rest is refused if the logits need it."""
        read = tuple(map(self.node_of, inputs))
        node = Node("unknown", read, tuple(out.shape), nodes.FLOAT, {"fault": fault})
        if not any(x.reads_tokens for x in read) and torch.Tag.nondeterministic_seeded not in operator.tags:
            node = nodes.constant(out.clone())
        node.place = _place()
        if writes and node.op == "constant":
            self._held(out).write(node)
        elif writes:
            self._held(out).root.node = node.on(read, self._held(out).root.node.shape)
        else:
            self.held[out] = _Held(node)

    def _held(self, tensor: torch.Tensor) -> _Held:
        if tensor not in self.held:
            node = nodes.constant(tensor)
            node.place = _place()
            self.held[tensor] = _Held(node)
        held: _Held = self.held[tensor]
        return held

    def _nodes_for(self, argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return list(map(self._nodes_for, argument))
        return self.node_of(argument) if isinstance(argument, torch.Tensor) else argument

    def _keep_constant(self, tensor: torch.Tensor) -> None:
        """A constant's node shares the tensor's memory, which is about to be written to."""
        root = self._held(tensor).root
        if root.node.op == "constant":
            root.node.options["value"] = root.node["value"].clone()

    def _translated(self, name: str, result: Any, inputs: list[Any]) -> list[Node]:
        if name not in OPERATORS:
            return []
        try:
            made = OPERATORS[name](result, *inputs)
        except NotImplementedError as error:
            if error.args:
                raise
            return []
        return [made] if isinstance(made, Node) else list(made)

    def _decomposed(self, operator: Any, arguments: Any, named: Any) -> list[Node]:
        with self:
            result = operator.decompose(*arguments, **named)
            if result is NotImplemented and operator in decomposition_table:
                result = decomposition_table[operator](*arguments, **named)
        if result is NotImplemented:
            raise NotImplementedError
        return [self.node_of(x) for x in pytree.tree_leaves(result) if isinstance(x, torch.Tensor)]

    def _bind(self, out: torch.Tensor, node: Node, inputs: list[torch.Tensor], writes: bool) -> None:
        node = nodes.cast(node, nodes.kind_of(out.dtype))
        if node.shape != tuple(out.shape):
            node = nodes.expand(node, out.shape) if out.numel() else nodes.full(out.shape, 0, node.dtype)
        place, waiting = _place(), [node]
        while waiting:
            if not (new := waiting.pop()).place and new.op != "input":
                new.place = place
                waiting += new.inputs
        base = next((x for x in inputs if out.numel() and _memory(x) == _memory(out)), None)
        if base is None:
            self.held[out] = _Held(node)
        elif _is_view(node, self.node_of(base)) and (out is not base or node.op in ("reshape", "permute")):
            self.held[out] = _Held(node, self._held(base), self.node_of(base))
        elif writes:
            self._held(base).write(node)
        elif out is not base:
            self.held[out] = _Held(node)

    def _note_branch(self, answer: float, read: list[Node]) -> None:
        self.read_by_python += read
        # A number that comes from the ids alone, such as a count of those that aren't padding, is a size.
        if not read or not (isinstance(answer, bool) or any(map(_is_lookup, nodes.ancestors(read)))):
            return
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename == __file__:
            frame = frame.f_back
        # A library's branches choose among ways to the same result, such as for a batch without padding.
        if frame and not frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
            self.branches[_place()] = answer


def _is_lookup(node: Node) -> bool:
    return node.op == "take" and not node.inputs[0].reads_tokens and node.inputs[1].reads_tokens


def _is_view(node: Node, base: Node) -> bool:
    while node is not base and node.op in ("reshape", "permute", "slice", "expand", "take"):
        node = node.inputs[0]
    return node is base


def _memory(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _place() -> str:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(_NOT_THE_MODELS):
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}" if frame else ""


def refuse_unknown(logits: Node) -> None:
    for node in nodes.ancestors([logits]):
        if node.dtype == nodes.COMPLEX:
            raise CaptureError(node.place, "it does more with complex numbers than to multiply and add them.")
        if node.op == "unknown":
            raise CaptureError(node.place, f"it uses {node['fault']}, which seqedge has no graph for.")
