"""A list of tokens cuts text as the training that made it did."""

import random
import re

import pytest
import tokenizers
from own_models import Seq2Seq

import seqedge
from seqedge.exporters.modules.vocabulary import read_vocabulary
from seqedge.modules import Vocabulary
from seqedge.runtime.tokenization.splitters import open_splitter

SPECIAL = ["<pad>", "<s>", "</s>", "<unk>"]


def cut(text, tokens, **options):
    lexicon = read_vocabulary(
        Vocabulary([*SPECIAL, *tokens.split()], **{"split": "words"} | options), "source"
    )
    splitter = open_splitter("list", lexicon.data)
    return splitter.join(splitter.split(text))


@pytest.mark.parametrize(
    ("text", "tokens", "expected"),
    [
        ("Ein Hut, der (rot) ist.", "ein hut der rot ist , . ( )", "ein hut , der ( rot ) ist ."),
        ("Ein Hut, z.B. Zylinder...", "Ein Hut z.B. , . ...", "Ein Hut , z.B. <unk> ..."),
        ("The man's dog doesn't.", "the man dog does 's n't .", "the man 's dog does n't ."),
        ("The man's dog.", "the man dog ' s .", "the man ' s dog ."),
        ("L'homme, aujourd'hui", "l' homme aujourd'hui ,", "l' homme , aujourd'hui"),
        ("a t-shirt, a tie-dye", "a t shirt tie - ,", "a t - shirt , a tie - <unk>"),
        ("Ein Hip-Hop-Fan, 2,5", "Ein Make-up Hip - , 1,5 2,5", "Ein <unk> , 2,5"),
        ("Ein Hut, der ist.", "Ein Hut, Hut der ist. , .", "Ein Hut, der ist."),
        ("3+4 x-y", "3+4 x - y", "3+4 <unk>"),
    ],
)
def test_punctuation_is_split_off_where_the_tokens_show_it(text, tokens, expected):
    assert cut(text, tokens) == expected


def test_text_that_is_cut_already_stays_so():
    tokens = "a b' 'b a-b a- -a ... .. . , 1.5 a.b. <x> $1 n't 's l' &apos;s a|b (a) \\"
    draw = random.Random(0)
    for _ in range(200):
        text = " ".join(draw.choices(tokens.split(), k=6))
        assert cut(text, tokens) == text


def test_the_users_function_picks_the_rule_or_is_refused_with_a_line():
    samples = ["Hello, big-world?!", "Well: hello."]
    words = {
        "split": None,
        "samples": samples,
        "tokenize": lambda line: re.findall(r"\w+|[.!?]", line.lower()),
    }
    assert cut("Well, hello: world.", "hello big world well . ! ?", **words) == "well hello world ."
    with pytest.raises(seqedge.SeqedgeError, match=r"'Hello, big-world\?!' becomes '.*', not 'olleh"):
        cut("", "hello olleh .", samples=samples, tokenize=lambda line: ["olleh"])
    with pytest.raises(seqedge.SeqedgeError, match="go together"):
        cut("", "hello", tokenize=str.split)


def test_the_definition_for_ports_cuts_in_the_same_way(tmp_path):
    words = [*SPECIAL, "a", "hat", "does", "n't", "z.b.", ",", ".", "...", "(", "größe"]
    bundle = Seq2Seq().export(tmp_path, source=Vocabulary(words, split="words", end="</s>"))
    ids = (
        tokenizers.Tokenizer.from_file(str(bundle / "source.tokenizer.json"))
        .encode("A (hat, z.B. Größe, doesn't x...")
        .ids
    )
    assert " ".join(words[token] for token in ids) == "a ( hat , z.b. größe , does n't <unk> ... </s>"
