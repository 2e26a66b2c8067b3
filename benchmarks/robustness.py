"""Score a denoiser on other ranges and encodings of the test pictures, on lifted shadows and on stars."""

import argparse
from pathlib import Path

import numpy as np
from quality import kodak, test_sets
from scipy.ndimage import maximum_filter

import unveil
from unveil.images import read_pixels
from unveil.scoring.metrics import psnr
from unveil.signals.encoding import from_planes, to_planes
from unveil.signals.pixels import from_unit, to_unit


def linear(picture):
    return from_planes(to_planes(picture, "srgb"), "linear")


def encoded(light):
    return from_planes(to_planes(light, "linear"), "srgb")


FORMS = {
    "10 bits in 16": (lambda unit: np.rint(unit * 1023).astype(np.uint16), lambda levels: levels / 1023),
    "floats to 255 on a pedestal": (lambda unit: unit * 255 + 500, lambda values: (values - 500) / 255),
    "linear light, dim": (lambda unit: linear(unit) / 16, lambda light: encoded(light * 16)),
}


def forms(denoise, folder, model):
    sets = test_sets(folder, model)
    pairs = [pair for name in ("sidd", "cc15", "polyu", "kodak + noise 25") for pair in sets[name]]
    losses = {name: [] for name in FORMS}
    for pair in pairs:
        noisy, clean = pair.degraded.unit(), pair.clean.unit()
        plain = psnr(denoise(noisy), clean)
        for name, (there, back) in FORMS.items():
            losses[name].append(plain - psnr(back(denoise(there(noisy))), clean))
    for name, lost in losses.items():
        print(f"{name}: loses {np.mean(lost):.2f} dB on average, and {max(lost):.2f} at most")


def shadows(denoise, folder):
    scores = []
    for pair in kodak(folder / "kodak", 0):
        clean = pair.clean.unit()
        half, dimmed = len(clean) // 2, clean.copy()
        dimmed[half:] = encoded(linear(clean[half:]) / 16)
        lifted = encoded(linear(to_unit(denoise(from_unit(dimmed, np.uint16))[half:])) * 16)
        scores.append(psnr(lifted.clip(0, 1), clean[half:]))
    print(f"clean shadows, lifted four stops: {min(scores):.1f} dB at worst")


def stars(denoise, file):
    pixels = read_pixels(file)
    before, after = (to_unit(one).mean(axis=2) for one in (pixels, denoise(pixels)))
    noise, left = (1.4826 * np.median(np.abs(one - np.median(one))) for one in (before, after))
    sky = np.median(before)
    peaks = (before == maximum_filter(before, 7)) & (before > sky + 8 * noise)
    kept = (after[peaks] - sky) / (before[peaks] - sky)
    print(f"{len(kept)} stars: {np.mean(kept > 0.5):.1%} keep half their peak", end=", ")
    print(f"the median keeps {np.median(kept):.1%}, and the sky's noise falls {noise / left:.1f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as for quality.py")
    parser.add_argument("model")
    parser.add_argument("--stars", type=Path, help="a linear picture of the night sky")
    options = parser.parse_args()

    def denoise(pixels):
        return unveil.denoise(pixels, options.model)

    forms(denoise, options.folder, options.model)
    shadows(denoise, options.folder)
    if options.stars:
        stars(denoise, options.stars)
