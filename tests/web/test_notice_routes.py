"""The notice's routes: the gate on Retry, and the reach of a viewer token."""

import base64
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import pytest

import lasthop
from lasthop._diagnosis.reports import noticing
from tests.support import scenes
from tests.support.billing import Billing, attempt
from tests.support.processes import python
from tests.support.servers import bearer


@pytest.fixture
def user(console):
    def client(session="chat", **options):
        token = lasthop.session(session).viewer_token(**options)
        clients.append(
            httpx.Client(base_url=f"{console}/api/v1/sessions/{quote(session, safe='')}", headers=bearer(token))
        )
        return clients[-1]

    clients = []
    yield client
    for each in clients:
        each.close()


def retry(client, run, **more):
    answer = client.post("/notice/retry", json={"run_id": run.id, **more})
    return answer.json()["code"] if answer.status_code == 409 else answer.raise_for_status().json()


def test_the_endpoint_gives_the_notice_or_null(store, user):
    client = user()
    assert client.get("/notice").json() is None
    run = scenes.crashed(writes=["Acme"])
    assert client.get("/notice").json() == run.notice().to_dict()
    assert client.post("/notice/dismiss", json={"run_id": run.id}).status_code == 204
    assert client.get("/notices").json() == {"state": "stopped", "may_decide": True, "notices": []}


@pytest.mark.parametrize("session", ["a/b/notice", "ünï côde?#%2F", "token=abc123def"])
def test_any_session_id_works(user, session):
    run = scenes.crashed(session=session)
    assert user(session).get("/notice").json()["run_id"] == run.id


def test_of_many_clicks_one_is_granted_and_a_forgotten_grant_ends(store, user, monkeypatch):
    monkeypatch.setattr(noticing, "GRANT_HOLDS_S", 3600)
    run, client = scenes.rate_limited(), user()
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: retry(client, run), range(8)))
    granted = {"run_id": run.id, "agent": "billing", "session": "chat", "task": "message-1", "is_queued": False}
    assert (answers.count(granted), answers.count("running")) == (1, 7)
    assert client.get("/notice").json()["state"] == "queued"
    monkeypatch.setattr(noticing, "GRANT_HOLDS_S", 0)
    assert retry(client, run) == granted
    assert scenes.crashed().notice().timeline[0].kind == "queued"


def test_the_gate_reads_the_ledger_at_the_click(store, user):
    run, client = scenes.crashed(writes=["Acme"]), user()
    assert client.get("/notice").json()["retry_gate"] == "open"
    with attempt():
        assert retry(client, run) == "running"
    assert retry(client, run) == "stale"
    doubt = scenes.in_doubt(task="b")
    version = client.get("/notice").json()["version"]
    assert retry(client, doubt, confirmed=version) == "needs_decision"


def test_a_confirmation_holds_only_for_what_the_user_saw(store, user):
    run, client = attempt(task=None), user()
    with pytest.raises(RuntimeError), run:
        Billing().create_bill("Acme", 1)
        earlier = client.get("/notice").json()["version"]
        Billing().create_bill("Birch", 1)
        raise RuntimeError
    assert retry(client, run) == retry(client, run, confirmed=earlier) == "needs_confirmation"
    assert retry(client, run, confirmed=client.get("/notice").json()["version"])["task"] is None


def test_the_user_answers_what_the_notice_asks(store, user, api):
    client = user()
    for run, yes in ((scenes.in_doubt(task="a"), True), (scenes.diverged(task="b"), False)):
        notice = run.notice()
        answer = {"effect_id": (notice.in_doubt + notice.held)[0].id, "yes": yes}
        assert user(may_decide=False).post("/notice/answer", json=answer).status_code == 403
        assert client.post("/notice/answer", json=answer).status_code == 204
        assert client.post("/notice/answer", json={**answer, "yes": not yes}).json()["code"] == "stale"
        assert retry(client, run)["run_id"] == run.id
    decided = [(each["decision"], each["decided_by"]) for each in api.get("/effects").json() if each["decision"]]
    assert decided == [("declined", "user"), ("happened", "user")]


def test_ids_of_another_session_do_nothing_under_ones_own_path(store, user):
    theirs, client = scenes.in_doubt(session="theirs"), user()
    before = theirs.notice()
    assert retry(client, theirs) == "stale"
    assert client.post("/notice/answer", json={"effect_id": before.in_doubt[0].id, "yes": True}).status_code == 409
    client.post("/notice/dismiss", json={"run_id": theirs.id})
    assert theirs.notice() == before


def test_only_an_operator_gets_the_link_to_the_errors(user, api):
    run = scenes.crashed()
    links = [
        each.json()["errors_path"]
        for each in (user().get("/notice"), user(operator=True).get("/notice"), api.get("/sessions/chat/notice"))
    ]
    assert links == [None, f"errors?run_id={run.id}", f"errors?run_id={run.id}"]


@pytest.mark.starts_processes
def test_a_token_is_refused_if_it_is_forged_expired_or_of_another_store(anyone):
    def status(token):
        return anyone.get(
            "/api/v1/sessions/chat/notice", headers={b"authorization": b"Bearer " + token.encode()}
        ).status_code

    mint = "import lasthop; print(lasthop.session('chat').viewer_token())"
    assert status(python(mint).stdout.strip()) == 200
    prefix, claims, signature = lasthop.session("chad").viewer_token().split(".")
    changed = base64.urlsafe_b64encode(base64.urlsafe_b64decode(claims + "==").replace(b"chad", b"chat")).decode()
    expired = lasthop.session("chat").viewer_token(0.001)
    time.sleep(0.01)
    foreign = python(mint, env={"LASTHOP_URL": "sqlite:///other.db"}).stdout.strip()
    for token in (
        f"{prefix}.{changed.rstrip('=')}.{signature}",
        f"{prefix}.{claims}.",
        "lhv1.é.é",
        "x",
        expired,
        foreign,
    ):
        assert status(token) == 401
    with pytest.raises(ValueError, match="expires_in"):
        lasthop.session("chat").viewer_token(float("nan"))


def test_dismiss_clears_the_notice_on_show_and_not_the_one_being_retried(user):
    scenes.crashed(task="a")
    retried = scenes.crashed(task="b", writes=["Acme"])
    retry(user(), retried)
    lasthop.session("chat").dismiss()
    assert [notice.run_id for notice in lasthop.session("chat").notices()] == [retried.id]


def test_without_a_task_a_held_action_can_only_be_declined(user):
    run = scenes.crashed(task=None, writes=["Acme", "Birch", "Acme"])
    answer = {"effect_id": run.notice().held[0].id}
    assert [user().post("/notice/answer", json={**answer, "yes": yes}).status_code for yes in (True, False)] == [
        409,
        204,
    ]
