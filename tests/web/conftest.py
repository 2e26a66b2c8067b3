import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from unveil.extras import has_extra


@pytest.fixture(scope="session")
def start_server():
    """Run `unveil ui` with one folder as its home, its temporary folder and its working folder."""
    if not has_extra("ui"):
        pytest.skip("the ui extra is not installed")

    @contextmanager
    def start(home):
        with subprocess.Popen(
            [sys.executable, "-m", "unveil", "ui", "--no-browser"],
            stderr=subprocess.PIPE,
            text=True,
            cwd=home,
            env={**os.environ, "HOME": str(home), "TMPDIR": str(home), "XDG_CACHE_HOME": str(home)},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                line = process.stderr.readline()
                match = re.search(r"http://127\.0\.0\.1:(\d+)/", line)
                assert match, line
                yield SimpleNamespace(process=process, url=match[0], port=int(match[1]))
            finally:
                process.kill()

    return start


@pytest.fixture(scope="session")
def server(start_server, tmp_path_factory):
    with start_server(tmp_path_factory.mktemp("home")) as running:
        yield running
