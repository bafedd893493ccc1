import re

import html5lib
import pytest
from document_doubles import (
    HOSTILE,
    FakeTranslator,
    awkward_text,
    reversing,
    seen,
    translated,
    writing,
)
from hypothesis import example, given

from seqedge.runtime.errors import InputError

PAGE = """<!DOCTYPE html>
<HTML lang=en><head><meta charset="utf-8"><title>Fish &amp; chips</title>
<link rel=stylesheet title="Dark"><style>p::after { content: "<p>css" }</style>
<script>if (a<b) say("</p>script")</script></head>
<body><!-- a comment -->
<p class='x' title=Tip>Press <kbd>Enter</kbd> to <a href="?a=1&b=2" title='Go'>go
   home</a>.
<p translate="no" title="Brand">Acme <b>tools</b><p>Next <span translate=no>Acme</span> one
<div translate=no>Kept <span translate=yes>but this</span></div>
<pre>some code</pre><img src=a.png alt="A cat"><input placeholder="Name" value="Ann">
<noscript><p>Turn it on</p></noscript><template><p>Later</p></template>
<p>She said <i lang="fr">bonjour</i> on the 1<sup>a</sup> day<br>Second line</p>
<i class="material-icons">home</i><svg><path d="M0"/><text>Label</text></svg>
</body></HTML>
"""


def outline(text):
    tree = html5lib.parse(text, namespaceHTMLElements=False)
    return sorted((str(element.tag), *element.attrib, element.get("href", "")) for element in tree.iter())


def test_only_text_and_the_attributes_that_are_shown_change():
    prose = [
        "Fish",
        "chips",
        "Tip",
        "Press",
        " to ",
        "'Go'",
        ">go\n   home",
        "Next",
        " one",
        "but this",
        "A cat",
        "Name",
    ]
    prose += ["Turn it on", "Later", "She said", "on the", "day", "Second line", "Label"]
    expected = PAGE.replace("lang=en", 'lang="de"').replace("=Tip", '="Tip"')
    for words in prose:
        expected = expected.replace(words, words.upper())
    assert translated("html", PAGE).replace("\n   ", " ").split() == expected.replace("\n   ", " ").split()


def test_sentences_are_translated_whole():
    assert {"Press @ to [go home].", "Next @ one", "She said @ on the 1@ day", "Fish & chips"} <= set(
        seen("html", PAGE)
    )


def test_an_unchanged_translation_changes_only_the_language():
    assert translated("html", PAGE, FakeTranslator(), target="pt_br") == PAGE.replace(
        "lang=en", 'lang="pt-BR"'
    )


def test_the_language_is_added_where_it_is_missing():
    assert translated("html", '<html><p lang="en-GB">Hi') == '<html lang="de"><p lang="de">HI'


def test_a_page_that_forbids_translation_says_so(caplog):
    assert translated("html", '<html translate="no">Hi') == '<html translate="no">Hi'
    assert "in.html:1: left untranslated" in caplog.text


def test_attributes_move_with_their_tags():
    assert translated("html", '<a title="x y">one</a> two', reversing()) == 'two <a title="y x">one</a>'


@pytest.mark.parametrize(
    "text", ["<p>a <b>b <i>c</b> d</i> e</p>", "<b>a<p>b</b> c", "a </i> b < c", "<b>a<br>B</b> c"]
)
def test_misnested_tags_stay_where_they_are(text):
    assert translated("html", text, reversing()).translate(str.maketrans("", "", "abcdeB ")).replace(
        "&lt;", "<"
    ) == text.translate(str.maketrans("", "", "abcdeB "))


def test_template_code_is_kept():
    text = '{% if a > 1 %}<p title="{} {{ a|f }}">{} {{ u.name }}<?php echo $a->b; ?>{% endif %}<% x > 1 %>'
    assert translated("html", text.replace("{}", "hi")) == text.replace("{}", "HI")


@given(awkward_text)
@example(HOSTILE)
def test_model_output_adds_no_element_or_attribute(text):
    assert outline(translated("html", PAGE, writing(text))) == outline(PAGE)
    [paragraph] = html5lib.parseFragment(translated("html", "<p title='a'>b</p>", writing(f"x{text}x")))
    assert (
        paragraph.text
        == paragraph.get("title")
        == " ".join(f"x{text}x".translate({0: None, 7: None}).split())
    )


@pytest.mark.parametrize(
    ("declaration", "encoding", "text"),
    [
        ('<meta charset="{}">', "koi8-r", "Привет"),
        ('<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset={}">', "shift_jis", "日本語"),
        ("<meta charset={}>", "utf-16", "Grüße"),
        ('<?xml version="1.0" encoding="{}"?>', "iso-8859-15", "5 €"),
    ],
)
def test_a_declared_encoding_is_honoured_and_updated(declaration, encoding, text):
    data = f"{declaration.format(encoding)}<p>{text}".encode(encoding)
    assert translated("html", data, FakeTranslator()) == f"{declaration.format('utf-8')}<p>{text}"


def test_latin_1_is_read_as_browsers_read_it():
    assert "“HI”" in translated("html", b"<meta charset=iso-8859-1>\x93hi\x94")


def test_a_page_that_comes_to_need_an_encoding_declares_it():
    result = translated("html", "<html><head></head><p>Hi", writing("Grüße")).encode()
    assert "Grüße" in "".join(html5lib.parse(result, useChardet=False).itertext())
    assert translated("html", "<p>Hi", writing("Grüße")) == "<p>Grüße"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('<p>\n<a href="x>Hi', ":2: ends inside a tag"),
        ("<div>" * 5000, ":1: nested"),
        ("<meta charset=klingon>", "klingon"),
    ],
)
def test_a_malformed_page_is_refused(text, error):
    with pytest.raises(InputError, match=error):
        translated("html", text)


@pytest.mark.parametrize(
    "page",
    [
        '<input type="submit" value="«Send the message»"><input type=BUTTON name=a value="«Go»">',
        '<nav aria-label="«Main»"><optgroup label="«Fruit»"><option value="red">«Red»</option>',
        '<meta name="Description" content="«A shop»"><meta property="og:title" content="«Shop»">',
        '<meta name="viewport" content="width=device-width"><input type="hidden" value="yes">',
        '<p>[button url="/shop" color="red"]«Buy the book now»[/button] [gallery] [a id=1] [«Music»]</p>',
        "<p>«Hi» ${user.name}</p>[code]a < b[/code]{% highlight js %}let a{% endhighlight %}",
    ],
)
def test_what_a_reader_sees_is_translated(page):
    expected = re.sub("«(.*?)»", lambda match: match[1].upper(), page)
    assert translated("html", re.sub("[«»]", "", page)) == expected


def test_a_word_in_brackets_is_kept_and_named(caplog):
    page = "<script>a[key]</script>\n<p>Hello [name].</p>"
    assert translated("html", page) == page.replace("Hello", "HELLO")
    assert [message.split(", ")[0] for message in caplog.messages] == [
        "in.html:2: left untranslated: a word in brackets"
    ]


def test_an_option_submits_what_it_did():
    page = '<select><option>Red</option><option selected> Light\n "blue" <option>42</select>'
    options = html5lib.parse(translated("html", page), namespaceHTMLElements=False).iter("option")
    assert [(option.get("value"), *option.text.split()) for option in options] == [
        ("Red", "RED"),
        ('Light "blue"', "LIGHT", '"BLUE"'),
        (None, "42"),
    ]


@pytest.mark.parametrize(
    ("page", "sentence"),
    [
        ("We saw <ruby>Kyoto<rt>kyoh-toh</rt></ruby> then.", "We saw [Kyoto] then."),
        ("<ruby>東<rp>(</rp><rt>とう</rt><rp>)</rp>京<rt>きょう</rt></ruby>へ行く", "[東京]へ行く"),
        ("We saw <ruby><rb>Kyoto<rt>kyoh-toh</ruby> then.", "We saw [Kyoto] then."),
        ("Open <router-link>the page</router-link> now.", "Open [the page] now."),
        ("Press <svg><path/></svg> to go.", "Press @ to go."),
    ],
)
def test_inline_elements_do_not_cut_a_sentence(page, sentence):
    assert seen("html", page) == [sentence]
    assert outline(translated("html", page, reversing())) == outline(page)


@pytest.mark.parametrize(
    ("page", "languages", "expected"),
    [
        ("<html><pre>a()</pre>", ("en", "ar"), '<html lang="ar" dir="rtl"><pre dir="ltr">a()</pre>'),
        ('<html dir=ltr><p dir="ltr">A', ("en", "he"), '<html lang="he" dir="rtl"><p dir="rtl">A'),
        ('<html dir="rtl"><p dir="auto">A', ("ar", "en"), '<html lang="en" dir="ltr"><p dir="auto">A'),
        ('<p dir="ltr">A', ("ar", "fa"), '<p dir="ltr">A'),
        ("<div><p>A</p></div><hr>", ("en", "ar"), '<div dir="rtl"><p>A</p></div><hr>'),
    ],
)
def test_the_direction_follows_the_target(page, languages, expected):
    assert translated("html", page, source=languages[0], target=languages[1]) == expected


def test_escaped_template_code_does_not_come_alive():
    page = '<p>&#123;&#123; a }} $&#123;b} &#91;form id="1"] &#123;% c %}</p>'
    assert not re.search(r"\{\{|\$\{|\[FORM|\{%", translated("html", page))


@pytest.mark.parametrize(
    ("page", "what"),
    [
        ('<input type="submit" name="action" value="Save">', "the label of a named submit button"),
        ('[note title="Mind the gap"]', "text in a shortcode"),
        ("<textarea>Dear sir</textarea>", "the text in a <textarea>"),
        ("<script>alert('Are you sure?')</script>", "text in a script"),
        ('<a data-confirm="Are you sure?"></a>', "text in the attribute data-confirm"),
    ],
)
def test_prose_that_a_program_reads_is_kept_and_named(page, what, caplog):
    assert translated("html", "\n" + page) == "\n" + page
    assert f"in.html:2: left untranslated: {what}" in caplog.text
