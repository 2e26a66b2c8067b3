"""A trained denoiser's graph in 8-bit integers, fitted and checked on its own recipe's data."""

import copy

import torch

from unveil.nets.base import Network, for_inference
from unveil.nets.export import to_onnx
from unveil.nets.int8 import to_int8
from unveil.training.batches import Batches
from unveil.training.losses.pixel import psnr

_PIXELS, _PICTURES = 2_500_000, 160
_MOST_LOSS_DB = 0.05


@torch.no_grad()
def int8_graph(network: Network, batches: Batches) -> bytes | None:
    """None if integers would cost more than 0.05 dB on the median source of data."""
    network = copy.deepcopy(network).to("cpu", torch.float32).eval()
    pictures = []
    for batch in batches.stream(0, 0, 1, 1):
        pictures += list(batch.degraded)
        if len(pictures) >= min(_PICTURES, _PIXELS / pictures[0][0].numel()):
            break
    integers = to_int8(network, torch.stack(pictures))
    losses = [
        psnr(network(degraded), clean) - psnr(integers(degraded), clean)
        for degraded, clean in batches.validation().values()
    ]
    if torch.tensor(losses).quantile(0.5) > _MOST_LOSS_DB:
        return None
    return to_onnx(for_inference(integers), network.stride)
