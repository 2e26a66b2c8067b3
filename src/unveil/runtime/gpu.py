"""The GPU back end: a model's network on PyTorch, with tiles in batches."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, islice

import numpy as np
import torch
from torch import Tensor

from unveil.errors import DeviceError, ImageTooLargeError
from unveil.models import Model
from unveil.nets.base import for_inference
from unveil.nets.devices import has_bfloat16
from unveil.nets.measuring import Told
from unveil.nets.store import load_weights
from unveil.runtime.forks import claim_process
from unveil.signals.pixels import white

_BATCH_PIXELS = 5_000_000

_starting = threading.Lock()  # cuDNN's flags belong to the process, and must be put back in order


class TorchBackend:
    tile = 1024

    def __init__(self, model: Model, device: torch.device) -> None:
        claim_process()
        self._device, self._cuda = device, device.type == "cuda"
        weights = load_weights(model)
        network = Told(weights, model.card.signal) if model.card.measures else for_inference(weights)
        with _explained():
            self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            # PyTorch keeps freed memory for the stream that used it, so each new one would need more.
            self._streams = [torch.cuda.Stream(device) if self._cuda else None for _ in range(2)]

    def run(
        self, windows: Iterable[np.ndarray], reduced: bool, noise: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """Batches alternate between two CUDA streams, so one's transfers overlap the other's work."""
        claim_process()
        previous = None
        for number, batch in enumerate(_batches(windows)):
            stream = self._streams[number % 2]
            with _explained(), _starting, torch.cuda.stream(stream) if stream else torch.no_grad():
                current = self._start(batch, reduced, noise), stream
            if previous:
                yield from _finish(*previous)
            previous = current
        if previous:
            yield from _finish(*previous)

    @torch.inference_mode()
    def _start(self, batch: np.ndarray, reduced: bool, noise: np.ndarray | None) -> Tensor:
        pixels = torch.from_numpy(batch).pin_memory() if self._cuda else torch.from_numpy(batch)
        top = white(batch.dtype)
        image = pixels.to(self._device, non_blocking=self._cuda).permute(0, 3, 1, 2).float() / top
        # cuDNN's default for float32 is TF32, whose 10 bits would band a 16-bit picture.
        with (
            torch.autocast(self._device.type, torch.bfloat16, reduced and has_bfloat16(self._device)),
            torch.backends.cudnn.flags(enabled=True, allow_tf32=reduced),
        ):
            if noise is None:
                output = self._network(image).float().clamp(0, 1)
            else:
                output = self._network(image, torch.from_numpy(noise).to(self._device).expand(len(image), -1))
        output = (output if top == 1 else (output * top).round()).to(pixels.dtype).permute(0, 2, 3, 1)
        return output.to("cpu", non_blocking=self._cuda)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "out of memory" in str(error):  # only CUDA has a class for it
            raise ImageTooLargeError(
                "there is too little memory for it on the GPU. Lower --tile, or use --device cpu."
            ) from error
        cause = str(error).strip().partition("\n")[0]
        raise DeviceError(f"the GPU failed ({cause}). Use --device cpu.") from error


def _finish(output: Tensor, stream: torch.cuda.Stream | None) -> Iterator[np.ndarray]:
    if stream:
        with _explained():
            stream.synchronize()
    return iter(output.numpy())


def _batches(windows: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    for (height, width, _), alike in groupby(windows, np.shape):
        while batch := list(islice(alike, max(1, _BATCH_PIXELS // (height * width)))):
            yield np.stack(batch)
