"""How a network is told the frame's noise, and the wrappers that measure and even it around one."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d, pixel_shuffle, pixel_unshuffle

from unveil.nets.base import CORRECTION_SCALE, Network, conv, flat, zeroed
from unveil.signals.noise import LEVELS, Noise, measure
from unveil.signals.signal import Signal

CELL = 8
HINT_WIDTH = 48


def _mean_plane(planes: Tensor) -> Tensor:
    return planes.flatten(2).mean(dim=1).view(-1, 1, *planes.shape[2:])


def _varied(image: Tensor) -> Tensor:
    """For each cell: 0 if it and its neighbours hold one exact value, which no noise leaves, and else 1."""
    grey = _mean_plane(image)
    highest, lowest = (max_pool2d(max_pool2d(one, CELL), 3, 1, 1) for one in (grey, -grey))
    return ((highest + lowest) * 1e4).clip(0, 1)


class Hints(nn.Sequential):
    """Features of the noise for each cell of `CELL` pixels: that at its brightness, and the frame's."""

    def __init__(self) -> None:
        super().__init__(conv(20, HINT_WIDTH, 1), nn.ReLU(), conv(HINT_WIDTH, HINT_WIDTH, 1), nn.ReLU())
        for layer in list(self)[::2]:
            nn.init.kaiming_normal_(layer.get_parameter("weight"), nonlinearity="relu")

    def forward(self, image: Tensor, vector: Tensor) -> Tensor:  # type: ignore[override]
        noise, count = Noise.from_vector(vector), len(LEVELS)
        logs = (noise.deviations * 255 + 0.3).log() * 0.7 - 1
        bend = noise.curve.bend * (1 - noise.decoded)
        curve = torch.cat([(noise.curve.stretch + 1).log() / 2, bend], dim=1)
        overall = torch.cat([logs[:, count:].flatten(1), curve.flatten(1)], dim=1)
        table = torch.cat([logs[:, :count], overall[:, None].expand(-1, count, -1)], dim=2)
        place = avg_pool2d(_mean_plane(image), CELL) * (count - 1)
        nearness = (1 - (place - torch.arange(count, device=image.device).view(-1, 1, 1)).abs()).relu()
        maps = table.transpose(1, 2) @ nearness.flatten(2)
        return super().forward(maps.view(-1, 20, *place.shape[2:]))


class Restraint(nn.Module):
    """Scales each head's correction down where it is larger than the measured noise can explain.

    In a flat area, such as a clipped light or a border, nothing is left of it.
    """

    def __init__(self, heads: int, width: int) -> None:
        super().__init__()
        self.heads = heads
        self.hidden = conv(HINT_WIDTH + width + 1, 32, 1)
        self.gain = zeroed(conv(32, 1, 1))

    def forward(self, image: Tensor, cells: Tensor, hints: Tensor, context: Tensor) -> Tensor:
        """The gains for `cells`, which are the corrections at half size, in the last layer's scale.

        `context` is the network's own features, of the size of `hints`.
        """
        first = cells[:, : cells.shape[1] // self.heads] if self.heads > 1 else cells
        energy = (avg_pool2d(_mean_plane(flat(torch.square, first)), CELL // 2) + 1e-4).log() * 0.7 + 3
        logits = self.gain(self.hidden(torch.cat([hints, context, energy], dim=1)).relu())
        gains = 1.1 * CORRECTION_SCALE * (2.3 + 4 * logits).sigmoid() * _varied(image)
        return interpolate(gains, scale_factor=CELL / 2, mode="bilinear")


class KeepMean(nn.Module):
    """Puts back each colour's local mean. Through the curve, a small error would darken or tint shadows."""

    def __init__(self, cell: int) -> None:
        super().__init__()
        self._cell = cell

    def forward(self, restored: Tensor, change: Tensor, share: Tensor) -> Tensor:
        cell = self._cell
        planes = pixel_unshuffle(change, cell) if cell > 1 else change
        means = avg_pool2d(avg_pool2d(planes, CELL // cell), 2 * cell + 1, 1, cell, count_include_pad=False)
        smooth = interpolate(means * share, scale_factor=CELL // cell, mode="bilinear")
        return restored - (pixel_shuffle(smooth, cell) if cell > 1 else smooth)


class Told(nn.Module):
    """Evens a picture, or any tile of one, by its frame's noise, denoises it and scales it back."""

    def __init__(self, network: nn.Module, signal: Signal) -> None:
        super().__init__()
        self.network, self.keep_mean = network, KeepMean(signal.cell)  # `runtime.cpu` knows it by this name

    def forward(self, image: Tensor, vector: Tensor) -> Tensor:
        noise = Noise.from_vector(vector)
        unit = noise.curve.unit(image)
        restored = noise.curve.restore_unit(self.network(noise.curve.even_unit(unit, torch), vector), torch)
        restored = self.keep_mean(restored, restored - unit, noise.unbiased)
        return image + (noise.presence * noise.curve.span) * (restored.clip(0, 1) - unit)


class Measuring(Network):
    """A network that is told the noise, as one that measures it: from a whole frame to the same."""

    def __init__(self, network: Network, signal: Signal) -> None:
        super().__init__()
        self.told, self._cell = Told(network, signal), signal.cell
        self.stride, self.channels = network.stride, network.channels

    def forward(self, image: Tensor) -> Tensor:
        with torch.no_grad(), torch.autocast(image.device.type, enabled=False):
            vector = measure(image.cpu(), self._cell, torch).vector(torch)
        return self.told(image, vector.to(image.device))
