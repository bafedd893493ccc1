import io
from functools import partial

import openpyxl
import pytest
from document_doubles import HOSTILE, FakeTranslator, each_text, reversing, shouting, writing
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.formatting.rule import CellIsRule, FormulaRule
from openpyxl.styles import Alignment, Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table
from packages import (
    converted_by_libreoffice,
    needs_libreoffice,
    saved,
    translate_package,
    tree_of,
    with_part,
    with_replaced,
)

from seqedge import translate_file, translate_folder
from seqedge.runtime.errors import InputError

translate = partial(translate_package, "xlsx")
SHEET = "xl/worksheets/sheet1.xml"
SPREADSHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
STOCK = [["item", "state", "price"], ["apple", "fresh", 2], ["pear", "old", 3]]


def book(*rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def opened(data, **options):
    return openpyxl.load_workbook(io.BytesIO(data), **options)


def with_cells(cells):
    """A workbook whose sheet has this XML as its rows."""
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    sheet = f'<worksheet xmlns="{namespace}"><sheetData>{cells}</sheetData></worksheet>'
    return with_part(saved(book()), SHEET, sheet)


def inline(text):
    return f'<c t="inlineStr"><is><t>{text}</t></is></c>'


def kept(workbook):
    """The words of STOCK that stay in the first sheet."""
    sheet = opened(translate(workbook if isinstance(workbook, bytes) else saved(workbook))).worksheets[0]
    values = (cell.value for row in sheet["A1:C3"] for cell in row)
    return " ".join(value for value in values if isinstance(value, str) and value.islower())


def test_only_text_cells_are_translated():
    row = ["two\nLines", 1.5, True, "=B1*2", "007", "#N/A", None]
    result = opened(translate(saved(book(row)))).active
    assert [cell.value for cell in result[1]][:6] == ["TWO\nLINES", 1.5, True, "=B1*2", "007", "#N/A"]


def test_an_unchanged_translation_gives_the_same_file():
    data = saved(book(*STOCK, ["=A1"]))
    assert translate(data, FakeTranslator()) == data


def test_shared_inline_and_plain_strings_are_read_even_without_addresses():
    strings = (
        '<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si><t>one</t></si></sst>'
    )
    shared = '<c t="s"><v>0</v></c>'
    data = with_cells(f'<row>{shared}{inline("two")}</row><row><c t="str"><v>three</v></c>{shared}</row>')
    data = with_part(data, "xl/sharedStrings.xml", strings, f"{SPREADSHEET_TYPE}.sharedStrings+xml")
    translator = shouting()
    assert list(opened(translate(data, translator)).active.values) == [("ONE", "TWO"), ("THREE", "ONE")]
    assert translator.seen == ["one", "two", "three"]


def test_a_cell_whose_text_is_missing_is_refused():
    with pytest.raises(InputError, match=r"in\.xlsx: damaged: a cell of Sheet refers to a text"):
        translate(with_cells('<row><c t="s"><v>7</v></c></row>'))


def test_rich_text_follows_its_words():
    data = saved(book([CellRichText("very ", TextBlock(InlineFont(b=True), "bold"))]))
    value = opened(translate(data, reversing()), rich_text=True).active["A1"].value
    assert (value[0].text, value[0].font.b, str(value)) == ("bold", True, "bold very")


@pytest.mark.parametrize("text", ['=HYPERLINK("x")', "+A1", "-A1", "@SUM(A1)"])
def test_a_translation_never_becomes_a_formula(text):
    workbook = book(["total", 1])
    workbook.active["A1"].font = workbook.active["B1"].font = Font(bold=True)
    label, number = opened(translate(saved(workbook), writing(text))).active[1]
    assert (label.value, label.data_type, label.quotePrefix, label.font.b) == (text, "s", True, True)
    assert not number.quotePrefix


def test_model_output_is_escaped():
    data = translate(with_cells(f"<row>{inline('a_x000D_')}</row>"), writing(f"_x0041_ {HOSTILE}"))
    text = tree_of(data, SHEET).findtext(".//{*}t")
    assert text.startswith("_x005F_x0041_ <script>alert(1)</script>")
    assert text.endswith("end_x000D_")


FORMULAS = {
    "=SUM(A:C)*2+COUNTA(A1:B3)": "",
    '=A2&" and "&UPPER(B2)': "",
    '=IF(A2="","",A3)': "",
    '=COUNTIF(B2:B3,"fr*")': "fresh old",
    '=SUMIF(A2:A3,"pear",B1:C3)': "apple pear",
    '=IF($B$2="x",A2,A3)': "fresh",
    "=LEN(IF(C2>1,A2,B3))": "apple old",
    "=VLOOKUP(A3,A2:C3,2,FALSE)": "apple pear",
    '=HLOOKUP("state",A1:C3,2,FALSE)': "item state price",
    "=INDEX(B2:B3,MATCH(A3,A2:A3,0))": "apple pear",
    '=COUNTIF(OFFSET(A2,1,0),"p*")': "item apple pear",
    '=COUNTIF(B2:INDEX(B3:B3,1),"o*")': "fresh old",
    '=LEN(INDIRECT("A"&3))': "item state price apple fresh pear old",
    '=LEN(INDIRECT("A3"))': "pear",
    '=LEN("A2, B2")+LOG10(5)': "",
    "=IFERROR('Old sheet'!#REF!,LEN(B2))": "fresh",
}


@pytest.mark.parametrize(("formula", "words"), FORMULAS.items())
def test_text_that_a_formula_reads_is_kept(formula, words):
    assert kept(book(*STOCK, [formula])) == words


def test_reading_is_followed_through_sheets_names_and_other_formulas(caplog):
    workbook = book(*STOCK, ["=B3"])
    workbook.active.title = "Ann's list"
    workbook.defined_names["fruit"] = DefinedName("fruit", attr_text="'Ann''s list'!$A$2")
    workbook.create_sheet("Sheet2").append(["=LEN(Fruit)", "=LEN('ANN''S LIST'!A4)", "=LEN([1]Other!A1)"])
    assert kept(workbook) == "apple old"
    assert caplog.messages == [
        "in.xlsx: left untranslated: Ann's list!A2, Ann's list!B3 (text that a formula reads)",
        "in.xlsx: left untranslated: Ann's list (the names of sheets)",
    ]


def test_shared_and_array_formulas_count_for_all_their_cells():
    data = with_cells(
        f'<row>{inline("one")}<c><f t="shared" si="0" ref="B1:B2">LEN(A1)</f></c>'
        '<c t="str"><f t="array" ref="C1:C2">{"x";"y"}</f><v>x</v></c></row>'
        f'<row>{inline("two")}<c><f t="shared" si="0"/></c><c t="str"><v>y</v></c></row>'
        f"<row>{inline('three')}</row>"
    )
    translator = FakeTranslator()
    translate(data, translator)
    assert translator.seen == ["three"]


def test_the_stored_result_of_a_formula_follows_the_cell_that_it_shows():
    data = translate(with_cells(f'<row>{inline("one")}<c t="str"><f>A1</f><v>one</v></c></row>'))
    assert list(opened(data, data_only=True).active.values) == [("ONE", "ONE")]


@pytest.mark.parametrize(
    ("choices", "words"), [('"old, item"', "item fresh old"), ("$A$2:$A$3", "apple fresh pear old")]
)
def test_the_choices_of_a_validation_and_the_cells_that_it_checks_are_kept(choices, words):
    workbook = book(*STOCK)
    workbook.active.add_data_validation(DataValidation("list", formula1=choices, sqref="B2:B3"))
    assert kept(workbook) == words


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (FormulaRule(['$B2="x"']), "fresh old"),
        (CellIsRule("equal", ['"x"']), "apple pear"),
        (CellIsRule("greaterThan", ["2"]), ""),
    ],
)
def test_text_that_a_conditional_format_reads_is_kept(rule, words):
    workbook = book(*STOCK)
    workbook.active.conditional_formatting.add("A2:A3", rule)
    assert kept(workbook) == words


def test_a_filtered_column_is_kept():
    workbook = book(*STOCK)
    workbook.active.auto_filter.ref = "A1:C3"
    workbook.active.auto_filter.add_filter_column(1, ["old"])
    assert kept(workbook) == "fresh old"


def test_the_source_of_a_pivot_table_is_kept():
    cache = '<c><cacheSource><worksheetSource ref="B1:C3" sheet="Sheet"/></cacheSource></c>'
    kind = f"{SPREADSHEET_TYPE}.pivotCacheDefinition+xml"
    assert kept(with_part(saved(book(*STOCK)), "xl/pivotCache/a.xml", cache, kind)) == "state price fresh old"


def with_table(*rows):
    workbook = book(*STOCK, *rows)
    workbook.active.add_table(Table(displayName="Stock", ref="A1:C3"))
    return saved(workbook)


@pytest.mark.parametrize(
    ("formula", "translator", "headers"),
    [
        ("=1", shouting(), ["ITEM", "STATE", "PRICE"]),
        ("=SUM(Stock[price])", shouting(), ["ITEM", "STATE", "price"]),
        ("=1", writing("Ding"), ["Ding", "state", "price"]),
        ("=1", each_text(lambda text: text * 60), ["item" * 60, "state", "price"]),
    ],
)
def test_a_table_and_its_header_cells_agree(formula, translator, headers):
    sheet = opened(translate(with_table([formula]), translator)).active
    assert [cell.value for cell in sheet[1]] == sheet.tables["Stock"].column_names == headers


def test_a_column_that_is_read_by_name_is_kept():
    assert kept(with_table(['=COUNTIF(Stock[[#Data],[state]],"o*")'])) == "state fresh old"


def test_prose_outside_text_cells_is_named(caplog):
    workbook = book(["one", '=IF(C1>1,"too much","")'])
    workbook.active["A1"].comment = Comment("check this", "")
    workbook.active.oddFooter.center.text = "For staff"
    workbook.active.add_data_validation(DataValidation("whole", prompt="Type a number", sqref="C1"))
    translate(saved(workbook))
    assert [message.rpartition(" (")[2] for message in caplog.messages] == [
        "text inside a formula)",
        "headers and footers for printing)",
        "the messages of validations)",
        "comments)",
    ]


def test_a_right_to_left_target_turns_the_sheets_around():
    workbook = book(["one"])
    workbook.active["A1"].alignment = Alignment(horizontal="left")
    sheet = opened(translate(saved(workbook), target="he")).active
    assert (sheet.sheet_view.rightToLeft, sheet["A1"].alignment.horizontal) == (True, "right")


def test_a_formula_past_the_limit_of_nesting_is_refused():
    with pytest.raises(InputError, match="nested more than 200"):
        translate(with_replaced(saved(book(["=1"])), SHEET, "<f>1", "<f>" + "(" * 300))


@pytest.mark.slow
@needs_libreoffice
def test_libreoffice_computes_the_same_numbers(tmp_path):
    workbook = book()
    for number, formula in enumerate(FORMULAS):
        sheet = workbook.create_sheet()
        # Each sheet has its own words, since a word that is read is kept throughout the workbook.
        for row in STOCK:
            sheet.append(
                [f"{v}{'s' * number}" if isinstance(v, str) and "LOOKUP" not in formula else v for v in row]
            )
        sheet.append([formula])

    def numbers(data):
        computed = opened(converted_by_libreoffice(data, "xlsx", "xlsx", tmp_path), data_only=True)
        return [
            None if sheet["A4"].data_type == "s" else sheet["A4"].value for sheet in computed.worksheets[1:]
        ]

    before = numbers(saved(workbook))
    assert numbers(translate(saved(workbook), each_text(lambda text: f"x {text}"))) == before
    assert sum(isinstance(value, int) for value in before) >= 7


GUESTS = [
    ["Our guests"],
    ["first_name", "City", "Room", "Ref", "Note", "Nights"],
    ["Bill", "Bath", "Bath", "a-1", "Go home.", 2],
    ["Rose", "Newcastle upon Tyne", "Hall", "b-2", "Stay.", "=F3*2"],
]


def with_options(folder, workbook, translator=None, **options):
    workbook.save(folder / "a.xlsx")
    translate_file(translator or shouting(), folder / "a.xlsx", folder / "b.xlsx", target="de", **options)
    return openpyxl.load_workbook(folder / "b.xlsx")


def rows_of(sheet):
    return [[value for value in row if value is not None] for row in sheet.values]


def test_columns_of_names_and_codes_stay_and_are_named(tmp_path, caplog):
    assert rows_of(with_options(tmp_path, book(*GUESTS)).active)[1:] == [
        ["FIRST_NAME", "CITY", "ROOM", "REF", "NOTE", "NIGHTS"],
        ["Bill", "Bath", "BATH", "a-1", "GO HOME.", 2],
        ["Rose", "Newcastle upon Tyne", "HALL", "b-2", "STAY.", "=F3*2"],
    ]
    assert "Sheet!A2 'first_name', Sheet!B2 'City', Sheet!D2 'Ref' (columns of names" in caplog.text


@pytest.mark.parametrize(
    "rows",
    [
        [["Name", "Mine"], ["City", "Here"], ["Notes", "None"]],
        [["Name", "Price"], ["Wooden chair", 2], ["Small table", 3]],
        [["Product name", "Country"], ["Chair", "Spain"]],
    ],
)
def test_labels_and_the_names_of_things_are_translated(tmp_path, rows):
    expected = [[value.upper() if isinstance(value, str) else value for value in row] for row in rows]
    assert rows_of(with_options(tmp_path, book(*rows)).active) == expected


def test_only_the_named_columns_are_translated_in_each_sheet_that_has_them(tmp_path):
    workbook = book(*GUESTS)
    for name, rows in {
        "more": [["Room", "Use"], ["Hall", "Hall"]],
        "other": [["a", "b"], ["Room", "c"], ["d"]],
    }.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    first, second, third = map(rows_of, with_options(tmp_path, workbook, column=" ROOM"))
    assert first[:3] == [*GUESTS[:2], ["Bill", "Bath", "BATH", "a-1", "Go home.", 2]]
    assert (second, third) == ([["Room", "Use"], ["HALL", "Hall"]], [["a", "b"], ["Room", "c"], ["d"]])


def test_added_columns_come_after_all_others_and_hold_no_formula(tmp_path):
    translator = FakeTranslator(lambda segment: [f"={segment[0]}"], flags=("loop",))
    sheet = with_options(tmp_path, book(*GUESTS), translator, column="note", add_columns=True).active
    assert rows_of(sheet)[1:3] == [
        [*GUESTS[1], "Note_de", "Note_de_flags", "Note_de_confidence"],
        [*GUESTS[2], "=Go home.", "loop", 1],
    ]
    assert (sheet["G3"].data_type, sheet["G3"].quotePrefix) == ("s", True)


@pytest.mark.slow
@needs_libreoffice
def test_libreoffice_reads_added_columns(tmp_path):
    with_options(tmp_path, book(*GUESTS), column="note", add_columns=True)
    table = converted_by_libreoffice((tmp_path / "b.xlsx").read_bytes(), "xlsx", "csv", tmp_path)
    assert table.decode().splitlines()[3] == "Rose,Newcastle upon Tyne,Hall,b-2,Stay.,4,STAY.,,1"


def test_a_missing_column_is_refused_with_those_that_there_are(tmp_path):
    with pytest.raises(InputError, match=r"called 'text'\. Its columns are: first_name, City, Room"):
        with_options(tmp_path, book(*GUESTS), column="text")


def test_a_folder_run_with_a_column_takes_workbooks(tmp_path):
    (tmp_path / "in").mkdir()
    book(*GUESTS).save(tmp_path / "in" / "a.xlsx")
    translate_folder(shouting(), tmp_path / "in", tmp_path / "out", column="Note")
    assert openpyxl.load_workbook(tmp_path / "out" / "a.xlsx").active["E3"].value == "GO HOME."
