"""The search box, filters, totals and saved diagnoses."""

import threading
import time
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from fastapi import FastAPI, Response

import lasthop
from lasthop._operations import findings
from lasthop.web import ErrorMiddleware
from tests.support import scenes
from tests.support.billing import attempt
from tests.support.error_records import records
from tests.support.processes import cli
from tests.support.servers import ADMIN_TOKEN, bearer, serving

look = lasthop.tool(effect="read", name="look")(lambda: "the same")


@pytest.fixture
def pages(console):
    with httpx.Client(base_url=console, headers=bearer(ADMIN_TOKEN), timeout=60) as client:
        yield client


def looping(**options):
    with attempt(**options) as run:
        look(), look(), look()
    return run


def captured(**about):
    try:
        raise KeyError("No Such Vendor")
    except KeyError as error:
        return lasthop.capture(error, **about)


def test_search_takes_whatever_an_operator_was_sent(store, pages, api):
    run = scenes.in_doubt(session="Chat One", tags={"node": "eu-1"})
    for session in ("a", "b"):
        scenes.finished(session=session), scenes.finished(session=session, task="again")
    verdict, error_id = lasthop.why(run.id), captured(request_id="req-7")
    effect, at_run = verdict.side_effects[0].id, f"/runs/{run.id}"
    with lasthop.run("Nightly Sync") as only:
        pass
    expected = {
        f"  {run.id.upper()}\n": at_run,
        f"run_id: {run.id}": at_run,
        f"correlation_id: {run.correlation_id}": at_run,
        api.get(f"/runs/{run.id}/detail").json()["report"]: at_run,
        f"  {effect} pay in_doubt": f"{at_run}#write-{effect}",
        run.task_correlation_id: f"/runs?task_correlation_id={run.task_correlation_id}&children=false",
        "verdict: nightly  SYNC # 1 finished": f"/runs/{only.id}",
        "BILLING #2": "/runs?number=2&agent=billing",
        " CHAT   one ": "/session?id=Chat+One",
        "session: Chat One": "/session?id=Chat+One",
        "task: AGAIN": "/runs?task=again",
        "cause: tool_failed": "/runs?cause=tool_failed",
        "tool_loop: look was called 3 times": "/runs?finding=tool_loop",
        "tags: node=eu-1": "/runs?tag=node%3Deu-1",
        error_id.upper(): f"/errors/{error_id}",
        "REQ-7": "/errors/records?request_id=req-7",
        "such vendor": "/errors/records?text=such+vendor",
    }
    found = {text: pages.get("/find", params={"q": text}).headers.get("location") for text in expected}
    assert found == {text: f"/ops/lasthop{path}" for text, path in expected.items()}

    long_ago = f"{int((time.time() - 200 * 86400) * 1e6):013x}{'0' * 11}"
    for text, said in (
        (long_ago, "so it was probably pruned: runs are kept for 90 days"),
        ("f" * 24, "It is unknown here"),
        ("billing #99", "There is no run"),
        ("\0 nothing like it", "No run, session, task, agent or error matches"),
    ):
        answer = pages.get("/find", params={"q": text})
        assert (answer.status_code, said in answer.text) == (404, True), text


def test_runs_are_filtered_and_counted_by_finding_with_or_without_a_server(store, api, monkeypatch):
    monkeypatch.setattr(findings, "_AT_ONCE", 2)
    looped = [looping(task=f"loop {number}").id for number in range(3)]
    scenes.finished(), scenes.crashed(task="crashed")
    lasthop.flush()
    assert cli("runs", "--finding", "tool_loop", "--count").stdout == "3\n"
    with attempt(task="still running") as live:
        assert api.get("/overview").json()["findings"] == {"tool_loop": 3}
        look(), look(), look()
        first = api.get("/runs", params={"finding": "tool_loop", "limit": 3})
        rest = api.get(first.links["next"]["url"])
        assert [each["run_id"] for each in first.json() + rest.json()] == [live.id, *reversed(looped)]
    counts = [{}, {"finding": "tool_loop"}, {"finding": "tool_loop", "task": "loop 1"}, {"finding": "context_lost"}]
    assert [api.get("/runs/count", params=each).json()["count"] for each in counts] == [6, 4, 1, 0]
    assert [event["type"] for event in api.get("/events").json()] == ["run.stopped"]


@pytest.mark.sqlite_only
def test_a_list_by_finding_is_never_silently_short(store, api, monkeypatch):
    looping()
    monkeypatch.setattr("lasthop.web._api.runs._FINDINGS_PATIENCE_S", -1)
    monkeypatch.setattr("lasthop._operations.totals._FINDINGS_PATIENCE_S", -1)
    answer = api.get("/runs", params={"finding": "tool_loop"})
    assert (answer.status_code, api.get("/overview").json()["has_all_findings"]) == (503, False)


@pytest.mark.sqlite_only
def test_filters_take_days(store, api):
    run = scenes.finished()
    lasthop.flush()
    late = (datetime.now(UTC) - timedelta(days=10)).replace(hour=23, minute=30)
    day, next_day = (str((late + timedelta(days=ahead)).date()) for ahead in (0, 1))

    def is_found(at, **query):
        store.sql(f"UPDATE lasthop_runs SET started_at = {at.timestamp()}")
        return [each["run_id"] for each in api.get("/runs", params=query).json()] == [run.id]

    assert is_found(late, since=day, until=day)
    assert is_found(late, since=day, until=next_day)
    assert is_found(late, since=next_day, until=next_day, zone="Asia/Tokyo")
    assert not is_found(late, since=next_day, until=next_day)
    assert not is_found(late, until=day)
    # In this zone it is about noon, so the day cannot change under the test.
    noon = {"zone": f"Etc/GMT{datetime.now(UTC).hour - 12:+}", "since": " Yesterday", "until": "yesterday"}
    assert [is_found(datetime.now(UTC) - timedelta(days=days), **noon) for days in (0, 1, 2)] == [False, True, False]
    assert api.get("/runs", params={"zone": "../etc"}).status_code == 422


def test_a_diagnosis_is_listed_on_what_it_is_about(store, api, pages):
    first, _, other = scenes.crashed(), scenes.crashed(), scenes.crashed(session="other", task="other")
    error = api.get(f"/errors/{captured(session='other')}").json()
    of_run = api.post("/diagnoses", json={"source": "run", "query": first.id, "title": "Of the run"}).json()["id"]
    group = {"source": "error_group", "query": error["fingerprint"], "title": "Of the error"}
    of_error = api.post("/diagnoses", json=group).json()["id"]
    for query, expected in (
        ({"run_id": first.id}, [of_run]),
        ({"run_id": other.id}, []),
        ({"session": "chat", "task": "message-1"}, [of_run]),
        ({"session": "other"}, [of_error]),
        ({"error_id": error["id"]}, [of_error]),
    ):
        assert [each["id"] for each in api.get("/diagnoses", params=query).json()] == expected
    latest = api.get("/runs", params={"session": "chat"}).json()[0]["run_id"]
    for path, title in (
        *((path, "Of the run") for path in (f"/runs/{latest}", "/runs?task=message-1", "/session?id=chat")),
        (f"/errors/{error['id']}", "Of the error"),
    ):
        assert [each for each in ("Of the run", "Of the error") if each in pages.get(path).text] == [title]


@pytest.mark.sqlite_only
def test_a_form_that_is_sent_twice_saves_once(store, api, pages):
    run = scenes.crashed()
    saved = {pages.post("/diagnoses", data={"source": "run", "query": run.id}).headers["location"] for _ in range(2)}
    path = saved.pop().removeprefix("/ops/lasthop")
    for text in ("The same", "The same", "Another"):
        pages.post(f"{path}/notes", data={"kind": "note", "text": text})
    assert (saved, [note["text"] for note in api.get(path).json()["notes"]]) == (set(), ["The same", "Another"])
    assert [pages.post(f"{path}/delete").status_code for _ in range(2)] == [303, 303]


def test_no_answer_shows_where_the_store_is(store, pages):
    place = str(store.path or store.url.rpartition("@")[2])
    for path in ("/runs/" + "f" * 24, "/api/v1/runs/" + "f" * 24, "/find?q=" + "f" * 24):
        answer = pages.get(path)
        assert (answer.status_code, place in answer.text) == (404, False)


@pytest.mark.sqlite_only
def test_an_error_after_a_runs_block_belongs_to_that_run_and_to_no_later_request(store):
    app, runs = FastAPI(), []

    @app.get("/{how}")
    def answer(how: str):
        if how != "no-run":
            runs.append(scenes.finished(task=how).id)
        return Response(status_code=500) if how == "returns" else {}["answer"]

    with serving(ErrorMiddleware(app)) as origin:
        assert {httpx.get(f"{origin}/{how}").status_code for how in ("raises", "returns", "no-run")} == {500}
    assert [record.run_id for record in records()] == [*runs, None]


@pytest.mark.sqlite_only
def test_errors_that_were_only_counted_are_not_put_down_to_a_filter(store, api, pages):
    captured(session="quiet")
    while captured(session="stormy"):
        pass
    groups = [api.get("/errors/groups", params=query).json()[0] for query in ({}, {"session": "quiet"})]
    assert [(group["suppressed"], group["suppressed_unmatched"]) for group in groups] == [(1, 0), (0, 1)]
    assert ">unknown<" in pages.get("/errors?session=quiet").text


def test_a_duplicate_that_only_a_late_result_shows_is_found_in_the_other_attempt(store, api):
    is_running, may_end = threading.Event(), threading.Event()

    @lasthop.tool(effect="write")
    def pay():
        if not is_running.is_set():
            is_running.set()
            may_end.wait(30)

    with attempt() as first:
        late = threading.Thread(target=pay)
        late.start()
        is_running.wait(30)
    lasthop.resolve(lasthop.why(first.id).side_effects[0].id, happened=False)
    with attempt() as second:
        pay()
    assert api.get("/runs", params={"finding": "write_repeated"}).json() == []
    may_end.set()
    late.join()
    assert second.id in [run["run_id"] for run in api.get("/runs", params={"finding": "write_repeated"}).json()]
