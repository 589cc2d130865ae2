"""The notice's routes: the gate on Retry, and the reach of a viewer token."""

import base64
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import quote

import httpx
import pytest

import lasthop
from lasthop._diagnosis.reports import noticing
from lasthop._diagnosis.reports.notice_texts import TEXTS
from lasthop.testing import HttpError
from tests.support import scenes
from tests.support.billing import Billing, attempt, bill, model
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


def decide(client, action, yes=None, **more):
    """An answer, or without `yes` its taking back. Gives the body of a refusal."""
    sent = {"effect_id": action["id"], "version": action["version"], **more}
    answer = (
        client.post("/notice/take-back", json=sent)
        if yes is None
        else client.post("/notice/answer", json={**sent, "yes": yes})
    )
    return answer.json() if answer.status_code == 409 else answer.raise_for_status().text or None


def listed(client, name):
    return client.get("/notice").json()[name]


def test_a_stale_answer_is_told_what_was_decided_and_never_an_operators_name(user):
    scenes.diverged()
    ana, bob = user(user="Ana"), user(user="Bob")
    (seen,) = listed(bob, "held")
    assert decide(ana, seen, False) is None
    assert decide(bob, seen, True) == {
        "code": "stale",
        "decision": "declined",
        "by": "user",
        "name": "Ana",
        "detail": "Your choice was not recorded: Ana already declined it.",
    }
    assert decide(ana, seen, True)["by"] == "you"
    assert decide(ana, listed(ana, "declined")[0]) is None
    assert decide(bob, seen, True)["decision"] == "taken_back"  # the same question again, and still not what Bob saw

    lasthop.allow(seen["id"], by="root@db-7.internal")
    refusal = decide(bob, seen, False, version=None)
    assert refusal["detail"] == "Your choice was not recorded: an administrator already allowed it."
    assert "db-7" not in str(refusal) + bob.get("/notices").text
    assert (
        decide(user("other"), seen, True)
        == decide(user("other"), seen)
        == {"code": "stale", "detail": TEXTS["refused.stale"]}
    )


def test_a_user_takes_back_only_a_users_decision_and_only_until_a_retry_has_acted(user):
    client, staff = user(), user(operator=True, user="sam@corp.example")
    scenes.in_doubt()
    lasthop.resolve(listed(client, "in_doubt")[0]["id"], happened=False, by="user")
    (ruling,) = listed(staff, "not_happened")
    assert "revocable_by" not in ruling
    assert decide(client, ruling)["code"] == decide(staff, ruling)["code"] == "not_yours"

    lasthop.take_back(ruling["id"])
    decide(staff, listed(staff, "in_doubt")[0], False)
    (ruling,) = listed(client, "not_happened")
    assert ("revocable_by" in ruling, decide(client, ruling)["code"]) == (False, "not_yours")
    assert "sam@" not in str(decide(client, ruling, True))
    assert decide(staff, listed(staff, "not_happened")[0]) is None

    decide(client, listed(client, "in_doubt")[0], False)
    (own,) = listed(client, "not_happened")
    assert own["revocable_by"] == "user"
    assert "revocable_by" not in listed(user(may_decide=False), "not_happened")[0]
    assert user(may_decide=False).post("/notice/take-back", json={"effect_id": own["id"]}).status_code == 403
    scenes.crashed(writes=["Birch"])
    assert "revocable_by" not in listed(client, "not_happened")[0]
    assert decide(client, own)["code"] == "too_late"


def test_a_declined_call_is_shown_once_before_and_after_the_retry(user):
    client, billing = user(), Billing()
    scenes.play(model([bill()], then=HttpError(500)), billing, resume=False)
    again = model([bill(amount=9999)], [bill()], then=HttpError(500))
    scenes.play(again, billing, resume=False)
    (held,) = listed(client, "held")
    assert (held["summary"], held["details"]) == ("Draft bill for Acme", "amount: 9999")
    assert listed(user(may_decide=False), "next_step") == "Ask an administrator."
    decide(client, held, False)
    assert ([each["id"] for each in listed(client, "declined")], listed(client, "held")) == ([held["id"]], [])
    scenes.play(again, billing, resume=False)
    assert ([each["reason"] for each in listed(client, "not_done")], listed(client, "declined")) == (
        ["declined_by_person"],
        [],
    )
    assert billing.bills == [("Acme", 1250)]


def test_what_a_finished_task_did_is_given_on_request_and_follows_the_store(store, user):
    client, asking = user(), {"finished": "true"}
    with attempt() as run, suppress(TimeoutError):
        scenes.payer()("Acme")
    assert client.get("/notice").json() is None
    assert "finished" not in client.get("/notices").json()
    assert client.get("/notice", params=asking).json() == run.notice(finished=True).to_dict()
    decide(client, client.get("/notices", params=asking).json()["finished"]["in_doubt"][0], True)
    assert client.get("/notice", params=asking).json()["done"][0]["summary"] == "Pay Acme"
    lasthop.session("chat").reset()
    assert client.get("/notice", params=asking).json() is None
    assert client.get("/notice", params={"finished": "perhaps"}).status_code == 422

    with attempt(task="b") as run:
        receipt = run.block().propose("Done.").committed().emitted()
    shown = client.get("/notices", params={"seen": ""}).json()
    assert (shown["finished"]["text_keys"]["answer"], shown["finished"]["changes"]) == ("answer.committed", None)
    lasthop.acknowledge(receipt, "received")
    shown = client.get("/notices", params={"seen": shown["tag"]}).json()
    assert "finished" not in shown
    later = scenes.finished(task="c")
    assert client.get("/notices", params={"seen": shown["tag"]}).json()["run_id"] == later.id
