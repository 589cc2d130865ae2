"""The `lasthop` command, as a user runs it."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import lasthop
from lasthop.testing import Reply
from tests.support.billing import RATE_LIMITED, asks_for, bill
from tests.support.ports import free_port
from tests.support.processes import LASTHOP, cli, cli_json, write_script


@pytest.mark.starts_processes
def test_the_demo_and_the_commands_that_read_it(store):
    demo = cli("demo").stdout
    assert "provider is scripted" in demo
    runs = cli_json("runs")
    assert [run["cause"] for run in runs] == ["quota_exhausted", "partial_tool_call", None, "rate_limited"]
    assert demo.count("The billing system now holds: Acme 1250, Birch 480.") == 4
    assert "Retry in 20 s. It resumes after these 2 actions and does not repeat them." in demo
    assert "turns" not in runs[0]
    limited = runs[-1]["run_id"]

    lines = cli("why", "billing#1").stdout.splitlines()
    assert lines[0] == "billing #1 stopped at provider_dispatch: rate limited (3 requests)"
    assert "Already done: Draft bill for Acme, Draft bill for Birch" in lines
    assert [line.split()[:2] for line in lines[4:6]] == [["✗", "provider_dispatch"], ["✓", "stream_assembly"]]
    assert cli_json("why", limited[:-4]) == lasthop.why(limited).to_dict() == cli_json("runs", "--full")[-1]

    answers = cli_json("why", limited, "--questions")["questions"]
    assert [answer["answer"] for answer in answers[:8]] == [
        "yes",
        "yes",
        "no",
        "yes",
        "yes",
        "unknown",
        "unknown",
        "unknown",
    ]
    assert len(cli("why", "--questions").stdout.splitlines()) == 12

    report = cli("report", limited).stdout
    for part in (limited, runs[-1]["correlation_id"], "rate_limited", "Rate limit reached", "HTTP 429", "httpx2="):
        assert part in report
    assert {check["status"] for check in cli_json("doctor") if check["name"] not in ("clients", "sharing")} == {"ok"}


@pytest.mark.starts_processes
def test_runs_filters(store):
    with suppress(ValueError), lasthop.run("a", session="s", task="t", tags={"team": "x", "node": 1}) as failed:
        raise ValueError
    with lasthop.run("b", session="50%", tags={"team": "x"}) as finished:
        pass
    lasthop.flush()
    for filters, expected in [
        (["--limit", 1], [finished]),
        (
            [
                "--agent",
                "a",
                "--task",
                "t",
                "--state",
                "stopped",
                "--cause",
                "application_error",
                "--blocker",
                "orchestration",
            ],
            [failed],
        ),
        (["--session", "50%"], [finished]),
        (["--tag", "team=x", "--since", "1h"], [finished, failed]),
        (["--tag", "team=x", "--tag", "node=1"], [failed]),
        (["--since", "2999-01-01"], []),
    ]:
        assert [run["run_id"] for run in cli_json("runs", *filters)] == [run.id for run in expected]


@pytest.mark.starts_processes
def test_users_text_stays_text():
    name = "[bold]x[/]\x1b[2J\nfake #9 finished"
    with suppress(ValueError), lasthop.run(name, tags={"a\nb": name}):
        raise ValueError(name)
    lasthop.flush()
    for command in ("why", "runs", "report"):
        printed = cli(command).stdout
        assert "[bold]x[/]" in printed
        assert "\x1b" not in printed
        assert "\nfake" not in printed
    assert "FAILED orchestration" in cli("why", env={"PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.starts_processes
@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["why", "0123456789"], "No run has the id '0123456789'"),
        (["report", "billing#99"], "There is no run"),
        (["runs", "--url", "mongodb://ann:hunter2@db"], "is not supported"),
        (["runs", "--url", "postgresql://ann:hunter2@127.0.0.1:{port}/app"], "Connection refused"),
        (["why", "--url", "postgresql://ann:hunter2@127.0.0.1:{port}/app?bad=1"], "'bad' is not supported"),
        (["why", "--url", "postgresql://ann:hunter2%zz@127.0.0.1:{port}/app"], "URL is malformed"),
        (["runs", "--url", "sqlite:///no/such/folder.db"], "folder does not exist"),
        (["runs", "--url", "sqlite:///notes.txt"], "not a database"),
        (["runs", "--state", "failed"], "--state must be one of"),
        (["runs", "--since", "soonish"], "--since takes"),
        (["prune", "--keep-days", "-1"], "0 or more"),
        (["demo", "--model", "m"], "go together"),
        (["exec", "--", "agent.py"], "-- python agent.py"),
    ],
)
def test_a_mistake_gives_one_clear_line(arguments, problem):
    Path("notes.txt").write_text("Not a database. " * 100)
    with lasthop.run("app"):
        lasthop.flush()
    done = cli(*(argument.format(port=free_port()) for argument in arguments), status=None)
    (line,) = done.stderr.splitlines()
    assert problem in line
    assert "hunter2" not in line
    assert (done.stdout, bool(done.returncode)) == ("", True)


@pytest.mark.starts_processes
def test_reading_before_anything_is_recorded_teaches_and_creates_nothing():
    assert "lasthop demo" in cli("why", status=1).stderr
    assert cli_json("runs") == []
    assert os.listdir() == []


@pytest.mark.starts_processes
def test_doctor_fails_on_a_store_that_is_away():
    assert "failed  store" in cli("doctor", "--url", f"postgresql://127.0.0.1:{free_port()}/app", status=1).stdout


UNCHANGED_AGENT = """
    import sys, threading, openai
    client = openai.OpenAI(base_url=sys.argv[1], api_key="none")
    ask = lambda: client.chat.completions.create(model="m-1", messages=[])
    thread = threading.Thread(target=ask)
    thread.start()
    thread.join()
    print(__name__, sys.argv[2:])
    ask()
"""


@pytest.mark.starts_processes
@pytest.mark.parametrize(
    ("last_reply", "status", "ending"),
    [(Reply("Done."), 0, ("finished", None)), (RATE_LIMITED, 1, ("stopped", "rate_limited"))],
)
def test_exec_records_an_unchanged_script_as_one_run(store, provider, last_reply, status, ending):
    provider.play([asks_for(bill()), last_reply])
    script = write_script(UNCHANGED_AGENT, "billing.py")
    done = cli("exec", "--task", "t", "--", sys.executable, script, provider.base_url, "--json", "$HOME", status=status)
    assert done.stdout == "__main__ ['--json', '$HOME']\n"
    assert ("RateLimitError" in done.stderr) == bool(status)
    (run,) = cli_json("runs", "--full")
    assert (run["agent"], run["task"], run["state"], run["cause"], len(run["turns"])) == ("billing", "t", *ending, 2)
    assert (run["retry_safety"], run["classification_confidence"]) == ("unknown", "confirmed")


@pytest.mark.starts_processes
@pytest.mark.parametrize(
    ("source", "status", "ending"),
    [
        ("raise KeyError('x')", 1, ("stopped", "application_error")),
        ("raise SystemExit(3)", 3, ("stopped", "application_error")),
        ("raise KeyboardInterrupt", 130, ("cancelled", "cancelled")),
        ("import os; os.kill(os.getpid(), 9)", 137, ("lost", "process_lost")),
        ("import lasthop; lasthop.init(); lasthop.current_run().pause('approval')", 0, ("paused", None)),
    ],
)
def test_exec_keeps_the_exit_status_and_says_how_the_script_ended(source, status, ending):
    cli("exec", "--", sys.executable, write_script(source), status=status)
    assert [(run["state"], run["cause"]) for run in cli_json("runs")] == [ending]


@pytest.mark.starts_processes
def test_exec_claims_nothing_about_a_program_that_it_could_not_see():
    cli("exec", "--", "sh", "-c", "true")
    verdict = cli_json("why")
    assert (verdict["classification_confidence"], verdict["retry_safety"]) == ("unknown", "unknown")


def test_exec_forwards_a_signal_and_keeps_the_environments_sitecustomize(processes, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import builtins; builtins.greeting = 'hello'")
    script = write_script("import sys; print(greeting, flush=True); sys.stdin.readline()")
    wrapper = processes.start([LASTHOP, "exec", "--", sys.executable, script], {"PYTHONPATH": "site"})
    assert wrapper.stdout.readline() == "hello\n"
    wrapper.send_signal(signal.SIGTERM)
    assert wrapper.wait() == 143
    assert "was killed by SIGTERM" in cli("why").stdout


@pytest.mark.starts_processes
def test_the_demo_stops_at_a_provider_that_is_not_there():
    done = cli("demo", "--base-url", f"http://127.0.0.1:{free_port()}/v1", "--model", "m", status=1)
    assert "Check --base-url" in done.stderr
    assert [run["cause"] for run in cli_json("runs")] == ["connection_failed"]


@pytest.mark.starts_processes
def test_exec_reports_a_deadline_that_the_script_swallowed(provider):
    script = write_script(
        """
        import sys, httpx2
        try:
            httpx2.post(sys.argv[1] + "/chat/completions", json={})
        except Exception:
            pass
        """
    )
    cli("exec", "--deadline", 0, "--", sys.executable, script, provider.url)
    assert (cli_json("why")["cause"], provider.requests) == ("deadline_exceeded", [])
