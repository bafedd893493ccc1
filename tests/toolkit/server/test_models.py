import gc
import shutil
import weakref

import pytest
import tiny_models

from seqedge.models.loading import LoadOptions
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.errors import LanguageError, UsageError
from seqedge.runtime.models.seq2seq import Model
from seqedge.server.models import CachedModels, NamedModels

OPTIONS = LoadOptions(threads=1, device="cpu")


@pytest.fixture
def bundle(tmp_path, monkeypatch, marian_int8):
    """Puts the toy model in an empty cache, under any languages."""
    monkeypatch.setenv("SEQEDGE_CACHE", str(tmp_path))

    def add(source, *targets):
        name = f"{source}-{targets[0]}"
        folder = shutil.copytree(marian_int8, tmp_path / f"{name}-{'0' * 12}")
        routes = [{"source": source, "target": target, "prefix": f">>{target}<< "} for target in targets]
        tiny_models.edit_json(
            folder / "manifest.json", origin={"name": name, "family": "marian"}, routes=routes
        )
        return folder

    return add


def names(models, source, target):
    return [each.model.manifest.origin.name for each in models.directions(source, target, Caller())]


def test_named_models_share_out_the_pairs_and_meet_in_english(bundle):
    folders = [bundle("en", "de"), bundle("fr", "en"), bundle("en", "es", "de")]
    models = NamedModels([Model(folder, OPTIONS) for folder in folders])
    assert models.pairs().targets == {"en": {"de", "es"}, "fr": {"en", "de", "es"}}
    assert names(models, "en", "de-AT") == ["en-de"]
    assert names(models, "fr", "es") == ["fr-en", "en-es"]
    with pytest.raises(LanguageError):
        names(models, "de", "en")


def test_a_model_without_languages_serves_only_those_that_it_is_given(bundle):
    model = Model(bundle(None, None), OPTIONS)
    with pytest.raises(UsageError, match="doesn't name its languages"):
        NamedModels([model])
    assert NamedModels([model], "English", "de").pairs().targets == {"en": {"de"}}


def test_a_variant_is_listed_where_a_model_writes_it(bundle, start):
    server = start(NamedModels([Model(bundle("en", "cmn_Hans", "cmn_Hant", "pt", "nob"), OPTIONS)]))
    english = next(entry for entry in server.get("/languages").json() if entry["code"] == "en")
    assert english["targets"] == ["nb", "pt", "zh-Hans", "zh-Hant"]
    assert server.translate("red cat", target="no").ok


def test_the_least_recently_used_model_is_dropped_and_freed(bundle):
    folders = [bundle("en", target) for target in ("de", "fr", "es")]
    size = sum(record.size for record in Model(folders[0], OPTIONS).manifest.files.values())
    models = CachedModels(OPTIONS, budget=2 * size)
    assert models.loaded_bytes() == 0
    loaded = {}
    for target in ("de", "fr", "de", "es"):
        loaded.setdefault(target, weakref.ref(models.directions("en", target, Caller())[0].model.engine))
    gc.collect()
    assert {target for target, engine in loaded.items() if engine()} == {"de", "es"}
    assert models.loaded_bytes() == 2 * size


def test_both_models_of_a_detour_stay_whatever_the_budget(bundle):
    bundle("fr", "en"), bundle("en", "de")
    models = CachedModels(OPTIONS, budget=1)
    first, second = (models.directions("fr", "de", Caller()) for _ in range(2))
    assert [each.model for each in first] == [each.model for each in second]


def test_a_model_that_enters_the_cache_is_served(bundle, start):
    server = start(CachedModels(OPTIONS, budget=10**9))
    assert server.get("/languages").json() == []
    assert server.translate("red cat").status_code == 400
    bundle("en", "de")
    assert server.translate("red cat").ok


def test_a_real_model_gives_alternatives_and_keeps_tags(t5_int8, start):
    server = start(NamedModels([Model(t5_int8, OPTIONS)]), beam=2)
    reply = server.translate("The house is very big.", alternatives=3).json()
    assert reply["translatedText"] == "Das Haus ist sehr groß."
    assert 0 < len(set(reply["alternatives"])) == len(reply["alternatives"]) <= 3
    assert reply["translatedText"] not in reply["alternatives"]
    html = server.translate("<p>We have 5 <b>dogs</b>.</p>", "auto", format="html").json()
    assert html["translatedText"] == "<p>Wir haben 5 <b>Hunde</b>.</p>"
