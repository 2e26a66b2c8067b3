"""Measures of how close a picture is to its reference. Each takes two arrays of one shape."""

from collections.abc import Callable

import numpy as np

from unveil.extras import require_extra
from unveil.options import Device
from unveil.signals.pixels import as_rgb, to_unit

IDENTICAL_PSNR = 100.0
"""Stands for infinity, which would swamp a mean and is not valid JSON."""
SSIM_WINDOW = 7

_STRIP_VALUES = 1 << 16
_LPIPS_TILE = 1024


def _strip_height(image: np.ndarray) -> int:
    return max(16, _STRIP_VALUES // image[0].size)


def psnr(image: np.ndarray, reference: np.ndarray) -> float:
    step = _strip_height(image)
    squares = sum(
        np.square(to_unit(image[top : top + step]) - to_unit(reference[top : top + step])).sum(
            dtype=np.float64
        )
        for top in range(0, len(image), step)
    )
    return float(np.minimum(IDENTICAL_PSNR, -10 * np.log10(squares / image.size + 1e-30)))


def _window_mean(values: np.ndarray) -> np.ndarray:
    for _ in ("rows", "columns"):
        twos = values[:-1] + values[1:]
        values = (twos[:-5] + twos[2:-3] + twos[4:-1] + values[6:]).swapaxes(0, 1)
    return values / SSIM_WINDOW**2


def ssim(image: np.ndarray, reference: np.ndarray, data_range: float = 1) -> float:
    """With scikit-image's defaults: a flat 7x7 window, sample covariance, and a mean over channels."""
    step, border = _strip_height(image), SSIM_WINDOW - 1
    unbias = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    luminance, contrast = (0.01 * data_range) ** 2, (0.03 * data_range) ** 2
    total, count = 0.0, 0
    for top in range(0, len(image) - border, step):
        a, b = (to_unit(one[top : top + step + border]) for one in (image, reference))
        mean_a, mean_b = _window_mean(a), _window_mean(b)
        cross, power = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
        covariance, variances = _window_mean(a * b) - cross, _window_mean(a * a + b * b) - power
        index = (2 * cross + luminance) * (2 * unbias * covariance + contrast)
        index /= (power + luminance) * (unbias * variances + contrast)
        total, count = total + index.sum(dtype=np.float64), count + index.size
    return float(total / count)


def colour_fitted(image: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """RGB `image` after the 3x4 matrix that brings it closest to `reference` by least squares. Float32."""
    step = _strip_height(image)
    strips = [slice(top, top + step) for top in range(0, len(image), step)]
    moments = np.zeros((7, 7))
    for strip in strips:
        own = to_unit(image[strip])
        values = np.dstack([own, np.ones(own.shape[:2]), to_unit(reference[strip])]).reshape(-1, 7)
        moments += values.T @ values
    matrix = np.linalg.lstsq(moments[:4, :4], moments[:4, 4:], rcond=1e-12)[0]
    fitted = np.empty(image.shape, np.float32)
    for strip in strips:
        fitted[strip] = to_unit(image[strip]) @ matrix[:3] + matrix[3]
    return fitted if reference.dtype.kind == "f" else fitted.clip(0, 1, out=fitted)


def load_lpips(device: Device = "auto") -> Callable[[np.ndarray, np.ndarray], float]:
    """LPIPS on VGG-16. Larger pictures are scored in tiles of up to 1024 pixels, to bound memory."""
    require_extra("train", "LPIPS")
    import torch

    from unveil.nets.devices import pick_device
    from unveil.nets.vgg import FeatureDistance

    chosen = pick_device(device)
    network = FeatureDistance.lpips().to(chosen)

    def tiles(image: np.ndarray) -> list[np.ndarray]:
        rows, columns = (-(-side // _LPIPS_TILE) for side in image.shape[:2])
        return [
            tile for row in np.array_split(as_rgb(image), rows) for tile in np.array_split(row, columns, 1)
        ]

    def lpips(image: np.ndarray, reference: np.ndarray) -> float:
        scores = [
            network(
                *(torch.from_numpy(to_unit(one))[None].permute(0, 3, 1, 2).to(chosen) for one in both)
            ).item()
            for both in zip(tiles(image), tiles(reference), strict=True)
        ]
        return float(np.mean(scores))

    return lpips
