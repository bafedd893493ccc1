"""With the shouting translator, what is in capitals was translated and the rest was kept."""

import html
import json
import re
import tomllib

import pytest
import yaml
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
from markdown_it import MarkdownIt

from seqedge.runtime.errors import InputError

render = MarkdownIt("commonmark").enable("table").render

# The prose of each page stands in «».
MARKDOWN = [
    "import Banner from '@site/src/Banner';\nexport const a = {\n\n  b: 'c' };\n\n«Read this page first.»\n",
    "«import duties rose from 5%»\n",
    '[button url="/shop" color=red]«Buy the book»[/button] «or see» [gallery ids="1,2" /] «now».\n',
    '[details="more"]\n«The key is here.»\n[/details]\n\n[row][col w=6]«Left»[/col][/row]\n',
    "[«a=b»](x) «and» [«c=d»][ref] «and» [«/e»](x) «and» `[f=g]`\n\n[ref]: x\n",
    "!!! warning\n\n    «The oven gets very hot.»\n\n        some code\n",
    '???+ note "«Read» `me`"\n\n    === "«First tab»"\n\n        - «item»\n\n        ```\n'
    "        a b\n        ```\n",
    '1.  «Step»\n\n    !!! tip inline end "«Hint»"\n        «Body»\n\n    «More»\n',
    "«Term»\n\n:   !!! note\n\n        «Body»\n\n    «More»\n",
    ":::tip «Save your work often»\n\n«The battery lasts.»\n\n:::\n",
    "::::info[«A» **«title»**]{.wide}\n«Body»\n::::\n",
    "::: package.module\n    options:\n      show_source: false\n",
    "/// warning\n«The floor is wet.»\n///\n\n//// tab | «Other way»\n    select: true\n\n«Body»\n////\n",
    "> [!faq]- «Are they folded?»\n> «Yes»\n",
    "{{< highlight python >}}\nfor page in pages:\n\n    print(page)\n{{< /highlight >}}\n«After»\n",
    "{% highlight ruby %}\nputs words\n{% endhighlight %}\n",
    "{{< own-tag >}}\nbase_url = 'x'\n{{< /own-tag >}}\n\n{{< own-tag >}}\n«Mind the gap.»\n"
    "{{< /own-tag >}}\n",
    '{{< figure src="my cat.png" caption="«A cat»" >}}\n',
    '«See» [«the page»]({{< ref "a b" >}} "«Tip»") «and» [«this»]({{ site.url }}/a).\n',
    "«Write» {% raw %}{{ a | b }}{% endraw %}.\n{% comment %}\nnot shown\n{% endcomment %}\n",
    "«This is» ==«very important»== «and» ^^«new»^^, «press» ++ctrl+del++.\n",
    "<details>\n<summary>«Show the answer»</summary>\n\n«The key is here.»\n\n    some code\n\n</details>\n",
    '<div>\n    <img alt="«A cat»" src="a b.png">\n    <!-- note -->\n\n    <p>\n\n'
    "      «Deep»\n    </p>\n</div>\n",
    '<div translate="no">\n\nAcme tools\n\n</div>\n\n<pre>\na\n\nb\n</pre>\n<script>\nlet a\n\n'
    "b()</script>\n",
    "<div>\n\n«Text»\n\n</div>\n  [Label]: https://a.org\n",
    '<Tabs>\n  <TabItem value="apple" label="«Red apple»">\n\n    «Text»\n\n    ```js\n    a b\n    ```\n'
    "  </TabItem>\n</Tabs>\n",
    "«See» [[Some note|«the note»]], [[Other note]] «and» ![[cat.png|100]] %%not shown%% ^block-1\n",
    '*[HTML]: «Markup language»\n\n«Text»\n{: .note }\n\n--8<-- "some file.md"\n',
    "«If» **$HOME** «is not set then» **$PATH** «holds» $a b$ «and» \\(x y\\).\n",
    "«Pay» $5.50 «for adults»/$3 «for the» $n$-«th child».\n",
    '«Write» {{ "{{" }} name }} «or» {{ "{%" }} raw %}.\n',
    "{{< tab Linux >}}\nsudo apt install tea\n{{< /tab >}}\n",
    "«One»|«Two»\n:--|:--|:--\n«a»|«b»\n",
    "| | «One» |\n|---|---|\n| «a» | «b» |\n",
    "«Use» [«the class»][package.Class].\n",
    '---\ntitle: «First steps»\nslug: start\ndescription: "«Say: hi»"\ntags: [one, two]\n---\n«Text»\n',
    '+++\ntitle = "«First steps»"\n[menu]\ntitle = "main"\n+++\n',
    '{\n  "title": "«First steps»",\n  "slug": "start"\n}\n',
]
MDX = [
    "---\ntitle: «First steps»\n---\n\n«Add this line.»\n\n```js\nreturn price;\n```\n",
    "export function A() {\n  const b = `}`\n\n  return <p>b</p>\n}\n\n«Hi» {user.name},{/* note */} «bye»\n",
    "<Card\n  title='«Get started»'\n  icon={<Icon a={1 > 0} />}\n  {...rest}\n>\n"
    "        «Deep text»\n</Card>\n",
    "<Steps>\n    1. «One»\n\n       «More»\n    2. «Two»\n       ```sh\n       run it\n\n"
    "       ```\n</Steps>\n",
    "<CodeBlock>\n  some code\n</CodeBlock>\n\n<>«Text»</>\n\n## «Title» {#my-id}\n\n"
    "## «Other» \\{#other-id}\n",
    "    «Indented» $a_{b$ «and» `{`\n",
]
PAGES = [*(("markdown", page) for page in MARKDOWN), *(("mdx", page) for page in MDX)]


def source(page):
    return re.sub("[«»]", "", page)


@pytest.mark.parametrize(("format", "page"), PAGES)
def test_prose_is_translated_and_syntax_is_kept(format, page):
    assert translated(format, source(page)) == re.sub("«(.*?)»", lambda match: match[1].upper(), page)
    assert translated(format, source(page), FakeTranslator()) == source(page)


@pytest.mark.parametrize(("format", "page"), PAGES)
def test_model_output_starts_no_code(format, page):
    before = source(page)
    after = translated(format, before, writing(f"import {HOSTILE} {{% a %}} {{{{< b >}}}} ==c== <% d %>"))
    for syntax in ("{{", "{%", "<script", "<%", "\nimport "):
        assert f"\n{after}".count(syntax) <= f"\n{before}".count(syntax)


@pytest.mark.parametrize(
    ("page", "sentence"),
    [
        ("This is ==very important== here.", "This is [very important] here."),
        ("Press [the button](u){ .md-button } now.", "Press [the button] now."),
        ('Each\n{{< term id="pod" >}}\nruns alone.', "Each @ runs alone."),
        ("Replace <name> with yours.", "Replace @ with yours."),
        ("<p>We <b>like</b>\n    tea.</p>", "We [like] tea."),
        ("We saw <ruby>Kyoto<rt>kyoh-toh</rt></ruby> then.", "We saw [Kyoto] then."),
    ],
)
def test_a_sentence_is_translated_whole(page, sentence):
    assert seen("markdown", page) == [sentence]


def test_attributes_move_with_their_link():
    assert translated("markdown", 'a [b](u "c d"){.x} e', reversing()) == 'e [b](u "d c"){.x} a'


def test_inline_code_gives_its_spelling():
    translator = FakeTranslator()
    translated("markdown", "Run `make` now", translator)
    assert translator.calls[0][0][1].text == "`make`"


@pytest.mark.parametrize(
    "page", ["&#123;&#123; site.secret &#125;&#125;", "\\{\\{ name \\}\\}", "&#123;% include a.txt %&#125;"]
)
def test_escaped_template_code_stays_as_it_was_written(page):
    assert translated("markdown", f"Write {page} here.") == f"WRITE {page} HERE."


def test_what_the_author_escaped_is_escaped_again():
    assert translated("markdown", "a&#58;b and \\#tag") == "A&#58;B AND \\#TAG"


def test_a_mark_inside_a_word_is_written_as_html():
    book = phrase_book({"a [big] house": "ein [Groß]haus"})
    assert translated("markdown", "a ==big== house", book) == "ein <mark>Groß</mark>haus"


def test_no_letter_touches_a_bare_address():
    book = phrase_book({"See @ now": "请看@吧"})
    assert translated("markdown", "See https://a.org now", book) == "请看 https://a.org 吧"


def test_a_footnote_before_a_link_stays_a_footnote():
    assert translated("markdown", "a [b](u)[^1] c\n\n[^1]: d", reversing()).startswith("c [^1] [b](u) a")


def test_an_expression_is_not_wrapped_onto_a_line_of_its_own():
    book = phrase_book({"one two @ three four": "eins @ zwei"})
    assert translated("mdx", "one\ntwo {a} three\nfour", book) == "eins {a} zwei"


@given(awkward_text)
@example(HOSTILE)
def test_model_output_stays_text_in_html_blocks_and_front_matter(text):
    wanted = " ".join(f"x{text}x".translate({0: None, 7: None}).split())
    model = writing(f"x{text}x")
    assert html.unescape(re.sub("<[^>]*>", "", render(translated("markdown", "<p>a</p>", model)))) == wanted
    titles = [
        yaml.safe_load(translated("markdown", "---\ntitle: a\nb: c\n---\n", model)[:-4]),
        tomllib.loads(translated("markdown", "+++\ntitle = 'a'\nb = 'c'\n+++\n", model)[4:-4]),
    ]
    for values in titles:
        assert values["b"] == "c"
        assert re.sub("[！-～]", lambda match: chr(ord(match[0]) - 0xFEE0), values["title"]) == wanted


def test_a_folded_description_is_one_value():
    result = translated("markdown", "---\ndescription: >-\n  One\n  two\nb: c\n---\n", each_text(str.upper))
    assert result == '---\ndescription: "ONE TWO"\nb: c\n---\n'


@pytest.mark.parametrize(
    ("format", "page", "notice"),
    [
        (
            "markdown",
            "---\na: b\nbanner: Read this first\n---\n",
            "3: left untranslated: banner in the front",
        ),
        ("markdown", "---\ntitle: [\n---\n", "1: left untranslated: front matter that can't be parsed"),
        ("markdown", "a\n\n    This is not code.\n", "3: left untranslated: indented text"),
        ("markdown", "```mermaid\nA[Open the door]\n```\n", "1: left untranslated: text in a fenced diagram"),
        ("markdown", '{{< tab "Open the door" >}}\n', "1: left untranslated: text in a template tag"),
        ("markdown", "!!! note Hot\n", "1: left untranslated: an admonition's title"),
        ("markdown", "# About {{ name }}\n", "1: code prints a part of this heading"),
        (
            "mdx",
            "<Tabs values={[{label: 'Apple'}]} />\n",
            "1: left untranslated: text in a property of <Tabs>",
        ),
        (
            "mdx",
            "{a && 'Open the door'}\n\n{b && 'Shut the door'}",
            "1: left untranslated: text in an expression (also on line 3)",
        ),
    ],
)
def test_prose_that_is_left_is_named(format, page, notice, caplog):
    translated(format, page)
    [message] = caplog.messages
    assert message.startswith(f"in.{format}:{notice}")


@pytest.mark.parametrize(
    ("page", "error"),
    [
        ("a\n\nb {c", ":3: not MDX"),
        ("export const a = {\n\nb", ":1: not MDX"),
        ("<A>" * 300 + "</A>" * 300, ":1: nested"),
    ],
)
def test_malformed_mdx_is_refused(page, error):
    with pytest.raises(InputError, match=f"^in.mdx{error}"):
        translated("mdx", page)


@pytest.mark.parametrize("format", ["markdown", "html", "json"])
@pytest.mark.parametrize("opening", ["[quote=Ann Lee]", '[quote by="Ann" open]', "[quote by='A]B' n=1]"])
def test_a_paired_shortcode_is_the_same_in_every_format(format, opening):
    text = f"so {opening}buy it[/quote] now"
    assert seen(format, json.dumps([text]) if format == "json" else text) == ["so [buy it] now"]


def test_prose_in_brackets_is_no_shortcode_for_having_an_equals_sign():
    assert seen("markdown", "It holds [for n=5 it fails] here") == ["It holds [for n=5 it fails] here"]
