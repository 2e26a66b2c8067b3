"""The contextual bilateral loss (DAGF, Eq. 13), for pairs that are not quite in register."""

from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, pad, pixel_unshuffle


def cobi(
    output: Tensor, target: Tensor, patch: int = 8, reach: int = 6, spatial_weight: float = 0.1
) -> Tensor:
    """Compare each RGB patch of `output` with the best one of `target` within `reach` pixels.

    The search keeps no gradients and only the best match so far, so memory does not grow with `reach`.
    Patches are centred on mid-grey and given one constant entry: the plain cosine is blind to brightness.
    """
    height, width = (side - side % patch for side in output.shape[2:])

    def features(image: Tensor) -> Tensor:
        return pad(pixel_unshuffle(image - 0.5, patch), [0, 0, 0, 0, 0, 1], value=patch / 2)

    own = features(output[..., :height, :width])
    with torch.no_grad():
        padded = pad(target, [reach] * 4, mode="replicate")
        best, match, distance = torch.full_like(own[:, :1], torch.inf), own, torch.zeros_like(own[:, :1])
        for down, right in product(range(2 * reach + 1), repeat=2):
            offer = features(padded[..., down : down + height, right : right + width])
            far = spatial_weight * (((down - reach) / height) ** 2 + ((right - reach) / width) ** 2)
            cost = far + 1 - cosine_similarity(own, offer)[:, None]
            better = cost < best
            best, match, distance = (
                cost.where(better, best),
                offer.where(better, match),
                distance.masked_fill(better, far),
            )
    return (1 - cosine_similarity(own, match)[:, None] + distance).mean()
