"""What the steps between a picture's values say of its encoding. `xp` is NumPy or PyTorch.

A picture that was stored in 8 or 10 bits keeps those levels through any later scale or curve. They are evenly
spaced while it is encoded, and lie further apart towards white once it is turned to linear light.
"""

from typing import Any

import numpy as np

from unveil.signals.evening import Array, Curve

_MOST_LEVELS = 1300
_ROUNDING = 2e-6
_REPEATS = 4


def spacing(unit: Array, curve: Curve, xp: Any) -> tuple[Array, Array]:
    """For patches from 0 to 1: whether they show such levels, and how many times wider the bright ones lie.

    Both are (N,). The widths are those after `curve`, whose fields are (N, 1).
    """
    values = unit[:, :, int(unit.shape[2]) // 2, ::2, ::2].reshape(unit.shape[0], -1)
    values = np.sort(values) if xp is np else values.sort()[0]
    # Only a level that several pixels share is sure to have its neighbour in the sample.
    first, last, following = values[:, :-_REPEATS], values[:, _REPEATS - 1 : -1], values[:, _REPEATS:]
    shared = _positive(following - last - _ROUNDING, xp) * _positive(_ROUNDING - last + first, xp)
    count = shared.sum(1)
    thirds = 3 * xp.cumsum(shared, 1) / (count[:, None] + 1e-3)
    dark, bright = shared * _positive(1 - thirds, xp), shared * _positive(thirds - 2, xp)

    def least(steps: Array, among: Array) -> Array:
        return xp.amin(steps + (1 - among), 1)

    coarse = _positive(least(following - last, bright) - 1 / _MOST_LEVELS, xp) * _positive(count - 8, xp)
    steps = curve.even_unit(following, xp) - curve.even_unit(last, xp)
    return coarse, least(steps, bright) / least(steps, dark).clip(1e-9, None)


def _positive(values: Array, xp: Any) -> Array:
    return xp.sign(values).clip(0, 1)
