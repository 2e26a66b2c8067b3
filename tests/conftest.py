import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    if "UNVEIL_DATA" not in os.environ:
        pytest.skip("UNVEIL_DATA does not name the real data")
    return Path(os.environ["UNVEIL_DATA"])


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("UNVEIL_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def cli(capsys):
    from unveil.cli import main

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run
