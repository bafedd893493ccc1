import codecs
import csv
import io

import pytest
from fake_models import FakeModel, rot13
from hypothesis import given, settings
from hypothesis import strategies as st
from table_doubles import translated, translator_with

from seqedge import translate_file
from seqedge.io import streams
from seqedge.runtime.errors import InputError, UsageError
from seqedge.translator import translator_for

GO, STAY = "Go home.", "Stay here, please."
TB, FGNL = rot13(GO), rot13(STAY)

# Each has {go} and {stay} in its column, and must come out the same with their translations there.
TABLES = {
    "clean": 'id,text,note\n007,{go},Keep me.\n008,"{stay}",1.50\n',
    "no last line end": "id,text\n1,{go}",
    "CRLF": 'id,text\r\n1,{go}\r\n2,"{stay}"\r\n',
    "mixed line ends": "id,text\r\n1,{go}\n2,{go}\r3,{go}\r\n",
    "all quoted": '"id","text"\n"1","{go}"\n"2",""\n',
    "semicolons": "id;text;price\n1;{stay};1,50\n2;{stay};2,50\n",
    "tabs": "id\ttext\n1\t{stay}\n",
    "bars": "id|text\n1|{stay}\n",
    "declared separator": "sep=^\nid^text\n1^{stay}\n",
    "other case and spaces": 'ID, Text \n1, "{stay}"\n2, {go}\n',
    "empty rows": "\n;;\nid;text;n\n1;{go};2\n;;\n\n2;{go};3\n;;\n",
    "title": 'Reviews, spring\n"Exported ""today"""\n\nid;text;n\n1;{go};2\n2;{go};3\n',
    "title that is the name": "Text;;\n;;\nid;text;n\n1;{go};2\n",
    "unpadded title that is the name": "Text\nid,text\n1,{go}\n",
    "title and date": "Text;Spring 2024;;\nid;text;n;m\nab;{go};2;3\n",
    "the name in a note": "Column;text;\nLanguage;English;\n;;\nid;text;n\nab;{go};2\n",
    "declared separator for one column": "sep=;\ntext\n{stay}\n",
    "a block without its empty cells": "id,text,note\n1,{go},\n2,{go},x\n3,{go}\n4,{go}\n5,{go}\n",
    "formulas with names": "id,text\n1,=price*tax\n2,=Table1[Price]\n3,=[@Price]*2\n4,{go}\n",
    "bare names": "id,text\n1,=Revenue-Costs\n2,= Price / Units\n3,=Total\n4,=Net+SUM(A:A)\n5,{go}\n",
    "comments": "# one, two\n# a, b\n# c, d\n# e, f\nid,text\n1,{go}\n",
    "margin": ",,\n,id,text\n,1,{go}\n",
    "index": ",text\n0,{go}\n",
    "separator after each row": "id,text\n1,{go},\n2,{go},\n",
    "empty cells left out": "id,text,note\n1,{go}\n2,{go}\n3,{go},x\n4,{go}\n",
    "one column": 'text\n{go}\n\n"{stay}"\n',
    "one column without quotes": "text\n{stay}\n{go}\n",
    "several lines": 'id,text,note\n1,"{go}\r\n\r\n{stay}","a\nb"\n2,{go},c\n',
    "lines that look like rows": 'id,text\n1,"{go}\n{stay}"\n',
    "missing values": "id,text\n1,\n2,NULL\n3,NA\n4,\\N\n5,  \n6,0012\n7,{go}\n",
    "formulas": 'id,text\n1,"=IF(A1,""Good day"")"\n2,="007"\n3,{go}\n',
    "padding of a fixed-width export": "id,text,code\n1,{go},AB\0\n2,{go},ABC\n",
    "only a header": "id,text\n",
    "nothing": "",
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_only_the_columns_text_changes(tmp_path, caplog, table):
    output = translated(tmp_path, "a.csv", table.format(go=GO, stay=STAY))
    assert output.decode() == table.format(go=TB, stay=FGNL)
    assert not caplog.records


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
def test_a_byte_order_mark_and_its_encoding_are_kept(tmp_path, mark, encoding):
    table = "text\tname\r\n{}\tZoë 🙂\r\n"
    output = translated(tmp_path, "a.txt", mark + table.format(GO).encode(encoding))
    assert output == mark + table.format(TB).encode(encoding)


def test_a_code_page_becomes_utf8_with_the_mark_that_excel_needs(tmp_path):
    output = translated(tmp_path, "a.csv", f"text;name\r\n{GO};Zoë\r\n".encode("cp1252"))
    assert output == f"text;name\r\n{TB};Zoë\r\n".encode("utf-8-sig")


_TEXT = st.lists(st.sampled_from([GO, STAY, '"', ";", ",", "\n", "\r\n", " ", "é", "7"]), max_size=4).map(
    " ".join
)


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.lists(st.tuples(_TEXT, _TEXT, _TEXT), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_the_csv_module_reads_back_the_translations(tmp_path_factory, rows, separator, quoting, adds):
    def behaviour(text):
        return rot13(text).replace(" ", '; "a", ', 1)

    text = io.StringIO(newline="")
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("a", "text", "b"), *rows])
    output = translated(tmp_path_factory.mktemp("t"), "a.csv", text.getvalue(), behaviour, add_columns=adds)
    _, *read = csv.reader(io.StringIO(output.decode(), newline=""), delimiter=separator, strict=True)
    results = translator_with(behaviour).translate([row[1] for row in rows], source="en")
    for row, result, found in zip(rows, results, read, strict=True):
        if adds:
            assert (found[:4], len(found)) == ([*row, result.text if row[1].strip() else ""], 6)
        else:
            assert found == [row[0], result.text, row[2]]


def test_a_bad_row_is_reported_by_its_number_and_kept(tmp_path, caplog):
    table = (
        'id,text,n\n1,"{go}\n{go}",5\n2,One, two,5\n3,"Never closed,5\n4,"{stay}",5\n5,Short\n'
        '6,"Said "so",5\n7,{go},5\n8,"Cut off'
    )
    output = translated(tmp_path, "a.csv", table.format(go=GO, stay=STAY))
    assert output.decode() == table.format(go=TB, stay=FGNL)
    assert [message.split(": ", 1)[1] for message in caplog.messages] == [
        "row 3 is kept as it is: it has 4 cells, not 3",
        "row 4 is kept as it is: its quotes don't pair up",
        "row 6 is kept as it is: it has 2 cells, not 3",
        "row 7 is kept as it is: its quotes don't pair up",
        "row 9 is kept as it is: its quotes don't pair up",
    ]


@pytest.mark.slow
def test_a_quote_that_stays_open_for_too_many_lines_is_a_bad_row(tmp_path, caplog):
    table = 'id,text\n1,"Open' + "\n" * 100_001 + '"\n2,{}\n'
    assert translated(tmp_path, "a.csv", table.format(GO)).decode() == table.format(TB)
    assert "row 2 is kept as it is: its quotes don't pair up" in caplog.text


def test_a_stray_byte_spoils_only_its_own_cell(tmp_path, caplog):
    table = "name,text\nZoë Müller Łódź,%s\n".encode() + b"\xff,%s\nc,Bad \xff byte.\n"
    assert translated(tmp_path, "a.csv", table % ((GO.encode(),) * 2)) == table % ((TB.encode(),) * 2)
    assert "row 4 is kept as it is: it holds bytes that aren't UTF-8" in caplog.text


def test_quotes_in_a_corpus_with_tabs_are_text(tmp_path):
    table = 'id\ttext\n1\t"{go}\n2\t{stay}\n3\t{go}"\n4\t"{go}" {stay}\n'
    output = translated(tmp_path, "a.tsv", table.format(go=GO, stay=STAY))
    assert output.decode() == table.format(go=TB, stay=FGNL)


@pytest.mark.parametrize(
    ("source", "translation", "written"),
    [
        ("Equal to two", "=zwei", "'=zwei"),
        ("Plus points", "+Punkte", "'+Punkte"),
        ("Minus points", "-Punkte", "'-Punkte"),
        ("At home", "@Hause", "'@Hause"),
        ("=good product", "=gutes Produkt", "'=gutes Produkt"),
        ("-good product", "-gutes(Produkt)", "'-gutes(Produkt)"),
        (" -good product", "-gutes Produkt", "'-gutes Produkt"),
        ("- good product", "- gutes Produkt", "- gutes Produkt"),
        ("@anna good product", "@anna gutes Produkt", "@anna gutes Produkt"),
    ],
)
@pytest.mark.parametrize("adds", [False, True])
def test_a_translation_never_becomes_a_formula(tmp_path, source, translation, written, adds):
    table = f"id,text\n1,{source}\n"
    output = translated(tmp_path, "a.csv", table, lambda _: translation, raw=True, add_columns=adds)
    assert output.decode().splitlines()[1].split(",")[1 + adds] == written


def test_columns_are_added_with_flags_and_confidence(tmp_path):
    table = f"Title;;\nid;Text;Head\n1;{GO};We have 5 dogs.\n\n2;;\n"
    output = translated(
        tmp_path,
        "a.csv",
        table,
        lambda text: "" if "dogs" in text else TB,
        column=["head", "text"],
        add_columns=True,
    )
    title, header, row, blank, empty = (line.split(";") for line in output.decode().splitlines())
    assert header[3:] == [
        f"{name}_de{end}" for name in ("Text", "Head") for end in ("", "_flags", "_confidence")
    ]
    assert row[:7] == ["1", GO, "We have 5 dogs.", TB, "", "0.6065", "We have 5 dogs."]
    assert "source_kept" in row[7].split()
    assert (title, blank, empty) == (["Title", "", ""], [""], ["2", *[""] * 8])


def test_an_empty_row_sets_the_header_apart_from_many_notes(tmp_path, caplog):
    table = "Report;Reviews\nAuthor;Ann\nDate;today\nPlace;Rome\n;\nid;text\n1;{}\n"
    assert translated(tmp_path, "a.csv", table.format(GO)).decode() == table.format(TB)
    assert "row 6 is taken for the header" in caplog.text


def test_a_number_is_a_name_in_the_header_that_pandas_makes_up(tmp_path):
    assert translated(tmp_path, "a.csv", f"0,1\n{GO},{GO}\n", column="1").decode() == f"0,1\n{GO},{TB}\n"


def test_a_number_names_a_column_of_a_file_without_a_header(tmp_path):
    assert translated(tmp_path, "a.tsv", f"{GO}\t{GO}\n" * 2, column="2").decode() == f"{GO}\t{TB}\n" * 2
    assert translated(tmp_path, "a.csv", f"1,{GO}\n2,{GO}\n", column="2").decode() == f"1,{TB}\n2,{TB}\n"
    assert (
        translated(tmp_path, "a.csv", f"{GO}\n", column="1", add_columns=True).decode()
        == f"{GO},{TB},,0.6065\n"
    )


@pytest.mark.parametrize(
    ("table", "options", "error", "message"),
    [
        ("Report;;\nid;Text;n\n1;a;2\n", {"column": ()}, UsageError, "columns are: id, Text, n"),
        ("id,body\n1,a\n", {}, InputError, "no column of text called 'text'. Its columns are: id, body"),
        ("id,kind\n1,a\n2,a\n3,a\n4,text\n5,a\n", {}, InputError, "no column of text called"),
        ("Text,TEXT\na,b\n", {}, InputError, "several columns called"),
        ("text,Text_de\na,b\n", {"add_columns": True}, InputError, "already has a column text_de"),
    ],
)
def test_a_column_that_cannot_be_settled_is_an_error(tmp_path, table, options, error, message):
    with pytest.raises(error, match=message):
        translated(tmp_path, "a.csv", table, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Łęcka", "cp1250"),
        ("Dvořák", "cp1250"),
        ("Michał", "cp1250"),
        ("Şahin", "cp1254"),
        ("Bērziņš", "cp1257"),
        ("山田太郎", "shift_jis"),
        ("王伟", "gbk"),
        *((name, "cp1250") for name in ("Čapek", "Kovač", "Dvořák", "Petrović", "Erdős", "Gdańsk", "Bacău")),
        ("Yılmaz", "cp1254"),
        ("Rūta", "cp1257"),
    ],
)
def test_a_name_in_another_code_page_stops_the_job_until_the_encoding_is_given(tmp_path, name, encoding):
    data = f"name,text\n{name},{GO}\nAnn,{GO}\n".encode(encoding)
    with pytest.raises(InputError, match=r"may be in .* or in .* `encoding`"):
        translated(tmp_path, "a.csv", data)
    output = translated(tmp_path, "a.csv", data, encoding=encoding)
    assert output.decode("utf-8-sig").splitlines()[1] == f"{name},{rot13(GO)}"


def test_such_a_name_is_noticed_after_the_first_block(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 100)
    data = "name,text\n" + f"José,{GO}\n" * 50 + f"Łęcka,{GO}\n"
    with pytest.raises(InputError, match="cp1250"):
        translated(tmp_path, "a.csv", data.encode("cp1250"))


def test_the_stop_shows_a_word_in_both_readings(tmp_path):
    with pytest.raises(InputError, match="cp1252 or in cp1250: it holds 'Èapek' or 'Čapek'"):
        translated(tmp_path, "a.csv", f"name,text\nJosé Novák,{GO}\nČapek,{GO}\n".encode("cp1250"))


@pytest.mark.parametrize(
    "name",
    [
        "Genève",
        "Genève Liège " * 20,
        "Tromsø",
        "Niccolò",
        "Côte d’Azur",
        "Muñoz",
        "François",
        "Søren",
        "Crème",
        "£5",
        "20 m²",
        "O’Neill – “Jo”",
    ],
)
def test_western_names_need_no_encoding(tmp_path, name):
    output = translated(tmp_path, "a.csv", f"name,text\n{name},{GO}\n".encode("cp1252"))
    assert output.decode("utf-8-sig").splitlines()[1] == f"{name},{rot13(GO)}"


def test_without_a_source_the_models_own_language_gives_the_code_page(tmp_path):
    (tmp_path / "a.csv").write_bytes("name,text\nŁęcka,Dom.\n".encode("cp1250"))
    polish = translator_for(FakeModel(source="pl", target="en"))
    translate_file(polish, tmp_path / "a.csv", tmp_path / "b.csv", column="text")
    assert (tmp_path / "b.csv").read_text("utf-8-sig") == "name,text\nŁęcka,Qbz.\n"
