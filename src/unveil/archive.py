"""Named arrays in one compressed block of bytes: NumPy's .npz, which holds no code."""

import io
import zipfile
import zlib
from typing import Any

import numpy as np

MAX_BYTES = 2**31


def pack(arrays: dict[str, Any]) -> bytes:
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    return content.getvalue()


def unpack(content: bytes) -> dict[str, np.ndarray]:
    """Raises ValueError for anything but a whole archive within the limit."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content)) as archive:
            if archive.zip is None or sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
                raise ValueError("it unpacks to more than 2 GiB")
            return dict(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(str(error)) from error
