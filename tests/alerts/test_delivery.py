"""Alerts on their way to a real webhook, to Apprise and to Python functions."""

import json
import signal
import time
from contextlib import suppress

import httpx
import pytest

import lasthop
import lasthop.web
from lasthop._alerts import watch
from lasthop._operations import events
from lasthop._operations.access import open_store
from lasthop._store.events import deliveries
from tests.support import scenes
from tests.support.processes import cli, cli_json, eventually, python, write_script
from tests.support.receivers import SECRET, receiving
from tests.support.servers import ADMIN_TOKEN, bearer, lasthop_serve
from tests.support.workers import start_workers, wake

KILLED = """
import os, signal, lasthop
with lasthop.run("billing", session="chat", task="killed"):
    lasthop.flush()
    os.kill(os.getpid(), signal.SIGKILL)
"""


def serving(receiver, **settings):
    """As an application does that mounts the server."""
    lasthop.init(webhook_url=receiver.url, webhook_secret=SECRET, admin_token=ADMIN_TOKEN, **settings)
    lasthop.web.create_app()


def checks():
    return events.checks(open_store())


def is_all_delivered(store):
    behind = "position < (SELECT max(position) FROM lasthop_events) OR gatherings LIKE '%\"count\"%'"
    waiting = f"SELECT id FROM lasthop_deliveries UNION ALL SELECT id FROM lasthop_destinations WHERE {behind}"
    return not store.sql(waiting)


def test_a_doubt_and_a_kill_each_arrive_once_from_two_servers_of_which_one_is_killed(store, processes, receiver):
    first, second = (lasthop_serve(processes, env=receiver.settings) for _ in range(2))
    python(KILLED, status=-signal.SIGKILL, env={"LASTHOP_LOST_AFTER": "2"})
    doubt = lasthop.why(scenes.in_doubt().id).side_effects[0].id
    receiver.alerts(2)
    eventually(lambda: not store.sql("SELECT id FROM lasthop_deliveries"))
    first.kill()
    receiver.alerts(3)
    lasthop.resolve(doubt, happened=True)
    receiver.alerts(4)
    eventually(lambda: is_all_delivered(store))
    got = [(alert["type"], alert["data"]["task"]) for alert in receiver.alerts()]
    assert sorted(got) == [
        ("decision.made", "message-1"),
        ("decision.needed", "message-1"),
        ("run.lost", "killed"),
        ("run.stopped", "message-1"),
    ]
    assert receiver.alerts()[-1]["data"]["url"].startswith(f"{second.origin}/runs/")


@pytest.mark.sqlite_only
def test_a_failing_delivery_is_shown_and_outlasts_a_restart(store, processes, receiver):
    receiver.status = 500
    server = lasthop_serve(processes, env=receiver.settings)
    scenes.crashed()
    (refused, *_) = receiver.alerts(2, status=500)
    (check,) = [each for each in cli_json("doctor", status=1) if each["status"] == "failed"]
    assert (check["name"], "1 alert waiting: it answered 500" in check["detail"]) == ("alerts", True)
    for page in ("/", "/decisions", "/alerts"):
        assert "it answered 500" in httpx.get(server.url + page, headers=bearer(ADMIN_TOKEN), timeout=60).text
    assert "a-secret-path" not in store.dump() + check["detail"]

    server.kill()
    receiver.status = 204
    serving(receiver)
    assert receiver.alerts(1) == [refused]
    eventually(lambda: [check.status for check in checks()] == ["ok"])


def test_a_slow_receiver_is_sent_an_alert_once_and_a_dead_senders_alert_is_sent_again(store, receiver, monkeypatch):
    monkeypatch.setattr(deliveries, "CLAIM_S", 600)
    monkeypatch.setattr("lasthop._alerts.delivering._RENEW_EVERY_S", 0.02)
    receiver.is_open.clear()
    serving(receiver)
    scenes.crashed()
    receiver.alerts(1)
    ((destination, claimed_until),) = store.sql("SELECT destination, due_at FROM lasthop_deliveries")
    eventually(lambda: store.sql("SELECT due_at FROM lasthop_deliveries")[0][0] > claimed_until)
    assert open_store().deliveries.claim(destination) is None

    watch.stop(30)
    receiver.is_open.set()
    store.sql("UPDATE lasthop_deliveries SET due_at = 0, is_claimed = true")
    serving(receiver)
    first, again = receiver.alerts(2)
    assert first == again


@pytest.mark.sqlite_only
def test_each_destination_gets_what_it_asks_for_and_a_storm_as_one_alert(store, receiver):
    for number in range(9):
        scenes.crashed(task=f"storm {number}")
    with suppress(OSError), lasthop.run("<!channel> @everyone", session="[pay](https://elsewhere.example)"):
        raise OSError
    doubt = lasthop.why(scenes.in_doubt().id).side_effects[0].id
    lasthop.resolve(doubt, happened=True)
    called = []

    with receiving() as chat:
        chat.status = 200
        serving(
            receiver,
            console_url="https://ops.example.com/lasthop/",
            webhook_types=["run.*"],
            webhook_agents=["bill*"],
            alert_urls=[chat.url.replace("http", "json")],
            alert_types="run.stopped",
        )

        @lasthop.on_event("decision.made", agents="billing")
        async def go_on(event):
            called.append(event)
            if len(called) == 1:
                raise OSError("The queue is away")

        eventually(lambda: len(called) == 2 and len(chat.requests) == 3 and is_all_delivered(store))
    assert (called[0], called[0]["data"]["effect_id"]) == (called[1], doubt)
    storm, single = receiver.alerts()
    assert (storm["data"]["count"], storm["data"]["cause"], "task" in storm["data"]) == (9, "application_error", False)
    assert single["data"]["url"] == f"https://ops.example.com/lasthop/runs/{single['data']['run_id']}"
    counted, marked_up, _ = (json.loads(body) for _, _, body in chat.requests)
    assert counted["title"].startswith("Lasthop: 9 runs of billing stopped: ")
    assert not any(markup in marked_up["title"] + marked_up["message"] for markup in ("<!", "@", "](", "//elsewhere"))


@pytest.mark.sqlite_only
def test_a_sweep_that_fails_or_has_ended_is_shown_and_the_rest_goes_on(store, receiver, tmp_path):
    assert [check.status for check in checks()] == ["off"]
    (tmp_path / "errors.db").write_text("This is no database. " * 100)
    serving(receiver, errors_url=f"sqlite:///{tmp_path}/errors.db")
    scenes.crashed()
    receiver.alerts(1)
    (failing,) = [check.detail for check in checks() if check.status == "failed"]
    assert ": error groups: " in failing

    watch.stop(30)
    store.sql(f"UPDATE lasthop_sweeps SET at = {time.time() - 170}")
    silence = "No server or worker has looked for new events for 3 min, so no alert is sent."
    assert checks()[0] == ("failed", f"{silence} Start `lasthop serve` or `lasthop worker`.")


@pytest.mark.sqlite_only
def test_a_worker_delivers_its_dead_letter(store, processes, receiver):
    source = """
    @lasthop.agent("fleet", max_attempts=1)
    def fleet(run, wakes):
        raise OSError
    """
    wake()
    start_workers(processes, source, env=receiver.settings | {"LASTHOP_WEBHOOK_TYPES": "dead_letter.added"})
    (alert,) = receiver.alerts(1)
    assert alert["data"].items() >= {"agent": "fleet", "session": "s", "cause": "application_error"}.items()


@pytest.mark.starts_processes
def test_one_command_sends_a_test_alert_and_says_which_destination_failed(receiver):
    assert "No destination is set" in cli("alerts", "test", status=2).stderr
    module = write_script(
        """
        import lasthop
        @lasthop.on_event()
        def page(event): raise OSError("no pager")
        @lasthop.on_event("decision.made")
        def go_on(event): raise AssertionError
        """,
        "jobs.py",
    )
    assert cli("alerts", "test", "--load", module, env=receiver.settings, status=1).stdout.splitlines() == [
        f"sent    webhook at 127.0.0.1:{receiver.server_port}",
        "failed  callback jobs.page: OSError: no pager",
    ]
    assert [alert["type"] for alert in receiver.alerts()] == ["alert.test"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"webhook_url": "hooks.example.com/secret"}, "starts with https://"),
        ({"webhook_url": "http://127.0.0.1:1/secret"}, "needs LASTHOP_WEBHOOK_SECRET"),
        ({"webhook_url": "http://127.0.0.1:1/secret", "webhook_secret": "whsec_"}, "whsec_ and then base64"),
        ({"alert_urls": "slak://secret"}, "has a slak:// address"),
        ({"alert_urls": "json://127.0.0.1:1/secret", "alert_types": "run.stoped"}, "not 'run.stoped'"),
    ],
)
def test_a_setting_with_which_no_alert_could_come_is_refused(settings, said):
    with pytest.raises(lasthop.SettingsError, match=said) as refused:
        lasthop.init(admin_token=ADMIN_TOKEN, **settings)
        lasthop.web.create_app()
    assert "/secret" not in str(refused.value)


def test_a_callback_that_could_never_be_called_is_refused():
    with pytest.raises(ValueError, match=r"not 'decision_made'"):
        lasthop.on_event("decision_made")
    with pytest.raises(TypeError, match="Call it with"):
        lasthop.on_event(print)
    lasthop.on_event("run.lost")(lambda event: None)
    with pytest.raises(ValueError, match="a name of its own"):
        lasthop.on_event("run.lost")(lambda event: None)
