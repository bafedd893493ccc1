"""A graph on TensorRT: an engine for each range of shapes, built once and kept in the user's cache."""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnxruntime as ort
from numpy.typing import NDArray

from seqedge.runtime.bundle.folder import AnyBundle
from seqedge.runtime.cache_folder import cache_folder
from seqedge.runtime.devices.device import Device
from seqedge.runtime.devices.driver import TF32_SWITCH, find_driver, tensorrt_version, turn_tf32_off
from seqedge.runtime.devices.memory import Sizes
from seqedge.runtime.devices.providers import open_on_gpu
from seqedge.runtime.devices.sessions import loading, open_session, session_options
from seqedge.runtime.engine.decoders.gpu.shapes import Ranges, any_ranges

_USUAL_SIZE = 64  # what the kernels are chosen for
_log = logging.getLogger("seqedge")


class TensorRtEngines:
    """One graph's engines. It also stands in for a session, for graphs that are run without a binding."""

    def __init__(self, bundle: AnyBundle, file: str, device: Device) -> None:
        turn_tf32_off()
        self._bundle, self._file, self._device = bundle, file, device
        self._sessions: dict[object, ort.InferenceSession] = {}
        # The CPU reads the signature. It also refuses a graph that brings an engine, and so code, of its own.
        options = session_options(1)
        options.add_session_config_entry("session.disable_prepacking", "1")
        self._signature = open_session(bundle.folder / file, options)
        self._axes = {
            tensor.name: [
                f"{tensor.name}.{axis}" if size is None else size for axis, size in enumerate(tensor.shape)
            ]
            for tensor in self.get_inputs()
        }

    def get_inputs(self) -> Sequence[ort.NodeArg]:
        return list(self._signature.get_inputs())

    def get_outputs(self) -> Sequence[ort.NodeArg]:
        return list(self._signature.get_outputs())

    def run(self, outputs: Sequence[str] | None, feeds: Mapping[str, NDArray[Any]]) -> Any:
        sizes: Sizes = {
            axis: size
            for name, axes in self._axes.items()
            for axis, size in zip(axes, feeds[name].shape, strict=True)
            if isinstance(axis, str)
        }
        return self.session_for(any_ranges(sizes)).run(outputs, feeds)

    def session_for(self, ranges: Ranges) -> ort.InferenceSession:
        key = tuple(sorted(ranges.items()))
        if key not in self._sessions:
            with loading(self._bundle):
                self._sessions[key] = self._open(ranges)
        return self._sessions[key]

    def _open(self, ranges: Ranges) -> ort.InferenceSession:
        driver, options = find_driver(), session_options(1)
        machine = (
            driver and driver.gpus[self._device.index],
            tensorrt_version(),
            ort.__version__,
            os.environ.get(TF32_SWITCH),
        )
        timings = cache_folder() / "tensorrt" / _digest(machine)
        engines = timings / _digest((self._bundle.manifest.files, self._file, sorted(ranges.items())))
        engines.mkdir(parents=True, exist_ok=True)
        if not any(engines.glob("*.engine")):
            _log.warning("Building a TensorRT engine for %s, once. This may take minutes.", self._file)
        for name, (least, most) in ranges.items():
            if least == most:
                options.add_free_dimension_override_by_name(name, most)
        # Without trt_fp16_enable, TensorRT keeps to the graph's own types, and so T5 doesn't overflow.
        settings = {
            "trt_engine_cache_enable": "True",
            "trt_engine_cache_path": str(engines),
            "trt_timing_cache_enable": "True",
            "trt_timing_cache_path": str(timings),
        }
        graph = self._bundle.folder / self._file
        try:
            return open_on_gpu(graph, options, self._device, settings | self._profile(ranges))
        except Exception as error:  # ONNX Runtime's exceptions have no narrower common base
            if "associated profiles" not in str(error):
                shutil.rmtree(engines, ignore_errors=True)  # a run that was killed leaves half an engine
                raise
        # A refused node cuts the graph in parts, and a profile can't foresee the tensors between them.
        _log.warning(
            "TensorRT leaves some of %s to CUDA, and builds the rest as new shapes come.", self._file
        )
        return open_on_gpu(graph, options, self._device, settings)

    def _profile(self, ranges: Ranges) -> dict[str, str]:
        def shapes(pick: Callable[[int, int], int]) -> str:
            return ",".join(
                f"{name}:"
                + "x".join(str(pick(*ranges[axis]) if isinstance(axis, str) else axis) for axis in axes)
                for name, axes in self._axes.items()
                if any(isinstance(axis, str) and len(set(ranges[axis])) > 1 for axis in axes)
            )

        if not shapes(min):
            return {}  # every shape is fixed
        return {
            "trt_profile_min_shapes": shapes(min),
            "trt_profile_opt_shapes": shapes(lambda least, most: max(least, min(most, _USUAL_SIZE))),
            "trt_profile_max_shapes": shapes(max),
        }


def _digest(identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
