"""The tutorials do what they show."""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.node import driver_command
from tests.support.samples import ROOT
from tests.support.tutorials import follow, steps

pytestmark = pytest.mark.starts_processes


def test_the_python_tutorial_ends_with_one_bill():
    follow(steps("tutorial.md")[1])
    assert Path("bills.txt").read_text() == "Acme 1250\n"


def test_the_typescript_tutorial_ends_with_one_bill():
    driver_command()
    (ROOT / "build").mkdir(exist_ok=True)
    # Inside the checkout, Node finds the packages that the tutorial installs.
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder, contextlib.chdir(folder):
        Path("package.json").write_text('{"type": "module"}')
        follow(steps("tutorial-typescript.md")[1])
        assert Path("bills.txt").read_text() == "Acme 1250\n"


@pytest.mark.from_scratch
@pytest.mark.timeout(900)
@pytest.mark.parametrize("page", ["tutorial.md", "tutorial-typescript.md"])
def test_a_tutorial_works_from_its_first_command(page, monkeypatch):
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_COMPILE", "false")
    shutil.copytree(ROOT, "checkout", ignore=shutil.ignore_patterns(".*", "node_modules", "build", "dist", "tests"))
    install, blocks = steps(page)
    subprocess.run(["sh", "-ec", install], cwd="checkout", check=True)
    (project,) = Path().glob("billing*")
    monkeypatch.chdir(project)
    follow(blocks, Path(".venv/bin").resolve())
    assert Path("bills.txt").read_text() == "Acme 1250\n"
