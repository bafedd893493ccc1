"""A minimal CTranslate2 script."""

import sys

# CTranslate2 imports these where it finds them, which would count against its start-up and its memory.
sys.modules.update(torch=None, transformers=None)  # type: ignore[call-overload]

import ctranslate2  # noqa: E402
import sentencepiece  # noqa: E402
from serving import serve, settings  # noqa: E402

options = settings()
pieces = sentencepiece.SentencePieceProcessor(model_file=f"{options['model']}/pieces.model")
translator = ctranslate2.Translator(
    options["model"],
    options.get("device", "cpu"),
    device_index=options.get("device_index", 0),
    compute_type=options.get("precision", "int8"),
    inter_threads=options["workers"],
    intra_threads=options["threads"],
)


def translate(lines: list[str]) -> list[str]:
    source, target = options.get("language_tokens") or ([], [])
    results = translator.translate_batch(
        [[*source, *pieces.encode(options["prefix"] + line, out_type=str), "</s>"] for line in lines],
        target_prefix=[target] * len(lines) if target else None,
        beam_size=options["beam"],
        max_batch_size=options["batch"],
        min_decoding_length=options["forced_length"] or 1,
        max_decoding_length=options["forced_length"] or 256,
    )
    return [pieces.decode(result.hypotheses[0]) for result in results]


serve(translate)
