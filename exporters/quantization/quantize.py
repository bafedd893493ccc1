"""The steps from a float32 bundle to a quantized one."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seqedge.exporters.graphs import write_graphs
from seqedge.exporters.quantization import recipe
from seqedge.exporters.quantization.calibration import Needs, Statistics, calibrate
from seqedge.exporters.quantization.gpu import gpu_tensors
from seqedge.exporters.quantization.probe import Reference, agreement, greedy_outputs, reference_of
from seqedge.exporters.quantization.samples import Samples, choose_samples
from seqedge.exporters.quantization.sensitivity import ALTERNATIVE, choose_int4_products, with_int4
from seqedge.exporters.quantization.traced import quantize_graphs
from seqedge.exporters.staging import scratch_folder, staged
from seqedge.exporters.weights import Tensors, WeightFile, weights_of, write_weights
from seqedge.runtime.bundle import AnyBundle, Bundle
from seqedge.runtime.errors import BundleError, UsageError
from seqedge.runtime.manifest import FORMAT_VERSION, Precision, QuantizationLoss
from seqedge.runtime.model import Model
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.prompts import Prompt
from seqedge.runtime.spec import ModelSpec

_GPU_PRECISIONS: tuple[Precision, ...] = ("float16", "int8", "int4", "float32")
_PRECISIONS: dict[str, tuple[Precision, ...]] = {  # each provider's default first
    "cpu": ("int8", "int4"),
    "cuda": _GPU_PRECISIONS,
    "tensorrt": _GPU_PRECISIONS,
}
_COLLAPSED_BELOW = 0.6  # of tokens; a sound bundle has over 0.9, and a broken one next to none
_SENSITIVITY_SENTENCES = 40


def quantize_bundle(
    original: Bundle,
    output: str | os.PathLike[str],
    precision: str | None = None,
    calibration: Sequence[str] = (),
    providers: Sequence[str] = ("cpu",),
) -> AnyBundle:
    """Several providers can share a bundle only in float, where their tensors are the same."""
    provider = providers[0]
    manifest = replace(original.manifest, precision=_precision(precision, provider))
    if original.manifest.precision != "float32" or "cpu" not in manifest.graphs:
        raise BundleError(
            f"{original.folder} is already quantized, to {original.manifest.precision} for "
            f"{' and '.join(manifest.graphs)}. Start from the float32 bundle that `seqedge export` made."
        )
    if not isinstance(manifest.spec, ModelSpec) and (manifest.precision, provider) != ("int8", "cpu"):
        raise BundleError(
            f"{original.folder} holds traced graphs, which are quantized to int8 only, for the CPU. "
            "On a GPU, use this bundle as it is."
        )
    manifest = replace(manifest, format_version=FORMAT_VERSION)
    with staged(output) as stage:
        samples = choose_samples(Model(original), calibration)
        if isinstance(manifest.spec, ModelSpec):
            written = _write_weights(
                original, manifest.spec, manifest.precision, provider, samples, stage.folder
            )
            manifest = replace(
                manifest, graphs=write_graphs(stage.folder, manifest.spec, written.directory, providers)
            )
        else:
            quantize_graphs(original, samples.calibration, stage.folder)
        for name in manifest.tokenizer.files.values():
            shutil.copyfile(original.folder / name, stage.folder / name)
        loss = _measure(original, Bundle(stage.folder, manifest), samples)
        if not loss.identical_tokens >= _COLLAPSED_BELOW:
            raise BundleError(
                f"In {manifest.precision} the model's output collapses: only {loss.identical_tokens:.0%} "
                "of its tokens are the original's. No bundle was written; use a higher precision."
            )
        return stage.publish(replace(manifest, loss=loss))


def _precision(name: str | None, provider: str) -> Precision:
    offered = _PRECISIONS[provider]
    for precision in offered:
        if name is None or name.lower() == precision:
            return precision
    if str(name).lower() in _GPU_PRECISIONS:
        raise UsageError(f"The precision {name} is for a GPU. Add --device cuda or --device tensorrt.")
    raise UsageError(f"Unknown precision {name!r}. Use {' or '.join(offered)}.")


def _write_weights(
    original: Bundle, spec: ModelSpec, precision: Precision, provider: str, samples: Samples, folder: Path
) -> WeightFile:
    weights = weights_of(original)
    if precision == "float32":
        return write_weights(folder, ((name, weights[name]) for name in weights.directory))
    needs = Needs(moments=precision != "float16", ranges=provider != "cpu")
    with progress_bar("Calibrating", len(samples.calibration), "sentences") as advance:
        statistics = calibrate(spec, weights, samples.calibration, advance, needs)
    tensors = _tensors(spec, weights, statistics, precision == "int4", weight_only=provider != "cpu")
    if (precision, provider) == ("int8", "cpu"):
        return write_weights(folder, tensors)
    with scratch_folder(folder) as scratch:
        rounded = weights if precision == "float16" else write_weights(scratch, tensors)
        if precision == "int4":
            reference = _reference(original, samples.calibration[:_SENSITIVITY_SENTENCES])
            names = with_int4(rounded.directory, choose_int4_products(spec, rounded, reference))
            rounded = WeightFile(scratch, {plain: rounded.directory[name] for plain, name in names.items()})
        if provider == "cpu":
            return write_weights(folder, ((name, rounded[name]) for name in rounded.directory))
        return write_weights(folder, gpu_tensors(spec, provider, weights, rounded, statistics))


def _tensors(
    spec: ModelSpec, weights: WeightFile, statistics: Statistics, four_bits: bool, weight_only: bool
) -> Tensors:
    """With `four_bits`, products come in both forms. Each moment is let go once it is used.

    With `weight_only`, activations will stay in float, so int8 has nothing to smooth.
    """
    tables = {spec.encoder.table, spec.decoder.table, spec.output_table}
    matrices = [name.removesuffix(".weight") for name in weights.directory if name.endswith(".weight")]
    others = {name: weights[name] for name in weights.directory if not name.endswith(".weight")}
    with progress_bar("Quantizing", len(matrices), "matrices") as advance:
        for name in sorted(matrices, key=tables.__contains__):
            matrix = weights[f"{name}.weight"]
            moment = statistics.moments.pop(name).mean() if name in statistics.moments else None
            if name in tables or moment is None:
                parts = recipe.table(matrix, moment, residual=name == spec.output_table and not four_bits)
            else:
                # ReLU's zeros are exact at any scale, and which channels fire varies too much to calibrate.
                is_sparse = name.endswith("feed_forward.out") and spec.activation == "relu" and not spec.gated
                parts = recipe.int8_product(matrix, moment, smoothed=not (is_sparse or weight_only))
                if four_bits and matrix.shape[1] % recipe.INT4_BLOCK == 0:
                    # TensorRT takes positive scales only.
                    for part, tensor in recipe.int4_product(matrix, moment, signed=not weight_only).items():
                        yield f"{ALTERNATIVE}{name}.{part}", tensor
                elif "smoothing" in parts and spec.norm_first and name.endswith(".in"):
                    # The norm feeds this product alone.
                    norm, factors = name.removesuffix("in") + "norm", parts.pop("smoothing")
                    for key in others.keys() & {f"{norm}.gain", f"{norm}.bias"}:
                        others[key] *= factors
            yield from ((f"{name}.{part}", tensor) for part, tensor in parts.items())
            advance(1)
    yield from others.items()
    yield from recipe.cache_scales(spec.decoder, statistics.peaks)


def _reference(original: Bundle, prompts: Sequence[Prompt]) -> Reference:
    return reference_of(Model(original).engine, original.manifest.spec, prompts)


def _measure(original: Bundle, quantized: Bundle, samples: Samples) -> QuantizationLoss:
    with progress_bar("Comparing", 2, "models") as advance:
        reference = _reference(original, samples.probe)
        advance(1)
        engine = Model(quantized).engine
        outputs = greedy_outputs(engine, quantized.manifest.spec, samples.probe)
        tokens = agreement(engine, reference).tokens
    same = sum(ours == theirs for ours, theirs in zip(outputs, reference.outputs, strict=True))
    size = sum(file.stat().st_size for file in quantized.folder.iterdir())
    return QuantizationLoss(
        samples.probe_text, len(outputs), round(same / len(outputs), 4), round(tokens, 4), size, original.size
    )
