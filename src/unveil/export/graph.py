"""A network as an ONNX graph with free height and width, and the overlap that its tiles need."""

import copy
import io
import warnings

import torch

from unveil.nets.base import Network, for_inference
from unveil.nets.measuring import Told
from unveil.signals.noise import LENGTH, measure
from unveil.signals.signal import Signal

OPSET = 18
_MOST_REACH = 2048
_BATCH = {0: "batch"}
_FREE = _BATCH | {2: "height", 3: "width"}


@torch.no_grad()
def measure_margin(network: Network, signal: Signal) -> int | None:
    """How far a tile must overlap its neighbour, or None if the network cannot be tiled.

    NaN spreads through every operation whatever the weights, so it marks the exact receptive field.
    """
    if network.whole_frame:
        return None
    stride, cells = network.stride, 8
    noise = [torch.full((1, LENGTH), 0.5)] * network.measures
    whole = Told(network, signal) if network.measures else network
    while cells * stride <= _MOST_REACH:
        probe = torch.zeros(1, network.channels, 4 * stride, (2 * cells + 1) * stride)
        probe[..., cells * stride : (cells + 1) * stride] = torch.nan
        reached = whole(probe, *noise).isnan().any(dim=(0, 1, 2)).nonzero() // stride - cells
        if (reach := int(reached.abs().max())) < cells:
            return reach * stride
        cells *= 2
    return None


def network_graph(network: Network, signal: Signal) -> bytes:
    if not network.measures:
        return to_onnx(for_inference(network), network.stride, channels=network.channels)
    image = torch.zeros(1, network.channels, 16 * network.stride, 16 * network.stride)
    inputs = {"image": image, "noise": torch.ones(1, LENGTH)}
    return _trace(Told(network, signal), inputs, "restored", _FREE)


def measuring_graph(signal: Signal) -> bytes:
    """From a whole frame to the vector that a network that measures is told."""

    class Measure(torch.nn.Module):
        def forward(self, image: torch.Tensor) -> torch.Tensor:
            return measure(image, signal.cell, torch).vector(torch)

    return _trace(Measure(), {"image": torch.zeros(1, signal.channels, 64, 96)}, "noise", _FREE)


def _swap_parts(module: torch.nn.Module) -> None:
    """Put in the form that a part has for inference, if it has one."""
    for name, part in list(module.named_children()):
        if exportable := getattr(part, "exportable", None):
            module.add_module(name, part := exportable())
        _swap_parts(part)


def to_onnx(
    network: torch.nn.Module, stride: int, size: tuple[int, int] | None = None, channels: int = 3
) -> bytes:
    """With `size`, the graph takes that height and width alone."""
    image = torch.zeros(1, channels, *(size or (16 * stride, 16 * stride)))
    return _trace(network, {"image": image}, "restored", _BATCH if size else _FREE)


def _trace(
    network: torch.nn.Module, inputs: dict[str, torch.Tensor], output: str, free: dict[int, str]
) -> bytes:
    network, graph = copy.deepcopy(network), io.BytesIO()
    _swap_parts(network)
    with warnings.catch_warnings(action="ignore"):  # the tracer warns of each Python constant
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=[output],
            dynamic_axes={name: _BATCH if name == "noise" else free for name in (*inputs, output)},
            opset_version=OPSET,
            dynamo=False,  # the tracer takes a fraction of a second, where torch.export takes many
        )
    return graph.getvalue()
