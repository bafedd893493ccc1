import html5lib
import numpy as np
import pytest
import torch
import transformers
from running import assert_short_error, seqedge_command

from seqedge import Translator
from seqedge.runtime.errors import InputError

TEXT = "red cat eats big stone"


@pytest.mark.parametrize(("bundle", "tolerance"), [("marian_float32", 1e-4), ("marian_int8", 0.08)])
def test_maps_and_best_tokens_are_those_of_transformers(request, marian_checkpoint, bundle, tolerance):
    long, short = Translator(request.getfixturevalue(bundle)).explain([TEXT * 2, TEXT], raw=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(marian_checkpoint)
    model = transformers.MarianMTModel.from_pretrained(marian_checkpoint, attn_implementation="eager")
    labels = torch.tensor([[step.chosen.id for step in short.steps]])
    with torch.inference_mode():
        output = model(**tokenizer(TEXT, return_tensors="pt"), labels=labels, output_attentions=True)
    assert short.attention == pytest.approx(torch.cat(output.cross_attentions).mean(1).numpy(), abs=tolerance)
    shares = np.exp([[score.log_probability for score in step.best] for step in short.steps])
    assert shares == pytest.approx(output.logits[0].softmax(-1).topk(5).values.numpy(), abs=tolerance)
    assert "".join(short.source_tokens) == f" {TEXT}</s>"
    assert long.attention.shape == (2, len(long.steps), len(long.source_tokens))


def test_the_page_shows_text_as_text_and_loads_nothing(t5_int8, tmp_path):
    text = 'Hello <img src="x.png" onerror="alert(1)"> & </style><script>alert(2)</script> friends.'
    page = tmp_path / "page.html"
    arguments = ("translate", "-m", t5_int8, "--to", "de", "--beam", 1, text)
    done = seqedge_command(*arguments, "--explain", page)
    assert done.stdout == Translator(t5_int8).translate(text, target="de", beam=1)[0].text + "\n", done.stderr
    elements = list(html5lib.parse(page.read_bytes()).iter())
    tags = {element.tag.rpartition("}")[2] for element in elements}
    assert "svg" in tags and not tags & {"script", "img", "link", "iframe"}
    assert not {name for element in elements for name in element.attrib} & {"src", "href", "onerror"}
    assert text in [element.text for element in elements]


def test_too_much_text_is_refused_and_no_file_is_written_or_replaced(marian_float32, tmp_path):
    source = tmp_path / "in.txt"
    source.write_text("red cat\n" * 101)
    translate = ("translate", "-m", marian_float32, "-i", source, "--explain")
    assert_short_error(seqedge_command(*translate, tmp_path / "page.html"), "at most 100 lines")
    assert_short_error(seqedge_command(*translate, source), "also an input", 2)
    assert list(tmp_path.iterdir()) == [source]
    with pytest.raises(InputError, match="4,000 characters"):
        Translator(marian_float32).explain("cat " * 1001)
