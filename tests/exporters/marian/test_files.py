"""The layouts in which Marian's models are published, and damaged ones."""

import gzip
import io
import json
import random
import shutil
import zipfile

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from marian_models import TRAINED, firefox_bin, recorded, with_options

import seqedge
from seqedge.exporters.marian.checkpoint import marian_checkpoint
from seqedge.exporters.marian.files import files_at, is_marian
from seqedge.exporters.marian.tensors import tensors_in
from seqedge.exporters.marian.vocabularies import read_vocabularies
from seqedge.runtime.bundle.folder import open_bundle
from seqedge.runtime.errors import CheckpointError, LanguageError
from seqedge.runtime.languages.routes import choose_route

BIN = "model.ende.intgemm.alphas.bin"
OPUS_MODEL = "opus+bt.spm32k-spm32k.transformer-align.model1.npz.best-perplexity.npz"
OPUS_README = """# opus+bt-2021-04-10.zip

* model: transformer-align
* source language(s): eng
* target language(s): deu
"""


def copied(name, tmp_path):
    return shutil.copytree(TRAINED / name, tmp_path / name)


def zipped(file, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file


def translates_as(name, model, tmp_path):
    bundle, record = seqedge.export(model, tmp_path / "bundle"), recorded(name)
    results = seqedge.Translator(bundle, threads=1).translate(record["sources"][:8], raw=True, beam=1)
    assert [result.text for result in results] == record["greedy"][:8]
    return open_bundle(bundle).manifest


def refused(model, tmp_path, message):
    with pytest.raises(CheckpointError, match=message):
        seqedge.export(model, tmp_path / "bundle")
    assert not (tmp_path / "bundle").exists()


def opus_release(extension="yml"):
    plain, members = TRAINED / "plain", {}
    for side in ("src", "trg"):
        text = (plain / f"vocab.{side}.yml").read_text("utf-8")
        if extension == "vocab":
            text = "".join(f"{token}\n" for token in yaml.load(text, yaml.BaseLoader))
        members[f"opus+bt.spm32k-spm32k.{side}.{extension}"] = text
    config = {"relative-paths": True, "models": [OPUS_MODEL], "vocabs": list(members), "normalize": 0.6}
    return members | {
        OPUS_MODEL: (plain / "model.npz").read_bytes(),
        "decoder.yml": yaml.safe_dump(config),
        "README.md": OPUS_README,
        "LICENSE": "Attribution 4.0 International\n\n=====",
        **{name: (plain / name).read_bytes() for name in ("source.spm", "target.spm")},
    }


@pytest.mark.parametrize(
    ("folder", "extension"), [("", "yml"), ("eng-deu/", "vocab"), ("./", "yml"), ("..\\..\\", "yml")]
)
def test_an_opus_mt_release_is_read_from_its_zip(tmp_path, folder, extension):
    members = {folder + name: data for name, data in opus_release(extension).items()}
    members[f"__MACOSX/{folder}._{OPUS_MODEL}"] = "Finder's"
    manifest = translates_as("plain", zipped(tmp_path / "opus.ZIP", members), tmp_path)
    assert [(route.source, route.target) for route in manifest.routes] == [("en", "de")]
    assert (manifest.origin.licence, manifest.generation.length_penalty) == ("cc-by-4.0", 0.6)


def test_the_marks_of_the_targets_that_were_trained_become_routes(tmp_path):
    members = opus_release() | {"README.md": OPUS_README.replace(": deu", ": deu nld")}
    name = next(name for name in members if "src" in name)
    lines = members[name].splitlines()
    marks = "deu", "gsw", "nld"
    lines[-3:] = [f'">>{mark}<<": {len(lines) - 3 + index}' for index, mark in enumerate(marks)]
    bundle = seqedge.export(
        zipped(tmp_path / "opus.zip", members | {name: "\n".join(lines)}), tmp_path / "bundle"
    )
    routes = {(route.source, route.target, route.prefix) for route in open_bundle(bundle).manifest.routes}
    assert routes == {("en", "de", ">>deu<< "), ("en", "nl", ">>nld<< ")}


def test_firefoxs_files_need_not_be_gzipped_and_may_have_a_vocabulary_for_each_side(tmp_path):
    folder, vocabulary = tmp_path / "ende", (TRAINED / "student" / "vocab.spm").read_bytes()
    folder.mkdir()
    (folder / BIN).write_bytes(gzip.decompress((TRAINED / "firefox" / f"{BIN}.gz").read_bytes()))
    for name in ("srcvocab.ende.spm", "trgvocab.ende.spm"):
        (folder / name).write_bytes(vocabulary)
    for name in ("lex.50.50.ende.s2t.bin", "qualityModel.ende.bin"):
        (folder / name).write_bytes(b"not the model")
    (route,) = translates_as("student", folder, tmp_path).routes
    assert (route.source, route.target) == ("en", "de")


def firefox_folder(tmp_path, model, vocabularies):
    shutil.copy(TRAINED / "firefox" / f"{BIN}.gz", tmp_path / f"model.{model}.intgemm.alphas.bin.gz")
    for pair in vocabularies:
        shutil.copy(TRAINED / "student" / "vocab.spm", tmp_path / f"vocab.{pair}.spm")
    return tmp_path


@pytest.mark.parametrize(
    ("pair", "written", "other"),
    [("enzh", "zh", "zh-TW"), ("enzh_hant", "zh-TW", "zh"), ("zh_hanten", "en", "de"), ("hbsen", "en", "de")],
)
def test_a_firefox_model_writes_only_the_target_in_its_name(tmp_path, pair, written, other):
    (tmp_path / "metadata.json").write_text('{"sourceLanguage": "en", "targetLanguage": "de"}')  # another's
    bundle = seqedge.export(firefox_folder(tmp_path, pair, [pair]), tmp_path / "bundle")
    manifest = open_bundle(bundle).manifest
    assert choose_route(manifest, None, written).target == written[:2]
    with pytest.raises(LanguageError, match=f"can't translate to '{other}'"):
        choose_route(manifest, None, other)


def test_a_firefox_model_takes_its_own_pairs_vocabulary_in_either_direction_and_no_other(tmp_path):
    refused(firefox_folder(tmp_path, "ende", ["enfr"]), tmp_path, "has no vocabulary")
    (tmp_path / "vocab.enfr.spm").write_text("another model's")
    translates_as("student", firefox_folder(tmp_path, "ende", ["deen"]), tmp_path)


def test_a_training_folder_gives_its_last_model_unless_a_file_is_named(tmp_path):
    folder = copied("student", tmp_path)
    for name in ("model.npz.optimizer.npz", "model.iter100.npz", "vocab.vocab"):
        (folder / name).write_bytes(b"not it")
    (folder / "model.npz.decoder.yml").write_text(r"vocabs: [/data/run/vocab.spm, C:\run\vocab.spm]")
    translates_as("student", folder, tmp_path)
    shutil.rmtree(tmp_path / "bundle")
    (folder / "model.npz").rename(folder / "model.npz.best-chrf.npz")
    refused(folder, tmp_path, "several models.*model.iter100.npz, model.npz.best-chrf.npz")
    translates_as("student", folder / "model.npz.best-chrf.npz", tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("metadata.json", '{"sourceLanguage": "zh-Hans", "targetLanguage": "en"}', ("zh-Hans", "en")),
        ("metadata.json", '{"sourceLanguage": "en", "targetLanguage": "zh"}', ("en", "zh-Hans")),
        ("model_info.json", '{"srcTags": {"ja": "Japanese"}, "trgTag": "en"}', ("ja", "en")),
        ("metadata.json", "[1]", ("", "")),
        ("ReadMe.MD", "* source languages: da,nb\r* target languages: fi\r\n", ("da+nb", "fi")),
        ("README.md", "* download: [a.zip](https://example.org/OPUS-MT-models/fi-sv/a.zip)", ("fi", "sv")),
    ],
)
def test_languages_come_from_the_files_beside_the_model(tmp_path, name, content, expected):
    folder = copied("student", tmp_path)
    (folder / name).write_text(content)
    assert marian_checkpoint(folder).languages == expected


@pytest.mark.parametrize("names", [["pytorch_model.bin"], ["model.npz", "config.json"], ["weights.bin"]])
def test_other_programs_folders_are_not_taken_for_marians(tmp_path, names):
    for name in names:
        (tmp_path / name).touch()
    assert not is_marian(tmp_path)


def edited(tmp_path, options=(), without=None, **added):
    folder = copied("student", tmp_path)
    tensors = dict(np.load(folder / "model.npz")) | added
    tensors.pop(without, None)
    stated = yaml.safe_load(tensors["special:model.yml"].tobytes().rstrip(b"\0"))
    np.savez(folder / "model.npz", **with_options(tensors, stated | dict(options)))
    return folder


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("type", "s2s"),
        ("dec-cell", "gru"),
        ("layer-normalization", True),
        ("right-left", True),
        ("transformer-decoder-autoreg", "average-attention"),
        ("transformer-postprocess", "dhn"),
        ("transformer-preprocess", "r"),
        ("transformer-ffn-depth", 3),
        ("transformer-ffn-activation", "tanh"),
        ("transformer-train-position-embeddings", True),
        ("transformer-tied-layers", [1]),
        ("dim-vocabs", [328, 328, 328]),
        ("lemma-dim-emb", 8),
        ("dec-depth", 100_000),
    ],
)
def test_an_option_that_the_graphs_lack_is_refused_by_name(tmp_path, option, value):
    refused(edited(tmp_path, {option: value}), tmp_path, f"model.npz sets {option} to")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Wpos": np.ones((9, 64), np.float32)}, "no place for: Wpos"),
        ({"without": "decoder_l2_rnn_Wf"}, "lacks the weight decoder_l2_rnn_Wf"),
        ({"options": {"transformer-dim-ffn": 32}}, r"encoder_l1_ffn_W1 has shape \[64, 64\]"),
        ({"options": {"dim-vocabs": [32000, 32000]}}, "another model's vocabulary"),
    ],
)
def test_weights_that_do_not_fit_are_named(tmp_path, changes, message):
    refused(edited(tmp_path, **changes), tmp_path, message)


def test_control_characters_and_the_unknown_token_are_never_written(tmp_path):
    ids = json.loads(marian_checkpoint(TRAINED / "student").read("vocab.json"))
    bias = np.load(TRAINED / "student" / "model.npz")["decoder_ff_logit_out_b"]
    bias[0, [ids["<unk>"], ids["<0x0A>"]]] = 30
    translates_as("student", edited(tmp_path, decoder_ff_logit_out_b=bias), tmp_path)


def test_a_pickle_in_an_npz_is_not_read(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    refused(edited(tmp_path, Wemb=np.array([Marker()])), tmp_path, "Object arrays cannot be loaded")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source.spm": None}, "has target.spm, but not its counterpart"),
        ({"source.spm": None, "target.spm": None}, "Put source.spm and target.spm beside it"),
        ({"source.spm": None, "target.spm": None, "source.bpe": "#version: 0.2"}, "subword-nmt"),
        ({"target.spm": "text"}, "target.spm is not a SentencePiece model"),
        ({"decoder.yml": "models: [a.npz, b.npz]"}, "an ensemble of 2"),
        ({"decoder.yml": "a: &a [1]\nmodels: *a"}, "YAML alias"),
        ({"opus+bt.spm32k-spm32k.src.yml": "- a\n- [b]"}, "not a list of tokens"),
        ({"opus+bt.spm32k-spm32k.src.yml": "[" * 1_000_000}, "not a list of tokens"),
        ({"opus+bt.spm32k-spm32k.src.yml": "a: 0\n`b: 1"}, "broken near line 2"),
        ({OPUS_MODEL: None}, "holds no Marian model"),
        ({OPUS_MODEL: "version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
        ({"metadata.json": '{"sourceLanguage": "en",}'}, "metadata.json can't be read"),
        ({"other/model.npz": ""}, "several models"),
    ],
)
def test_a_release_that_cannot_be_used_says_why(tmp_path, changes, message):
    members = {name: data for name, data in (opus_release() | changes).items() if data is not None}
    refused(zipped(tmp_path / "opus.zip", members), tmp_path, message)


def test_a_config_cannot_name_a_vocabulary_outside_its_folder(tmp_path):
    folder = copied("student", tmp_path)
    (folder / "vocab.spm").rename(tmp_path / "vocab.spm")
    (folder / "decoder.yml").write_text("vocabs: [../vocab.spm, ../vocab.spm]")
    refused(folder, tmp_path, "Put vocab.spm beside the model")


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    (tmp_path / "vocab.spm.gz").write_bytes(gzip.compress(bytes(2000)))
    with pytest.raises(CheckpointError, match="larger than 1,000 bytes"):
        files_at(tmp_path).read("vocab.spm", limit=1000)


@pytest.mark.parametrize("name", ["model.npz.gz", "model.npz", "a.zip"])
def test_a_file_that_packs_better_than_any_model_is_refused(tmp_path, name):
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(bytes(10_000_000)) * 400)
    else:
        zipped(tmp_path / name, {"model.npz": bytes(30_000_000)}, zipfile.ZIP_DEFLATED)
    refused(tmp_path / name, tmp_path, "over 20 times its size")


def test_an_archive_that_could_unpack_without_bound_is_refused_unread(tmp_path):
    refused(zipped(tmp_path / "a.zip", opus_release(), zipfile.ZIP_LZMA), tmp_path, "than Deflate")
    zipped(tmp_path / "model.npz", {"Wemb.npy": bytes(9)}, zipfile.ZIP_BZIP2)
    refused(tmp_path / "model.npz", tmp_path, "than Deflate")
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("model.npz", "")
        archive.getinfo("model.npz").file_size = 5_000_000_000
    refused(tmp_path / "b.zip", tmp_path, "larger than 4,000,000,000 bytes")


def test_half_a_download_says_so(tmp_path):
    file = zipped(tmp_path / "opus.zip", opus_release())
    file.write_bytes(file.read_bytes()[:100_000])
    refused(file, tmp_path, "cut short.*Download it again")


@pytest.mark.parametrize("upstream", [False, True])
def test_int8_weights_come_back_in_the_shape_and_order_of_the_npz(tmp_path, upstream):
    values = np.random.default_rng(0).uniform(-1, 1, (3, 8, 16)).astype(np.float32)
    tensors = dict(zip(("decoder_Wemb", "encoder_l1_ffn_W1", "decoder_ff_logit_out_Wt"), values, strict=True))
    (tmp_path / BIN).write_bytes(firefox_bin(tensors, upstream))
    for name, load in tensors_in(files_at(tmp_path), BIN).items():
        np.testing.assert_allclose(load(), tensors[name], atol=0.5 / 127)


@pytest.mark.parametrize("name", [BIN, "model.npz"])
def test_a_damaged_model_file_gives_our_own_error(tmp_path, name):
    tensors, stream = (
        with_options({"a_W": np.ones((8, 8), np.float32)}, {"type": "transformer"}),
        io.BytesIO(),
    )
    np.savez(stream, **tensors)
    whole, chooser = firefox_bin(tensors) if name == BIN else stream.getvalue(), random.Random(0)
    for _ in range(150):
        data = bytearray(whole[: chooser.choice([len(whole), chooser.randrange(len(whole))])] or b"?")
        data[chooser.randrange(len(data))] = chooser.randrange(256)
        (tmp_path / name).write_bytes(data)
        with pytest.raises(CheckpointError):  # at the latest, for the options that it lacks
            checkpoint = marian_checkpoint(tmp_path)
            checkpoint.state.take("a_W", 8, 8)
            checkpoint.config  # noqa: B018


@settings(max_examples=40)
@given(
    st.lists(st.text(min_size=1) | st.sampled_from(["no", "~", "<<", "=", "0x1", "1e3"]), unique=True),
    st.booleans(),
)
def test_any_token_survives_a_yaml_or_json_vocabulary(tmp_path_factory, tokens, as_json):
    tokens = [token for token in tokens if not token.startswith("▁") and not token.endswith("@@")]
    ids = {token: index for index, token in enumerate(dict.fromkeys(["</s>", "<unk>", *tokens]))}
    folder = tmp_path_factory.mktemp("vocabulary")
    text = json.dumps(ids) if as_json else yaml.safe_dump(ids, allow_unicode=True)
    (folder / ("vocab.json" if as_json else "vocab.yml")).write_bytes(text.encode())
    assert read_vocabularies(files_at(folder), [], [len(ids)] * 2, ["", ""])[1].ids == ids


def test_a_vocabulary_may_hold_control_characters_as_marian_writes_them(tmp_path):
    text = '</s>: 0\n<unk>: 1\n"\x7f": 2\n\x85: 3\na\u2028b: 4\nx\u2029: 5\nrare: 6'
    (tmp_path / "vocab.yml").write_bytes(text.encode().replace(b"\x7f", b"\xc1\xbf"))
    ids = read_vocabularies(files_at(tmp_path), [], [6, 6], ["", ""])[0].ids
    assert list(ids) == ["</s>", "<unk>", "\x7f", "\x85", "a\u2028b", "x\u2029"]


def test_a_text_vocabulary_that_lost_or_gained_lines_is_not_taken_silently(tmp_path, caplog):
    (tmp_path / "vocab.txt").write_text("</s>\n<unk>\na\n\n\n")
    assert list(read_vocabularies(files_at(tmp_path), [], [4, 4], ["", ""])[0].ids) == ["</s>", "<unk>", "a"]
    assert "only 3 of the model's 4 tokens" in caplog.text
    (tmp_path / "vocab.txt").write_text("</s>\n<unk>\n\na\n")
    with pytest.raises(CheckpointError, match="line 3 is empty"):
        read_vocabularies(files_at(tmp_path), [], [4, 4], ["", ""])
