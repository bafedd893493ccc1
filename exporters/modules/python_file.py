"""A model that is named as FILE.py:NAME. That file is run, because the user named it."""

import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from seqedge.exporters.modules.running import named_error
from seqedge.exporters.modules.saved_weights import load_weights
from seqedge.exporters.modules.vocabulary import Vocabulary, read_vocabulary, usual_token
from seqedge.exporters.modules.whole_model import export_module
from seqedge.runtime.errors import CheckpointError, UsageError

Location = str | os.PathLike[str]

_log = logging.getLogger("seqedge")


@dataclass(frozen=True)
class PythonModel:
    """As `seqedge.export` takes it."""

    file: Path
    name: str
    weights: Location | None = None
    tokenizer: Location | None = None
    target_tokenizer: Location | None = None
    forward: str | None = None
    source_marks: str | None = None
    target_marks: str | None = None
    max_length: int | None = None

    def export(self, output: Location, languages: tuple[str | None, str | None], **defaults: Any) -> Path:
        if not self.file.is_file():
            raise CheckpointError(f"There is no file {self.file}.")
        if self.tokenizer is None:
            raise UsageError(
                "A model from a .py file needs `tokenizer`: a tokenizer.json or a SentencePiece model."
            )
        source = _marked(Vocabulary(self.tokenizer, language=languages[0]), "source", self.source_marks)
        target = Vocabulary(self.target_tokenizer or self.tokenizer, language=languages[1])
        target = _marked(target, "target", self.target_marks)
        with _imported(self.file) as code:
            model = self._model(code)
            if self.weights is None:
                _log.warning("Without `weights`, the model has the weights that %s gives it.", self.file.name)
            else:
                load_weights(model, Path(self.weights).expanduser())
            forward = partial(self._named(code, self.forward), model) if self.forward else None
            limit: dict[str, Any] = {} if self.max_length is None else {"max_length": self.max_length}
            return export_module(
                model.float().cpu(),
                output,
                source=source,
                target=target,
                forward=forward,
                **limit,
                **defaults,
            )

    def _model(self, code: ModuleType) -> torch.nn.Module:
        model = self._named(code, self.name)
        if not isinstance(model, torch.nn.Module):
            with _running(self.file, f"{self.name}()"):
                model = model()
        if not isinstance(model, torch.nn.Module):
            raise UsageError(f"{self.name}() must return a torch.nn.Module, not {type(model).__name__}.")
        return model

    def _named(self, code: ModuleType, name: str) -> Any:
        if not callable(found := getattr(code, name, None)):
            raise UsageError(f"{self.file} has no module or function {name!r}.")
        return found


@contextmanager
def _imported(file: Path) -> Iterator[ModuleType]:
    """As Python runs a script, so that it can import its neighbours, but not as `__main__`."""
    name, folder = f"seqedge_model_{file.stem}", str(file.resolve().parent)
    code = sys.modules[name] = ModuleType(name)
    code.__file__ = str(file)
    sys.path.insert(0, folder)
    try:
        with _running(file, "Importing it"):
            exec(compile(file.read_bytes(), file, "exec"), vars(code))
        yield code
    finally:
        sys.path.remove(folder)
        del sys.modules[name]


@contextmanager
def _running(file: Path, what: str) -> Iterator[None]:
    arguments, sys.argv = sys.argv, [str(file)]  # a training script may read its own
    try:
        yield
    except (Exception, SystemExit) as error:  # the user's own code
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)
        ]
        place = f"{file}:{lines[-1]}" if lines else file
        raise CheckpointError(f"{place}: {what} fails with {named_error(error)}") from error
    finally:
        sys.argv = arguments


def _marked(vocabulary: Vocabulary, role: str, marks: str | None) -> Vocabulary:
    """With the tokens around a line: the user's, the tokenizer's own, or those with the usual names."""
    if marks is not None:
        before, text, after = (part.strip() for part in marks.partition("{text}"))
        if not text or max(len(before.split()), len(after.split())) > 1:
            raise UsageError(
                f"`{role}_marks` takes one token or none on each side, as in '<s> {{text}} </s>'."
            )
        return replace(vocabulary, start=before or None, end=after or None)
    lexicon = read_vocabulary(vocabulary, "source")
    start, end = (usual_token(lexicon.ids, kind) for kind in ("start", "end"))
    if role == "source" and (lexicon.side.before or lexicon.side.after):
        return vocabulary
    if role == "target" and None in (start, end):
        raise UsageError(
            "The target's tokenizer has no start or end token of a usual name. Name them with "
            "`target_marks`, as in '<go> {text} <stop>'."
        )
    if role == "source" and (start or end):
        _log.warning(
            "Each source is given to the model as '%s'. If training put other tokens around it, or none, "
            "say so with `source_marks`.",
            " ".join(filter(None, [start, "{text}", end])),
        )
    return replace(vocabulary, start=start, end=end)
