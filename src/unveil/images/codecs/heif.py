"""AVIF and HEIC. New pixels are grafted into the source's container, so its other items stay."""

import copy
import struct
from dataclasses import replace

from unveil.errors import UnsupportedFormatError
from unveil.images import exif, orientation, xmp
from unveil.images.codecs import heif_pixels
from unveil.images.containers import items
from unveil.images.containers.items import Container, Item, Property, Reference
from unveil.images.formats import AVIF, HEIC, Format
from unveil.images.photo import (
    AUXILIARIES,
    GAIN_MAP,
    OTHER_PICTURES,
    STILL,
    VIDEO,
    Metadata,
    Photo,
    plain_frame,
)

_TURNS = (b"irot", b"imir")
# Properties of the coded pixels, which the new ones bring with them.
_CODING = {b"hvcC", b"av1C", b"ispe", b"pixi", b"clap", b"colr", b"a1op", b"a1lx", b"lsel"}
_CODING_BRANDS = {b"heic", b"heix", b"MA1A", b"MA1B", b"MiHB", b"MiHA"}
_ALPHA = (heif_pixels.AV1_ALPHA, heif_pixels.HEVC_ALPHA)
_XMP_LABEL = b"\0application/rdf+xml\0"


def size(data: bytes) -> tuple[int, int]:
    container = items.read(data)
    primary = container.items[container.primary]
    if crop := primary.find(b"clap"):
        width, per_width, height, per_height = struct.unpack_from(">4I", crop)
        return round(height / per_height), round(width / per_width)
    width, height = struct.unpack_from(">4xII", primary.find(b"ispe"))
    return height, width


def decode(data: bytes) -> Photo:
    container = items.read(data)
    coded = [container.items[key] for key in _pixel_items(container)]
    av1, hevc = (next(filter(None, (item.find(kind) for item in coded)), b"") for kind in (b"av1C", b"hvcC"))
    stored = copy.deepcopy(container)
    for item in stored.items.values():  # decoders would apply the turns
        item.properties = [one for one in item.properties if one.kind not in _TURNS]
    if av1:
        bits, subsampled = 8 + 2 * (av1[2] >> 6 & 1) + 2 * (av1[2] >> 5 & 1), bool(av1[2] & 0x04)
        pixels = heif_pixels.decode_av1(items.write(stored), bits)
        grey = bool(av1[2] & 0x10)
    elif hevc:
        pixels, bits = heif_pixels.decode_hevc(items.write(stored))
        grey, subsampled = hevc[16] & 3 == 0, hevc[16] & 3 == 1
    else:
        raise UnsupportedFormatError(
            "is a HEIF file that holds neither HEVC nor AV1. Convert it to TIFF first."
        )
    if grey and pixels.shape[2] > 2:  # decoders repeat the grey channel
        pixels = pixels[..., 2:].copy()

    metadata, notes = _read_metadata(container, coded), []
    if container.outside & {b"mpvd", b"moov"} or xmp.claims_video(metadata.xmp):
        notes.append(STILL)
        metadata = replace(metadata, xmp=xmp.without_claims(metadata.xmp, [VIDEO]))
    attachments = _attachments(container)
    premultiplied = bool(container.targets(b"prem", container.primary))
    frame = plain_frame(pixels, bits, metadata=metadata, premultiplied=premultiplied, wrapping=container)
    is_rgb = _first(coded, b"nclx")[4:6] == b"\0\0"  # which is how lossless files are coded
    return Photo((AVIF if av1 else HEIC).name, (frame,), is_rgb, subsampled, attachments, tuple(notes))


def encode(photo: Photo, format: Format) -> bytes:
    frame = photo.frames[0]
    container = heif_pixels.encode(photo, format, exact=photo.lossless and frame.wrapping is not None)
    if frame.wrapping:
        turns = [one for one in frame.wrapping.items[frame.wrapping.primary].properties if one.kind in _TURNS]
        container = _grafted(copy.deepcopy(frame.wrapping), container)
    else:
        quarters, mirrored = orientation.STEPS[frame.metadata.orientation]
        turns = [Property(b"irot", bytes([quarters]), True)] * bool(quarters)
        turns += [Property(b"imir", b"\1", True)] * mirrored
    alphas = _alphas(container)
    for key in (container.primary, *alphas):
        container.items[key].properties += turns
    if frame.premultiplied:
        container.references.append(Reference(b"prem", container.primary, tuple(alphas)))
    _write_metadata(container, frame.metadata)
    return items.write(container)


def _alphas(container: Container) -> list[int]:
    auxiliaries = container.sources(b"auxl", container.primary)
    return [key for key in auxiliaries if container.items[key].find(b"auxC")[4:].startswith(_ALPHA)]


def _with_tiles(container: Container, keys: list[int]) -> list[int]:
    for key in keys:
        keys += [tile for tile in dict.fromkeys(container.targets(b"dimg", key)) if tile not in keys]
    return keys


def _pixel_items(container: Container) -> list[int]:
    """The primary picture and its tiles, then its alpha and its tiles."""
    return _with_tiles(container, [container.primary]) + _with_tiles(container, _alphas(container))


def _grafted(old: Container, new: Container) -> Container:
    described = [one for one in old.items[old.primary].properties if one.kind not in {*_CODING, *_TURNS}]
    gone = set(_pixel_items(old)) - {old.primary}
    old.items = {key: item for key, item in old.items.items() if key not in gone}
    references = (
        one._replace(targets=tuple(to for to in one.targets if to not in gone)) for one in old.references
    )
    old.references = [one for one in references if one.targets and one.source not in gone]

    old.adopt(new, old.primary)
    old.items[old.primary].properties[:0] = described
    old.brands = new.brands + [brand for brand in old.brands if brand not in _CODING_BRANDS]
    return old


def _attachments(container: Container) -> tuple[str, ...]:
    found = []
    own = set(_pixel_items(container))
    parts = {to for one in container.references if one.kind == b"dimg" for to in one.targets}
    thumbnails = {one.source for one in container.references if one.kind == b"thmb"}
    for key, item in container.items.items():
        if item.kind == b"tmap" or b"hdrgainmap" in item.find(b"auxC"):
            found.append(GAIN_MAP)
        elif item.find(b"ispe") and key not in own and key not in parts and key not in thumbnails:
            found.append(AUXILIARIES if item.find(b"auxC") else OTHER_PICTURES)
    return tuple(dict.fromkeys(found))


def _first(coded: list[Item], colour_kind: bytes) -> bytes:
    return next(filter(None, (item.find(b"colr", colour_kind) for item in coded)), b"")


def _describing(container: Container, kind: bytes) -> Item | None:
    for key in container.sources(b"cdsc", container.primary):
        item = container.items[key]
        if item.kind == kind and (kind != b"mime" or _XMP_LABEL[:-1] in item.label):
            return item
    return None


def _read_metadata(container: Container, coded: list[Item]) -> Metadata:
    block, packet, records = (
        (_describing(container, kind) or Item(kind)).data for kind in (b"Exif", b"mime", b"iptc")
    )
    quarters, mirrored = 0, False
    for kind, body, _ in coded[0].properties:
        if kind == b"irot":
            quarters += -body[0] if mirrored else body[0]
        elif kind == b"imir":  # a top-bottom mirror is a half turn and a left-right one
            quarters, mirrored = quarters + (0 if body[0] & 1 else 2), not mirrored
    codes = _first(coded, b"nclx")
    return Metadata(
        exif=block[4 + int.from_bytes(block[:4]) :].removeprefix(exif.PREFIX),
        xmp=packet,
        iptc=records,
        icc=_first(coded, b"prof") or _first(coded, b"rICC"),
        cicp=(codes[1], codes[3]) if codes and (codes[1], codes[3]) != (2, 2) else None,
        orientation=orientation.from_steps(quarters, mirrored),
    )


def _write_metadata(container: Container, metadata: Metadata) -> None:
    if metadata.icc:
        for key in _with_tiles(container, [container.primary]):
            container.items[key].properties.insert(0, Property(b"colr", b"prof" + metadata.icc))
    block = metadata.exif and len(exif.PREFIX).to_bytes(4) + exif.PREFIX + metadata.exif
    for new in (
        Item(b"Exif", block, hidden=True),
        Item(b"mime", metadata.xmp, label=_XMP_LABEL, hidden=True),
    ):
        if new.data and (old := _describing(container, new.kind)):
            old.data = new.data
        elif new.data:
            container.references.append(
                Reference(b"cdsc", key := container.unused_id(), (container.primary,))
            )
            container.items[key] = new
