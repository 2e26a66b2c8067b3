"""Bare pixels to and from AV1 and HEVC, in a HEIF file of their own."""

import io
import os

import numpy as np

from unveil.images import vips
from unveil.images.photo import Frame, Photo, narrow, widen

AV1_QUALITY, HEVC_QUALITY = 92, 70

_TILE = 1024  # phones' hardware decoders need large pictures in tiles
_IDENTITY, _BT601, _UNSPECIFIED = 0, 6, 2


def decode_av1(data: bytes, bits: int) -> np.ndarray:
    pixels, _ = vips.load("heifload_buffer", data, unlimited=True)
    return widen(pixels >> (16 - bits), bits) if bits > 8 else pixels


def decode_hevc(data: bytes) -> tuple[np.ndarray, int]:
    import pillow_heif  # GPL, so it is loaded only for HEIC

    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    bits = file.info["bit_depth"]
    return widen(np.atleast_3d(np.asarray(file)), bits), bits


def encode_av1(photo: Photo, exact: bool) -> bytes:
    import imagecodecs

    frame = photo.frames[0]
    primaries, transfer = _colour(frame)
    coded = imagecodecs.avif_encode(
        np.ascontiguousarray(narrow(frame.pixels, _depth(frame))),
        100 if exact else AV1_QUALITY,
        speed=9,
        bitspersample=_depth(frame),
        primaries=primaries,
        transfer=transfer,
        numthreads=os.cpu_count(),
    )
    return bytes(coded)


def encode_hevc(photo: Photo, exact: bool) -> bytes:
    import pillow_heif

    frame, file = photo.frames[0], io.BytesIO()
    height, width, channels = frame.pixels.shape
    bits, (primaries, transfer) = _depth(frame), _colour(frame)
    pillow_heif.encode(
        ("L", "LA", "RGB", "RGBA")[channels - 1] + (f";{bits}" if bits > 8 else ""),
        (width, height),
        narrow(frame.pixels, bits).tobytes(),
        file,
        bit_depth=bits,
        quality=-1 if exact else HEVC_QUALITY,
        chroma=420 if photo.subsampled else 444,
        enc_params={"preset": "veryfast"},
        tile_size=_TILE if min(height, width) > 2 * _TILE or max(height, width) > 8 * _TILE else 0,
        color_primaries=primaries,
        transfer_characteristics=transfer,
        matrix_coefficients=_IDENTITY if exact and channels > 2 else _BT601,
        full_range_flag=1,
    )
    return file.getvalue()


def _depth(frame: Frame) -> int:
    return 8 if frame.bits <= 8 else 10 if frame.bits <= 10 else 12


def _colour(frame: Frame) -> tuple[int, int]:
    return frame.metadata.cicp or ((_UNSPECIFIED, _UNSPECIFIED) if frame.metadata.icc else (1, 13))
