"""Photoshop's resource blocks, in which JPEG and PNG files keep their IPTC records."""

import struct

_IPTC = 0x0404


def unwrap_iptc(resources: bytes) -> bytes:
    if resources.startswith(b"\x1c"):  # some writers leave the wrapper out
        return resources
    position = 0
    while resources.startswith(b"8BIM", position) and position + 12 <= len(resources):
        kind, name_length = struct.unpack_from(">HB", resources, position + 4)
        start = position + 6 + (name_length + 2) // 2 * 2 + 4
        length = int.from_bytes(resources[start - 4 : start])
        if kind == _IPTC:
            return resources[start : start + length]
        position = start + length + length % 2
    return b""


def wrap_iptc(records: bytes) -> bytes:
    return b"8BIM" + struct.pack(">HHI", _IPTC, 0, len(records)) + records + bytes(len(records) % 2)
