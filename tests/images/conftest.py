import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from unveil.images import encode_photo, output_format, read_photo


@pytest.fixture(scope="session")
def exiftool():
    if not shutil.which("exiftool"):
        pytest.skip("exiftool is not installed")
    return lambda *arguments: subprocess.run(["exiftool", *arguments], capture_output=True, check=True).stdout


@pytest.fixture(scope="session")
def tags(exiftool):
    """The tags of each file, by group and name, as an independent reader sees them."""
    return lambda *paths: json.loads(exiftool("-json", "-G1", "-n", "-a", "-e", *paths))


@pytest.fixture
def rewrite(tmp_path):
    """Read a file and write it again, with inverted pixels if asked. Gives the new path and the notes."""

    def run(source, suffix=None, invert=False):
        photo, target = read_photo(source), tmp_path / f"new {source.name}{suffix or source.suffix}"
        if invert:
            photo = replace(photo, frames=tuple(replace(one, pixels=~one.pixels) for one in photo.frames))
        data, notes = encode_photo(photo, output_format(target.suffix))
        target.write_bytes(data)
        return target, " ".join(notes)

    return run
