"""What the steps between a picture's values say of its encoding. `xp` is NumPy or PyTorch.

A picture that was stored in 8 or 10 bits keeps those levels through any later scale or curve. They are evenly
spaced while it is encoded, and lie further apart towards white once it is turned to linear light.
"""

from typing import Any

import numpy as np

from unveil.signals.evening import Array

_MOST_LEVELS = 1300
_ROUNDING = 2e-6
_REPEATS = 4


def spacing(unit: Array, xp: Any) -> tuple[Array, Array]:
    """Whether patches from 0 to 1 show such levels, and how many times wider the bright ones lie."""
    values = unit[:, :, int(unit.shape[2]) // 2, ::2, ::2].reshape(unit.shape[0], -1)
    values = np.sort(values) if xp is np else values.sort()[0]
    # Only a level that several pixels share is sure to have its neighbour in the sample.
    first, last, following = values[:, :-_REPEATS], values[:, _REPEATS - 1 : -1], values[:, _REPEATS:]
    shared = _positive(following - last - _ROUNDING, xp) * _positive(_ROUNDING - last + first, xp)
    count = shared.sum(1)
    thirds = 3 * xp.cumsum(shared, 1) / (count[:, None] + 1e-3)
    dark, bright = shared * _positive(1 - thirds, xp), shared * _positive(thirds - 2, xp)
    dark_step, bright_step = (xp.amin(following - last + (1 - among), 1) for among in (dark, bright))
    coarse = _positive(bright_step - 1 / _MOST_LEVELS, xp) * _positive(count - 8, xp)
    return coarse, bright_step / dark_step


def _positive(values: Array, xp: Any) -> Array:
    return xp.sign(values).clip(0, 1)
