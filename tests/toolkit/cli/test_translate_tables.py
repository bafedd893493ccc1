"""Tables on the command line: in pipes, in folders, into several languages, and over existing outputs."""

import gzip
import io
import os
import subprocess
import sys

import pytest
from fake_models import rot13
from table_doubles import translator_with

from seqedge.jobs import stream

GO = "Go home."
TB = rot13(GO)
CSV, JSONL = "id,text\n1,%s\n2,\n", '{"text": "%s"}\n{"text": null}\n'


@pytest.fixture
def translate(command):
    """Counts the models that it loads in `loads`."""

    def translate(arguments, **options):
        translate.loads = 0

        def load(name, load_options):
            translate.loads += 1
            return translator_with()

        return command("translate", "--from", "en", *arguments.split(), load=load, **options)

    return translate


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


def read(path):
    return (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()


@pytest.mark.parametrize("table", [CSV, CSV.replace(",", ";"), CSV.replace(",", "\t"), JSONL])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_is_a_table_once_a_column_is_named(translate, table, pack):
    assert translate("--column TEXT", stdin=pack((table % GO).encode())) == (0, table % TB, "")


@pytest.mark.parametrize(
    "table", [CSV, JSONL, "name,text\nAnn,%s\nBob,Stay.\n", 'first name;text\nAnn;"%s"\n']
)
def test_a_pipe_that_is_plainly_a_table_is_not_translated_as_text(translate, table):
    status, output, errors = translate("", stdin=(table % GO).encode())
    assert (status, output) == (1, "")
    assert "--column" in errors
    assert translate("--format text", stdin=(table % GO).encode())[0] == 0


@pytest.mark.parametrize(
    "text",
    [
        "Yes, go.\nNo, stay.\n",
        "Go,now\n",
        "one,two\nWe have 1,000 dogs, or so.\n",
        "Hi,Tom\nIt costs 1,000 dollars.\n",
        "Hello,how are you\nFine,thanks\nGood,see you\n",
        "Roses are red,\nViolets are blue,\nSugar is sweet,\nAnd so are you.\n",
        "Dear John,\nThanks for coming,\n",
        "apples;\npears;\nplums;\n",
        '"Yes",\n"No",\n',
        "name\ttext\nAnn\tGo home.\nBob\tStay here.\n",
        "{name} is here\n",
    ],
)
def test_prose_in_a_pipe_is_not_taken_for_a_table(translate, text):
    assert translate("", stdin=text.encode())[0] == 0


def test_a_compressed_pipe_goes_to_a_compressed_file(translate, tmp_path):
    assert translate("-o a.txt.gz", stdin=gzip.compress(GO.encode()))[0] == 0
    assert translate("-o a.jsonl.gz --column text", stdin=(JSONL % GO).encode())[0] == 0
    assert (read(tmp_path / "a.txt.gz"), read(tmp_path / "a.jsonl.gz")) == (TB, JSONL % TB)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("-i a.csv -o b.csv", 2, "Name what to translate with --column. Its columns are: id, text."),
        ("-i shards -o out", 2, "Its columns are: text."),
        ("-i a.csv --column body", 1, "Its columns are: id, text."),
        ("-i a.csv --column text -o b.jsonl", 2, "doesn't convert"),
        ("-i a.csv --column text -o a.csv", 2, "also an input"),
        ("-i a.csv --column text --json", 2, "--json is for plain text"),
        ("-i a.csv --column text --n-best 2", 2, "--n-best is for plain text"),
        ("-i a.md --column text", 2, "the input is Markdown"),
        ("Go. --column text", 2, "A text argument is for plain text"),
        ("-i a.csv --add-columns", 2, "--add-columns is for a table"),
        ("-i a.csv --column text --ray local", 2, "-i and -o"),
        ("-i a.md -o b.md --ray local", 2, "--ray takes a table"),
        ("-i a.csv -o b.csv --column text --from auto --to de --ray local", 2, "Name one with -m"),
    ],
)
def test_mistakes_are_refused_before_a_model_is_loaded(translate, tmp_path, arguments, status, cause):
    write(tmp_path, {"a.csv": CSV % GO, "a.md": GO, "shards/1.jsonl": JSONL % GO})
    found, output, errors = translate(arguments)
    assert (found, output, translate.loads) == (status, "", 0)
    assert cause in errors
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "a.md", "shards"]


def test_the_record_skips_what_is_up_to_date_and_protects_edits(translate, tmp_path):
    write(tmp_path, {"a.csv": CSV % GO + "3,a,b\n"})
    job = "-i a.csv -o {lang}/a.csv --to de,fr --format csv --column text"
    assert translate(job)[0] == 0
    assert read(tmp_path / "de/a.csv") == read(tmp_path / "fr/a.csv") == CSV % TB + "3,a,b\n"
    status, _, errors = translate(f"{job} --strict")
    assert (status, translate.loads, errors.count("is up to date")) == (1, 0, 2)
    assert translate(f"{job} --add-columns")[0] == 0
    assert read(tmp_path / "fr/a.csv").startswith("id,text,text_fr,")
    write(tmp_path, {"fr/a.csv": "edited"})
    status, _, errors = translate(job)
    assert (status, translate.loads, read(tmp_path / "fr/a.csv")) == (1, 0, "edited")
    assert "was edited" in errors


def test_a_folders_tables_are_translated_only_when_a_column_is_named(translate, tmp_path):
    tables = {
        "a.csv": CSV,
        "train/1.jsonl.gz": JSONL,
        "train/2.json.gz": JSONL.replace("{", "{" + " " * 20_000),
    }
    others = {"README.md": "%s\n", "corpus.txt.gz": "%s\n"}
    write(tmp_path / "in", {name: text % GO for name, text in (tables | others).items()})
    write(
        tmp_path / "in",
        {"info.json": '{"text": "Stay."}\n', "lacking.csv": "id,body\n1,a\n", "empty.jsonl": ""},
    )
    status, _, errors = translate("-i in -o data --column text")
    assert status == 1
    assert "4 translated, 0 unchanged, 0 kept, 1 failed, 3 copied" in errors
    status, _, errors = translate("-i in -o prose")
    assert status == 0
    assert "Copied, as they are tables: a.csv" in errors
    for name, text in (tables | others).items():
        expected = (text % TB, text % GO) if name in tables else (text % GO, text % TB)
        assert (read(tmp_path / "data" / name), read(tmp_path / "prose" / name)) == expected


@pytest.mark.slow
def test_a_plain_pipe_loads_no_code_for_files(request):
    code = (
        "import sys; from fake_models import FakeModel; from seqedge.translator import translator_for; "
        "from seqedge.cli.app import run; run(lambda *_: translator_for(FakeModel())); print(*sys.modules)"
    )
    command, support = (
        [sys.executable, "-c", code, "translate"],
        request.config.rootpath / "tests" / "support",
    )
    done = subprocess.run(command, input=f"{GO}\n", capture_output=True, text=True, cwd=support, check=True)
    translation, modules = done.stdout.splitlines()
    unwanted = {"pyarrow", "ray", "babel", "seqedge.formats.tables", "seqedge.jobs.folders"}
    assert (translation, set(modules.split()) & unwanted) == (TB, set())


@pytest.mark.parametrize("end", ["", "\n"])
def test_a_pipe_of_one_json_row_is_a_table_too(translate, end):
    row = '{"id": 1, "text": "%s"}' + end
    status, output, errors = translate("", stdin=(row % GO).encode())
    assert (status, output) == (1, "")
    assert "--column" in errors
    assert translate("--column text", stdin=(row % GO).encode()) == (0, row % TB, "")


@pytest.mark.parametrize("document", ['{\n  "text": "%s"\n}\n', '[{"text": "%s"}]'])
def test_a_pipe_of_json_needs_its_format(translate, document):
    status, output, errors = translate("", stdin=(document % GO).encode())
    assert (status, output) == (1, "")
    assert "--format json" in errors
    assert translate("--format json", stdin=(document % GO).encode())[:2] == (0, document % TB)


class WindowsPipe(io.FileIO):
    """On Windows, a pipe says that it is seekable, and a seek does nothing."""

    def seekable(self):
        return True

    def seek(self, *_):
        return 0

    tell = seek


@pytest.mark.parametrize(("arguments", "text"), [("", "%s\n"), ("--column text", CSV)])
def test_a_pipe_that_claims_to_be_seekable_is_read_once(translate, monkeypatch, arguments, text):
    monkeypatch.setattr(stream, "progress_bars_shown", lambda: True)  # so its lines would be counted
    reading, writing = os.pipe()
    os.write(writing, (text % GO).encode())
    os.close(writing)
    assert translate(arguments, stdin=io.BufferedReader(WindowsPipe(reading)))[:2] == (0, text % TB)
