"""How closely n-best lists, penalties and `score` follow Transformers, for t5-small into German."""

import argparse
from pathlib import Path

import numpy as np
import torch
import transformers

from seqedge import Decoding, Translator

CHECKPOINT = "google-t5/t5-small"
TASK = "translate English to German: "
SETTINGS = ({}, {"length_penalty": 2.0, "repetition_penalty": 1.3, "no_repeat_ngram_size": 3})
LIMIT = 150


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("float32", "int8", "source", "reference"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--every", type=int, default=100, help="take every nth line")
    options = parser.parse_args()
    sources, references = (
        file.read_text("utf-8").splitlines()[:: options.every] for file in (options.source, options.reference)
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(CHECKPOINT)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(CHECKPOINT).requires_grad_(False)
    exact = Translator(options.float32)

    for settings in SETTINGS:
        decoding = Decoding(n_best=4, max_length=LIMIT, **settings)
        same, gaps = 0, []
        for result in exact.translate(sources, target="de", raw=True, decoding=decoding):
            output = model.generate(
                **tokenizer(TASK + result.source, return_tensors="pt"),
                num_beams=4,
                num_return_sequences=4,
                max_new_tokens=LIMIT,
                output_scores=True,
                return_dict_in_generate=True,
                **settings,
            )
            texts = tokenizer.batch_decode(output.sequences, skip_special_tokens=True)
            same += texts == [entry.text for entry in result.alternatives]
            ours = torch.tensor([entry.score for entry in result.alternatives])
            gaps.append(float((ours - output.sequences_scores).abs().max()))
        print(f"{settings}: {same} of {len(sources)} 4-best lists identical, scores within {max(gaps):.1e}")

    expected = np.array(
        [
            -float(model(**tokenizer(TASK + source, text_target=reference, return_tensors="pt")).loss)
            for source, reference in zip(sources, references, strict=True)
        ]
    )
    for name, translator in (("float32", exact), ("int8", Translator(options.int8))):
        means = [score.mean_log_probability for score in translator.score(sources, references, target="de")]
        print(f"score, {name}: mean log-probability within {np.abs(means - expected).max():.1e}")


if __name__ == "__main__":
    main()
