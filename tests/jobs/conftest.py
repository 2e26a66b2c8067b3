import numpy as np
import pytest

from unveil.images import write_pixels


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty working folder, with a cache of its own."""
    monkeypatch.setenv("UNVEIL_CACHE", str(tmp_path / "cache"))
    (path := tmp_path / "work").mkdir()
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def photos(folder):
    """Write small noisy photos, each unlike the others."""
    random = np.random.default_rng(0)

    def write(*names, shape=(40, 48, 3)):
        for name in names:
            write_pixels(folder / name, random.normal(128, 12, shape).round().astype(np.uint8))

    return write


@pytest.fixture
def listing(folder):
    return lambda under=".": sorted(
        path.relative_to(folder / under).as_posix() for path in (folder / under).rglob("*") if path.is_file()
    )


@pytest.fixture
def denoise(cli):
    return lambda *arguments: cli("denoise", "--model", "fast", *arguments)
