"""Translates the columns of batches in memory: for Ray Data, pandas, Hugging Face datasets and Arrow."""

import logging
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import isnan
from numbers import Real
from typing import Any, Unpack

from seqedge.formats.streamed import CHUNK_ROWS
from seqedge.formats.tables.table import Columns, added_values, ambiguous, matching, not_found
from seqedge.io.streams import hash_file
from seqedge.jobs.actors import ShippedModel
from seqedge.jobs.windows import Window, WindowTranslator
from seqedge.models.loading import LoadArguments, LoadOptions, ModelName, model_identity
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.results import Translation
from seqedge.translation.options import TranslateArguments, TranslateOptions
from seqedge.translation.texts import checked_text, windows
from seqedge.translator import Translator

_NAME = "The batch"


class ColumnArguments(LoadArguments, TranslateArguments):
    """The fields of `LoadOptions` and of `TranslateOptions`, as keywords."""


class ColumnTranslator:
    """Takes a batch of rows, and returns a new one of the same type with its columns translated.

    A batch is a pandas frame, an Arrow table, or a mapping of names to lists or arrays. The class is an
    actor for Ray's `map_batches`, and an instance is a function for `datasets.Dataset.map`.

    `model` is what `Translator` takes, or a `Translator`, or the result of `ship_model`. It is loaded at the
    first batch, in a Ray actor on the cores that Ray gave it. `column` and `add_columns` are as for
    `translate_file`, and the other keywords are the fields of `LoadOptions` and `TranslateOptions`.
    """

    def __init__(
        self,
        model: ModelName | Translator | ShippedModel | None = None,
        *,
        column: str | Sequence[str],
        add_columns: bool = False,
        **keywords: Unpack[ColumnArguments],
    ) -> None:
        # Not `LoadOptions` yet, as those check the device, and a copy may load the model on another machine.
        given: dict[str, Any] = dict(keywords)
        self._loading = {name: given.pop(name) for name in LoadArguments.__annotations__ if name in given}
        self._model, self._options = model, TranslateOptions(**given)
        if self._options.search().decoding.n_best:
            raise UsageError("`n_best` is for plain text. A cell has room for one translation.")
        self._columns = Columns.of(column, add_columns, self._options.target)

    def __call__(self, batch: Any) -> Any:
        arrow, pandas = sys.modules.get("pyarrow"), sys.modules.get("pandas")
        if _is_untouched_view(batch):  # its table has the exact types
            batch = batch.pa_table
        if arrow and isinstance(batch, arrow.Table | arrow.RecordBatch):
            return self._arrow(batch)
        if pandas and isinstance(batch, pandas.DataFrame):
            return self._frame(batch)
        if isinstance(batch, Mapping):
            return self._mapping(batch)
        raise UsageError(
            f"A batch is a pandas frame, an Arrow table or a mapping, not {type(batch).__name__}."
        )

    def __getstate__(self) -> dict[str, Any]:
        """A copy loads its own model. `datasets` keys its cache by this state, so it tells models apart."""
        state = {name: value for name, value in vars(self).items() if name != "_cells"}
        state["_file_hashes"] = [hash_file(path) for path in self._options.files.values() if path.is_file()]
        if not isinstance(self._model, Translator | ShippedModel):
            state["_identity"] = model_identity(self._model)
        return state

    @cached_property
    def _cells(self) -> WindowTranslator:
        model = self._model.unpack() if isinstance(self._model, ShippedModel) else self._model
        if not isinstance(model, Translator):
            loading = LoadOptions(**self._loading)
            model = Translator(model, loading, threads=loading.threads or _cores_from_ray())
        return WindowTranslator(model, self._options)

    def _translate(self, texts: list[str]) -> list[Translation]:
        """Where no language is named, the first texts settle it, as they do for `Translator.translate`."""
        cut = windows(map(checked_text, texts), len, CHUNK_ROWS)
        results = [result for some in cut for result in self._cells(Window(some, [], are_cells=True))]
        if self._columns.suffix is None and (flagged := sum(bool(result.flags) for result in results)):
            logging.getLogger("seqedge").warning(
                "%d of a batch's %d texts were flagged. `add_columns=True` shows which.", flagged, len(texts)
            )
        return results

    def _arrow(self, table: Any) -> Any:
        import pyarrow as pa

        from seqedge.formats.tables.arrow import ArrowColumns, empty_batch

        columns = ArrowColumns(table.schema, self._columns, _NAME)
        batches = [table] if isinstance(table, pa.RecordBatch) else table.combine_chunks().to_batches()
        filled = [
            columns.fill(batch, self._translate([cell.text for cell in columns.cells(batch)]))
            for batch in batches or [empty_batch(table.schema)]
        ]
        return filled[0] if isinstance(table, pa.RecordBatch) else pa.Table.from_batches(filled)

    def _frame(self, original: Any) -> Any:
        import pandas as pd

        frame = original.copy()
        for name, values in self._changes(original).items():
            kind = original[name].dtype if name in original else None
            frame[name] = pd.Series(values, frame.index, "category" if kind == "category" else kind)
        return frame

    def _mapping(self, batch: Mapping[Any, Any]) -> dict[Any, Any]:
        if any(isinstance(batch[key], str | None) for key in self._keys(batch)):
            raise UsageError("This is one row, not a batch. Use map_batches, or map with batched=True.")
        return {**batch, **self._changes(batch)}

    def _changes(self, batch: Any) -> dict[Any, list[Any]]:
        """The new values of each column that is replaced or added."""
        changes: dict[Any, list[Any]] = {}
        for key in self._keys(batch):
            values = list(batch[key])
            if any(map(_is_nested, values)):
                raise UsageError(
                    f"The column {key} holds lists or records. Give the batch as an Arrow table."
                )
            if not any(isinstance(value, str) for value in values) and any(map(_is_datum, values)):
                raise InputError(f"The column {key} holds no text.")
            results = iter(
                self._translate([str(value) for value in values if isinstance(value, str) and value])
            )
            found = [next(results) if isinstance(value, str) and value else None for value in values]
            if self._columns.suffix is None:
                changes[key] = [
                    result.text if result else value for result, value in zip(found, values, strict=True)
                ]
                continue
            rows = [
                added_values(result) if result else ("" if isinstance(value, str) else None, "", float("nan"))
                for result, value in zip(found, values, strict=True)
            ]
            for index, name in enumerate(self._columns.added_to(str(key), list(map(str, batch)), _NAME)):
                changes[name] = [row[index] for row in rows]
        return changes

    def _keys(self, batch: Any) -> list[Any]:
        keys, chosen = list(batch), {}
        names = list(map(str, keys))
        for name in self._columns.names or [None]:
            if name is None or not (positions := matching(name, names)):
                hint = " A dotted path needs the batch as an Arrow table." if "." in (name or "") else ""
                raise not_found(_NAME, name, names, hint)
            if len(positions) > 1:
                raise ambiguous(_NAME, name)
            chosen[positions[0]] = keys[positions[0]]
        return list(chosen.values())


def _is_untouched_view(batch: Any) -> bool:
    """`datasets` gives a view of an Arrow table. The table doesn't show what a caller has set in the view."""
    return (
        isinstance(batch, Mapping)
        and hasattr(batch, "pa_table")
        and getattr(batch, "keys_to_format", None) == set(batch) == set(batch.pa_table.column_names)
    )


def _is_datum(value: Any) -> bool:
    """Whether a value is neither text nor missing."""
    return isinstance(value, bytes) or (isinstance(value, Real) and not isnan(value))


def _is_nested(value: object) -> bool:
    return isinstance(value, list | tuple | Mapping) or getattr(value, "ndim", 0) > 0


def _cores_from_ray() -> int | None:
    ray = sys.modules.get("ray")
    if ray is None or not ray.is_initialized() or not (context := ray.get_runtime_context()).get_actor_id():
        return None
    return max(int(context.get_assigned_resources().get("CPU", 1)), 1)
