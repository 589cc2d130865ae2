"""A server keeps what it has read of a session, and never gives it out once it is stale."""

import threading
import time

import pytest

import lasthop
from lasthop._diagnosis.reports import noticing
from lasthop._runtime.journal import process
from tests.support import scenes
from tests.support.billing import Billing, attempt, bill, model
from tests.support.processes import eventually, hear
from tests.support.servers import ADMIN_TOKEN, bearer

chat = lasthop.session("chat")


@pytest.fixture
def shown(api):
    """The route's notices, which must be those that are read afresh."""

    def ask():
        found = api.get("/sessions/chat/notices").raise_for_status().json()["notices"]
        fresh = [notice.to_dict() for notice in chat.notices()]
        assert [{**each, "errors_path": None} for each in found] == fresh
        return found

    return ask


def states(api, session="chat"):
    return [notice["state"] for notice in api.get(f"/sessions/{session}/notices").json()["notices"]]


def test_an_unchanged_session_takes_one_statement(store, api, monkeypatch):
    scenes.play(model([bill()]), session="finished")
    scenes.play(model([bill(), bill()]), session="skipped")
    scenes.rate_limited(session="stopped")
    scenes.rate_limited(session="counting", wait_s=900)
    paths = [f"/sessions/{session}/notice" for session in ("empty", "finished", "skipped", "stopped", "counting")]
    first = [api.get(path + "s").json() for path in paths]
    database = process.recorder().connector.store._database
    statements, run = [], database.run
    monkeypatch.setattr(
        database, "run", lambda *given: statements.append(threading.current_thread().name) or run(*given)
    )
    monkeypatch.setattr("lasthop._store.runs.notices.Notices.of_session", None)
    monkeypatch.setattr(process.recorder().connector.store.wakes, "overdue", None)
    again = [api.get(path + "s").json() for path in paths]
    assert again[:-1] == first[:-1]
    assert api.get(paths[-1]).json()["retry_in_s"] < first[-1]["notices"][0]["retry_in_s"]
    assert statements.count("lasthop-web") == len(paths) + 1


def test_every_change_by_a_run_or_a_person_shows_at_once(store, api, shown):
    assert shown() == []
    with attempt() as run:
        assert shown()[0]["done"] == []
        Billing().create_bill("Acme", 1)
        assert len(shown()[0]["done"]) == 1
        run.pause("Approve it.")
    assert shown()[0]["state"] == "paused"
    chat.dismiss()
    assert shown() == []

    doubt = scenes.in_doubt(task="a", scope="session")
    effect_id = shown()[0]["in_doubt"][0]["id"]
    with pytest.raises(lasthop.Halt):
        scenes.in_doubt(task="b", scope="session", vendor="Birch")
    chat.dismiss(doubt.id)
    (held,) = shown()
    assert held["retry_gate"] == "closed"
    api.post(f"/effects/{effect_id}/resolve", json={"happened": True}).raise_for_status()
    assert shown()[0]["in_doubt"] == []
    api.post("/sessions/chat/notice/retry", json={"run_id": held["run_id"], "confirmed": shown()[0]["version"]})
    assert shown()[0]["state"] == "queued"

    scenes.crashed(task="c", writes=["Cedar"])
    assert "Cedar" in str(shown())
    chat.forget()
    assert "Cedar" not in str(shown())
    chat.reset()
    assert shown() == []


def test_facts_that_come_late_and_move_no_heartbeat_show(store, api):
    scenes.play(model([bill(), bill()]))
    lasthop.flush()
    skips = """body LIKE '%"skip":%'"""
    store.sql(f"CREATE TABLE late AS SELECT * FROM lasthop_facts WHERE {skips}")
    store.sql(f"DELETE FROM lasthop_facts WHERE {skips}")
    assert "finished" not in api.get("/sessions/chat/notices").json()
    store.sql("INSERT INTO lasthop_facts SELECT * FROM late")
    assert len(api.get("/sessions/chat/notices").json()["finished"]["not_done"]) == 1


def test_a_heartbeat_that_ends_and_comes_back_shows(store, api):
    scenes.crashed()
    lasthop.flush()
    store.sql("DELETE FROM lasthop_facts WHERE body LIKE '%run_ended%'")
    for _ in range(2):
        beat = f"heartbeat_at = {time.time()}, lost_after = 600"
        store.sql(f"UPDATE lasthop_runs SET state = 'running', ended_at = NULL, {beat}")
        assert states(api) == ["running"]
        store.sql("UPDATE lasthop_runs SET lost_after = 0.2")
        eventually(lambda: states(api) == ["lost"])


def test_time_alone_makes_a_run_slow_a_wake_overdue_and_a_grant_end(store, api, monkeypatch):
    monkeypatch.setattr(noticing, "GRANT_HOLDS_S", 0.6)
    lasthop.init(slow_after=0.6, admin_token=ADMIN_TOKEN)
    stopped = scenes.crashed(session="granted", writes=["Acme"])
    api.post("/sessions/granted/notice/retry", json={"run_id": stopped.id}).raise_for_status()
    lasthop.wake("monitor", session="woken", reason="test")
    with attempt():
        expected = [["slow"], ["stopped"], ["overdue"]]
        assert eventually(lambda: [states(api, session) for session in ("chat", "granted", "woken")] == expected)


def test_content_goes_when_it_expires(store, api):
    scenes.crashed(writes=["Acme"])
    lasthop.flush()
    store.sql(f"UPDATE lasthop_effect_contents SET expires_at = {time.time() + 0.5}")
    assert eventually(lambda: api.get("/sessions/chat/notice").json()["done"][0]["summary"] == "create_bill")


def test_a_write_is_in_doubt_once_its_process_has_died(api, processes):
    agent = processes.python("""
        import time, lasthop

        @lasthop.tool(effect="write")
        def pay():
            lasthop.flush()
            print("true")
            time.sleep(600)

        with lasthop.run("billing", session="chat", task="a"):
            pay()
    """)
    hear(agent)
    assert len(api.get("/sessions/chat/notice").json()["under_way"]) == 1
    agent.kill()
    agent.wait()
    assert len(api.get("/sessions/chat/notice").json()["in_doubt"]) == 1


def test_an_operators_link_is_not_kept_for_a_user(api):
    scenes.crashed()
    assert api.get("/sessions/chat/notice").json()["errors_path"]
    view = api.get("/sessions/chat/notices", headers=bearer(chat.viewer_token(may_decide=False))).json()
    assert (view["may_decide"], view["notices"][0]["errors_path"]) == (False, None)
