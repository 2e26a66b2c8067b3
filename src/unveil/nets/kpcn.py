"""Robust KPCN (Cai et al.): frozen specialists feed a generaliser that predicts a kernel for each pixel."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from unveil.nets.base import CORRECTION_SCALE, Denoiser, Network, centred, conv, residual_stack
from unveil.nets.config import KPCNConfig


def apply_kernels(image: Tensor, logits: Tensor, size: int, corrections: Sequence[Tensor] = ()) -> Tensor:
    """Average each pixel's neighbours with its own softmax weights (Eq. 2).

    `image` is (N, 3, H, W) and `logits` is (N, size * size + len(corrections), H, W). Each of
    `corrections` offers `image + correction` as one more candidate. Since the weights sum to 1, the
    sum runs over differences from the centre pixel, which keeps the picture's precision.
    """
    reach = size // 2
    weights = logits.float().softmax(dim=1).split(1, dim=1)
    padded = pad(image, [reach] * 4, mode="replicate")
    spans = [slice(start, start - 2 * reach or None) for start in range(size)]
    neighbours = (padded[..., rows, columns] - image for rows in spans for columns in spans)
    terms = (weight * offer for weight, offer in zip(weights, (*neighbours, *corrections), strict=True))
    return image + sum(terms, next(terms))


class Generaliser(nn.Sequential):
    """Residual blocks from the picture and its denoised-image features to kernel logits (Figure 1)."""

    def __init__(self, config: KPCNConfig, features: int) -> None:
        fold, width, inputs = config.fold, config.width, 3 + 3 * features
        candidates = config.kernel**2 + features * config.weigh_specialists
        head = conv(width, candidates * fold**2, 1)
        if config.weigh_specialists and features:
            assert head.bias is not None
            nn.init.constant_(head.bias[: (config.kernel * fold) ** 2], -6)  # start from the specialists
        super().__init__(
            conv(inputs, width) if fold == 1 else nn.Conv2d(inputs, width, fold, stride=fold),
            residual_stack(width, config.blocks),
            head,
            nn.PixelShuffle(fold),
        )


class RobustKPCN(Network):
    def __init__(self, config: KPCNConfig, specialists: Sequence[Denoiser]) -> None:
        super().__init__()
        self.stride = max([config.fold, *(specialist.stride for specialist in specialists)])
        self.kernel = config.kernel
        self.features = sum(specialist.heads for specialist in specialists)
        self.weighed = self.features * config.weigh_specialists
        self.specialists = nn.ModuleList(specialists).requires_grad_(False)
        self.generaliser = Generaliser(config, self.features)

    def forward(self, image: Tensor) -> Tensor:
        # A feature enters as its difference from the picture: the same information, better scaled.
        features = [specialist.corrections(image) for specialist in self.specialists]  # type: ignore[operator]
        logits = self.generaliser(torch.cat([centred(image), *(f / CORRECTION_SCALE for f in features)], 1))
        corrections = [one for several in features for one in several.split(3, dim=1)]
        return apply_kernels(image, logits, self.kernel, corrections[: self.weighed])
