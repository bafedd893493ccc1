import io
from functools import partial

import pptx
import pytest
from document_doubles import HOSTILE, FakeTranslator, awkward_text, reversing, shouting, writing
from hypothesis import given, settings
from packages import PNG, converted_by_libreoffice, needs_libreoffice, saved, translate_package
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.enum.text import PP_ALIGN
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls

translate = partial(translate_package, "pptx")
BOX = (0, 0, 2_000_000, 2_000_000)


def deck(*runs):
    """One slide with one paragraph. A run is its text, or its text and properties of its font."""
    presentation = pptx.Presentation()
    presentation.core_properties.title = ""
    paragraph = (
        presentation.slides.add_slide(presentation.slide_layouts[1]).placeholders[1].text_frame.paragraphs[0]
    )
    for text, font in ((run, {}) if isinstance(run, str) else run for run in runs):
        run = paragraph.add_run()
        run.text = text
        for name, value in font.items():
            setattr(run.hyperlink if name == "address" else run.font, name, value)
    return presentation


def opened(data):
    return pptx.Presentation(io.BytesIO(data))


def body(presentation):
    return presentation.slides[0].placeholders[1].text_frame.paragraphs[0]


def full_deck():
    presentation = deck("a point")
    slide = presentation.slides[0]
    slide.shapes.title.text = "the title"
    slide.notes_slide.notes_text_frame.text = "say hello\nthen smile"
    slide.shapes.add_table(1, 1, *BOX).table.cell(0, 0).text = "a cell"
    slide.shapes.add_group_shape().shapes.add_textbox(*BOX).text = "in a group"
    slide.shapes.add_picture(io.BytesIO(PNG), 0, 0)._element.nvPicPr.cNvPr.set("descr", "a red dot")
    figures = CategoryChartData()
    figures.categories = ["north", "south"]
    figures.add_series("sales", [1.5, 2])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, *BOX, figures).chart.chart_title.text_frame.text = "by region"
    return saved(presentation)


def test_slides_notes_tables_groups_pictures_and_charts_are_translated_in_one_batch(caplog):
    translator = shouting()
    slide = opened(translate(full_deck(), translator)).slides[0]
    title, point, table, group, picture, frame = slide.shapes
    texts = [title, point, table.table.cell(0, 0), group.shapes[0], frame.chart.chart_title.text_frame]
    assert [item.text for item in texts] == ["THE TITLE", "A POINT", "A CELL", "IN A GROUP", "BY REGION"]
    assert slide.notes_slide.notes_text_frame.text == "SAY HELLO\nTHEN SMILE"
    assert picture._element.nvPicPr.cNvPr.get("descr") == "A RED DOT"
    [series] = frame.chart.series
    assert (series.name, series.values, list(frame.chart.plots[0].categories)) == (
        "SALES",
        (1.5, 2),
        ["NORTH", "SOUTH"],
    )
    assert len(translator.calls) == 1
    assert not any("Click to edit" in text for text in translator.seen)
    assert [message.rpartition(" (")[2] for message in caplog.messages] == ["an embedded file)"]


def test_an_unchanged_translation_gives_the_same_file():
    data = full_deck()
    assert translate(data, FakeTranslator()) == data


def test_formatting_and_links_follow_their_words():
    size = {"size": 254_000}
    link = "a very long link", {**size, "address": "https://example.org/"}
    translator = reversing()
    result = translate(
        saved(deck(("bo", {**size, "bold": True}), ("ld", {**size, "bold": True}), (" or ", size), link)),
        translator,
    )
    assert translator.seen == ["[bold] or [a very long link]"]
    assert [(r.text, r.font.bold, r.hyperlink.address, r.font.size) for r in body(opened(result)).runs] == [
        ("link long very a", None, "https://example.org/", 254_000),
        (" or ", None, None, 254_000),
        ("bold", True, None, 254_000),
    ]
    assert body(opened(result))._p.xpath(".//@lang") == ["de"] * 3


def test_fields_breaks_and_code_are_kept(caplog):
    presentation = deck("run ", ("make all", {"name": "Consolas"}), " on slide ")
    paragraph = body(presentation)
    paragraph._p.append(parse_xml(f'<a:fld {nsdecls("a")} id="1" type="slidenum"><a:t>one</a:t></a:fld>'))
    paragraph.add_line_break()
    paragraph.add_run().text = "Name\tTown"
    paragraph._p.get_or_add_endParaRPr()
    result = body(opened(translate(saved(presentation))))
    assert result.text == "RUN make all ON SLIDE one\vNAME\tTOWN"
    assert result._p[-1].tag.endswith("endParaRPr")
    assert caplog.messages == [
        "in.pptx: left untranslated: ppt/slides/slide1.xml (text in a monospaced font, taken for code)"
    ]


def test_the_footer_of_a_layout_is_translated():
    presentation = deck()
    list(presentation.slide_layouts[1].placeholders)[3].text = "for staff only"
    assert (
        list(opened(translate(saved(presentation))).slide_layouts[1].placeholders)[3].text == "FOR STAFF ONLY"
    )


def test_a_right_to_left_target_mirrors_the_paragraphs():
    presentation = deck("hello")
    body(presentation).alignment = PP_ALIGN.LEFT
    result = opened(translate(saved(presentation), target="ar"))
    assert (body(result)._p.pPr.get("rtl"), body(result).alignment) == ("1", PP_ALIGN.RIGHT)
    assert result.slide_master.element.xpath("//p:bodyStyle/a:lvl1pPr/@algn") == ["r"]


ONE_POINT = saved(deck("hello"))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(awkward_text)
def test_model_output_stays_text(text):
    result = body(opened(translate(ONE_POINT, writing(f"a {text} z"))))
    assert [run.text for run in result.runs] == [" ".join(f"a {text} z".replace("\0", "").split())]


@pytest.mark.slow
@needs_libreoffice
def test_libreoffice_opens_the_result(tmp_path):
    flat = converted_by_libreoffice(translate(full_deck(), writing(HOSTILE)), "pptx", "fodp", tmp_path)
    assert b"&lt;script&gt;alert(1)" in flat
    assert b"say hello" not in flat
