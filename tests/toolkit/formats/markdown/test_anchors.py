"""A link to a heading still leads there."""

import os
import subprocess
import sys

import pytest
from document_doubles import HOSTILE, each_text, translated, writing

from seqedge.documents import translate_folder


def german():
    return each_text(lambda text: text.replace("Getting help", "Hilfe").replace("Setup", "Aufbau"))


def site(tmp_path, files, translator=None):
    """Translates the folder `content`, and returns the output folder."""
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    reports = translate_folder(translator or german(), tmp_path / "content", tmp_path / "de", target="de")
    assert not any(report.error for report in reports)
    return tmp_path / "de"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("## Getting help ##", '## Hilfe<a id="getting-help"></a> ##'),
        ("Getting help\n---", 'Hilfe<a id="getting-help"></a>\n---'),
        ("## Index", "## Index"),
        ('<h2 align="center">Setup</h2>', '<h2 align="center">Aufbau<a id="setup"></a></h2>'),
        ("## Setup {#own}\n## Getting help", "## Aufbau {#own}\n## Hilfe {#getting-help}"),
        ("## Setup & `a.b`", '## Aufbau & `a.b`<a id="setup--ab"></a><a id="setup-ab"></a>'),
        ("# Setup\n# Setup", '# Aufbau<a id="setup"></a>\n# Aufbau<a id="setup-1"></a><a id="setup_1"></a>'),
        ("## Setup\n{{< toc >}}", "## Aufbau {#setup}\n{{< toc >}}"),
        ('!!! note "Setup"', '!!! note "Aufbau"'),
        ("## Setup\n[[#setup]] [[Note#Setup|a]]", "## Aufbau\n[[#Aufbau]] [[Note#Aufbau|a]]"),
    ],
)
def test_a_page_on_its_own(before, after):
    assert translated("markdown", before, german()) == after


@pytest.mark.parametrize(
    ("settings", "text", "page", "heading"),
    [
        ("hugo.toml", "", "a.md", "## Aufbau {#setup}"),
        ("docusaurus.config.ts", "", "a.md", "## Aufbau {#setup}"),
        ("docusaurus.config.js", "", "a.mdx", "## Aufbau \\{#setup}"),
        ("package.json", "", "a.mdx", '## Aufbau<a id="setup"></a>'),
        ("mkdocs.yml", "markdown_extensions:\n- attr_list", "a.md", "## Aufbau { #setup }"),
        ("mkdocs.yml", "# attr_list", "a.md", '## Aufbau<a id="setup"></a>'),
        (".obsidian/app.json", "", "a.md", "## Aufbau"),
    ],
)
def test_the_site_decides_how_the_id_is_written(settings, text, page, heading, tmp_path):
    assert (site(tmp_path, {settings: text, f"content/{page}": "## Setup"}) / page).read_text() == heading


def test_a_link_into_another_note_follows_its_heading(tmp_path):
    files = {
        ".obsidian/app.json": "",
        "content/a.md": "[[b#getting help now]] [x](b.md#Getting%20help%20now) [[b#Setup]] [[b#^Setup]]",
        "content/more/b.md": "# Getting help: now",
    }
    result = (site(tmp_path, files) / "a.md").read_text()
    assert result == "[[b#Hilfe now]] [x](b.md#Hilfe%20now) [[b#Setup]] [[b#^Setup]]"


@pytest.mark.slow
@pytest.mark.parametrize("extensions", ["admonition", "admonition, attr_list"])
def test_mkdocs_finds_every_anchor(extensions, tmp_path):
    settings = (
        f"site_name: a\ndocs_dir: de\nvalidation: {{anchors: warn}}\nmarkdown_extensions: [{extensions}]\n"
    )
    files = {
        "mkdocs.yml": settings,
        "content/index.md": "# Setup\n\n[a](#setup) [b](b.md#getting-help-cafe) [c](b.md#setup_1)\n",
        "content/b.md": "# Setup\n\n!!! note\n\n    Setup\n\n## Getting help & café\n\n## Setup\n",
    }
    site(tmp_path, files)
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict", "--quiet"], cwd=tmp_path, check=True)
    assert "<p>Aufbau</p>" in (tmp_path / "site/b/index.html").read_text()


@pytest.mark.slow
@pytest.mark.skipif(
    not os.environ.get("SEQEDGE_TEST_MDX"), reason="SEQEDGE_TEST_MDX names a folder with @mdx-js/mdx"
)
def test_the_mdx_compiler_accepts_whatever_the_model_writes():
    page = "import A from './a'\n\n## Title\n\n<A label='One'>\n  Two <b>three</b> {four}\n</A>\n"
    program = """import {compile} from '@mdx-js/mdx'; import fs from 'fs'
        console.log(String(await compile(fs.readFileSync(0), {jsx: true})))"""
    code = subprocess.run(
        ["node", "--input-type=module", "-e", program],
        input=translated("mdx", page, writing(HOSTILE)),
        cwd=os.environ["SEQEDGE_TEST_MDX"],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert '<a id="title" />' in code
    assert '{"<script>alert(1)</script> -->' in code
