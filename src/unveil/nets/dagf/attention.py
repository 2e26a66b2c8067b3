"""Attention over channels and over pixels."""

from collections.abc import Callable

from torch import Tensor, nn

from unveil.nets.base import conv

SLOPE = 0.2


def frame_mean(features: Tensor) -> Tensor:
    """(N, C, 1, 1). Two short sums stay exact on runtimes where one long sum drifts."""
    return features.mean(2, keepdim=True).mean(3, keepdim=True)


def _squeeze(width: int, outputs: int) -> nn.Sequential:
    hidden = width // 8
    return nn.Sequential(conv(width, hidden, 1), nn.LeakyReLU(SLOPE), conv(hidden, outputs, 1), nn.Sigmoid())


class FeatureAttention(nn.Module):
    """FFA-Net's channel attention (Eq. 3 to 5), then its pixel attention (Eq. 6 and 7)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channels = _squeeze(width, width)
        self.pixels = _squeeze(width, 1)

    def forward(self, features: Tensor) -> Tensor:
        features = features * self.channels(frame_mean(features))
        return features * self.pixels(features)


class EfficientAttention(nn.Module):
    """ECA (Wang et al.) in place of the channel attention: each channel is weighed by its neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channels = nn.Conv2d(1, 1, (3, 1), padding=(1, 0), bias=False)
        self.pixels = _squeeze(width, 1)

    def forward(self, features: Tensor) -> Tensor:
        features = features * self.channels(frame_mean(features).transpose(1, 2)).transpose(1, 2).sigmoid()
        return features * self.pixels(features)


ATTENTIONS: dict[str, Callable[[int], nn.Module]] = {
    "ffa": FeatureAttention,
    "eca": EfficientAttention,
    "none": nn.Identity,
}
