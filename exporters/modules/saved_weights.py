"""A training run's weights, loaded into a module without running anything that their file holds."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from seqedge.runtime.errors import CheckpointError, first_line

State = dict[str, torch.Tensor]

_WRAPPERS = "module.", "_orig_mod."  # of DataParallel and of torch.compile
_DEEPEST = 3


class _Inert:
    """Stands in for what a checkpoint keeps beside its weights, such as the command line's arguments."""

    def __init__(self, *_: object, **__: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


class _AnyDict:
    """Stands in for a kind of dict, such as a defaultdict. PyTorch fills only the kinds that it knows."""

    def __new__(cls, *_: object) -> Any:
        return OrderedDict()


def load_weights(model: torch.nn.Module, file: Path) -> None:
    wanted = {_unwrapped(name): name for name in model.state_dict()}
    states = list(_states_in(_read(file)))
    if not states or not wanted:
        raise CheckpointError(f"{file} holds no state dict. Save one: torch.save(model.state_dict(), file).")
    # A moving average is for those who ask for it, by saving it alone.
    states.sort(key=lambda found: "ema" in found[0].lower().replace(".", "_").split("_"))
    fits = [fit for _, state in states for fit in _with_prefixes(state, wanted)]
    best = max(fits, key=lambda state: len(state.keys() & wanted.keys()))
    best = _with_tied(best, model)
    if missing := [name for name in wanted if name not in best]:
        raise CheckpointError(f"{file} lacks the weight {missing[0]}. Build the model as training did.")
    if surplus := [name for name in best if name not in wanted]:
        raise CheckpointError(
            f"{file} has the weight {surplus[0]}, and the model hasn't. Build it as training did."
        )
    for name, tensor in model.state_dict().items():
        if (saved := best[_unwrapped(name)].shape) != tensor.shape:
            raise CheckpointError(
                f"The weight {name} has shape {list(saved)} in {file}, and {list(tensor.shape)} in the "
                "model. Build the model as training did."
            )
    model.load_state_dict({wanted[name]: tensor for name, tensor in best.items()})


def _read(file: Path) -> Any:
    if not file.is_file():
        raise CheckpointError(f"There is no file {file}.")
    try:
        if file.suffix.lower() == ".safetensors":
            from safetensors.torch import load_file

            return load_file(file)
        with torch.serialization.safe_globals(_stand_ins(file)):
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # PyTorch's readers raise all kinds
        cause = first_line(error).partition(". ")[0]
        raise CheckpointError(
            f"{file} can't be read as weights alone: {cause:.150}. "
            "Save them with torch.save(model.state_dict(), file)."
        ) from error


def _stand_ins(file: Path) -> list[tuple[type, str]]:
    try:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(file)
    except ValueError:  # PyTorch's form from before 1.6 can't be listed
        return []
    return [(_AnyDict if name.lower().endswith("dict") else _Inert, name) for name in names]


def _states_in(saved: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, State]]:
    if isinstance(saved, Mapping) and depth <= _DEEPEST:
        if state := {_unwrapped(k): v for k, v in saved.items() if isinstance(k, str) and torch.is_tensor(v)}:
            yield path, state
        for key, value in saved.items():
            yield from _states_in(value, f"{path}.{key}", depth + 1)


def _with_tied(state: State, model: torch.nn.Module) -> State:
    """A safetensors file holds a tied weight under one of its names alone."""
    weights = {_unwrapped(name): x for name, x in model.named_parameters(remove_duplicate=False)}
    saved = {x: state[name] for name, x in weights.items() if name in state}
    return {name: saved[x] for name, x in weights.items() if x in saved} | state


def _unwrapped(name: str) -> str:
    return ".".join(part for part in name.split(".") if f"{part}." not in _WRAPPERS)


def _with_prefixes(state: State, wanted: Mapping[str, str]) -> Iterator[State]:
    """The state as it is, and under other names: training, or the export, may wrap the model in another."""
    yield state
    longest, held = max(wanted, key=len), max(state, key=len)
    prefixes = sorted((name.removesuffix(longest) for name in state if name.endswith(f".{longest}")), key=len)
    for prefix in prefixes:
        yield {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}
    for prefix in (name.removesuffix(held) for name in wanted if name.endswith(f".{held}")):
        yield {prefix + name: tensor for name, tensor in state.items()}
