import csv
import io
import json
import re

import openpyxl
import pytest
from document_doubles import SYNTAX
from fake_models import FakeModel, rot13
from hypothesis import given, settings
from hypothesis import strategies as st
from table_doubles import translated

from seqedge import ColumnTranslator, translate_file
from seqedge.formats.tables.cells import translate_cells
from seqedge.runtime.results import MarkedTranslation, Translation
from seqedge.translator import translator_for

# What stands in «» is translated, and all else must stay.
CELLS = {
    "JSON list": '["«Go home.»","«Stay here.»"]',
    "JSON object": '{"title": "«Go home.»", "stars": 4, "url": "https://a.example/x"}',
    "chat": '[{"role": "user", "content": "«hello»"}, {"from": "Human", "value": "«Go home.»"}]',
    "record": '{"finish_reason": "stop", "itemType": "Book", "type": "«A red house»", "tags": ["«red»"]}',
    "tool call": '{"function": {"name": "search", "arguments": "{\\"city\\": \\"Bath\\"}"}, "a": "«Go.»"}',
    "Python list": "['«Go home.»', '«Stay here.»']",
    "fence": "«Use a loop:»\n\n```python\nfor item in items:\n    print(item)\n```",
    "inline code": "«Call» `print(item)` «and read» [«the guide»](docs/user-guide.md).",
    "heading": "# «Our rooms»\n\n«Go home.»",
    "bare code": "«Use a loop:»\n\nfor item in items:\n    print(item)",
    "bare CSS": "p { color: red; }",
    "style": "<style>\np {\n  color: red;\n}\n</style>\n<p>«The room was» <b>«very»</b> «clean.»</p>",
    "attributes": '<img src="a.png" alt="«A red house»" class="big picture"> «Go home.»',
    "bare signs": "«Nice room»<br>«Bed & board»",
    "no code": "«import duties»",
}


def in_csv(folder, text):
    table = io.StringIO(newline="")
    csv.writer(table).writerows([("id", "text"), (1, text)])
    output = translated(folder, "a.csv", table.getvalue()).decode()
    return list(csv.reader(io.StringIO(output, newline="")))[1][1]


def in_json_lines(folder, text):
    return json.loads(translated(folder, "a.jsonl", json.dumps({"text": text}) + "\n"))["text"]


def in_a_batch(_, text):
    return ColumnTranslator(translator_for(FakeModel()), column="text")({"text": [text]})["text"][0]


def in_a_workbook(folder, text):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = text
    workbook.save(folder / "a.xlsx")
    translate_file(translator_for(FakeModel()), folder / "a.xlsx", folder / "b.xlsx")
    return openpyxl.load_workbook(folder / "b.xlsx").active["A1"].value


@pytest.mark.parametrize("translate", [in_csv, in_json_lines, in_a_batch, in_a_workbook])
@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
def test_only_the_prose_of_a_cell_is_translated(tmp_path, translate, cell):
    expected = re.sub("«(.*?)»", lambda match: rot13(match[1]), cell)
    assert translate(tmp_path, re.sub("[«»]", "", cell)) == expected


@pytest.mark.parametrize(
    ("cell", "sentences"),
    [
        ("The room was very\nclean.", ["The room was very clean."]),
        ("We had dinner with\r\nMaria.\r\n\r\nGo home.", ["We had dinner with Maria.", "Go home."]),
        ("Great hotel\nThe staff were\nkind.", ["Great hotel", "The staff were kind."]),
        ("apples\npears", ["apples", "pears"]),
    ],
)
def test_a_wrapped_sentence_is_translated_whole_and_keeps_its_lines(cell, sentences):
    model = FakeModel()
    assert ColumnTranslator(translator_for(model), column="text")({"text": [cell]})["text"] == [rot13(cell)]
    assert sorted(model.seen) == sorted(sentences)


def test_a_flag_inside_a_cell_is_the_cells():
    translator = translator_for(FakeModel(lambda text: "" if "home" in text else rot13(text)))
    cells = ["<p>Go home.</p><p>Stay here.</p>", "<p>Stay here.</p>"]
    result = ColumnTranslator(translator, column="text", add_columns=True, target="de")({"text": cells})
    assert [bool(flags) for flags in result["text_de_flags"]] == [True, False]


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*SYNTAX, "Go home.", "```", "['a b']", "x = 1;", "\r\n"]), min_size=1).map(
        "".join
    )
)
def test_a_cell_that_the_model_leaves_alone_keeps_its_words(cell):
    def same(texts):
        return [Translation(text, text) for text in texts]

    (result,) = translate_cells([cell], same, lambda segments: list(map(MarkedTranslation, segments)), "de")
    assert result.text.split() == cell.split()


def test_a_backtick_for_an_apostrophe_begins_no_code(tmp_path):
    cell = "It`s a nice hotel and it`s clean."
    assert rot13("nice hotel") in in_csv(tmp_path, cell)


def test_a_list_in_a_cell_is_its_own_context():
    cells = ['["Mon", "Tue", "Wed", "Sun"]', "Sun"]
    result = ColumnTranslator(translator_for(FakeModel()), column="text", target="de")({"text": cells})
    assert result["text"] == ['["Mo", "Di", "Mi", "So"]', rot13("Sun")]
