"""Real Python processes and the real `lasthop` command, run in the test's folder with its environment."""

import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from lasthop._runtime.base.containment import LOG_PREFIX
from tests.support import warm_starts

LASTHOP = str(Path(sys.executable).with_name("lasthop"))
IMPORTABLE = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})\n"
"""The first line of a script that imports from `tests`."""
COMMANDS_LIBRARIES = (
    *("alembic.operations", "alembic.script", "sqlalchemy.dialects.postgresql.psycopg", "sqlalchemy.dialects.sqlite"),
    *("genai_prices.data", "httpx2", "msgspec", "psycopg", "pydantic", "rich.console", "typer"),
)
APPLICATIONS_LIBRARIES = (*COMMANDS_LIBRARIES, "dbos", "fastapi", "jinja2", "openai.resources", "pytest", "uvicorn")
_PREAMBLE = (
    f"import runpy; runpy.run_path({str(Path(__file__).with_name('isolation.py'))!r})['isolate'](keep_settings=True)\n"
)


def write_script(source, name="agent.py"):
    Path(name).write_text(_PREAMBLE + textwrap.dedent(source))
    return name


def finish(command, status=0, env=None, imported=()):
    """A Python script starts faster with the libraries that it may find `imported`."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with warm_starts.start(command, imported, env or {}, **pipes) as process:
        try:
            outputs = process.communicate(timeout=120)
        finally:
            process.kill()
    done = subprocess.CompletedProcess(command, process.returncode, *outputs)
    assert LOG_PREFIX not in done.stderr, done.stderr
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def python(source, *arguments, **options):
    return finish([sys.executable, write_script(source), *map(str, arguments)], **options)


def cli(*arguments, **options):
    return finish([LASTHOP, *map(str, arguments)], imported=COMMANDS_LIBRARIES, **options)


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


class Processes:
    """Starts processes that the test talks to, and kills those that are left at its end."""

    def __init__(self, imported=()):
        self._started = []
        self._imported = imported

    def python(self, source, *arguments, env=None):
        script = write_script(source, f"agent_{len(self._started)}.py")
        return self.start([sys.executable, "-u", script, *map(str, arguments)], env)

    def start(self, command, env=None):
        errors = Path(f"stderr_{len(self._started)}.txt").resolve()
        with errors.open("w") as stderr:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
            process = warm_starts.start(command, self._imported, env or {}, **pipes)
        self._started.append((process, errors))
        return process

    def close(self):
        for process, _ in self._started:
            process.kill()
            process.wait()
            process.stdout.close()
        for _, errors in self._started:
            print(errors.read_text(), file=sys.stderr)
            assert LOG_PREFIX not in errors.read_text()


def eventually(condition, patience_s=60):
    """The condition's first true value. The limit only keeps a failing test from hanging."""
    give_up_at = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < give_up_at, "the condition never became true"
        time.sleep(0.05)
    return value


def tell(value):
    print(json.dumps(value), flush=True)


def hear(process=None):
    """The next value that this process, or else the test, tells."""
    line = (process.stdout if process else sys.stdin).readline()
    assert line, "the other process has ended"
    return json.loads(line)


def send(process, value):
    process.stdin.write(json.dumps(value) + "\n")
    process.stdin.flush()
