import pytest
from document_doubles import HOSTILE, awkward_text, phrase_book, shouting, writing
from hypothesis import example, given
from lxml import etree

from seqedge.formats.html.page import HtmlPage
from seqedge.formats.passages.batch import Batch

CHAPTER = """<?xml version="1.0" encoding="UTF-8"?>
<html xmlns="http://www.w3.org/1999/xhtml" xml:lang="en"><head><title/><script src="a.js"/></head>
<body><p>One <a id="p2"/>long&#160;day<br/>Two <img alt="A cat" src="c.png"/></p><div/>
<p><![CDATA[a < b]]> holds</p><!-- <b/> --></body></html>"""


def translated(pages, translator, target="de"):
    batch = Batch(translator.translate_marked, "book")
    pages = [HtmlPage(page, batch, "en", target, xml=True, place="ch.xhtml") for page in pages]
    batch.run()
    return [page.translated() for page in pages]


def test_chapters_share_one_call():
    translator = shouting()
    first, second = translated([CHAPTER, "<html><p>Bye</p></html>"], translator, "ar")
    assert len(translator.calls) == 1
    assert second == '<html xml:lang="ar" dir="rtl"><p>BYE</p></html>'
    assert '<p>ONE <a id="p2"/>LONG&#160;DAY<br/>TWO <img alt="A CAT" src="c.png"/></p><div/>' in first
    assert "<p>A &lt; B HOLDS</p><!-- <b/> -->" in first


@given(awkward_text)
@example(HOSTILE + "\xa0é")
def test_the_page_stays_well_formed(text):
    def tags(page):
        return [element.tag for element in etree.fromstring(page.encode()).iter()]

    assert tags(*translated([CHAPTER], writing(text))) == tags(CHAPTER)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<span>Y</span>esterday", "<span>G</span>estern"),
        ("<b><i>Y</i></b><small>esterday</small>", "<b><i>G</i></b><small>estern</small>"),
        ('<span class="dropcap">“I</span> was', '<span class="dropcap">„I</span>ch war'),
        ("<b>I</b> was", "<b>Ich</b> war"),
    ],
)
def test_a_drop_cap_holds_the_first_letter_of_the_translation(before, after):
    book = phrase_book({"Yesterday": "Gestern", "“I was": "„Ich war", "[I] was": "[Ich] war"})
    assert translated([f"<p>{before}</p>"], book) == [f"<p>{after}</p>"]
