"""`GET notices?seen=…&wait=…` is answered when there is news, and holds nothing up."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import uvicorn
from starlette.testclient import TestClient

import lasthop
import lasthop.web
from lasthop._store.runs.notices import Notices
from lasthop.web import _watching
from tests.support import scenes
from tests.support.ports import free_port
from tests.support.processes import eventually
from tests.support.servers import ADMIN_TOKEN, bearer

LONGEST = 55
"""A request that waits this out outlasts its client's patience."""


@pytest.fixture
def rounds(monkeypatch):
    """How many sessions each question to the store was about."""
    sizes, unchanged = [], Notices.unchanged
    monkeypatch.setattr(
        Notices, "unchanged", lambda self, bases, *more: sizes.append(len(bases)) or unchanged(self, bases, *more)
    )
    monkeypatch.setattr(_watching, "_SHORTEST_ROUND_S", 0.1)
    return sizes


def news(client, session="chat", seen=None, wait=LONGEST, **options):
    path = f"/sessions/{session}/notices"
    seen = seen or client.get(path, params={"seen": ""}, **options).json()["tag"]
    return client.get(path, params={"seen": seen, "wait": wait}, timeout=30, **options)


def test_one_question_serves_all_who_wait_and_each_gets_its_own_news(store, api, rounds):
    sessions = ["a", "a", "b", "ünï|🙂"]
    with ThreadPoolExecutor(len(sessions)) as pool:
        waiting = [pool.submit(news, api, session) for session in sessions]
        eventually(lambda: rounds[-2:] == [3, 3])
        run = scenes.crashed(session="a")
        assert [each.result().json()["notices"][0]["run_id"] for each in waiting[:2]] == [run.id] * 2
        assert not any(each.done() for each in waiting[2:])
        for session, answer in zip(sessions[2:], waiting[2:], strict=True):
            scenes.crashed(session=session)
            assert answer.result().json()["notices"][0]["session"] == session


def test_without_news_the_answer_is_empty_and_an_old_tag_is_answered_at_once(api):
    scenes.rate_limited(wait_s=7100)
    assert [news(api, wait=wait).status_code for wait in (0, 0.4)] == [204, 204]
    assert news(api, seen="old").json()["state"] == "stopped"
    assert {news(api, wait=wait).status_code for wait in ("soon", -1, "nan", 56)} == {422}


def test_a_wait_ends_with_its_token(api):
    seen = api.get("/sessions/chat/notices?seen=").json()["tag"]
    token = bearer(lasthop.session("chat").viewer_token(0.8))
    assert eventually(lambda: news(api, seen=seen, headers=token).status_code == 401)


def test_an_outage_ends_the_wait_and_nothing_kept_is_given_out(store, api, rounds):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(news, api)
        eventually(lambda: rounds)
        store.sql("ALTER TABLE lasthop_receipts RENAME TO away")
        assert (waiting.result().status_code, api.get("/sessions/chat/notice").status_code) == (503, 503)
    store.sql("ALTER TABLE away RENAME TO lasthop_receipts")
    assert news(api, wait=0).status_code == 204


def test_a_client_that_leaves_is_watched_no_longer(api, rounds):
    seen = api.get("/sessions/chat/notices?seen=").json()["tag"]
    with pytest.raises(httpx.ReadTimeout):
        api.get("/sessions/chat/notices", params={"seen": seen, "wait": LONGEST}, timeout=0.3)
    rounds.clear()
    assert news(api, "other", wait=0.8).status_code == 204
    assert rounds[-1] == 1


def test_a_wait_does_not_hold_up_a_shutdown_that_has_no_time_limit(rounds):
    lasthop.init(admin_token=ADMIN_TOKEN)
    server = uvicorn.Server(uvicorn.Config(lasthop.web.create_app(), port=free_port(), log_config=None))
    client = httpx.Client(base_url=f"http://127.0.0.1:{server.config.port}/api/v1", headers=bearer(ADMIN_TOKEN))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)
    with client, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(news, client)
        eventually(lambda: rounds)
        server.should_exit = True
        assert waiting.result().status_code == 204
    thread.join()


def test_another_server_answers_at_once_and_with_the_same_tag(api):
    scenes.crashed()
    seen = api.get("/sessions/chat/notices?seen=").json()["tag"]
    other = TestClient(lasthop.web.create_app(), "http://localhost/api/v1", headers=bearer(ADMIN_TOKEN))
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(other.get, "/sessions/chat/notices", params={"seen": seen, "wait": LONGEST})
        assert answer.result(30).status_code == 204
