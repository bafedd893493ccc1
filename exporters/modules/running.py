"""Running a user's modules: for inference, with their failures named, and leaving them as they were."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from seqedge.runtime.errors import CheckpointError, UsageError, first_line

SHORTEST_LIMIT = 4  # the checks need a few different lengths


def module_of(part: Any, name: str) -> torch.nn.Module:
    module = getattr(part, "__self__", part)
    if not isinstance(module, torch.nn.Module):
        raise UsageError(f"{name} must be a torch.nn.Module or a method of one, not {type(part).__name__}.")
    return module


@contextmanager
def evaluating(*roots: torch.nn.Module) -> Iterator[None]:
    modules = {module for root in roots for module in root.modules()}
    # Besides the mode, a call may change a table that grows on demand, or keep what autograd can't use.
    holders = [x for module in modules for x in (vars(module), *vars(module).values()) if type(x) is dict]
    contents = [dict(holder) for holder in holders]
    for root in roots:
        _refuse_unfit(root)
    is_compiled = any(hasattr(module, "_orig_mod") or module._compiled_call_impl for module in modules)
    uncompiled = torch.compiler.set_stance("force_eager") if is_compiled else nullcontext()
    fused = torch.backends.mha.get_fastpath_enabled()
    # The fused kernel has no ONNX form, and it skips whatever a subclass of its layer adds.
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        for root in roots:
            root.eval()
        with torch.no_grad(), torch.random.fork_rng([]), warnings.catch_warnings(action="ignore"), uncompiled:
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fused)
        for holder, content in zip(holders, contents, strict=True):
            holder.clear()
            holder.update(content)


def call(name: str, function: Callable[..., Any], tokens: torch.Tensor, *others: Any) -> Any:
    try:
        return function(tokens, *others)
    except Exception as error:  # the user's own code
        raise CheckpointError(
            f"{name} fails in PyTorch on token ids of shape {list(tokens.shape)}: {named_error(error)}"
        ) from error


def checked_logits(logits: Any, leading: tuple[int, ...], expected: str) -> torch.Tensor:
    if not isinstance(logits, torch.Tensor) or logits.shape[:-1] != leading or not logits.is_floating_point():
        sizes = ", ".join(map(str, leading))
        raise CheckpointError(f"{expected}, here [{sizes}, vocabulary], not {described(logits)}.")
    return logits


def described(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"a tensor of shape {list(value.shape)}"
    kind = type(value).__name__
    return f"a {kind} of {len(value)}" if isinstance(value, tuple | list) else f"a value of type {kind}"


def named_error(error: BaseException) -> str:
    cause = first_line(error)
    return f"{type(error).__name__}: {cause:.200}"


def runs(attempt: Callable[..., object], *arguments: object) -> bool:
    try:
        attempt(*arguments)
    except CheckpointError:
        return False
    return True


def longest_that_runs(attempt: Callable[[int], object], most: int) -> int:
    """A table of positions, say, ends where only the user's code knows."""
    low = min(SHORTEST_LIMIT, most)
    attempt(low)
    if runs(attempt, most):
        return most
    while most - low > 1:
        middle = (low + most) // 2
        low, most = (middle, most) if runs(attempt, middle) else (low, middle)
    return low


def _refuse_unfit(root: torch.nn.Module) -> None:
    for name, tensor in root.named_parameters():
        if torch.nn.parameter.is_lazy(tensor):
            raise CheckpointError(f"The weight {name} has no values yet. Load the trained weights first.")
        if tensor.device.type != "cpu" or (tensor.is_floating_point() and tensor.dtype != torch.float32):
            raise CheckpointError(
                f"The weight {name} is {tensor.dtype} on {tensor.device}. Export model.float().cpu()."
            )
        if tensor.isnan().any():
            raise CheckpointError(f"The weight {name} holds NaN, so the training diverged.")
    for name, module in root.named_modules():
        if isinstance(module, torch.nn.Embedding) and module.max_norm is not None:
            raise CheckpointError(
                f"The embedding {name} has max_norm, which rewrites its weights as it runs. "
                "Look up every token once, then set max_norm to None."
            )
