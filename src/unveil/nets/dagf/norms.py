"""The norms of Table 4."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

MakeNorm = Callable[[int], nn.Module]

_instance_norm = partial(nn.InstanceNorm2d, eps=1e-3, affine=True)
_batch_norm = partial(nn.BatchNorm2d, eps=1e-3)


class AdaptiveNorm(nn.Module):
    """A learnt mix of the identity and a norm (Eq. 2). Starts as the identity."""

    def __init__(self, make_norm: MakeNorm, width: int) -> None:
        super().__init__()
        self.kept = nn.Parameter(torch.ones(1))
        self.normed = nn.Parameter(torch.zeros(1))
        self.norm = make_norm(width)

    def forward(self, features: Tensor) -> Tensor:
        return self.kept * features + self.normed * self.norm(features)


NORMS: dict[str, MakeNorm] = {
    "adaptive_instance": partial(AdaptiveNorm, _instance_norm),
    "adaptive_batch": partial(AdaptiveNorm, _batch_norm),
    "instance": _instance_norm,
    "batch": _batch_norm,
    "none": nn.Identity,
}
