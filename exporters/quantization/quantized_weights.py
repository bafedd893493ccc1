"""The weight file of a quantized bundle: which recipe each tensor gets."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from threadpoolctl import threadpool_limits

from seqedge.exporters.bundle.staging import scratch_folder
from seqedge.exporters.bundle.weights import Tensors, WeightFile, weights_of, write_weights
from seqedge.exporters.graphs.cpu.candidates import LARGE_VOCABULARY
from seqedge.exporters.quantization.calibration.sensitivity import (
    ALTERNATIVE,
    choose_int4_linears,
    with_int4,
)
from seqedge.exporters.quantization.calibration.statistics import Needs, Statistics, row_file
from seqedge.exporters.quantization.calibration.trials import DecoderTrial, Trial
from seqedge.exporters.quantization.recipes import cpu
from seqedge.exporters.quantization.recipes.folding import with_factors_folded
from seqedge.exporters.quantization.recipes.gpu import gpu_tensors
from seqedge.runtime.bundle.folder import AnyBundle
from seqedge.runtime.bundle.manifest import Precision
from seqedge.runtime.bundle.spec import BuiltSpec
from seqedge.runtime.devices.cores import usable_cores
from seqedge.runtime.progress import progress_bar

_MOST_ROUNDED_AT_ONCE = 2  # each matrix takes several times its size in memory


def write_quantized_weights(
    original: AnyBundle, spec: BuiltSpec, precision: Precision, provider: str, trial: Trial, folder: Path
) -> WeightFile:
    weights = weights_of(original)
    if precision == "float32":
        return write_weights(folder, ((name, weights[name]) for name in weights.tensor_index))
    # MatMulNBits' int8 is rounded block by block, and needs no calibrated rounding.
    rounds = precision == "int4" or (precision == "int8" and provider in ("cpu", "tensorrt"))
    with scratch_folder(folder) as scratch:
        with row_file(scratch) as rows:
            needs = Needs(rows if rounds else None, ranges=provider != "cpu")
            with progress_bar("Calibrating", len(trial.samples.calibration), "samples") as advance:
                statistics = trial.calibrate(weights, needs, advance)
            tensors = _tensors(spec, weights, statistics, precision == "int4", weight_only=provider != "cpu")
            if is_usual := (precision, provider) == ("int8", "cpu"):
                tensors = with_factors_folded(spec, tensors)
            rounded = write_weights(scratch, tensors) if rounds else weights
        if (
            is_usual
            and isinstance(trial, DecoderTrial)
            and (screen := trial.screen(weights, rounded, statistics))
        ):
            return write_weights(folder, _with_table(rounded, f"{spec.output_table}.", screen.parts))
        if precision == "int4":
            names = with_int4(rounded.tensor_index, choose_int4_linears(spec, rounded, trial))
            rounded = WeightFile(
                scratch, {plain: rounded.tensor_index[name] for plain, name in names.items()}
            )
        if provider == "cpu":
            return write_weights(folder, ((name, rounded[name]) for name in rounded.tensor_index))
        return write_weights(folder, gpu_tensors(spec, provider, precision, weights, rounded, statistics))


def _with_table(weights: WeightFile, prefix: str, parts: cpu.Parts) -> Tensors:
    yield from ((name, weights[name]) for name in weights.tensor_index if not name.startswith(prefix))
    yield from ((prefix + part, tensor) for part, tensor in parts.items())


def _tensors(
    spec: BuiltSpec, weights: WeightFile, statistics: Statistics, four_bits: bool, weight_only: bool
) -> Tensors:
    """With `four_bits`, matmuls come in both forms.

    With `weight_only`, activations will stay in float, so nothing is smoothed and no table is kept.
    """
    rounded = [
        name
        for name in weights.tensor_index
        if name.endswith(".weight") and not name.startswith(cpu.IN_FLOAT)
    ]
    tables, matrices = spec.tables, [name.removesuffix(".weight") for name in rounded]
    if weight_only and not four_bits:  # choosing int4's matmuls runs the model, and so needs the tables
        matrices = [name for name in matrices if name not in tables]
    others = {name: weights[name] for name in weights.tensor_index if name not in rounded}

    def tensors_of(name: str) -> cpu.Parts:
        matrix, in_four_bits = weights[f"{name}.weight"], {}
        moment = statistics.moments[name].mean() if name in statistics.moments else None
        if name in tables or moment is None:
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
                in_four_bits = cpu.int4_linear(matrix, moment, signed=not weight_only)
            elif "smoothing" in parts and own.norm_first and name.endswith(".in"):
                # The norm feeds this matmul alone.
                norm, factors = name.removesuffix("in") + "norm", parts.pop("smoothing")
                for key in others.keys() & {f"{norm}.gain", f"{norm}.bias"}:
                    others[key] *= factors
        alternatives = {f"{ALTERNATIVE}{name}.{part}": tensor for part, tensor in in_four_bits.items()}
        return alternatives | {f"{name}.{part}": tensor for part, tensor in parts.items()}

    with (
        progress_bar("Quantizing", len(matrices), "matrices") as advance,
        threadpool_limits(1, "blas"),  # once for all threads, which would otherwise undo each other's limit
        ThreadPoolExecutor(min(usable_cores(), _MOST_ROUNDED_AT_ONCE)) as pool,
    ):
        for found in pool.map(tensors_of, sorted(matrices, key=tables.__contains__)):
            yield from found.items()
            advance(1)
    yield from others.items()
    if spec.kind == "seq2seq":
        yield from cpu.cache_scales(spec.decoder, statistics.peaks)
