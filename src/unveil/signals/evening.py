"""Bring any range and encoding to what a network knows: 0 to 1, with noise of about even strength.

`xp` is NumPy or PyTorch, so that the runtime, the trainer and an exported graph share this code.
"""

from typing import Any, NamedTuple

import numpy as np

Array = Any


def bent(unit: Array, bend: Array, xp: Any) -> Array:
    half = (1 - bend) / 2
    return unit / (half + xp.sqrt(half * half + bend * unit))


class Curve(NamedTuple):
    """Each field has one value for each picture, in a shape that broadcasts against the pictures."""

    low: Array
    span: Array
    """The picture's values run from `low` to `low + span`."""
    stretch: Array
    """The curvature of a logarithm that lifts a dark picture from under a few bright lights or stars."""
    bend: Array
    """From 0, a straight line, to 1, the square root that evens out shot noise in linear light."""

    def even(self, values: Array) -> Array:
        return self.even_unit(self.unit(values))

    def unit(self, values: Array) -> Array:
        return ((values - self.low) * (1 / self.span)).clip(0, 1)

    def even_unit(self, unit: Array, xp: Any = np) -> Array:
        return bent(xp.log(1 + self.stretch * unit) * (1 / xp.log(1 + self.stretch)), self.bend, xp)

    def restore(self, evened: Array) -> Array:
        """The inverse of `even`. The result stays within the picture's own range."""
        return self.restore_unit(evened) * self.span + self.low

    def restore_unit(self, evened: Array, xp: Any = np) -> Array:
        evened = evened.clip(0, 1)
        lifted = evened * ((1 - self.bend) + self.bend * evened)
        return (xp.exp(lifted * xp.log(1 + self.stretch)) - 1) * (1 / self.stretch)

    def slope(self, evened: np.ndarray) -> np.ndarray:
        """The derivative of `restore`."""
        growth = np.log1p(self.stretch) * self.span * (self.restore_unit(evened) + 1 / self.stretch)
        return growth * (1 - self.bend + 2 * self.bend * evened)
