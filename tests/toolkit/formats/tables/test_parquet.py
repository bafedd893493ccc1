import datetime
import decimal
import gzip
import io

import numpy as np
import pytest
from fake_models import rot13
from table_doubles import sentences, translated

from seqedge.formats.tables.table import Columns
from seqedge.runtime.errors import InputError, UsageError

pytestmark = pytest.mark.slow  # pyarrow loads pandas

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

GO = "Go home."
TB = rot13(GO)


def parquet(table, **settings):
    file = io.BytesIO()
    pq.write_table(table, file, **settings)
    return file.getvalue()


def read(data):
    return pq.read_table(io.BytesIO(data))


def mixed(text):
    record = pa.struct(
        [pa.field("n", pa.int8(), nullable=False), pa.field("en", pa.string(), nullable=False)]
    )
    columns = {
        "Text": pa.array([text, None, ""]),
        "large": pa.array([None, text, text], pa.large_string()),
        "kind": pa.array([text, None, text], pa.dictionary(pa.int8(), pa.string())),
        "list": pa.array([[text, None], None, []]),
        "pair": pa.array([None, {"n": 1, "en": text}, {"n": 2, "en": ""}], record),
        "turns": pa.array([[{"who": "user", "say": text}, None], [], [{"who": "Stay.", "say": text}]]),
        "none": pa.nulls(3),
        "zip": ["007", "0", None],
        "price": [decimal.Decimal("1.10"), None, decimal.Decimal("0.00")],
        "time": pa.array([1, 2, None], pa.timestamp("ns", "Europe/Paris")),
        "day": [datetime.date(2020, 2, 29), None, None],
    }
    return pa.table(columns, metadata={"licence": "CC0"})


CHOSEN = ["text", "large", "kind", "list", "pair.en", "turns.say", "none"]


def test_types_metadata_and_other_columns_are_kept(tmp_path):
    output = read(translated(tmp_path, "a.parquet", parquet(mixed(GO)), column=CHOSEN))
    assert output.equals(read(parquet(mixed(TB))), check_metadata=True)


def test_columns_are_added_beside_their_source(tmp_path):
    output = read(translated(tmp_path, "a.parquet", parquet(mixed(GO)), column=CHOSEN, add_columns=True))
    first, second, third = output.to_pylist()
    assert [first[f"Text{end}"] for end in ("", "_de", "_de_flags", "_de_confidence")] == [GO, TB, "", 0.6065]
    assert (second["Text_de"], third["Text_de"], third["Text_de_confidence"]) == (None, "", None)
    assert (first["list_de"], second["list_de"], third["list_de"]) == ([TB, None], None, [])
    assert (first["pair"], second["pair"]["en_de"], third["turns"][0]["say_de"]) == (None, TB, TB)


def test_row_groups_and_compression_are_kept(tmp_path):
    texts = sentences(5) * 500
    data = parquet(pa.table({"text": [[text] for text in texts]}), row_group_size=1100, compression="zstd")
    file = pq.ParquetFile(io.BytesIO(translated(tmp_path, "a.parquet", data)))
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    assert [(group.num_rows, group.column(0).compression) for group in groups] == [
        (rows, "ZSTD") for rows in (1100, 1100, 300)
    ]
    assert file.read()["text"].to_pylist() == [[rot13(text)] for text in texts]


@pytest.mark.parametrize(
    ("time", "unit"),
    [(datetime.datetime(9999, 12, 31), "us"), (datetime.datetime(1, 1, 1), "us"), (1_000_000_001, "ns")],
)
def test_the_times_and_decimals_of_spark_are_kept(tmp_path, time, unit):
    times = pa.array([[None, time]], pa.list_(pa.timestamp(unit)))
    table = pa.table({"text": [GO], "times": times, "price": [decimal.Decimal("1.10")]})
    data = parquet(
        table, use_deprecated_int96_timestamps=True, store_decimal_as_integer=True, store_schema=False
    )
    file = pq.ParquetFile(
        io.BytesIO(translated(tmp_path, "a.parquet", data)), coerce_int96_timestamp_unit=unit
    )
    assert file.read().drop("text").equals(table.drop("text"))
    assert [column.physical_type for column in file.schema] == ["BYTE_ARRAY", "INT96", "INT32"]


def test_a_column_of_tensors_is_kept(tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2, 2)))
    output = read(translated(tmp_path, "a.parquet", parquet(pa.table({"text": [GO], "x": tensors}))))
    assert output.equals(pa.table({"text": [TB], "x": tensors}))


def test_a_large_value_that_is_stored_once_is_read_in_small_chunks():
    from seqedge.formats.tables.parquet import ParquetTable

    pages = pa.DictionaryArray.from_arrays([0] * 100, ["x" * 200_000])
    data = parquet(pa.table({"text": [GO] * 100, "page": pages}), store_schema=False)
    table = ParquetTable(io.BytesIO(data), "a.parquet", Columns(("text",)))
    assert [chunk.rows for chunk in table.chunks()] == [39, 39, 22]


def test_a_table_without_rows_keeps_its_schema(tmp_path):
    empty = read(parquet(mixed(GO).slice(0, 0)))
    assert read(translated(tmp_path, "a.parquet", parquet(empty), column=CHOSEN)).equals(empty)


def test_a_name_with_gz_is_compressed_as_the_input_was(tmp_path):
    data = parquet(pa.table({"text": [GO]}), compression="gzip")
    assert read(translated(tmp_path, "a.parquet.gz", data)).to_pydict() == {"text": [TB]}
    output = translated(tmp_path, "a.parquet.gz", gzip.compress(data))
    assert read(gzip.decompress(output)).to_pydict() == {"text": [TB]}


def test_what_is_not_a_column_of_text_is_an_error(tmp_path):
    data = parquet(mixed(GO))
    with pytest.raises(
        UsageError, match=r"are: Text, large, kind, list, pair\.en, turns\.who, turns\.say, none, zip\."
    ):
        translated(tmp_path, "a.parquet", data, column=())
    with pytest.raises(InputError, match="no column of text called 'price'"):
        translated(tmp_path, "a.parquet", data, column="price")
    with pytest.raises(InputError, match="isn't a sound Parquet file"):
        translated(tmp_path, "a.parquet", data[:-20])
