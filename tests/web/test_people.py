"""Roles, API tokens, and the end of a sign-in."""

import re

import httpx
import pytest
from fastapi.routing import iter_route_contexts

import lasthop.web
from lasthop._facts.errors import StoreError
from lasthop._store.people import People
from lasthop.web._admin_token import AdminToken
from lasthop.web._app import routed
from tests.support import scenes
from tests.support.processes import cli, cli_json
from tests.support.servers import ADMIN_TOKEN, bearer, serving
from tests.web.test_security import OPEN

ROLES = ("reader", "decider", "admin")
# Every other route that changes something takes an admin, and every other that reads takes a reader.
LEAST_ROLES = {
    r"GET /(api/v1/)?tokens": "admin",
    r"GET /runs/x/tape": "admin",
    r"POST /sign-out": "reader",
    r"POST /(api/v1/)?effects/.*": "decider",
    r"POST /(api/v1/)?(agents/run|wakes/mark|dead-letters/.*)": "decider",
    r"POST /(api/v1/)?diagnoses(/x/(notes|status|notes/x/withdraw))?": "decider",
    r"POST /api/v1/(receipts|sessions/x/(receipts|notice/.*))": "decider",
}


def token_for(api, role, name=None):
    return api.post("/tokens", json={"name": name or f"the {role}", "role": role}).raise_for_status().json()["token"]


def signed_in(console, token, **form):
    """A client with the cookie, and what its forms must send."""
    client = httpx.Client(base_url=console, timeout=60)
    assert client.post("/sign-in", data={"token": token, **form}).status_code == 303
    (csrf_token,) = set(re.findall(r'name="csrf_token" value="(\w+)"', client.get("/runs").text))
    return client, {"csrf_token": csrf_token}


@pytest.mark.sqlite_only
def test_every_route_with_every_role(store, api, anyone, console):
    contexts = iter_route_contexts(routed(AdminToken(None)).routes)
    guarded = [each for each in contexts if each.path not in OPEN]
    routes = [(method, re.sub(r"\{.*?\}", "x", each.path)) for each in guarded for method in each.methods]
    routes.sort(key=lambda route: route[1] == "/sign-out")
    used = set()
    for role in ROLES:
        token = token_for(api, role)
        browser, form = signed_in(console, token)
        for method, path in routes:
            patterns = [each for each in LEAST_ROLES if re.fullmatch(each, f"{method} {path}")]
            least = LEAST_ROLES[patterns[0]] if patterns else "reader" if method == "GET" else "admin"
            answers = [anyone.request(method, path, headers=bearer(token))]
            if path != "/v1/traces":
                answers.append(browser.request(method, path, data=None if method == "GET" else form))
            for answer in answers:
                is_refused = answer.status_code == 403 and f"This takes the role {least}" in answer.text
                assert is_refused == (ROLES.index(role) < ROLES.index(least)), (role, method, path)
                assert answer.status_code not in (401, 500), (role, method, path)
            used.update(patterns)
    assert (used, len(routes) > 60) == (set(LEAST_ROLES), True)


@pytest.mark.sqlite_only
def test_a_reader_is_offered_nothing_that_would_be_refused(store, api, anyone, console):
    run, reader = scenes.in_doubt(), token_for(api, "reader")
    case = api.post("/diagnoses", json={"source": "run", "query": run.id}).json()["id"]
    browser, _ = signed_in(console, reader)
    for path in ("/", "/runs", f"/runs/{run.id}", "/decisions", "/alerts", f"/diagnoses/{case}"):
        assert re.findall(r'method="post" action="([^"]*)"', browser.get(path).text) == ["/ops/lasthop/sign-out"]
    assert anyone.get("/api/v1/sessions/chat/notices", headers=bearer(reader)).json()["may_decide"] is False


def test_a_tokens_own_name_is_recorded_and_only_the_admin_tokens_is_typed(store, api):
    bot, run = bearer(token_for(api, "admin", "audit-bot")), scenes.in_doubt()
    (doubt,) = api.get("/effects").json()
    api.post(f"/effects/{doubt['id']}/resolve", json={"happened": False, "by": "Ana"}, headers=bot)
    api.post(f"/effects/{doubt['id']}/take-back", json={"by": "Ana"})
    api.post("/sessions/chat/notice/answer", json={"effect_id": doubt["id"], "yes": True}, headers=bot)
    said = [(each["by"], each["is_verified"]) for each in api.get("/effects").json()[0]["decisions"]]
    assert said == [("audit-bot", True), ("Ana", False), ("audit-bot", True)]
    for headers in (bot, {}):
        api.post(f"/runs/{run.id}/tape", json={"by": "Ana"}, headers=headers).raise_for_status()
    reads = api.get(f"/runs/{run.id}/detail").json()["tape_reads"]
    assert [(each["reader"], each["is_verified"]) for each in reads] == [("audit-bot", True), ("Ana", False)]
    saved = api.post("/diagnoses", json={"source": "run", "query": run.id, "by": "Ana"}, headers=bot).json()
    assert saved["created_by"] == "audit-bot"


@pytest.mark.starts_processes
def test_a_revoked_token_opens_nothing_and_ends_its_sign_ins(store, api, console):
    token = cli("tokens", "create", "ci", "--role", "reader").stdout.strip()
    assert token not in store.dump()
    browser, _ = signed_in(console, token)
    assert api.get("/runs", headers=bearer(token)).status_code == 200
    assert [(each["name"], each["role"]) for each in cli_json("tokens")] == [("ci", "reader")]
    assert [api.post("/tokens", json={"name": name, "role": "admin"}).status_code for name in ("ci", "a@b.c")] == [
        409,
        422,
    ]
    cli("tokens", "revoke", "ci")
    token_for(api, "admin", "ci")
    assert (api.get("/runs", headers=bearer(token)).status_code, browser.get("/runs").status_code) == (401, 401)


@pytest.mark.parametrize("kind", ["admin", "api"])
def test_sign_out_ends_that_sign_in_on_every_server_and_no_other(store, api, console, kind):
    token = ADMIN_TOKEN if kind == "admin" else token_for(api, "reader")
    (browser, form), (other, _) = signed_in(console, token), signed_in(console, token)
    cookies = [dict(browser.cookies)]
    browser.post("/name", data={"name": "Ana", **form})
    cookies.append(dict(browser.cookies))
    assert browser.post("/sign-out", data=form).status_code == 303
    with serving(lasthop.web.create_app()) as second:
        for server in (console, second):

            def status_with(cookie, server=server):
                name = f"lasthop_console_{httpx.URL(server).port}"
                return httpx.get(f"{server}/runs", headers={"cookie": f"{name}={''.join(cookie.values())}"}).status_code

            assert list(map(status_with, [*cookies, dict(other.cookies)])) == [401, 401, 200]


@pytest.mark.sqlite_only
def test_while_the_store_is_away_the_admin_token_still_opens_the_errors(store, console, monkeypatch):
    def away(*given):
        raise StoreError("The store is away")

    (ended, form), (before, _) = signed_in(console, ADMIN_TOKEN), signed_in(console, ADMIN_TOKEN)
    copy = dict(ended.cookies)
    monkeypatch.setattr(People, "has_signed_out", away)
    monkeypatch.setattr(People, "sign_out", away)
    assert "may still work elsewhere" in ended.post("/sign-out", data=form).text
    assert httpx.get(f"{console}/errors", cookies=copy).status_code == 401
    assert [each.get("/errors").status_code for each in (before, signed_in(console, ADMIN_TOKEN)[0])] == [200, 200]
