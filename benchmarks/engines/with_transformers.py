"""Transformers' `generate` in batches sorted by length, on PyTorch or on Optimum's ONNX export."""

from pathlib import Path
from typing import Any

import torch
import transformers
from serving import serve, settings

options = settings()
torch.set_num_threads(options["cores"])
tokenizer = transformers.AutoTokenizer.from_pretrained(options["model"])


def load_optimum(int8: bool) -> Any:
    from optimum.onnxruntime import AutoQuantizationConfig, ORTModelForSeq2SeqLM, ORTQuantizer

    folder = Path(options["export"]) / "float32"
    if not folder.exists():
        ORTModelForSeq2SeqLM.from_pretrained(options["model"], export=True).save_pretrained(folder)
    if int8:
        original, folder = folder, folder.with_name("int8")
        recipe = AutoQuantizationConfig.avx2(is_static=False, per_channel=False)
        for graph in original.glob("*.onnx"):
            if not (folder / graph.name).exists():
                ORTQuantizer.from_pretrained(original, graph.name).quantize(recipe, folder, file_suffix=None)
    return ORTModelForSeq2SeqLM.from_pretrained(folder)


if options.get("optimum"):
    model = load_optimum(int8=options["optimum"] == "int8")
else:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(options["model"])


def translate(lines: list[str]) -> list[str]:
    texts = [options["prefix"] + line for line in lines]
    order, outputs = sorted(range(len(texts)), key=lambda index: len(tokenizer(texts[index]).input_ids)), {}
    for start in range(0, len(order), options["batch"]):
        batch = order[start : start + options["batch"]]
        inputs = tokenizer([texts[index] for index in batch], return_tensors="pt", padding=True)
        ids = model.generate(**inputs, num_beams=options["beam"], max_new_tokens=256)
        outputs.update(zip(batch, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True))
    return [outputs[index] for index in range(len(texts))]


serve(translate)
