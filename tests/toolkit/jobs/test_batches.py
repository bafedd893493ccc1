import pickle

import numpy as np
import pytest
from fake_models import rot13
from table_doubles import translator_with

from seqedge import ColumnTranslator
from seqedge.runtime.errors import InputError, UsageError

GO = "Go home."
TB = rot13(GO)


def translate(batch, column="text", **options):
    return ColumnTranslator(translator_with(), column=column, source="en", target="de", **options)(batch)


def test_a_mapping_of_arrays_keeps_its_missing_values():
    batch = {"id": np.arange(3), "Text": np.array([GO, None, ""], dtype=object)}
    assert translate(batch) == {"id": batch["id"], "Text": [TB, None, ""]}
    assert translate(batch, add_columns=True)["Text_de"] == [TB, None, ""]
    assert batch["Text"][0] == GO


@pytest.mark.slow
@pytest.mark.parametrize("kind", [object, "string", "str", "category"])
def test_a_frame_keeps_its_index_and_types(kind):
    pd = pytest.importorskip("pandas")

    def frame(text):
        return pd.DataFrame({"n": [1, 2], "text": pd.Series([text, None], [7, 7], kind)}, index=[7, 7])

    pd.testing.assert_frame_equal(translate(frame(GO)), frame(TB))
    added = translate(frame(GO), add_columns=True)
    assert (added["text"].iloc[0], added["text_de"].iloc[0], added["text_de_confidence"].iloc[0]) == (
        GO,
        TB,
        0.6065,
    )


@pytest.mark.slow
def test_an_arrow_table_takes_a_dotted_path():
    pa = pytest.importorskip("pyarrow")
    table = pa.concat_tables([pa.table({"pair": [{"en": GO, "fr": "Va."}]})] * 3).slice(1)
    assert translate(table, "pair.en").to_pylist() == [{"pair": {"en": TB, "fr": "Va."}}] * 2


@pytest.mark.slow
def test_a_hugging_face_dataset_is_mapped():
    datasets = pytest.importorskip("datasets")
    translator = ColumnTranslator(
        translator_with(), column="text", source="en", target="de", add_columns=True
    )
    dataset = datasets.Dataset.from_dict({"label": [0, 1, 0], "text": [None, GO, GO]})
    dataset = dataset.cast_column("label", datasets.ClassLabel(names=["bad", "good"]))
    for options in ({"batched": True, "batch_size": 1}, {}):
        found = dataset.map(translator, **options)
        assert (found["text_de"], found["text_de_confidence"]) == ([None, TB, TB], [None, 0.6065, 0.6065])
        assert (found["text"], found.features["label"].names) == ([None, GO, GO], ["bad", "good"])


@pytest.mark.slow
def test_what_a_function_has_changed_in_a_datasets_batch_is_kept():
    def clean_and_translate(batch):
        batch["text"], batch["n"] = [GO], [1]
        return translate(batch)

    dataset = pytest.importorskip("datasets").Dataset.from_dict({"text": ["Dirty."]})
    assert dataset.map(clean_and_translate, batched=True)[0] == {"text": TB, "n": 1}


def test_flags_that_get_no_column_are_counted(caplog):
    translator = ColumnTranslator(translator_with(lambda _: ""), column="text", source="en", target="de")
    assert translator({"text": [GO, None, "7"]}) == {"text": [GO, None, "7"]}
    assert "1 of a batch's 2 texts were flagged" in caplog.text


@pytest.mark.slow
def test_a_copy_carries_no_loaded_model_and_differs_when_its_glossary_does(t5_int8, tmp_path):
    (glossary := tmp_path / "terms.csv").write_text("dogs,Köter\n", "utf-8")
    translator = ColumnTranslator(t5_int8, column="text", target="de", threads=1, glossary=glossary)
    before = pickle.dumps(translator)
    assert translator({"text": ["We have 5 dogs."]}) == {"text": ["Wir haben 5 Köter."]}
    assert pickle.dumps(translator) == before
    glossary.write_text("dogs,Hunde\n", "utf-8")
    assert pickle.dumps(translator) != before


@pytest.mark.parametrize(
    ("batch", "error", "message"),
    [
        ({"text": GO}, UsageError, "one row, not a batch"),
        ({"text": [[GO]]}, UsageError, "holds lists or records"),
        ({"body": [GO]}, InputError, "Its columns are: body"),
        ({"text": np.arange(2)}, InputError, "holds no text"),
        ({"text": [1.5, float("nan")]}, InputError, "holds no text"),
        ([GO], UsageError, "not list"),
    ],
)
def test_what_would_come_back_untranslated_is_an_error(batch, error, message):
    with pytest.raises(error, match=message):
        translate(batch)
