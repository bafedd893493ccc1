import json

import pytest
from fake_models import rot13
from hypothesis import given, settings
from hypothesis import strategies as st
from table_doubles import translated

from seqedge.runtime.errors import InputError, UsageError

GO = "Go home."
TB = rot13(GO)


@pytest.mark.parametrize(
    ("column", "table"),
    [
        ("text", '\ufeff{"n":1.10,"big":1e400, "s" : "\\u00e9\\/","text" : "GO" }\r\n\r\n{"Text": "GO"}'),
        ("text", '{"text": null}\n{"text": ""}\n{"other": "Stay."}\n{"text": 7}\n{"text": "GO"}\n'),
        ("text", '{"a": {"text": "Stay."}, "b": "\\"text\\": \\"Stay.\\"", "text": "GO"}\n'),
        ("text", '{"text": ["GO", null, "GO"]}\n{"text": []}\n'),
        ("text", '{"text": "GO", "other": "a\u2028b", "n": NaN}\n'),
        ("review.BODY", '{"Review": {"title": "Stay.", "body": "GO"}}\n{"review": null}\n'),
        ("review.body", '{"review.body": "GO"}\n'),
        ("turns.say", '{"turns": [{"who": "user", "say": "GO"}, {"say": "GO"}, 3]}\n'),
        ("turns.1.say", '{"turns": [{"say": "Stay."}, {"say": "GO"}]}\n'),
        (["b", "a", "A"], '{"a": "GO", "b": "GO"}\n'),
    ],
)
def test_only_the_chosen_strings_change(tmp_path, caplog, column, table):
    output = translated(tmp_path, "a.jsonl", table.replace("GO", GO), column=column)
    assert output.decode() == table.replace("GO", TB)
    assert not caplog.records


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a"\\,:{}[] é\n', max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text('k":', max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(max_examples=30)
@given(_VALUES, _VALUES, st.booleans(), st.sampled_from([(",", ":"), (" , ", " : ")]))
def test_the_json_module_reads_back_added_columns(tmp_path_factory, before, after, is_ascii, separators):
    inner = {"x": before, "text": f'"{GO}"\n{GO}', "y": after}
    line = json.dumps({"a": before, "in": inner, "z": after}, ensure_ascii=is_ascii, separators=separators)
    output = translated(tmp_path_factory.mktemp("t"), "a.jsonl", line, column="in.text", add_columns=True)
    added = {"text_de": f'"{TB}"\n{TB}', "text_de_flags": "", "text_de_confidence": 0.6065}
    assert json.loads(output) == {"a": before, "in": inner | added, "z": after}


def test_added_columns_of_a_null_are_null_and_those_of_a_list_are_lists(tmp_path):
    output = translated(tmp_path, "a.jsonl", f'{{"text":null}}\n{{"text":["{GO}",""]}}\n', add_columns=True)
    assert [list(json.loads(line).values())[1:] for line in output.splitlines()] == [
        [None, None, None],
        [[TB, ""], ["", None], [0.6065, None]],
    ]


def test_a_bad_row_is_reported_by_its_number_and_kept(tmp_path, caplog):
    rows = [
        '{"text": "Cut',
        '{"text": "GO"}',
        "[1]",
        '{"text": {"a": 1}}',
        '{"text": "\\ud83d"}',
        "[" * 100_000,
    ]
    table = "\n".join([*rows, '{"text": "GO"}'])
    assert translated(tmp_path, "a.jsonl", table.replace("GO", GO)).decode() == table.replace("GO", TB)
    assert [message.split()[2] for message in caplog.messages] == ["1", "3", "4", "5", "6"]


@pytest.mark.parametrize(
    ("name", "table", "column", "error", "message"),
    [
        ("a.jsonl", '{"id": 1, "a": {"b": [{"c": "x"}]}}\n{"d": "y"}\n', (), UsageError, "are: a.b.c, d\\."),
        ("a.json", '{"d": "x"}\n{"d": "y"}\n', (), UsageError, "are: d\\."),
        ("a.jsonl", '{"id": 1, "body": "x"}\n', "id", InputError, "no column of text called 'id'"),
        ("a.json", '[\n{"text": "x"},\n{"text": "y"}\n]\n', "text", InputError, "isn't JSON Lines"),
    ],
)
def test_a_column_that_cannot_be_found_is_an_error(tmp_path, name, table, column, error, message):
    with pytest.raises(error, match=message):
        translated(tmp_path, name, table, column=column)
