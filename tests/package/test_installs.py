"""Lasthop as a user installs it, each time in a new environment outside the checkout."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from tests.support.processes import finish
from tests.support.servers import ADMIN_TOKEN, Server, bearer

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.package, pytest.mark.timeout(900)]


@pytest.fixture(autouse=True)
def _nothing_from_the_checkout(monkeypatch):
    for name in ("PYTHONPATH", "PYTEST_ADDOPTS", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv(name, raising=False)


ASKED = {"model": "m", "messages": [{"role": "user", "content": "Hello."}]}


def pip(python, *arguments):
    subprocess.run([python, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments], check=True)


def installed(*requirements):
    """Gives the folder of the new environment's commands."""
    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    pip("env/bin/python", "install", "--no-compile", *requirements)
    return Path("env/bin").resolve()


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("lasthop-*.whl"))


def check_the_demo(commands):
    assert "The billing system now holds: Acme 1250, Birch 480." in finish([commands / "lasthop", "demo"]).stdout


def check_the_console(commands, processes):
    server = Server(processes, [commands / "lasthop", "serve"])
    with httpx.Client(base_url=server.url, headers=bearer(ADMIN_TOKEN), timeout=60) as client:
        run_id = client.get("/api/v1/runs").json()[-1]["run_id"]
        page = client.get(f"/runs/{run_id}").text
        assert "billing #1 stopped at provider_dispatch" in page
        assets = re.findall(r'(?:href|src)="([^"]*/static/[^"]+)"', page)
        pages = ("/", "/runs", "/cost", "/agents", "/errors", "/decisions", "/diagnoses", "/metrics", "/openapi.json")
        assert assets
        assert {client.get(path).status_code for path in (*assets, *pages)} == {200}
        assert client.post("/v1/traces", json={}).status_code == 200


def test_the_wheel_works_and_names_the_extras_that_it_lacks(wheel, processes):
    commands = installed(wheel)
    check_the_demo(commands)
    Path("chat.json").write_text('[{"role": "assistant", "content": "Hello."}]')
    assert "Imported 1 run" in finish([commands / "lasthop", "import", "chat.json"]).stdout
    assert finish([commands / "lasthop", "exec", "--", commands / "python", "-c", "pass"]).stderr
    for extra, arguments in (
        ("web", ["serve"]),
        ("gateway", ["gateway"]),
        ("worker", ["worker", "fleet"]),
        ("postgres", ["runs", "--url", "postgresql://127.0.0.1:1/none"]),
    ):
        told = finish([commands / "lasthop", *arguments], status=1).stderr
        assert f"pip install 'lasthop[{extra}]'" in told
        assert "Traceback" not in told
    pip(commands / "python", "install", "--no-compile", "lasthop[web]")
    check_the_console(commands, processes)


def test_an_install_from_git_works(processes):
    # Older pips refuse `name[extra] @` before a URL that has no host.
    commands = installed(f"git+{ROOT.as_uri()}")
    check_the_demo(commands)
    pip(commands / "python", "install", "--no-compile", "lasthop[web]")
    check_the_console(commands, processes)


def test_the_previous_major_versions_of_the_sdks(wheel):
    current = dict(re.findall(r"^(openai|anthropic)==(\d+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    commands = installed(wheel, "pytest", *(f"{name}=={int(major) - 1}.*" for name, major in current.items()))
    check_the_demo(commands)
    for file in ("support/agents.py", "support/billing.py", "package/older_sdks.py"):
        shutil.copy(ROOT / "tests" / file, ".")
    print(finish([commands / "python", "-m", "pip", "list"]).stdout)
    assert "32 passed" in finish([commands / "pytest", "-q", "older_sdks.py"]).stdout


def test_the_lowest_versions_that_are_allowed(wheel, processes, postgres, provider):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    needed = (*project["dependencies"], *extras["web"], *extras["postgres"], *extras["gateway"])
    lowest = [each.replace(">=", "==") for each in needed]
    commands = installed(wheel, *lowest)
    check_the_demo(commands)
    check_the_console(commands, processes)
    assert "billing #1" in finish([commands / "lasthop", "demo", "--url", postgres.new_database()]).stdout
    assert "--writes" in finish([commands / "lasthop", "import", "--help"]).stdout
    asking = f"import httpx2, os; httpx2.post(os.environ['OPENAI_BASE_URL'] + '/chat/completions', json={ASKED})"
    through = [commands / "lasthop", "exec", "--gateway", f"--upstream=openai={provider.base_url}"]
    assert " finished" in finish([*through, "--", commands / "python", "-c", asking]).stderr
    assert len(provider.requests) == 1
