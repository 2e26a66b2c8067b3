"""Files to pixels and back."""

from pathlib import Path

import numpy as np
import pyvips

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff"})


def read_pixels(path: Path) -> np.ndarray:
    return pyvips.Image.new_from_buffer(path.read_bytes(), "", fail_on="error").numpy()


def read_size(path: Path) -> tuple[int, int]:
    image = pyvips.Image.new_from_buffer(path.read_bytes(), "")
    return image.height, image.width


def write_pixels(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pyvips.Image.new_from_array(pixels, interpretation="auto").write_to_file(str(path))


def encode_pixels(pixels: np.ndarray, suffix: str) -> bytes:
    return pyvips.Image.new_from_array(pixels, interpretation="auto").write_to_buffer(suffix)
