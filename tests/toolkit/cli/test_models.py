import json
import os
import shutil

import pytest

ENTRY = "checkpoint-0123456789ab"


@pytest.fixture
def cache(tmp_path, monkeypatch, marian_int8):
    monkeypatch.setenv("SEQEDGE_CACHE", str(tmp_path / "cache"))
    shutil.copytree(marian_int8, tmp_path / "outside")
    return shutil.copytree(marian_int8, tmp_path / "cache" / ENTRY).parent


@pytest.mark.parametrize("name", ["checkpoint", ENTRY])
def test_a_model_is_listed_until_it_is_removed(command, cache, name):
    assert command("models")[1].splitlines()[1].split()[:5] == ["checkpoint", "en", "->", "de", "int8"]
    assert json.loads(command("models", "--json")[1])[0]["folder"] == str(cache / ENTRY)
    assert command("models", "--remove", name)[0] == 0
    assert list(cache.iterdir()) == []
    assert command("models")[1].startswith("No models are cached")


@pytest.mark.parametrize("name", ["../outside", "outside", "{root}/outside", ".", "..", "", "*", "notes"])
def test_only_a_listed_name_removes_anything(command, cache, tmp_path, name):
    (cache / "notes").mkdir()
    before = sorted(tmp_path.rglob("*"))
    status, _, errors = command("models", "--remove", ENTRY, "--remove", name.format(root=tmp_path))
    assert status == 1 and "has no model named" in errors
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.skipif(os.name != "posix", reason="links need a privilege on Windows")
def test_removing_a_link_leaves_what_it_points_at(command, cache, tmp_path):
    (cache / "link").symlink_to(tmp_path / "outside")
    assert command("models", "--remove", "link")[0] == 0
    assert not (cache / "link").is_symlink()
    assert (tmp_path / "outside" / "manifest.json").exists()


def test_a_damaged_entry_is_named_and_can_be_removed(command, cache):
    (cache / ENTRY / "manifest.json").write_text("{")
    assert f"{ENTRY} is damaged" in command("models")[2]
    assert command("models", "--remove", ENTRY)[0] == 0
    assert list(cache.iterdir()) == []
