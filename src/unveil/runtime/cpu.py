"""The CPU back end: a model's ONNX graph on OpenVINO."""

import os
import platform
import threading
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from unveil.errors import ModelError
from unveil.models import Model

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # importing OpenVINO would send an event

import openvino as ov
import openvino.opset13 as ops
from openvino.preprocess import PrePostProcessor

_HUGE_FRAME = 6_000_000

_core = ov.Core()


def _reduced_arithmetic(model: Model) -> str:
    """The quickest type that is close enough for 8-bit pictures, by OpenVINO's name for it."""
    if "BF16" in _core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return "bf16"
    return "i8" if model.int8 and platform.machine() in ("x86_64", "AMD64") else "f32"


class OpenVinoBackend:
    tile = 1536

    def __init__(self, model: Model) -> None:
        self._model = model
        self._compiled: dict[tuple[bool, str], ov.CompiledModel] = {}
        self._lock = threading.Lock()

    def run(self, windows: Iterable[np.ndarray], reduced: bool) -> Iterator[np.ndarray]:
        running: deque[ov.InferRequest] = deque()
        for window in windows:
            request = self._network(window, reduced).create_infer_request()
            request.start_async(np.require(window[None], requirements=["C", "W"]), share_inputs=True)
            running.append(request)
            if len(running) > 1:  # one window is always queued, so the cores never wait for Python
                yield _result(running.popleft())
        yield from map(_result, running)

    def _network(self, window: np.ndarray, reduced: bool) -> ov.CompiledModel:
        """Compiled once for all sizes. Only a huge whole frame is compiled for its own, to save memory."""
        key = window.dtype == np.uint8, _reduced_arithmetic(self._model) if reduced else "f32"
        if self._model.card.margin is None and window.size > 3 * _HUGE_FRAME:
            return self._compile(*key, window.shape[:2])
        with self._lock:
            if key not in self._compiled:
                self._compiled[key] = self._compile(*key, (-1, -1))
            return self._compiled[key]

    def _compile(self, eight_bit: bool, arithmetic: str, size: tuple[int, ...]) -> ov.CompiledModel:
        source, floats = (self._model.int8, "f32") if arithmetic == "i8" else (self._model.graph, arithmetic)
        settings = {"INFERENCE_PRECISION_HINT": floats, "ENABLE_CPU_PINNING": False}
        try:
            graph = _core.read_model(source)
            graph.reshape([1, 3, *size])
            return _core.compile_model(_with_pixel_layout(graph, eight_bit), "CPU", settings)
        except RuntimeError as error:
            name = self._model.card.name
            raise ModelError(f"{name}: its graph is damaged. Copy the model again.") from error


def _result(request: ov.InferRequest) -> np.ndarray:
    request.wait()
    return request.get_output_tensor().data[0]


def _with_pixel_layout(graph: ov.Model, eight_bit: bool) -> ov.Model:
    """Move the conversion from and to interleaved pixels into the graph."""
    steps = PrePostProcessor(graph)
    for end in (steps.input(), steps.output()):
        end.tensor().set_layout(ov.Layout("NHWC")).set_element_type(ov.Type.u8 if eight_bit else ov.Type.f32)
        end.model().set_layout(ov.Layout("NCHW"))
    after = steps.output().postprocess().custom(lambda image: ops.clamp(image, 0, 1).output(0))
    if eight_bit:
        steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255)
        after.custom(lambda unit: ops.add(ops.multiply(unit, np.float32(255)), np.float32(0.5)).output(0))
    return steps.build()
