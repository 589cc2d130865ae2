"""The Agents page, its API, and the notice of an autonomous agent."""

import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

import lasthop
from tests.support.processes import eventually
from tests.support.servers import bearer
from tests.support.workers import notes, start_workers, wake

AGENT = """
    @lasthop.agent("fleet", session="s", every="1h", max_attempts=1, debounce={"human": 0})
    def fleet(run, wakes):
        note(run, wakes)
        assert os.path.exists("fixed")
"""


@pytest.mark.sqlite_only
def test_the_api_and_the_notices_retry_rerun_an_agent(store, processes, api, anyone):
    start_workers(processes, AGENT)
    woken = api.post("/agents/run", json={"agent": "fleet", "session": "s"}).json()["id"]
    (letter,) = eventually(lambda: api.get("/dead-letters").json())
    assert [(each["id"], each["task"]) for each in api.get("/wakes?pending=false").json()] == [(woken, letter["id"])]
    (agent,) = api.get("/agents").json()
    assert (agent["first_gap"]["stage"], agent["dead_letters"], agent["processed"]) == ("run", 1, 1)
    Path("fixed").touch()
    viewer = bearer(lasthop.session("s").viewer_token())
    # The handler called no model and no tool, so what it did is unknown and the user must confirm.
    asked = {"run_id": letter["run_id"], "confirmed": lasthop.session("s").notice().version}
    retry = anyone.post("/api/v1/sessions/s/notice/retry", json=asked, headers=viewer)
    assert (retry.json()["is_queued"], notes(2)[1]["wakes"]) == (True, [woken])
    eventually(lambda: lasthop.session("s").notice() is None)
    assert api.post(f"/dead-letters/{letter['id']}/requeue").status_code == 204
    assert (api.post(f"/dead-letters/{letter['id']}/discard").status_code, len(notes())) == (409, 2)
    assert api.post(f"/dead-letters/{'0' * 24}/requeue").status_code == 404
    later = [wake(at=time.time() + 600) for _ in range(3)]
    first = api.get("/wakes?pending=true&order=oldest&limit=2")
    assert [each["id"] for each in first.json() + api.get(first.links["next"]["url"]).json()] == later
    assert api.post("/wakes/mark", json={"state": "cancelled"}).status_code == 422
    assert api.post("/wakes/mark", json={"state": "cancelled", "ids": [woken, later[0]]}).json() == {"count": 1}
    (dropped,) = api.post("/agents/reset", json={"session": "s", "dry_run": True}).json()["would_drop"]
    assert (dropped["agent"], dropped["pending_wakes"]) == ("fleet", 2)
    assert api.post("/agents/reset", json={"session": "s"}).json() == {"epoch": 1}
    assert api.post("/agents/run", json={"agent": " ", "session": "s"}).status_code == 422
    assert anyone.post("/api/v1/agents/reset", json={"session": "s"}, headers=viewer).status_code in (401, 403)


def test_an_overdue_wake_shows_in_the_element(page, console):
    wake(at=time.time() - 590)
    page.goto(f"{console}/sign-in")
    page.evaluate(
        """([script, token]) => import(script).then(() => {
            document.body.append(document.createElement("lasthop-notice"));
            document.body.lastChild.setAttribute("token", token);
        })""",
        [f"{console}/notice.js", lasthop.session("s").viewer_token()],
    )
    expect(page.locator("lasthop-notice .banner")).to_contain_text("It was due 10 min ago")
    page.get_by_role("button", name="Details").click()
    expect(page.get_by_role("button", name="Copy debug report")).to_be_visible()
    expect(page.get_by_role("button", name="Dismiss")).to_have_count(0)
