"""Parquet. The output has the input's types, metadata, compression and row groups."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from seqedge.formats.streamed import CHUNK_CHARACTERS, CHUNK_ROWS, Chunk
from seqedge.formats.tables.arrow import ArrowColumns, empty_batch
from seqedge.formats.tables.table import Columns
from seqedge.runtime.errors import InputError, first_line

_BUFFER_BYTES = 1 << 20
_LARGEST_ROW_GROUP = 64 << 20  # bytes; a row group is held in memory until it is written
_PROBED_ROWS = 8
# The codecs that pyarrow writes under another name, or not at all.
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "LZO": "SNAPPY", "UNKNOWN": "SNAPPY"}


class ParquetTable:
    def __init__(self, file: BinaryIO, name: str, columns: Columns, *, is_compressed: bool = False) -> None:
        """A file that `is_compressed` as a whole is read in order, as each step back starts it again."""
        self._name = name
        with self._reading():
            self._file = _opened(file, 0 if is_compressed else _BUFFER_BYTES)
            self._schema, metadata = self._file.schema_arrow, self._file.metadata
        self._groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        self._columns = ArrowColumns(self._schema, columns, name)
        self.rows: int = metadata.num_rows

    def chunks(self) -> Iterator[Chunk]:
        number = 1
        for batch in self._batches():
            with self._reading():
                cells = self._columns.cells(batch, number)
            yield Chunk(len(batch), cells, partial(self._columns.fill, batch))
            number += len(batch)

    def write(self, filled: Iterable[Any], file: BinaryIO) -> None:
        schema = self._columns.fill(empty_batch(self._schema), []).schema
        ends = set(accumulate(group.num_rows for group in self._groups))
        waiting, rows, size = [], 0, 0
        with pq.ParquetWriter(file, schema, **self._settings()) as writer:
            for batch in filled:
                waiting.append(batch)
                rows, size = rows + len(batch), size + batch.nbytes
                if rows in ends or size >= _LARGEST_ROW_GROUP:
                    group = pa.Table.from_batches(waiting, schema)
                    writer.write_table(group, row_group_size=len(group))
                    waiting, size = [], 0

    def _batches(self) -> Iterator[Any]:
        """A value that repeats is stored once, so a row's size is also measured on the rows before it."""
        with self._reading():
            last = next(self._file.iter_batches(_PROBED_ROWS, use_threads=False), None)
            for index, group in enumerate(self._groups):
                most = min(_rows_in_chunk(group.num_rows, group.total_byte_size), _rows_like(last))
                for last in filter(len, self._file.iter_batches(most, [index], use_threads=False)):
                    yield last

    def _settings(self) -> dict[str, object]:
        codec = self._groups[0].column(0).compression if self._groups else "SNAPPY"
        decimals = {
            column.physical_type for column in self._file.schema if column.converted_type == "DECIMAL"
        }
        return {
            "compression": _CODECS.get(codec, codec),
            "use_deprecated_int96_timestamps": bool(_int96_paths(self._file)),
            "store_decimal_as_integer": bool(decimals & {"INT32", "INT64"}),
        }

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(f"{self._name} isn't a sound Parquet file: {first_line(error)}") from None


def _opened(file: BinaryIO, buffer_size: int) -> Any:
    """pyarrow reads INT96 times as nanoseconds, in which a date such as 9999-12-31 silently overflows."""
    opening = partial(pq.ParquetFile, file, buffer_size=buffer_size, pre_buffer=False)
    fine = opening()
    if not (paths := _int96_paths(fine)):
        return fine
    coarse = opening(coerce_int96_timestamp_unit="us")
    in_nanoseconds = fine.read_row_groups([], paths).schema
    for batch in coarse.iter_batches(columns=paths, use_threads=False):
        try:
            batch.cast(in_nanoseconds)
        except pa.ArrowInvalid:
            return coarse
    return fine


def _int96_paths(file: Any) -> list[str]:
    """The columns of times as Spark and Hive write them."""
    return [column.path for column in file.schema if column.physical_type == "INT96"]


def _rows_like(batch: Any) -> int:
    """A column of categories counts for nothing, as its size is that of all categories."""
    if batch is None:
        return CHUNK_ROWS
    sizes = (column.nbytes for column in batch.columns if not pa.types.is_dictionary(column.type))
    return _rows_in_chunk(len(batch), sum(sizes))


def _rows_in_chunk(rows: int, size: int) -> int:
    return min(max(CHUNK_CHARACTERS * rows // max(size, 1), 1), CHUNK_ROWS)
