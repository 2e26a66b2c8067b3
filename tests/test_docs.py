import re
import shutil
from pathlib import Path

import pytest

from unveil.training.recipe_file import load_recipe

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.filterwarnings("ignore::unveil.UnveilWarning")
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples_run_and_their_assertions_hold(page, tmp_path, monkeypatch):
    shutil.copy(ROOT / "docs/noisy.png", tmp_path)
    monkeypatch.chdir(tmp_path)
    source = "\n".join(blocks(ROOT / page, "python"))
    assert "assert" in source
    exec(source, {})


def test_the_readmes_command_and_the_example_recipe_work(cli, tmp_path):
    assert cli("denoise", ROOT / "docs/noisy.png", "-o", tmp_path / "clean.png").code == 0
    (tmp_path / "my.toml").write_text(blocks(ROOT / "docs/training.md", "toml")[0])
    assert load_recipe(tmp_path / "my.toml").stages["only"].minutes == 30


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_use_options_that_exist(cli, page):
    for line in re.findall(r"^unveil ([^#\n]*)", "".join(blocks(page, "sh")), re.MULTILINE):
        words = line.split()
        result = cli(*words[: 2 if words[0] in ("models", "calibrate", "adapt") else 1], "--help")
        assert result.code == 0 and all(word in result.out for word in words if word.startswith("--"))
