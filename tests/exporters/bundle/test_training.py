"""A model's prefix and languages, as `export` is told them and the other commands use them."""

import shutil

import pytest
import tiny_families
import tiny_models
import transformers
from running import assert_short_error, seqedge_command

import seqedge
from seqedge.runtime.errors import LanguageError
from seqedge.runtime.models.direction import direction_of
from seqedge.runtime.models.seq2seq import Model
from seqedge.server.models import NamedModels

GERMAN = "translate English to German: "
FRENCH = "translate English to French: "


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    plain = tiny_models.t5(tmp_path_factory.mktemp("plain"))
    inheriting = shutil.copytree(plain, plain.with_name("inheriting"))
    tasks = {"translation_en_to_de": {"prefix": GERMAN}, "translation_en_to_fr": {"prefix": FRENCH}}
    tiny_models.edit_json(inheriting / "config.json", task_specific_params=tasks)
    marked = tiny_models.marian(
        tmp_path_factory.mktemp("marked"), marks=[">>fra<<", ">>spa<<"], languages=("eng", "roa")
    )
    marian = tiny_models.marian(tmp_path_factory.mktemp("marian"))
    return {"plain": plain, "inheriting": inheriting, "marked": marked, "marian": marian}


@pytest.fixture(scope="module")
def unnamed(checkpoints):
    return seqedge.export(checkpoints["plain"], checkpoints["plain"].with_name("unnamed"), check=False)


def test_a_t5_that_names_no_target_does_not_pretend_to_write_the_one_asked_for(unnamed):
    with pytest.raises(LanguageError, match=r"translate to 'ja'.*`prefix`"):
        seqedge.Translator(unnamed).translate("red cat", target="ja")
    assert seqedge.Translator(unnamed).languages() == (None, None)
    assert seqedge.Translator(unnamed, prefix="").languages("en", "ja") == ("en", "ja")
    assert NamedModels([Model(unnamed)], "en", "ja").directions("en", "ja", None)[0].target == "ja"


@pytest.mark.slow
def test_the_command_names_the_flags_that_help(unnamed):
    done = seqedge_command("translate", "-m", unnamed, "--to", "ja", "red cat")
    assert_short_error(done, "--prefix")
    assert "export it with --from and --to" in done.stderr


@pytest.mark.parametrize(
    ("model", "stated", "routes"),
    [
        ("plain", {"prefix": "en2ja ", "source": "English", "target": "jpn"}, [("en", "ja", "en2ja ")]),
        ("plain", {"source": "en", "target": "zho_Hant"}, [("en", "zh-Hant", "")]),
        (
            "plain",
            {"prefix": "translate Spanish to Italian: "},
            [("es", "it", "translate Spanish to Italian: ")],
        ),
        ("inheriting", {"target": "fr"}, [("en", "fr", FRENCH)]),
        ("inheriting", {"source": "en", "target": "ja"}, [("en", "ja", "")]),
        ("inheriting", {"source": "es", "target": "de"}, [("es", "de", "")]),
        ("inheriting", {"source": "es"}, [("es", None, "")]),
        ("inheriting", {"prefix": "grammar: "}, [(None, None, "grammar: ")]),
        ("inheriting", {"prefix": "", "source": "en", "target": "de"}, [("en", "de", "")]),
        ("marked", {"target": "Spanish"}, [("en", "es", ">>spa<< ")]),
        ("marked", {"prefix": ">>fra<< ", "target": "oc"}, [("en", "oc", ">>fra<< ")]),
        ("marian", {"target": "gsw"}, [("en", "gsw", "")]),
        ("marian", {"source": "sco"}, [("sco", "de", "")]),
    ],
)
def test_what_is_stated_takes_the_place_of_what_was_inherited(checkpoints, tmp_path, model, stated, routes):
    report = seqedge.inspect(seqedge.export(checkpoints[model], tmp_path / "bundle", check=False, **stated))
    assert [(route.source, route.target, route.prefix) for route in report.languages] == routes
    assert report.tasks[0] == ("translate" if routes[0][1] else "prompt")


@pytest.mark.parametrize(
    ("model", "stated", "cause"),
    [("plain", {"target": "Elvish"}, "Unknown language"), ("marked", {"target": "de"}, "no mark for 'de'")],
)
def test_a_language_that_cannot_be_meant_is_refused(checkpoints, tmp_path, model, stated, cause):
    with pytest.raises(LanguageError, match=cause):
        seqedge.export(checkpoints[model], tmp_path / "bundle", check=False, **stated)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_stored_prefix_survives_quantizing_and_is_used_without_flags(marian_checkpoint, tmp_path):
    bundle = seqedge.export(
        marian_checkpoint, tmp_path / "int8", precision="int8", prefix="big ", source="en", target="ja"
    )
    expected = transformers.AutoTokenizer.from_pretrained(marian_checkpoint)("big red cat").input_ids
    assert direction_of(Model(bundle)).prompt("red cat").source == expected
    with pytest.raises(LanguageError, match="can't translate to 'de'"):
        seqedge.Translator(bundle).translate("red cat", target="de")


def test_a_prefix_without_languages_serves_the_other_tasks_too(checkpoints, unnamed, tmp_path):
    bundle = seqedge.export(checkpoints["plain"], tmp_path / "bundle", check=False, prefix="big ")
    ours, plain = (Model(folder).manifest.tasks[0] for folder in (bundle, unnamed))
    assert (ours.name, ours.prefix, plain.prefix) == ("prompt", "big ", "")


@pytest.mark.slow
def test_the_usual_pair_of_a_model_with_language_tokens_keeps_its_script_in_evaluate(tmp_path):
    checkpoint = tiny_families.multilingual(tmp_path / "checkpoint", "nllb", init_std=0.3)
    bundle = seqedge.export(checkpoint, tmp_path / "bundle", check=False, source="en", target="zh-TW")
    translator, texts = seqedge.Translator(bundle), tiny_models.sentences(6, 3, 3)

    def outputs(**languages):
        return [result.text for result in translator.translate(texts, raw=True, beam=1, **languages)]

    assert outputs() == outputs(source="eng_Latn", target="zho_Hant") != outputs(target="zho_Hans")
    (tmp_path / "source").write_text("\n".join(texts))
    (tmp_path / "reference").write_text("\n".join(outputs()))
    result = seqedge.evaluate(bundle, tmp_path / "source", tmp_path / "reference", raw=True, beam=1)
    assert result.model.chrf == pytest.approx(100)


def test_storing_another_target_than_a_models_only_one_is_warned_of(checkpoints, tmp_path, caplog):
    seqedge.export(checkpoints["marian"], tmp_path / "same", target="German", check=False)
    assert "Unless" not in caplog.text
    seqedge.export(checkpoints["marian"], tmp_path / "other", target="fr", check=False)
    assert "Unless it was fine-tuned for fr, it will still write de" in caplog.text


@pytest.mark.parametrize(("stated", "other"), [("ber", "de"), ("srp_Cyrl", "sr-Latn")])
def test_a_marian_model_without_marks_writes_only_the_group_or_script_that_it_states(tmp_path, stated, other):
    model = tiny_models.marian(tmp_path / "model", languages=("en", stated))
    translator = seqedge.Translator(seqedge.export(model, tmp_path / "bundle", check=False))
    assert translator.translate("red cat", target=stated) == translator.translate("red cat")
    with pytest.raises(LanguageError, match=f"can't translate to '{other}'"):
        translator.translate("red cat", target=other)
