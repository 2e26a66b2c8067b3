"""Write a file so that its final name never holds a part of it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unveil.errors import OutputError


def partial_path(path: Path) -> Path:
    """A new hidden name beside `path`."""
    return path.with_name(f".unveil-{os.getpid()}-{secrets.token_hex(4)}.part")


def discard(partial: Path) -> None:
    with suppress(OSError):
        partial.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder of `path`, and blame it for any failure of the file system in the block."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = (
            "a file has its folder's name" if isinstance(error, FileExistsError) else error.strerror or error
        )
        raise OutputError(
            f"{path}: cannot be written ({cause}). Choose a writable folder with free space."
        ) from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`, and rename it to `path` if the block ends well."""
    partial = partial_path(path)
    try:
        with writing(path):
            yield partial
            partial.replace(path)
    finally:
        discard(partial)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(data)
