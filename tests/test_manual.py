"""The manual against the code, and against itself."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

import seqedge
from seqedge.cli.app import app

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL, *ROOT.glob("examples/*/README.md")]
COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    addresses = (token.attrs.get("href") or token.attrs.get("src") for token in inline)
    return [address for address in addresses if address and ":" not in address]


def heading_ids(page):
    parsed = tokens(page)
    titles = (parsed[index + 1].content for index, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def code_in(page):
    return "\n".join(token.content for token in tokens(page) if token.type == "fence")


def test_the_generated_pages_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert not stale, "Run: python docs/generate.py"


@each_page
def test_links_arrive(page):
    def arrives(link):
        path, _, heading = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not heading or heading in heading_ids(target))

    assert [link for link in links(page) if not arrives(link)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert [page.name for page in MANUAL if page not in listed] == []


@each_page
def test_the_examples_use_options_and_imports_that_exist(page):
    code = code_in(page).replace("\\\n", " ")
    for name, rest in re.findall(r"(?m)(?:^|[$|/] ?)seqedge ([a-z]+) ([^#|&\n]*)", code):
        known = {flag for each in COMMANDS[name].params for flag in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"(?<!\S)--?[a-z][\w-]*", rest)) <= known | {"--help", "--verbose"}, rest
    for module, names in re.findall(r"(?m)^from (seqedge[\w.]*) import ([\w, ]+)$", code):
        assert all(hasattr(import_module(module), name) for name in names.split(", ")), names


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_in_words(name):
    command = COMMANDS[name]
    text = command.get_help(command.context_class(command, info_name=name))
    assert "Default: (" not in text
    assert re.findall(r"\[\[|\[default|x[<>]=|<(?:str|int|path|list)", text) == []


def test_every_public_class_has_a_docstring_of_its_own():
    classes = [value for name in seqedge.__all__ if isinstance(value := getattr(seqedge, name), type)]
    # A dataclass without one gets its signature.
    bare = [cls.__name__ for cls in classes if not cls.__doc__ or cls.__doc__.startswith(f"{cls.__name__}(")]
    assert classes
    assert bare == []
