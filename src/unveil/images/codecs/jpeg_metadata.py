"""Where a JPEG keeps each kind of metadata."""

import hashlib
import struct

from unveil.images import exif, xmp
from unveil.images.containers import photoshop
from unveil.images.containers.segments import APP0, APP1, APP2, APP13, MAX_BODY, Header, Segment
from unveil.images.photo import Metadata

MAX_EXIF = MAX_BODY - len(exif.PREFIX)

_JFIF, _ICC, _PHOTOSHOP = b"JFIF\0", b"ICC_PROFILE\0", b"Photoshop 3.0\0"
_XMP, _EXTENDED_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_PIECE = 65400


def read(header: Header) -> Metadata:
    block = next(iter(header.bodies(APP1, exif.PREFIX)), b"")
    packet = next(iter(header.bodies(APP1, _XMP)), b"")
    # An extension's pieces start with its digest, its length and their own offset.
    extension = b"".join(one[40:] for one in sorted(header.bodies(APP1, _EXTENDED_XMP)) if one[:32] in packet)
    return Metadata(
        exif=block,
        xmp=xmp.merged(packet, extension),
        iptc=photoshop.unwrap_iptc(b"".join(header.bodies(APP13, _PHOTOSHOP))),
        icc=b"".join(piece[2:] for piece in sorted(header.bodies(APP2, _ICC))),
        orientation=exif.orientation(block),
        dpi=_density(next(iter(header.bodies(APP0, _JFIF)), b"")),
    )


def _density(jfif: bytes) -> tuple[float, float] | None:
    unit, x, y = struct.unpack_from(">2xBHH", jfif.ljust(7, b"\0"))
    scale = {1: 1, 2: 2.54}.get(unit)
    return (x * scale, y * scale) if scale and x and y else None


def write(metadata: Metadata, cmyk: bool) -> list[Segment]:
    segments = []
    if not cmyk and (metadata.dpi or not metadata.exif):
        density = [min(max(round(one), 1), 65535) for one in metadata.dpi or (1, 1)]
        segments.append(Segment(APP0, _JFIF + struct.pack(">BBBHH2x", 1, 2, bool(metadata.dpi), *density)))
    if metadata.exif:
        segments.append(Segment(APP1, exif.PREFIX + metadata.exif))
    if len(packet := metadata.xmp) > MAX_BODY - len(_XMP):
        digest = hashlib.md5(packet, usedforsecurity=False).hexdigest().upper().encode()
        segments.append(Segment(APP1, _XMP + xmp.pointer_to_extension(digest)))
        for index, piece in enumerate(_pieces(packet)):
            place = struct.pack(">II", len(packet), index * _PIECE)
            segments.append(Segment(APP1, _EXTENDED_XMP + digest + place + piece))
    elif packet:
        segments.append(Segment(APP1, _XMP + packet))
    profile = _pieces(metadata.icc)
    for number, piece in enumerate(profile, 1):
        segments.append(Segment(APP2, _ICC + bytes([number, len(profile)]) + piece))
    if metadata.iptc:
        segments += [Segment(APP13, _PHOTOSHOP + one) for one in _pieces(photoshop.wrap_iptc(metadata.iptc))]
    return segments


def _pieces(content: bytes) -> list[bytes]:
    return [content[start : start + _PIECE] for start in range(0, len(content), _PIECE)]
