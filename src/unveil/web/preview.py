"""A frame as the page shows it: upright, in tiles, each computed only when it comes into view."""

import threading
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from unveil.errors import UsageError
from unveil.images import Frame, Metadata, Photo, encode_photo, vips
from unveil.images.convert import straight_alpha, to_rgb
from unveil.images.formats import PNG
from unveil.images.orientation import upright
from unveil.options import Options
from unveil.runtime import Processor

TILE = 256
OVERVIEW = 720

_BLOCK = 6

Area = tuple[slice, slice]
Place = tuple[int, int]
"""A tile's row and column."""
View = tuple[range, range]
"""The rows and columns of the tiles that the page is waiting for."""

_computing = threading.Lock()


class Preview:
    def __init__(self, frame: Frame) -> None:
        self._frame = to_rgb(frame)
        self._pixels = self._frame.pixels[..., : self._frame.colours + 1]
        self._orientation = frame.metadata.orientation
        self.size = upright(self._pixels, self._orientation).shape[:2]
        self._grid = [range(-(-side // TILE)) for side in self.size]

    def overview(self) -> bytes:
        """The whole original, small."""
        step = max(1, max(self.size) // (2 * OVERVIEW))
        pixels = self._pixels[::step, ::step]
        return self._picture(pixels, max(1, max(pixels.shape[:2]) / OVERVIEW))

    def before(self, place: Place, shrink: int) -> bytes:
        return self._picture(self._pixels[self._tile_area(place)], shrink)

    def after(self, processor: Processor, place: Place, view: View, shrink: int) -> bytes:
        """The result at full strength. The page blends it with the original as the runtime would."""
        tile, grid = self._tile_area(place), self._grid
        with _computing:
            result, done = _results(self, processor.options)
            if place not in done:
                whole_frame = processor.model.card.margin is None
                wanted = set(product(*(grid if whole_frame else map(_block, place, view, grid)))) - done
                rows, columns = area = self._stored_area(wanted)
                size = rows.stop - rows.start, columns.stop - columns.start
                result[area] = processor.region(self._pixels, rows.start, columns.start, *size)
                done |= wanted
        return self._picture(result[tile], shrink)

    def blank(self) -> np.ndarray:
        return np.empty(self._pixels.shape, self._pixels.dtype)

    def close(self) -> None:
        _results.cache_clear()

    def _tile_area(self, place: Place) -> Area:
        if any(index not in axis for index, axis in zip(place, self._grid, strict=True)):
            raise UsageError(f"There is no tile at row {place[0]}, column {place[1]}.")
        return self._stored_area({place})

    def _stored_area(self, places: set[Place]) -> Area:
        """Where the box around some upright tiles lies in the stored pixels."""
        shown = tuple(slice(min(axis) * TILE, (max(axis) + 1) * TILE) for axis in zip(*places, strict=True))
        shape = self._pixels.shape[:2]
        indices = np.arange(shape[0])[:, None], np.arange(shape[1])
        boxes = (upright(np.broadcast_to(one, shape), self._orientation)[shown] for one in indices)
        rows, columns = (slice(int(one.min()), int(one.max()) + 1) for one in boxes)
        return rows, columns

    def _picture(self, part: np.ndarray, shrink: float) -> bytes:
        pixels = upright(_shrunk(part, shrink), self._orientation)
        colour = Metadata(icc=self._frame.metadata.icc, cicp=self._frame.metadata.cicp)
        frame = replace(self._frame, pixels=pixels, bits=8 * pixels.itemsize, metadata=colour)
        return encode_photo(Photo("preview", (straight_alpha(frame, flatten=True),)), PNG)[0]


@lru_cache(maxsize=2)
def _results(preview: Preview, options: Options) -> tuple[np.ndarray, set[Place]]:
    """The result and its finished tiles, kept for the two latest pairs of photo and settings."""
    return preview.blank(), set()


def _block(index: int, seen: range, grid: range) -> range:
    """Along one axis, the tiles of the view that are computed with tile `index`, and so share its overlap."""
    start = index - (index - seen.start) % _BLOCK
    return range(max(start, 0), min(start + _BLOCK, max(seen.stop, index + 1), grid.stop))


def _shrunk(pixels: np.ndarray, shrink: float) -> np.ndarray:
    if shrink == 1:
        return pixels
    vertical, horizontal = (max(1 / shrink, 1 / side) for side in pixels.shape[:2])
    image = vips.to_image(pixels.astype(np.float32) if pixels.dtype.kind == "f" else pixels)
    return vips.to_array(image.resize(horizontal, vscale=vertical, kernel="linear"))
