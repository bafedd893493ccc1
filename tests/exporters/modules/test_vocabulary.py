import pytest
import sentencepiece
from own_models import WORDS, lines
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import seqedge
from seqedge.exporters.modules.text_side import write_text_side
from seqedge.exporters.modules.vocabulary import read_vocabulary
from seqedge.modules import Vocabulary
from seqedge.runtime.bundle.folder import Bundle
from seqedge.runtime.bundle.manifest import GenerationSettings, Origin
from seqedge.runtime.bundle.spec import TracedSpec, TracedStack
from seqedge.runtime.tokenization import open_tokenizer

TEXTS = [*lines(), "Ba  de ñ", "ko"]


def in_a_bundle(folder, source, target=None):
    lexicons = read_vocabulary(source, "source"), read_vocabulary(target or source, "target")
    spec, generation = TracedSpec(TracedStack(99), TracedStack(99), 99), GenerationSettings(1, (2,))
    folder.mkdir(exist_ok=True)
    return open_tokenizer(
        Bundle(folder, write_text_side(folder, Origin("", ""), spec, *lexicons, generation))
    )


def test_a_tokenizers_pipeline_keeps_its_template_and_loses_its_padding(tmp_path):
    own = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    own.normalizer, own.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    own.decoder = decoders.WordPiece()
    special = ["[UNK]", "[CLS]", "[SEP]"]
    own.train_from_iterator(lines(), trainers.WordPieceTrainer(vocab_size=24, special_tokens=special))
    own.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", None, [("[CLS]", 1), ("[SEP]", 2)])
    expected = [own.encode(text).ids for text in TEXTS]
    own.enable_padding(length=50)
    own.save(str(tmp_path / "own.json"))
    # Naming a token that the template adds must not add it twice.
    for vocabulary in (Vocabulary(own), Vocabulary(tmp_path / "own.json", end="[SEP]")):
        ours = in_a_bundle(tmp_path / "bundle", vocabulary)
        assert list(map(ours.encode, TEXTS)) == expected
        assert list(map(ours.decode, expected)) == own.decode_batch(expected)
        assert ours.can_spell("B") and not ours.can_spell("ñ")
    assert own.padding["length"] == 50


def test_a_sentencepiece_model_loses_its_paths_and_nothing_else(tmp_path):
    (tmp_path / "text").write_text("\n".join(lines(200)))
    sentencepiece.SentencePieceTrainer.train(
        input=tmp_path / "text", model_prefix=tmp_path / "own", vocab_size=20, num_threads=1, minloglevel=2
    )
    own = sentencepiece.SentencePieceProcessor(str(tmp_path / "own.model"))
    ours = in_a_bundle(tmp_path / "bundle", Vocabulary(own, start="<s>", end=own.eos_id(), padding=len(own)))
    assert list(map(ours.encode, TEXTS)) == own.encode(TEXTS, add_bos=True, add_eos=True)
    assert [ours.decode([*ids, len(own)]) for ids in own.encode(lines())] == lines()
    assert not any(bytes(tmp_path) in file.read_bytes() for file in (tmp_path / "bundle").iterdir())


@pytest.mark.parametrize(
    "model", [models.WordLevel({"<pad>": 0, "a": 1}), models.Unigram([("<pad>", 0.0), ("a", -1.0)])]
)
def test_a_tokenizer_that_would_fail_on_a_new_word_reads_it_as_unknown(model, tmp_path):
    ours = in_a_bundle(tmp_path, Vocabulary(Tokenizer(model), padding="<pad>"))
    assert (ours.encode("a"), ours.encode("z"), ours.can_spell("z")) == ([1], [0], False)


def test_lists_of_words_and_of_characters(tmp_path):
    words = Vocabulary(WORDS, split="words", lowercase=True)
    letters = Vocabulary({"$": 0, "a": 1, " ": 2, "b": 7}, split="characters", end="$")
    ours = in_a_bundle(tmp_path, words, letters)
    assert ours.encode("Ba  zu de") == [WORDS.index(word) for word in ("ba", "<unk>", "de")]
    assert ours.decode([7, 1, 2, 5, 1, 0]) == "ba a"
    assert ours.encode("") == [WORDS.index("<unk>")]
    # Or the text stages would keep every word from the model, as one that it can't read.
    assert ours.can_spell("B") and not ours.can_spell("z")


@pytest.mark.parametrize(
    ("vocabulary", "cause"),
    [
        (WORDS, "must be a seqedge.modules.Vocabulary"),
        (Vocabulary(WORDS), "needs split="),
        (Vocabulary(WORDS, split="words", end="<eos>"), "'<eos>' is not in the vocabulary"),
        (Vocabulary(WORDS, split="words", padding=-1), "name or its id"),
        (Vocabulary([*WORDS, "ba"], split="words"), "'ba' twice"),
        (Vocabulary(dict(enumerate(WORDS)), split="words"), "from each str to its id"),
        (Vocabulary(str.split), "must be a tokenizers.Tokenizer"),
        (Vocabulary(__file__), "neither a tokenizer.json, a"),
        (Vocabulary(Tokenizer(models.WordLevel({"a": 0}, "?"))), "no unknown token"),
    ],
)
def test_a_vocabulary_that_cannot_be_right_is_named(vocabulary, cause):
    with pytest.raises(seqedge.SeqedgeError, match=cause):
        read_vocabulary(vocabulary, "source")
