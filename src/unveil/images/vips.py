"""Bare pixels to and from libvips."""

import threading
from typing import Any

import numpy as np
import pyvips

pyvips.cache_set_max(0)  # the cache would keep each file's bytes and pixels alive

_decoding = threading.Lock()  # libvips has one buffer of messages for all threads


def load(loader: str, data: bytes, **options: Any) -> tuple[np.ndarray, str]:
    """The (H, W, C) pixels, and what the decoder complained of without giving up."""
    with _decoding:
        _take_messages()
        try:
            # Random access would spill large pictures into a temporary file.
            image = pyvips.Operation.call(loader, data, access="sequential", fail_on="error", **options)
            pixels = to_array(image)
        except pyvips.Error as error:
            raise ValueError(error.detail.partition("\n")[0].split(": ", 1)[-1]) from error
        return pixels, _take_messages()


def to_array(image: pyvips.Image) -> np.ndarray:
    return image.numpy().reshape(image.height, image.width, image.bands)


def to_image(pixels: np.ndarray, cmyk: bool = False) -> pyvips.Image:
    """An image over the same memory, where that is contiguous."""
    grey, deep = pixels.shape[2] < 3, pixels.itemsize > 1
    space = "cmyk" if cmyk else (("srgb", "rgb16"), ("b-w", "grey16"))[grey][deep]
    return pyvips.Image.new_from_array(np.ascontiguousarray(pixels), interpretation=space)


def _take_messages() -> str:
    return pyvips.Error("").detail
