"""The dialects inside a message."""

import json
from collections import Counter

import pytest
from document_doubles import (
    HOSTILE,
    FakeTranslator,
    awkward_text,
    each_text,
    phrase_book,
    reversing,
    seen,
    translated,
    writing,
)
from docutils import nodes
from docutils.core import publish_doctree
from fake_models import FakeModel, rot13
from hypothesis import example, given
from markdown_it import MarkdownIt

from seqedge.documents import translate_document
from seqedge.formats.catalogues.placeholders import forbids_translation
from seqedge.translator import translator_for


def message(text, translator=None, **options):
    return json.loads(translated("json", json.dumps([text]), translator, **options))[0]


@pytest.mark.parametrize(
    ("text", "segment", "result"),
    [
        ("You must **restart** now", "You must [restart] now", "YOU MUST **RESTART** NOW"),
        ("a *b c* and _d_ or ~~e~~", "a [b c] and [d] or [e]", "A *B C* AND _D_ OR ~~E~~"),
        ("go **to *the* top** now", "go [to [the] top] now", "GO **TO *THE* TOP** NOW"),
        ("run `make all` or ``a`b``", "run @ or @", "RUN `make all` OR ``a`b``"),
        ("see [the docs](/a_(b)) now", "see [the docs] now", "SEE [THE DOCS](/a_(b)) NOW"),
        ("see [the docs]({url}) now", "see [the docs] now", "SEE [THE DOCS]({url}) NOW"),
        ("see :ref:`the guide <setup>`", "see [the guide]", "SEE :ref:`THE GUIDE <setup>`"),
        ("see `the site <https://a.org>`_", "see [the site]", "SEE `THE SITE <https://a.org>`_"),
        ("call :py:func:`len` on |name| [#f1]_", "call @ on @ @", "CALL :py:func:`len` ON |name| [#f1]_"),
        ("read Python_ and `the rest`_", "read @ and @", "READ Python_ AND `the rest`_"),
        ("set *max_size* first::", "set @ first", "SET *max_size* FIRST::"),
        ("see [[Help:Links|the help]] now", "see [the help] now", "SEE [[Help:Links|THE HELP]] NOW"),
        ("hi [name], hi __user__", "hi @, hi @", "HI [name], HI __user__"),
        ('so [btn url="/a b"]buy it[/btn]', "so [buy it]", 'SO [btn url="/a b"]BUY IT[/btn]'),
        ("so [url=/a]buy it[/url]", "so [buy it]", "SO [url=/a]BUY IT[/url]"),
        ("so %1$sread on%2$s now", "so [read on] now", "SO %1$sREAD ON%2$s NOW"),
        ("so &lt;b&gt;read&lt;/b&gt; on", "so [read] on", "SO &lt;b&gt;READ&lt;/b&gt; ON"),
        ("%1$@ of %2$,d on %3$tY", "@ of @ on @", "%1$@ OF %2$,d ON %3$tY"),
        ("got %<PRIu64> bytes", "got @ bytes", "GOT %<PRIu64> BYTES"),
        ("so [for n=5 it fails] now", "so [for n=5 it fails] now", "SO [FOR N=5 IT FAILS] NOW"),
        ("type a yyyy-MM-dd date", "type a @ date", "TYPE A yyyy-MM-dd DATE"),
        ("%b %-d, %Y at %H:%M", "@ at @", "%b %-d, %Y AT %H:%M"),
        ("set url=https://a.org/b now", "set url=@ now", "SET URL=https://a.org/b NOW"),
        ("- buy milk", "buy milk", "- BUY MILK"),
        ("2 * 3 * 4 is a lot*", "2 * 3 * 4 is a lot*", "2 * 3 * 4 IS A LOT*"),
        ("`%s' and `%s' differ", "`@' and `@' differ", "`%s' AND `%s' DIFFER"),
        ("[Untitled]", "[Untitled]", "[UNTITLED]"),
    ],
)
def test_markup_rides_in_the_sentence(text, segment, result):
    assert seen("json", json.dumps([text])) == [segment]
    assert message(text) == result
    assert message(text, FakeTranslator()) == text


def test_emphasis_may_be_around_an_icu_argument():
    assert message("{n, plural, other {see **# new** ones}}") == "{n, plural, other {SEE **# NEW** ONES}}"


@pytest.mark.parametrize(
    "text",
    [
        *("MMM d, yyyy", "h:mm a", "dddd, MMMM Do YYYY", "yyyyMMdd", "yMMMd", "F j, Y", "LT", "yyyy年M月d日"),
        *(
            "translator-credits",
            "default:LTR",
            "user_name",
            "menu.file.open",
            "MAX_SIZE",
            "en-US",
            "/a/b.png",
        ),
    ],
)
def test_what_a_program_reads_whole_is_kept(text):
    assert seen("json", json.dumps([text])) == []


@pytest.mark.parametrize("text", ["Day", "Add", "May", "days", "I am", "OK", "Do it", "read-only", "Mo"])
def test_a_short_word_is_no_pattern_or_id(text):
    assert seen("json", json.dumps([text])) == [text]


def test_the_words_left_in_a_date_pattern_are_named(caplog):
    assert message("EEEE 'at' h:mm") == "EEEE 'at' h:mm"
    assert caplog.messages == ["in.json:1: a date pattern is left as it is, with 'at'"]


@pytest.mark.parametrize(
    ("comment", "forbids"),
    [
        ("# Do not translate", True),
        ("/* DON'T TRANSLATE this string. */", True),
        ("#. Do not translate into your own language.", True),
        ("# NOI18N", True),
        ("#. Do not translate %s", False),
        ("#. Don't translate the word Acme", False),
        ("#. %s is a placeholder, do not translate it.", False),
    ],
)
def test_a_comment_may_forbid_translating(comment, forbids):
    assert forbids_translation(comment) == forbids


def test_no_value_gains_a_leading_hyphen_or_a_space_inside_its_tags():
    padding = each_text(lambda text: f" - {text} ")
    assert [message(text, padding) for text in ("Name", "<b>Name</b>", "**Name**", "[b]Name[/b]")] == [
        *("Name", "<b>Name</b>", "**Name**", "[b]Name[/b]")
    ]
    assert (
        message("Go <b>on</b> now", phrase_book({"Go [on] now": "Geh[ weiter ]jetzt"}))
        == "Geh <b>weiter</b> jetzt"
    )
    assert message("5 below", writing("-5")) == "-5"


def test_a_percent_sign_cannot_break_a_format_string():
    assert message("half of %s", phrase_book({"half of @": "50 % de @"})) % "x" == "50 ％ de x"


def inline_markup(text):
    tree = publish_doctree(text, settings_overrides={"report_level": 5})
    return Counter(node.tagname for node in tree.findall(nodes.Inline))


@pytest.mark.parametrize("translator", [reversing(), writing("字"), writing(HOSTILE), writing("*a `b")])
def test_docutils_finds_the_same_markup(translator):
    text = "Use **b**, *i* and ``code`` on `a site <https://a.org>`_ or in :pep:`8` and https://b.org now"
    assert inline_markup(message(text, translator)) == inline_markup(text)


@given(awkward_text)
@example(HOSTILE)
def test_model_output_adds_no_markdown(text):
    def kinds(source):
        return [token.type for token in MarkdownIt().parseInline(source)[0].children if token.type != "text"]

    source = "See **this** and [that](/a) or `x` now"
    assert kinds(message(source, writing(f"a{text}b"))) == kinds(source)


@pytest.mark.parametrize(
    "text",
    ["text/plain", "image/svg+xml", "sans-serif-condensed", "mdi-account-circle", "UTF-8", "Asia/Tokyo"],
)
def test_a_value_for_the_program_stays(text):
    assert message(text, translator_for(FakeModel())) == text


@pytest.mark.parametrize("text", ["up-to-date", "audio/video", "read-only", "Europe/Asia"])
def test_words_that_look_like_one_do_not(text):
    assert message(text, translator_for(FakeModel())) == rot13(text)


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("Do not  open it", ["Do not open it"]),
        ("Deleted  %d files", ["Deleted @ files"]),
        ("Go to the  Settings page.", ["Go to the Settings page."]),
        ("Never    share it.", ["Never share it."]),
        ("File name  Size", ["File name", "Size"]),
        ("  add  add a file", ["add", "add a file"]),
        ("name  size  date", ["name", "size", "date"]),
    ],
)
def test_spaces_cut_a_message_only_between_columns(text, segments):
    assert seen("json", json.dumps([text])) == segments


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a cat{n, plural, one {} other {s}}.", "{n, plural, one {A CAT.} other {A CATS.}}"),
        (
            "cit{n, plural, one {y} other {ies}} {n, plural, one {is} other {are}} shut",
            "{n, plural, one {CITY IS SHUT} other {CITIES ARE SHUT}}",
        ),
        ("no #5 ox{n, plural, one {} other {en}}", "{n, plural, one {NO '#'5 OX} other {NO '#'5 OXEN}}"),
        ("my {n, selectordinal, one {#st} other {#th}} go", "{n, selectordinal, other {MY #TH GO}}"),
        ("a host{g, select, f {ess} other {}}", "{g, select, f {A HOSTESS} other {A HOST}}"),
        ("{0} ox{0,choice,1#|1<en} ran", "{0} {0,choice,1#OX|1<OXEN} RAN"),
        ("my {n, plural, one {cat} other {cats}}", "MY {n, plural, one {CAT} other {CATS}}"),
    ],
)
def test_a_branch_that_holds_an_ending_gets_its_word(text, expected):
    assert message(text) == expected


@pytest.mark.parametrize(
    "text", ["Removed %d file%s", "{n, plural, other {# of the cat{m, plural, one {} other {s}}}}"]
)
def test_an_ending_that_cannot_be_joined_to_its_word_is_flagged(text):
    assert translate_document(FakeTranslator(), json.dumps([text]).encode(), format="json").flagged == 1
