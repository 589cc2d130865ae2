"""The manual: its examples run, its links lead somewhere, and its reference is the code's."""

import json
import os
import re
import shlex
import sys
from importlib import import_module
from pathlib import Path

import pytest

import lasthop
from lasthop.testing import Call
from tests.stacks.agents import STACKS
from tests.support.billing import bill, model
from tests.support.node import CLIENT, driver_command
from tests.support.processes import APPLICATIONS_LIBRARIES, IMPORTABLE, LASTHOP, finish, python
from tests.support.samples import ROOT
from tests.support.talks import LIMITED, one_by_one, try_once
from tools import reference
from tools.reference.python_api import MODULES

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
FRAMEWORKS = [page for page in PAGES if page.parent.name == "frameworks"]
TESTED_WITH_THE_STACKS = [page for page in PAGES if page.parent.name == "hosts"]
NO_EXAMPLES = [page for page in PAGES if page.parent.name == "api" or page.stem.startswith("tutorial")]
"""Signatures, and whole programs that test_tutorials.py runs."""
APPLICATION = IMPORTABLE + "from tests.support.manual import *\n"
LIBRARIES = (*APPLICATIONS_LIBRARIES, "agents", "httpx")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pytest.fixture
def environment(provider):
    provider.play(model([bill()]))
    path = f"{Path(LASTHOP).parent}{os.pathsep}{os.environ['PATH']}"
    return {"OPENAI_BASE_URL": provider.base_url, "OPENAI_API_KEY": "none", "PATH": path}


@pytest.mark.starts_processes
@each(
    [page for page in PAGES if blocks(page, "python") and page not in FRAMEWORKS + TESTED_WITH_THE_STACKS + NO_EXAMPLES]
)
def test_the_python_examples_run(page, environment):
    source = "\n".join([APPLICATION, f"with inside({page.stem!r}, globals()):", "    exec(open('page.py').read())"])
    Path("page.py").write_text("\n".join(blocks(page, "python")))
    python(source, env=environment, imported=LIBRARIES)


@pytest.mark.starts_processes
@each(FRAMEWORKS)
def test_a_frameworks_example_bills_once_though_it_is_retried(page, environment, provider):
    (example,) = blocks(page, "python")
    twice = "print(*(answer('Bill Acme.', 'chat', 'message') for _ in range(2)), erp.bills)"
    done = python(f"{APPLICATION}{example}\n{twice}", env=environment, imported=LIBRARIES)
    assert done.stdout == "Billed. Billed. [('Acme', 1250)]\n"
    assert len(provider.requests) == 3  # the turn that led to the write is not paid for again


@pytest.mark.starts_processes
@each([page for page in PAGES if re.search("^lasthop (?!serve|gateway)", "".join(blocks(page, "sh")), re.MULTILINE)])
def test_the_commands_run(page, environment):
    run_id = python(f"{APPLICATION}print(prepare_files())", env=environment, imported=LIBRARIES).stdout.strip()
    for line in re.findall("^lasthop (?!serve|gateway).*", "".join(blocks(page, "sh")), re.MULTILINE):
        finish(
            ["sh", "-c", line.replace("RUN", run_id).replace("python", shlex.quote(sys.executable))], env=environment
        )


def test_the_backup_restores(postgres, environment):
    source, target = postgres.new_database(), postgres.new_database()
    environment |= {"LASTHOP_URL": source, "NEW_URL": target, "PATH": f"{postgres.binaries}:{environment['PATH']}"}
    finish([LASTHOP, "demo"], env=environment)
    (backup,) = [block for block in blocks(DOCS / "postgresql.md", "sh") if "pg_dump" in block]
    finish(["sh", "-ec", backup], env=environment)
    before, after = (finish([LASTHOP, "runs", "--json", "--full", "--url", url]).stdout for url in (source, target))
    assert before == after != "[]\n"


@each(PAGES)
def test_links_commands_and_tests_that_a_page_names_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    for file, name in re.findall(r"`([\w/]+\.py)::(\w+)`", text):
        assert f"def {name}(" in (ROOT / "tests" / file).read_text()
    for target in re.findall(r"(?:`|^)make ([\w-]+)", text, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
    assert page.stem in ("README", "index") or f"({page.relative_to(DOCS)})" in (DOCS / "index.md").read_text()


def test_the_table_of_stacks_is_what_their_tests_expect():
    rows = re.findall(r"^\| ([^|]+) \| (guards|warns) \|", (DOCS / "stacks.md").read_text(), re.MULTILINE)
    assert dict(rows) == {name: "guards" if stack.can_declare else "warns" for name, stack in STACKS.items()}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.starts_processes] * ("script" in name)) for name in reference.PAGES]
)
def test_the_reference_is_current(name):
    if "typescript" in name:
        driver_command()
    assert (DOCS / name).read_text() == reference.PAGES[name](), "run `make reference`"


def test_the_reference_has_every_export():
    modules = [import_module(f"lasthop{path}") for path in MODULES]
    of_python = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    lists = re.findall(r"\{(.*?)\}", (CLIENT / "src" / "index.ts").read_text(), re.DOTALL)
    of_typescript = set(re.findall(r"\w+", " ".join(lists))) - {"type"}
    for page, exports in (("python.md", of_python), ("typescript.md", of_typescript)):
        assert len(exports) > 20
        assert exports - set(re.findall("^### `(.*)`", (DOCS / "api" / page).read_text(), re.MULTILINE)) == set()


@pytest.mark.starts_processes
def test_the_shell_recipe_passes_failing_output_on_and_repeats_nothing(provider):
    (recipe,) = [block for block in blocks(DOCS / "tools.md", "python") if "def bash" in block]
    names, run_tests = {"lasthop": lasthop}, "echo run >> runs; sh tests.sh"
    exec(recipe, names)
    failing = 'Traceback (most recent call last):\n  File "test_a.py", line 2\nAssertionError: 502 Bad Gateway\n'
    Path("tests.sh").write_text(f"printf '{failing}' >&2; exit 1")
    commands = ["git status", run_tests, "git status", "echo true > tests.sh", run_tests, "ls"]
    calls = [Call("bash", {"command": command}) for command in commands]
    for then in (LIMITED, None):
        run = try_once(provider, one_by_one(*calls, then=then), {"bash": names["bash"]})
        shown = [json.loads(each["content"]) for each in provider.requests[-1].json["messages"][2::2]]
        assert (shown[1], shown[4]) == (f"{failing}[exit status 1]", "[exit status 0]")
    verdict = lasthop.why(run.id)
    assert (verdict.state, len(verdict.side_effects), Path("runs").read_text()) == ("finished", 3, "run\nrun\n")
