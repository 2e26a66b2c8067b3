"""Measure a frame's noise once, from its flattest patches: by brightness, by coarseness and by colour.

The result is the same for any scale and offset of the pixels. Models are trained on it, so a change here
needs a new model format. `xp` is NumPy or PyTorch.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from unveil.signals.evening import Array, Curve, bent
from unveil.signals.levels import spacing
from unveil.signals.patches import band_variances, sample, still_share

LEVELS = np.linspace(0, 1, 9, dtype=np.float32)
"""The evened brightnesses at which the noise is given."""
ROWS = len(LEVELS) + 2
LENGTH = 7 + 6 * ROWS

_FAINTEST = (0.05 / 255) ** 2
_FLATTEST_SHARE = 0.25
LEAST_STRETCH = 0.05
_MOST_BEND = 0.93
# Coarse bands rest on few waves and hold the most texture, so they count least in choosing flat patches.
_BAND_WEIGHTS = np.array([0.3, 0.25, 0.05, 0.2, 0.15, 0.05], np.float32)


class Noise(NamedTuple):
    curve: Curve
    """Each field is (N, 1, 1, 1)."""
    presence: Array
    """(N, 1, 1, 1): from 0, for a drawing or a frame with nothing to remove, to 1."""
    unbiased: Array
    """(N, 1, 1, 1): from 0 to 1, how far the local mean is right as it is, and so is to be kept."""
    decoded: Array
    """(N, 1, 1, 1): 1 if the picture was turned to linear light, and the curve only encodes it again."""
    deviations: Array
    """(N, ROWS, 6), in evened values and by band: the noise at each of `LEVELS`, the noise of the frame's
    quietest part, and noise and texture together in a typical part."""

    def scaled(self, factor: float) -> Self:
        """As if there were `factor` times as much. Towards 0, nothing is removed."""
        return self._replace(presence=self.presence * min(1, 2 * factor), deviations=self.deviations * factor)

    def vector(self, xp: Any = np) -> Array:
        """(N, LENGTH), as a graph takes it."""
        parts = (*self.curve, self.presence, self.unbiased, self.decoded, self.deviations)
        return xp.concat([part.reshape(part.shape[0], -1) for part in parts], axis=1)

    @classmethod
    def from_vector(cls, vector: Array) -> Self:
        *curve, presence, unbiased, decoded = (vector[:, at : at + 1, None, None] for at in range(7))
        return cls(Curve(*curve), presence, unbiased, decoded, vector[:, 7:].reshape(-1, ROWS, 6))


def in_units(vector: np.ndarray, factor: float) -> np.ndarray:
    """The vector of the same frame with its values multiplied by `factor`."""
    return vector * np.array([factor, factor, *[1] * (LENGTH - 2)], np.float32)


def measure(
    image: Array, cell: int = 1, xp: Any = np, limits: tuple[Array, Array] | None = None, linear: bool = False
) -> Noise:
    """`image` is (N, C, H, W). `limits` are its least and greatest values, (N,), if it is part of a frame.

    A mosaic is known to be `linear`, as a picture may be. Read noise or clipping at black would hide that.
    """
    low, high = limits or (xp.amin(image, (1, 2, 3)), xp.amax(image, (1, 2, 3)))
    low, high, patches = (_floats(one, xp) for one in (low, high, sample(image, cell, xp)))
    span = xp.where(high > low, high - low, 1 + 0 * low)
    unit = (patches - _each(low, 5)) / _each(span, 5)
    still, brightness = still_share(patches, xp), unit.mean((2, 3, 4))
    usable = _usable(unit, still)

    bulk = _mean(brightness, _around(_ranks(brightness, usable[:, None], xp), 0.9, 0.1) * usable)
    if linear or cell > 1:
        stretch, decoded = _stretch(bulk), 0 * bulk
        bend = (1.1 - xp.log(1 + stretch) / 5).clip(0, 1) * _MOST_BEND
    else:
        coarse, widening = spacing(unit, xp)
        excess = coarse * (widening - 1.3).clip(0, None)
        # Enough to even the levels again. Too little would tint the shadows, and too much costs little.
        encoding = (excess / (excess + 0.2)).clip(0, _MOST_BEND)
        stretch, decoded = _stretch(bent(bulk, encoding, xp)), xp.sign(encoding)
        bend = encoding + (1 - decoded) * _bend(unit, stretch, coarse, usable, xp)
    evened = Curve(0, 1, _each(stretch, 5), _each(bend, 5)).even_unit(unit, xp)
    deviations = _deviations(evened, usable, xp)
    presence = _photographic(unit, still, xp)
    unbiased = _like_photons(deviations) if cell == 1 else _unclipped(unit, xp)
    curve = Curve(*(_each(one, 4) for one in (low, span, stretch, bend)))
    return Noise(curve, _each(presence, 4), _each(unbiased, 4), _each(decoded, 4), deviations)


def flatness(evened: np.ndarray) -> np.ndarray:
    """For (1, patches, ...): how far each is among the flattest of those about as bright.

    At a brightness where every patch has texture, none is flat.
    """
    _, _, energy, flat = _survey(evened, _usable(evened, still_share(evened, np)), np)
    usual = np.quantile(energy, 0.3, weights=flat, method="inverted_cdf")
    return (flat * (energy < usual + 1))[0]


def _usable(unit: Array, still: Array) -> Array:
    """A border, or a highlight that is clipped in any colour, is still and says nothing about the noise."""
    extreme = (25 * abs(unit.mean((2, 3, 4)) - 0.5) - 10.5).clip(0, 1)
    return 1.001 - ((4 * still).clip(0, 1) * extreme + (4 * still - 2).clip(0, 1)).clip(0, 1)


def _floats(values: Array, xp: Any) -> Array:
    return values.astype(np.float32, copy=False) if xp is np else values.float()


def _each(values: Array, dimensions: int) -> Array:
    return values.reshape(-1, *[1] * (dimensions - 1))


def _mean(values: Array, weights: Array) -> Array:
    return (values * weights).sum(1) / weights.sum(1)


def _around(ranks: Array, middle: float, reach: float) -> Array:
    return (1 - abs(ranks - middle) / reach).clip(1e-5, 1)


def _ranks(values: Array, peers: Array, xp: Any) -> Array:
    """From 0 to 1: where each patch stands among the others, which `peers` weighs."""
    return 0.5 + 0.5 * (xp.sign(values[:, :, None] - values[:, None]) * peers).sum(2) / peers.sum(2)


def _likeness(first: Array, second: Array) -> Array:
    near = 1 / (1 + ((first[:, :, None] - second[:, None]) * 10) ** 2)
    return near * near


def _survey(patches: Array, usable: Array, xp: Any) -> tuple[Array, Array, Array, Array]:
    """Each patch's brightness, bands and log energy, and how far it is among the flattest of its like."""
    brightness, variances = patches.mean((2, 3, 4)), band_variances(patches, xp) + _FAINTEST
    energy = xp.log(variances @ xp.asarray(_BAND_WEIGHTS))
    root = xp.sqrt(brightness)
    ranks = _ranks(energy, _likeness(root, root) * usable[:, None], xp)
    return brightness, variances, energy, _around(ranks, 0.05, _FLATTEST_SHARE) * usable


def _stretch(bulk: Array) -> Array:
    """For a picture that is mostly darker than `bulk`."""
    return ((1 / (1.5 * bulk + 1e-5) - 5) * (1 + 0.05 / (bulk + 0.005))).clip(LEAST_STRETCH, None)


def _bend(unit: Array, stretch: Array, coarse: Array, usable: Array, xp: Any) -> Array:
    """In linear light the variance grows in step with brightness. So it can in a camera's JPEG, under a
    contrasty tone curve, and there a bend would hide the noise. A JPEG has `coarse` levels.
    """
    lifted = Curve(0, 1, _each(stretch, 5), 0).even_unit(unit, xp)
    brightness, variances, energy, flat = _survey(lifted, usable, xp)
    light = xp.log(brightness + 0.02)
    light = light - _mean(light, flat)[:, None]
    growth = _mean(light * energy, flat) / (_mean(light * light, flat) + 0.05)
    # Counts of photons are linear even in 8 bits. Their noise is fine or strong, and a JPEG's is neither.
    fine, medium = (xp.exp(_mean(xp.log(variances[..., band]), flat) / 2) for band in (0, 1))
    counted = (5 * fine / medium - 2.5).clip(0, 1) + (fine * 255 / 4 - 1.5).clip(0, 1)
    return ((growth - 0.3) / 0.45).clip(0, 1) * (1 - coarse + counted).clip(0, 1) * _MOST_BEND


def _deviations(patches: Array, usable: Array, xp: Any) -> Array:
    brightness, variances, energy, flat = _survey(patches, usable, xp)
    ranks = _ranks(energy, usable[:, None], xp)
    quietest, typical = _around(ranks, 0.04, 0.08) * usable, _around(ranks, 0.5, 0.15) * usable
    by_level = _likeness(xp.asarray(LEVELS[None]), brightness) * flat[:, None]
    weights = xp.concat([by_level, quietest[:, None], typical[:, None]], axis=1)
    return xp.exp(weights @ xp.log(variances) / weights.sum(2)[..., None] / 2)


def _like_photons(deviations: Array) -> Array:
    """Strong noise in a grey picture. In colour it may be clipped, or have been added after a gamma curve."""
    fine, colour = deviations[:, -1, 0], deviations[:, -1, 4]
    return (2 - 100 * colour / fine).clip(0, 1) * (fine * 255 / 6 - 1.5).clip(0, 1)


def _unclipped(unit: Array, xp: Any) -> Array:
    """A mosaic is linear, so its mean is right unless values below black were cut off."""
    return (2 - 500 * (1 - xp.sign(unit)).mean((1, 2, 3, 4))).clip(0, 1)


def _photographic(unit: Array, still: Array, xp: Any) -> Array:
    """Text, charts and dithering have detail, but between still areas or in two values only."""
    two_valued = (1 - xp.sign(unit * (1 - unit))).mean((2, 3, 4))
    drawn = (10 * still).clip(0, 1) + (50 * two_valued - 48.5).clip(0, 1)
    share = (1 - drawn).clip(0, 1).sum(1) / ((9.5 - 10 * still).clip(0, 1).sum(1) + 1e-3)
    return ((share - 0.1) / 0.15).clip(0, 1)
