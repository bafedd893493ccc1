"""The weight file of a quantized bundle: which recipe each tensor gets."""

from pathlib import Path

from seqedge.exporters.bundle.staging import scratch_folder
from seqedge.exporters.bundle.weights import Tensors, WeightFile, weights_of, write_weights
from seqedge.exporters.graphs.cpu.candidates import LARGE_VOCABULARY
from seqedge.exporters.quantization.calibration.screen_size import Screen
from seqedge.exporters.quantization.calibration.sensitivity import (
    ALTERNATIVE,
    choose_int4_linears,
    with_int4,
)
from seqedge.exporters.quantization.calibration.statistics import Needs, Statistics
from seqedge.exporters.quantization.calibration.trials import DecoderTrial, Trial
from seqedge.exporters.quantization.recipes import cpu
from seqedge.exporters.quantization.recipes.folding import with_factors_folded
from seqedge.exporters.quantization.recipes.gpu import gpu_tensors
from seqedge.runtime.bundle.folder import AnyBundle
from seqedge.runtime.bundle.manifest import Precision
from seqedge.runtime.bundle.spec import BuiltSpec
from seqedge.runtime.progress import progress_bar


def write_quantized_weights(
    original: AnyBundle, spec: BuiltSpec, precision: Precision, provider: str, trial: Trial, folder: Path
) -> WeightFile:
    weights = weights_of(original)
    if precision == "float32":
        return write_weights(folder, ((name, weights[name]) for name in weights.tensor_index))
    # MatMulNBits' int8 is rounded block by block, and needs no calibrated rounding.
    rounds = precision == "int4" or (precision == "int8" and provider in ("cpu", "tensorrt"))
    needs = Needs(moments=rounds, ranges=provider != "cpu")
    with progress_bar("Calibrating", len(trial.samples.calibration), "samples") as advance:
        statistics = trial.calibrate(weights, needs, advance)
    if (precision, provider) == ("int8", "cpu"):
        screen = trial.screen(weights, statistics) if isinstance(trial, DecoderTrial) else None
        return write_weights(
            folder, with_factors_folded(spec, _tensors(spec, weights, statistics, screen=screen))
        )
    tensors = _tensors(spec, weights, statistics, precision == "int4", weight_only=provider != "cpu")
    with scratch_folder(folder) as scratch:
        rounded = write_weights(scratch, tensors) if rounds else weights
        if precision == "int4":
            names = with_int4(rounded.tensor_index, choose_int4_linears(spec, rounded, trial))
            rounded = WeightFile(
                scratch, {plain: rounded.tensor_index[name] for plain, name in names.items()}
            )
        if provider == "cpu":
            return write_weights(folder, ((name, rounded[name]) for name in rounded.tensor_index))
        return write_weights(folder, gpu_tensors(spec, provider, precision, weights, rounded, statistics))


def _tensors(
    spec: BuiltSpec,
    weights: WeightFile,
    statistics: Statistics,
    four_bits: bool = False,
    weight_only: bool = False,
    screen: Screen | None = None,
) -> Tensors:
    """With `four_bits`, matmuls come in both forms. Each moment is let go once it is used.

    With `weight_only`, activations will stay in float, so nothing is smoothed and no table is kept.
    """
    rounded = [
        name
        for name in weights.tensor_index
        if name.endswith(".weight") and not name.startswith(cpu.IN_FLOAT)
    ]
    tables, matrices = spec.tables, [name.removesuffix(".weight") for name in rounded]
    others = {name: weights[name] for name in weights.tensor_index if name not in rounded}
    with progress_bar("Quantizing", len(matrices), "matrices") as advance:
        for name in sorted(matrices, key=tables.__contains__):
            if weight_only and not four_bits and name in tables:  # choosing int4's matmuls runs the model
                advance(1)
                continue
            matrix = weights[f"{name}.weight"]
            moment = statistics.moments.pop(name).mean() if name in statistics.moments else None
            if screen and name == spec.output_table:
                parts = screen.parts
            elif name in tables or moment is None:
                parts = cpu.table(matrix, moment, residual=name == spec.output_table and not four_bits)
                if spec.kind == "seq2seq" and name == spec.output_table and len(matrix) >= LARGE_VOCABULARY:
                    parts = cpu.with_fixed_scale(
                        parts, statistics.input_peaks[name].values, others.get("output.bias")
                    )
            else:
                own = spec.encoder_spec if name.startswith("encoder.") else spec
                # ReLU's zeros are exact at any scale, and which channels fire varies too much to calibrate.
                is_sparse = name.endswith("feed_forward.out") and own.activation == "relu" and not own.gated
                parts = cpu.int8_linear(matrix, moment, smoothed=not (is_sparse or weight_only))
                if four_bits and matrix.shape[1] % cpu.INT4_BLOCK == 0:
                    # TensorRT takes positive scales only.
                    for part, tensor in cpu.int4_linear(matrix, moment, signed=not weight_only).items():
                        yield f"{ALTERNATIVE}{name}.{part}", tensor
                elif "smoothing" in parts and own.norm_first and name.endswith(".in"):
                    # The norm feeds this matmul alone.
                    norm, factors = name.removesuffix("in") + "norm", parts.pop("smoothing")
                    for key in others.keys() & {f"{norm}.gain", f"{norm}.bias"}:
                        others[key] *= factors
            yield from ((f"{name}.{part}", tensor) for part, tensor in parts.items())
            advance(1)
    yield from others.items()
    if spec.kind == "seq2seq":
        yield from cpu.cache_scales(spec.decoder, statistics.peaks)
