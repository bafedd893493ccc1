import json

import pytest
import tiny_encoders
from PIL import Image

import seqedge
from seqedge import Runner

LINES = "Zoë, red cat\nblue – dog\n"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    home, labels = tmp_path_factory.mktemp("run"), dict(enumerate(tiny_encoders.ENTITY_LABELS))
    folders = {
        "classify": tiny_encoders.text_encoder(home / "a", "Roberta", "ForSequenceClassification"),
        "entities": tiny_encoders.text_encoder(home / "b", "Bert", "ForTokenClassification", id2label=labels),
        "answer": tiny_encoders.text_encoder(home / "c", "Bert", "ForQuestionAnswering"),
        "pretrained": tiny_encoders.text_encoder(home / "d", "Bert", "ForPreTraining"),
        "embed": tiny_encoders.sentence_model(home / "e", "mean_tokens", normalize=True),
        "picture": tiny_encoders.image_classifier(home / "f"),
    }
    return {name: seqedge.export(folder, home / name, check=False) for name, folder in folders.items()}


@pytest.fixture
def run(command, models, tmp_path):
    Image.new("RGB", (50, 40), "red").save("red.PNG")
    (tmp_path / "lines.txt").write_text(LINES, "utf-8")
    return lambda model, *arguments, **options: command("run", "-m", models[model], *arguments, **options)


def records(done):
    assert done[0] == 0, done
    return [json.loads(line) for line in done[1].splitlines()]


def test_a_pipe_gives_a_label_and_a_probability_for_each_line(run, models):
    done = run("classify", stdin=b"red cat\n\nblue dog\n")
    first, second = Runner(models["classify"]).classify(["red cat", "blue dog"])
    assert done[1] == f"{first.label}\t{first.score:.4f}\n\n{second.label}\t{second.score:.4f}\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it_gives_the_clean_result(run, tmp_path, encoding):
    (tmp_path / "SAVED.TXT").write_bytes(LINES.replace("\n", "\r\n").encode(encoding))
    assert records(run("classify", "-i", "SAVED.TXT", "--json")) == records(
        run("classify", "-i", "lines.txt", "--json")
    )


def test_entities_are_listed_with_their_line_and_offsets(run):
    rows = [line.split("\t") for line in run("entities", "-i", "lines.txt")[1].splitlines()]
    assert {row[0] for row in rows} == {"1", "2"}
    assert all(
        LINES.splitlines()[int(line) - 1][int(start) : int(end)] == text for line, start, end, _, text in rows
    )


def test_a_file_is_one_context_unless_its_lines_are_asked_for(run):
    (whole,) = records(run("answer", "--question", "cat?", "-i", "lines.txt", "--json"))
    assert whole["text"] == LINES[whole["start"] : whole["end"]] != ""
    assert len(records(run("answer", "--question", "cat?", "-i", "lines.txt", "--json", "--lines"))) == 2


def test_a_pair_picks_the_task_that_takes_one(run, models):
    expected = Runner(models["pretrained"]).next_sentence("red cat", "big dog")[0].scores
    assert records(run("pretrained", "red cat", "--pair", "big dog", "--json"))[0]["scores"] == expected
    assert records(run("pretrained", "red cat\tbig dog", "--pairs", "--json"))[0]["scores"] == expected
    assert (
        len(records(run("pretrained", "red [MASK]", "--top", "2", "--json"))[0]["masks"][0]["guesses"]) == 2
    )


def test_embeddings_are_written_without_loss(run, models, tmp_path):
    assert run("embed", "red cat", "--prefix", "big ", "-o", "vectors.txt")[:2] == (0, "")
    (expected,) = Runner(models["embed"]).embed("big red cat")
    assert (
        expected == [type(expected[0])(number) for number in (tmp_path / "vectors.txt").read_text().split()]
    ).all()


def test_a_picture_is_named_with_i_or_as_an_argument(run):
    (record,) = records(run("picture", "-i", "red.PNG", "--json", "--top", "3"))
    assert (record["source"], len(record["scores"])) == ("red.PNG", 3)
    assert run("picture", "red.PNG", "red.PNG")[1] == f"{record['label']}\t{record['score']:.4f}\n" * 2


@pytest.mark.parametrize(
    ("model", "arguments", "status", "cause"),
    [
        ("classify", "-i red.PNG", 1, "is a picture, and this model takes text"),
        ("classify", "red.PNG", 1, "is a picture, and this model takes text"),
        ("classify", "-i absent.txt", 1, "no such file"),
        ("classify", "cat --task summarize", 1, "It has classify"),
        ("classify", "cat --question why", 2, "--question has no meaning"),
        ("classify", "-i lines.txt --pairs -o out.txt", 1, "lines.txt:1: a pair needs two texts"),
        ("classify", "-i lines.txt -o lines.txt", 2, "also an input"),
        ("classify", "cat -o out.srt", 2, "Subtitles are made from speech"),
        ("answer", "cat", 2, "Add --question"),
        ("pretrained", "cat", 1, "Write [MASK]"),
        ("pretrained", "cat --task next-sentence", 2, "Add --pair"),
        ("picture", "cat", 1, "takes a picture, not text"),
        ("picture", "-i lines.txt -o out.txt", 1, "is not a picture"),
        ("picture", "red.PNG -o red.PNG", 2, "also an input"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(run, tmp_path, model, arguments, status, cause):
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    code, out, error = run(model, *arguments.split())
    assert (code, out, len(error.splitlines())) == (status, "", 1)
    assert cause in error
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_text_past_the_limit_is_refused(run, tmp_path):
    (tmp_path / "huge.txt").write_text("red cat\n" * 700_000)
    assert "longer than 5,000,000 characters" in run("classify", "-i", "huge.txt", "--whole")[2]


def test_translate_points_to_run_and_run_translates(command, models, marian_float32):
    for model in (models["embed"], models["embed"].with_name("e")):  # a bundle, and its checkpoint
        status, _, error = command("translate", "-m", model, "--to", "de", "cat")
        assert (status, len(error.splitlines())) == (1, 1)
        assert "Use `seqedge run`" in error
    ran, translated = (command(name, "-m", marian_float32, "red cat")[1] for name in ("run", "translate"))
    assert ran == translated != ""
