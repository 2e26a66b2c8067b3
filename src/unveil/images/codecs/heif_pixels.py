"""Bare pixels to and from AV1 and HEVC, in a HEIF container of their own."""

import io
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from unveil.images import vips
from unveil.images.containers import items
from unveil.images.containers.items import Container, Item, Property, Reference
from unveil.images.formats import AVIF, Format
from unveil.images.photo import Photo, narrow, widen

AV1_QUALITY, HEVC_QUALITY = 92, 76
AV1_ALPHA, HEVC_ALPHA = b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", b"urn:mpeg:hevc:2015:auxid:1"

# A large picture is a grid of tiles, which bounds the encoder's memory and suits hardware decoders.
_TILE, _WHOLE_SIDE = 1024, 2048
_IDENTITY, _BT601, _BT2020 = 0, 6, 9
_SRGB, _UNSPECIFIED = (1, 13), (2, 2)


@dataclass(frozen=True)
class _Coding:
    bits: int
    cicp: tuple[int, int]
    exact: bool
    subsampled: bool

    def matrix(self, channels: int) -> int:
        if self.exact and channels > 1:
            return _IDENTITY
        return _BT2020 if self.cicp[0] == _BT2020 else _BT601


def decode_av1(data: bytes, bits: int) -> np.ndarray:
    pixels, _ = vips.load("heifload_buffer", data, unlimited=True)
    return widen(pixels >> (16 - bits), bits) if bits > 8 else pixels


def decode_hevc(data: bytes) -> tuple[np.ndarray, int]:
    import pillow_heif  # GPL, so it is loaded only for HEIC

    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    bits = file.info["bit_depth"]
    return widen(np.atleast_3d(np.asarray(file)), bits), bits


def encode(photo: Photo, format: Format, exact: bool) -> Container:
    """Alpha is coded apart from the colours, and always without loss."""
    frame = photo.frames[0]
    encoder, alpha_kind = (_av1, AV1_ALPHA) if format is AVIF else (_hevc, HEVC_ALPHA)
    bits = 8 if frame.bits <= 8 else 10 if frame.bits <= 10 else 12
    cicp = frame.metadata.cicp or (_UNSPECIFIED if frame.metadata.icc else _SRGB)
    coding = _Coding(bits, cicp, exact, photo.subsampled)
    container = _picture(frame.pixels[..., : frame.colours], encoder, coding)
    if frame.has_alpha:
        alpha = _picture(
            frame.pixels[..., frame.colours :], encoder, replace(coding, cicp=_UNSPECIFIED, exact=True)
        )
        for item in alpha.items.values():
            item.properties = [one for one in item.properties if one.kind != b"colr"]
        alpha.items[alpha.primary].properties.insert(
            0, Property(b"auxC", bytes(4) + alpha_kind + b"\0", True)
        )
        container.references.append(Reference(b"auxl", container.adopt(alpha), (container.primary,)))
    return container


def _picture(
    pixels: np.ndarray, encoder: Callable[[np.ndarray, _Coding], bytes], coding: _Coding
) -> Container:
    def code(part: np.ndarray) -> Container:
        return items.read(encoder(np.ascontiguousarray(narrow(part, coding.bits)), coding))

    height, width = pixels.shape[:2]
    if max(height, width) <= _WHOLE_SIDE:
        return code(pixels)
    rows, columns = -(-height // _TILE), -(-width // _TILE)
    # Tiles are all of one size, a multiple of 64.
    tall, wide = (-(-side // (64 * count)) * 64 for side, count in ((height, rows), (width, columns)))
    rows, columns = -(-height // tall), -(-width // wide)
    grid = Item(b"grid", struct.pack(">4B2I", 0, 1, rows - 1, columns - 1, width, height), inline=True)
    container, keys = Container([], 1, {1: grid}, [], [], set()), []
    for top, left in product(range(0, height, tall), range(0, width, wide)):
        part = pixels[top : top + tall, left : left + wide]
        tile = code(np.pad(part, [(0, tall - part.shape[0]), (0, wide - part.shape[1]), (0, 0)], "edge"))
        tile.items[tile.primary].hidden = True
        keys.append(container.adopt(tile))
    shared = [one for one in tile.items[tile.primary].properties if one.kind in (b"colr", b"pixi")]
    grid.properties = [Property(b"ispe", struct.pack(">4xII", width, height)), *shared]
    container.references.append(Reference(b"dimg", container.primary, tuple(keys)))
    return replace(container, brands=tile.brands, others=tile.others)


def _av1(levels: np.ndarray, coding: _Coding) -> bytes:
    import imagecodecs

    coded = imagecodecs.avif_encode(
        levels,
        100 if coding.exact else AV1_QUALITY,
        speed=9,
        bitspersample=coding.bits,
        primaries=coding.cicp[0],
        transfer=coding.cicp[1],
        matrix=coding.matrix(levels.shape[2]),
        numthreads=os.cpu_count(),
    )
    return bytes(coded)


def _hevc(levels: np.ndarray, coding: _Coding) -> bytes:
    import pillow_heif

    height, width, channels = levels.shape
    pillow_heif.encode(
        ("L" if channels == 1 else "RGB") + (f";{coding.bits}" if coding.bits > 8 else ""),
        (width, height),
        levels.tobytes(),
        file := io.BytesIO(),
        bit_depth=coding.bits,
        quality=-1 if coding.exact else HEVC_QUALITY,
        chroma=420 if coding.subsampled else 444,
        enc_params={"preset": "ultrafast", "tu-intra-depth": 2},
        color_primaries=coding.cicp[0],
        transfer_characteristics=coding.cicp[1],
        matrix_coefficients=coding.matrix(channels),
        full_range_flag=1,
    )
    return file.getvalue()
