"""What every network promises, and the layers that the denoisers share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

# A correction leaves the last layer at this scale, so that activations near 1 mean typical noise.
CORRECTION_SCALE = 1 / 8
RIM = 8


class Network(nn.Module):
    """Maps (N, `channels`, H, W) in 0 to 1 to the same. H and W must be multiples of `stride`."""

    stride: int
    channels = 3
    measures = False
    """Whether it takes evened pictures, and as a second input the vector of `signals.noise.Noise`."""
    whole_frame = False
    """Whether every output pixel depends on the whole frame, which rules out tiles."""


class Denoiser(Network):
    """A network that can be a specialist: it predicts `heads` corrections, the first being its answer."""

    heads = 1

    def corrections(self, image: Tensor, noise: Tensor | None = None) -> Tensor:
        """(N, channels * heads, H, W): what each head would add to `image`."""
        raise NotImplementedError

    def forward(self, image: Tensor, noise: Tensor | None = None) -> Tensor:
        return flat(torch.add, image, self.corrections(image, noise)[:, : self.channels])


class Rimmed(nn.Module):
    """Runs a network on the picture with a mirrored rim, so that zero padding leaves no mark at its edges."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        return self.network(pad(image, [RIM] * 4, mode="reflect"))[..., RIM:-RIM, RIM:-RIM]


def for_inference(network: Network) -> nn.Module:
    """One that measures has no rim: it leaves flat frames alone, and would take mirrored noise for detail."""
    bare = network.measures or network.whole_frame or RIM % network.stride
    return network if bare else Rimmed(network)


def flat(function: Callable[..., Tensor], *images: Tensor) -> Tensor:
    """An element-wise `function`. OpenVINO runs one ten times as fast on one long row as on pixels."""
    if not torch.jit.is_tracing():
        return function(*images)
    return function(*(image.flatten(1) for image in images)).view(images[0].shape)


def centred(image: Tensor) -> Tensor:
    """Map 0 to 1 onto about -2 to 2, such that bfloat16 holds every 8-bit level exactly."""
    return flat(lambda planes: planes * (255 / 64) - 2, image)


def conv(inputs: int, outputs: int, size: int = 3, *, dilation: int = 1, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=dilation * (size // 2), dilation=dilation, bias=bias)


def zeroed(layer: nn.Conv2d) -> nn.Conv2d:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class ResidualBlock(nn.Module):
    """Two 3x3 convolutions bypassed by a skip (Robust KPCN, Figure 1). Starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv(width, width)
        self.second = zeroed(conv(width, width))
        nn.init.kaiming_normal_(self.first.weight, nonlinearity="relu")

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(torch.relu_(self.first(features)))


def residual_stack(width: int, blocks: int) -> nn.Sequential:
    return nn.Sequential(*(ResidualBlock(width) for _ in range(blocks)))
