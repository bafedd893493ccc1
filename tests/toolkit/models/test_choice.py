"""Choosing a model, in a cache and against a hub that the tests set up."""

import json
import shutil
from types import SimpleNamespace

import pytest
import tiny_models
from mock_hub import serving
from running import assert_short_error, seqedge_command
from tiny_models import respelled

from seqedge import Decoding, Translator
from seqedge.models.choice import choose_bundles
from seqedge.runtime.errors import UnavailableModelError, UsageError
from seqedge.runtime.results import Markup

OPUS = "Helsinki-NLP/opus-mt-"


@pytest.fixture
def hub(tmp_path):
    with serving(tmp_path) as hub:
        yield hub


@pytest.fixture
def cache(tmp_path, monkeypatch, marian_int8):
    """Puts the toy model in the cache under any name and languages."""
    monkeypatch.setenv("SEQEDGE_CACHE", str(tmp_path / "cache"))

    def add(name, source, target, family="marian"):
        folder = shutil.copytree(marian_int8, tmp_path / "cache" / f"{name.replace('/', '--')}-{'0' * 12}")
        origin = {"name": name, "family": family, "licence": "mit"}
        tiny_models.edit_json(
            folder / "manifest.json", origin=origin, routes=[{"source": source, "target": target}]
        )
        return folder

    return add


@pytest.fixture
def served(monkeypatch, cache):
    """A hub that serves `names`, where a download only fills the cache."""
    hub = SimpleNamespace(names=set(), fetched=[])

    def fetch(name, offline, device):
        hub.fetched.append(name)
        return cache(name, *(name.removeprefix(OPUS).split("-") if OPUS in name else ("en", "de")))

    monkeypatch.setattr("seqedge.exporters.checkpoint.hub.is_served", lambda name, offline: name in hub.names)
    monkeypatch.setattr("seqedge.models.choice.bundle_for", fetch)
    return hub


@pytest.mark.slow
def test_opus_is_fetched_once_named_with_its_licence_and_then_needs_no_hub(hub, marian_checkpoint):
    hub.publish(f"{OPUS}en-de", marian_checkpoint)
    notice = f"Using {OPUS}en-de (licence: cc-by-4.0) for en to de.\n"
    first = seqedge_command("translate", "--to", "German", "--raw", "red cat", env=hub.env)
    assert first.stdout == "blue dog\n" and first.stderr.endswith(notice)
    hub.requests.clear()
    second = seqedge_command("translate", "--from", "en", "--to", "de", "--raw", "red cat", env=hub.env)
    assert (second.stdout, second.stderr, hub.requests) == (first.stdout, notice, [])


@pytest.mark.parametrize("status", [403, 404])
@pytest.mark.slow
def test_it_moves_on_when_the_hub_says_no(hub, status):
    hub.failures["opus-mt"] = status
    assert_short_error(seqedge_command("translate", "--to", "de", "x", env=hub.env), "no model for en to de")
    assert any("t5-small" in path for path in hub.requests)


@pytest.mark.parametrize(("part", "status"), [("opus-mt", 400), ("model.safetensors", 403)])
@pytest.mark.slow
def test_a_broken_download_is_an_error_and_no_reason_to_move_on(
    hub, marian_checkpoint, tmp_path, part, status
):
    hub.publish(f"{OPUS}en-de", marian_checkpoint)
    hub.failures[part] = status
    assert_short_error(seqedge_command("translate", "--to", "de", "x", env=hub.env), f"{OPUS}en-de")
    assert not any("t5-small" in path for path in hub.requests)
    assert not list(tmp_path.glob("cache/**/*.json"))


@pytest.mark.parametrize(("option", "env"), [(["--offline"], {}), ([], {"HF_HUB_OFFLINE": "1"})])
@pytest.mark.slow
def test_offline_asks_the_hub_nothing(hub, option, env):
    done = seqedge_command("translate", "--from", "fr", "--to", "de", *option, "x", env=hub.env | env)
    assert_short_error(done, "downloads are off")
    assert hub.requests == []


@pytest.mark.parametrize(
    ("pair", "names", "fetched"),
    [
        (("en", "de"), [f"{OPUS}en-de", "google-t5/t5-small"], 1),
        (("en", "de"), ["google-t5/t5-small"], 1),
        (("fr", "de"), [f"{OPUS}fr-de", f"{OPUS}fr-en", f"{OPUS}en-de"], 1),
        (("fr", "de"), [f"{OPUS}fr-en", "google-t5/t5-small"], 2),
    ],
)
def test_the_order_is_opus_then_t5_then_through_english(served, pair, names, fetched):
    served.names = set(names)
    assert len(choose_bundles(pair, offline=False)) == fetched
    assert served.fetched == names[:fetched]


def test_half_a_detour_is_not_downloaded(served):
    served.names = {f"{OPUS}fr-en", "google-t5/t5-small"}
    with pytest.raises(UnavailableModelError, match="fr to it, directly or through English"):
        choose_bundles(("fr", "it"), offline=False)
    assert served.fetched == []


def test_a_cached_bundle_comes_first_and_the_choice_stands_until_it_is_removed(served, cache):
    served.names = {f"{OPUS}en-de"}
    cache("any/language", None, None)
    cache("any/source", None, "de")
    t5 = cache("google-t5/t5-small", "en", "de", "t5")
    cache("a/summarizer", "en", "de", "t5")
    assert choose_bundles(("en", "de"), offline=False) == [t5]
    opus = cache(f"{OPUS}en-de", "en", "de")
    assert choose_bundles(("en", "de"), offline=False) == [t5]
    shutil.rmtree(t5)
    assert choose_bundles(("en", "de"), offline=False) == [opus]
    assert served.fetched == []


@pytest.mark.parametrize("record", ["{", "3", "[]", json.dumps(["gone"])])
def test_a_damaged_record_of_a_choice_is_made_again(cache, tmp_path, record):
    bundle = cache("mine", "en", "de")
    (tmp_path / "cache" / "choices").mkdir()
    (tmp_path / "cache" / "choices" / "en-de.json").write_text(record)
    assert choose_bundles(("en", "de"), offline=True) == [bundle]


def test_two_models_meet_in_english(served, cache, caplog):
    cache("first", "haw", "en")  # the detector knows no Hawaiian, so the toy words pass for it
    cache("second", "en", "de")
    translator, pair = Translator(), {"source": "haw", "target": "de"}
    with caplog.at_level("INFO", "seqedge"):
        assert translator.languages(**pair) == ("haw", "de")
    assert [message.split()[1] for message in caplog.messages] == ["first", "second"]
    twice = respelled(respelled("red cat eats"))
    for raw in (True, False):
        (result,) = translator.translate("red cat eats", raw=raw, decoding=Decoding(n_best=2), **pair)
        assert (result.source, result.text, result.alternatives[0].text) == ("red cat eats", twice, twice)
    assert "".join(translator.stream_tokens("red cat eats", **pair)) == twice
    assert [part.model for part in translator.explain("red cat eats", raw=True, **pair)] == [
        "first",
        "second",
    ]
    assert "house" in translator.translate("red cat", glossary={"cat": "house"}, **pair)[0].text
    opening, closing = Markup(1, "open"), Markup(1, "close")
    (marked,) = translator.translate_marked([(opening, "red cat eats", closing)], **pair)
    assert marked.parts == (opening, twice, closing)
    with pytest.raises(UsageError, match="one model"):
        translator.score("red", "green", **pair)


@pytest.mark.parametrize(("source", "target", "cause"), [(None, None, "`target`"), (None, "en", "`source`")])
def test_a_pair_must_be_named(source, target, cause):
    with pytest.raises(UsageError, match=cause):
        Translator(offline=True).translate("x", source=source, target=target)
