"""Multi-scale structural similarity (Wang, Simoncelli and Bovik), as a loss."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d

_EXPONENTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_WINDOW = 11


def _local_mean(images: Tensor) -> Tensor:
    bell = (-(torch.arange(_WINDOW, device=images.device) - _WINDOW // 2).square() / (2 * 1.5**2)).softmax(0)
    line = bell.repeat(images.shape[1], 1, 1, 1)
    return conv2d(conv2d(images, line, groups=len(line)), line.transpose(2, 3), groups=len(line))


def ms_ssim(output: Tensor, target: Tensor) -> Tensor:
    """1 - MS-SSIM. A small crop uses the scales that it has room for."""
    scales = max(1, min(len(_EXPONENTS), (min(output.shape[2:]) // _WINDOW).bit_length()))
    similarity = torch.ones((), device=output.device)
    for scale, exponent in enumerate(_EXPONENTS[:scales]):
        moments = torch.cat([output, target, output.square() + target.square(), output * target], dim=1)
        mean_a, mean_b, squares, product = _local_mean(moments).chunk(4, dim=1)
        power, cross = mean_a.square() + mean_b.square(), mean_a * mean_b
        term = (2 * (product - cross) + 0.03**2) / (squares - power + 0.03**2)
        if scale == scales - 1:
            term = term * (2 * cross + 0.01**2) / (power + 0.01**2)
        similarity = similarity * term.mean(dim=(2, 3)).clamp_min(1e-4) ** (
            exponent / sum(_EXPONENTS[:scales])
        )
        output, target = avg_pool2d(output, 2), avg_pool2d(target, 2)
    return 1 - similarity.mean()
