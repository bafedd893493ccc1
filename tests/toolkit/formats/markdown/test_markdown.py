import html
import json
import re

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
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from seqedge.runtime.errors import InputError

render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render

README = """\
---
slug: Keep me
---
Setext title
============

## A *short* guide ##

> Run `make all` and read [the
> manual](https://a.org/x_y "Tip"), or [faq], or [faq][].
> - [ ] a ~~done~~ task\\
>   second line

| Name | Use |
| --- | :-: |
| a \\| b | ![A cat](c.png) and <kbd>Ctrl</kbd> |

```sh
echo hello
```

<div>Raw block</div>

1. Item with __strong__ words[^1] at <https://a.org> or https://a.org/a_b_?x=*y

[faq]: /faq
[^1]: `a b` note.
"""


def elements(text):
    """Without the anchors that keep the ids of headings."""
    page = re.sub(r'<a id="[^"]*"></a>', "", render(text)).replace("del>", "s>")
    return sorted(re.findall(r"<(?!!--)/?\w+(?: (?:href|src)=[^ >]+)?", page))


def words(text):
    return "".join(re.sub("<[^<>]*>", "", render(text)).split())


def test_only_prose_is_translated():
    assert seen("markdown", README) == [
        "Setext title",
        "A [short] guide",
        "Run @ and read [the manual], or [faq], or [faq].",
        "a [done] task",
        "second line",
        "Name",
        "Use",
        "a | b",
        "A cat",
        "and @",
        "Raw block",
        "Item with [strong] words@ at @ or @",
        "@ note.",
        "Tip",
    ]
    result = translated("markdown", README)
    assert elements(result) == elements(README)
    for kept in (
        "slug: Keep me",
        "`make all`",
        "echo hello",
        "<kbd>Ctrl</kbd>",
        "a.org/a_b_?x=*y",
        "- [ ] A",
    ):
        assert kept in result
    assert "[FAQ][faq], OR [FAQ][faq]." in result
    assert "| A &#124; B | ![A CAT](c.png) AND" in result


def test_an_unchanged_translation_keeps_every_byte():
    assert translated("markdown", README, FakeTranslator()) == README


def test_a_reference_whose_text_stays_keeps_its_short_form():
    assert translated("markdown", "see [API].\n\n[API]: /u") == "SEE [API].\n\n[API]: /u"


def test_rules_further_down_are_not_front_matter():
    assert seen("markdown", "Intro\n\n---\nChapter\n---\n\nText") == ["Intro", "Chapter", "Text"]


def test_wrapped_lines_are_one_sentence_and_are_wrapped_again():
    assert translated("markdown", "> - one two\n>   six ten\n", reversing()) == "> - ten six\n>   two one\n"


@pytest.mark.parametrize(
    "text",
    [
        "> [!NOTE]\n> {}\n",
        "!!! note\n    {}\n",
        ":::tip\n{}\n:::\n",
        "# {} {{#my-id}}\n",
        "{{% if a_b %}}{}{{% endif %}}\n",
        "{} {{{{ site.my_name }}}} [[Wiki page]] :smile: $a_b$ [@knuth]\n",
        "{} <span translate='no'>Acme <span>big</span> tools</span>\n",
    ],
)
def test_syntax_of_site_generators_is_kept(text):
    assert translated("markdown", text.format("words")) == text.format("WORDS")


def test_emphasis_survives_where_its_marks_would_not_be_read():
    result = translated("markdown", "a _big_ house", phrase_book({"a [big] house": "ein [Groß]haus"}))
    assert render(result) == "<p>ein <em>Groß</em>haus</p>\n"


def test_characters_that_the_author_left_bare_stay_bare():
    assert translated("markdown", "See [1], a_b and 2 * 3 < $7!") == "SEE [1], A_B AND 2 * 3 < $7!"


@given(awkward_text)
@example(HOSTILE)
def test_model_output_adds_no_element(text):
    assert elements(translated("markdown", README, writing(text))) == elements(README)


@given(awkward_text, st.sampled_from(["{}", "# {}", "- {}", "> {}", "| {} |\n|-|", "[{}](u)"]))
@example(HOSTILE, "{}")
def test_model_output_is_rendered_as_the_same_text(text, block):
    expected = " ".join(re.sub(r"[\x00\x07]", "", text).split())
    rendered = render(translated("markdown", block.format("Hello"), writing(text)))
    assert html.unescape(re.sub("<[^>]*>", "", rendered)).strip() == (expected or "Hello")


def test_deep_nesting_is_refused():
    with pytest.raises(InputError, match=r"in.markdown:1: nested more than 200"):
        translated("markdown", ">" * 5000 + " deep")


def test_the_commonmark_examples_render_the_same(shared_data, caplog):
    examples = json.loads((shared_data / "formats/markdown/commonmark.json").read_text("utf-8"))
    assert len(examples) == 652
    # A mark after every letter "o" makes the writer run, and can be taken out again.
    marking = each_text(lambda text: text.replace("o", "oǭ"))
    for item in examples:
        text = item["markdown"]
        assert translated("markdown", text, FakeTranslator()) == text
        result = translated("markdown", text, marking)
        assert elements(result) == elements(text), text
        assert words(result).replace("ǭ", "") == words(text), text
    assert all("indented text" in message for message in caplog.messages)
