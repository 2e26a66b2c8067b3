"""A frame as the page shows it: upright, in tiles, each computed only when it comes into view."""

import threading
from dataclasses import replace
from functools import lru_cache

import numpy as np

from unveil.errors import UsageError
from unveil.images import Frame, Metadata, Photo, encode_photo, vips
from unveil.images.convert import straight_alpha, to_rgb
from unveil.images.formats import PNG
from unveil.images.orientation import upright
from unveil.options import Options
from unveil.runtime import Processor

TILE = 384
OVERVIEW = 1024

Area = tuple[slice, slice]

_computing = threading.Lock()


class Preview:
    def __init__(self, frame: Frame) -> None:
        self._frame = to_rgb(frame)
        self._pixels = self._frame.pixels[..., : self._frame.colours + 1]
        self._orientation = frame.metadata.orientation
        self.size = upright(self._pixels, self._orientation).shape[:2]

    def overview(self) -> bytes:
        """The whole original, small."""
        step = max(1, max(self.size) // (2 * OVERVIEW))
        pixels = self._pixels[::step, ::step]
        return self._picture([pixels], max(1, max(pixels.shape[:2]) / OVERVIEW))

    def tile(self, processor: Processor, row: int, column: int, shrink: int) -> bytes:
        """The original above the full-strength result. The page blends them as the runtime would."""
        if row * TILE >= self.size[0] or column * TILE >= self.size[1]:
            raise UsageError(f"There is no tile at row {row}, column {column}.")
        rows, columns = area = self._stored_area(row, column)
        with _computing:
            results = _results(self, processor.options)
            # A model that needs the whole frame is run on it once.
            key = (row, column) if processor.model.card.margin is not None else None
            if key not in results and key:
                size = rows.stop - rows.start, columns.stop - columns.start
                results[key] = processor.region(self._pixels, rows.start, columns.start, *size)
            elif key not in results:
                results[key] = processor(self._pixels)
        return self._picture([self._pixels[area], results[key] if key else results[key][area]], shrink)

    def close(self) -> None:
        _results.cache_clear()

    def _stored_area(self, row: int, column: int) -> Area:
        """Where an upright tile lies in the stored pixels."""
        shown = np.s_[row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE]
        shape = self._pixels.shape[:2]
        indices = np.arange(shape[0])[:, None], np.arange(shape[1])
        places = (upright(np.broadcast_to(one, shape), self._orientation)[shown] for one in indices)
        rows, columns = (slice(int(one.min()), int(one.max()) + 1) for one in places)
        return rows, columns

    def _picture(self, parts: list[np.ndarray], shrink: float) -> bytes:
        pixels = np.vstack([upright(_shrunk(part, shrink), self._orientation) for part in parts])
        colour = Metadata(icc=self._frame.metadata.icc, cicp=self._frame.metadata.cicp)
        frame = replace(self._frame, pixels=pixels, bits=8 * pixels.itemsize, metadata=colour)
        return encode_photo(Photo("preview", (straight_alpha(frame, flatten=True),)), PNG)[0]


@lru_cache(maxsize=2)
def _results(preview: Preview, options: Options) -> dict[tuple[int, int] | None, np.ndarray]:
    """What has been computed so far, kept for the two latest pairs of photo and settings."""
    return {}


def _shrunk(pixels: np.ndarray, shrink: float) -> np.ndarray:
    if shrink == 1:
        return pixels
    vertical, horizontal = (max(1 / shrink, 1 / side) for side in pixels.shape[:2])
    image = vips.to_image(pixels.astype(np.float32) if pixels.dtype.kind == "f" else pixels)
    return vips.to_array(image.resize(horizontal, vscale=vertical, kernel="linear"))
