"""A panel's linear model, in both directions."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from unveil.physics.panel.arithmetic import enlarge
from unveil.physics.panel.inverse import Inverse
from unveil.physics.panel.psf import convolve
from unveil.physics.panel.veil import Veil
from unveil.signals.encoding import Encoding, encode, from_planes, mix, to_planes


@dataclass(frozen=True)
class Panel:
    matrix: np.ndarray
    """(3, 3): the colour mixing, with rows that sum to 1. The kernels hold each colour's brightness."""
    veil: Veil
    kernels: np.ndarray
    """(terms, 3, k, k): the sharp part of the point-spread function. See `convolve`."""
    inverse_kernels: np.ndarray
    black: np.ndarray
    """(3, h, w) at any resolution: the black level and stray light."""
    size: tuple[int, int] | None = None
    """The calibrated frame. The fields below, and all change with position, hold for that frame alone."""
    bands: np.ndarray | None = None
    """(H, W): a gain for each pixel."""
    hot: np.ndarray | None = None
    """(4, count): the channel, row, column and excess of each hot pixel."""

    encoding: Encoding = "linear"
    """How the camera's files hold light."""

    @classmethod
    def clear(cls, size: tuple[int, int] | None) -> Self:
        """One that does nothing."""
        impulse = np.ones((1, 3, 1, 1), np.float32)
        return cls(np.eye(3), Veil.none(64), impulse, impulse, 0 * impulse[0], size)

    @property
    def uniform(self) -> bool:
        """Whether it is the same at every position."""
        maps = self.black, self.veil.source, self.veil.sink
        fixed_pattern = self.bands is not None or self.hot is not None
        return len(self.kernels) == 1 and not fixed_pattern and all(one[0].size == 1 for one in maps)

    def restore(self, captured: np.ndarray, area: tuple[slice, slice] | None = None) -> np.ndarray:
        """The linear estimate of the scene, from and to (H, W, 3) in the files' values. It is not clipped.

        `area` is the part of the calibrated frame that `captured` shows.
        """
        planes = to_planes(captured, "linear")
        if area is None or self.size in (None, planes.shape[1:]):
            return from_planes(self.for_frame(*planes.shape[1:]).inverse(planes), "linear")
        # Light from outside a crop falls into it. The best guess at that scene continues the crop's edges.
        flat, part = self._flat_field, (slice(None), *area)
        beyond = [(span.start, side - span.stop) for span, side in zip(area, flat.shape[1:], strict=True)]
        whole = np.pad(planes / flat[part], [(0, 0), *beyond], "edge") * flat
        return from_planes(self.inverse(whole)[part], "linear")

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        """A worker process builds its own `inverse`, which cannot be pickled."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def inverse(self) -> Inverse:
        return Inverse(self)

    @cached_property
    def _flat_field(self) -> np.ndarray:
        grey = np.full((3, *(self.size or ())), 0.3, np.float32)
        return encode(replace(self, bands=None, hot=None).capture(grey).clip(1e-3), self.encoding)

    def for_frame(self, height: int, width: int) -> Self:
        """For a simulated scene of another size, which has no place on the sensor: the frame's mean panel."""
        if self.size in (None, (height, width)):
            return self
        black = np.median(self.black, axis=(1, 2), keepdims=True)
        return replace(
            self,
            size=None,
            bands=None,
            hot=None,
            black=black,
            veil=self.veil.anywhere,
            kernels=self.kernels[:1],
            inverse_kernels=self.inverse_kernels[:1],
        )

    def capture(self, scene: np.ndarray) -> np.ndarray:
        """What the camera records of `scene`, without noise."""
        captured = convolve(self.veil.add(mix(self.matrix, scene)), self.kernels)
        if self.bands is not None:
            captured *= self.bands
        if self.hot is not None:
            captured[tuple(self.hot[:3].astype(int))] += self.hot[3]
        return captured + enlarge(self.black, captured.shape)

    def arrays(self) -> dict[str, np.ndarray]:
        named = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "veil"}
        named |= {f"veil_{field.name}": getattr(self.veil, field.name) for field in fields(self.veil)}
        named["bands"] = None if self.bands is None else self.bands.astype(np.float16)
        return {name: np.asarray(value) for name, value in named.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        veil = Veil(
            int(arrays["veil_cell"]), *(arrays[f"veil_{name}"] for name in ("kernel", "source", "sink"))
        )
        size = (int(arrays["size"][0]), int(arrays["size"][1])) if "size" in arrays else None
        matrix, kernels, inverse, black = (
            arrays[name] for name in ("matrix", "kernels", "inverse_kernels", "black")
        )
        bands = arrays["bands"].astype(np.float32) if "bands" in arrays else None
        return cls(
            matrix, veil, kernels, inverse, black, size, bands, arrays.get("hot"), arrays["encoding"].item()
        )
