"""Tokens on every route, CSRF, Host, CORS, the content policy, limits and outages."""

import re
import socket

import httpx
import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

import lasthop
from lasthop.web._admin_token import AdminToken
from lasthop.web._app import routed
from tests.support import scenes
from tests.support.ports import free_port
from tests.support.processes import LASTHOP, cli, eventually, python
from tests.support.servers import ADMIN_TOKEN, bearer, lasthop_serve

OPEN = {
    "/healthz",
    "/openapi.json",
    "/api/v1/openapi.json",
    "/sign-in",
    "/sign-in/oidc",
    "/sign-in/callback",
    "/notice.js",
    "/notice-texts.js",
    "/receipts.js",
    "/static",
}


def guarded_routes():
    routes = [route for route in iter_route_contexts(routed(AdminToken(None)).routes) if route.path not in OPEN]
    assert len(routes) > 40
    return [(method, re.sub(r"\{.*?\}", "theirs", route.path)) for route in routes for method in route.methods]


def refusal_at(path):
    """The exporters' route knows neither cookies nor viewer tokens."""
    return 401 if path == "/v1/traces" else 403


@pytest.fixture
def signed_in(anyone):
    answer = anyone.get("/sign-in", params={"token": ADMIN_TOKEN})
    assert (answer.status_code, answer.headers["location"]) == (303, "/ops/lasthop/")
    assert {"httponly", "samesite=lax", "path=/ops/lasthop"} <= set(answer.headers["set-cookie"].lower().split("; "))
    assert ADMIN_TOKEN not in answer.headers["set-cookie"]
    return anyone


def test_every_route_refuses_no_token_a_wrong_one_and_another_sessions(anyone):
    viewer = bearer(lasthop.session("mine").viewer_token(operator=True))
    for method, path in guarded_routes():
        statuses = [anyone.request(method, path, headers=each).status_code for each in ({}, bearer("wrong"), viewer)]
        assert statuses == [401, 401, refusal_at(path)], (method, path)


def test_a_viewer_token_does_not_sign_in(anyone):
    token = lasthop.session("mine").viewer_token()
    assert anyone.get("/sign-in", params={"token": token}).status_code == 401
    assert anyone.post("/sign-in", data={"token": token}).status_code == 401
    assert not anyone.cookies


def test_a_cookie_alone_changes_nothing(signed_in):
    for method, path in guarded_routes():
        if method != "GET":
            assert signed_in.request(method, path, data={"csrf_token": "guess"}).status_code == refusal_at(path), path


def test_a_form_needs_its_token_and_its_own_site(signed_in, origin):
    run = scenes.in_doubt()
    (token,) = set(re.findall(r'name="csrf_token" value="(\w+)"', signed_in.get("/decisions").text))

    def post(**headers):
        form = {"csrf_token": token, "choice": "happened", "back": "//elsewhere.example"}
        return signed_in.post(f"/effects/{lasthop.why(run.id).side_effects[0].id}", data=form, headers=headers)

    assert post(origin="https://elsewhere.example").status_code == 403
    assert post(**{"sec-fetch-site": "same-site"}).status_code == 403
    assert run.notice().in_doubt
    assert post(origin=origin).headers["location"] == "/ops/lasthop/"
    assert not run.notice().in_doubt


def test_a_changed_cookie_is_refused(signed_in):
    ((name, value),) = signed_in.cookies.items()
    signed_in.cookies.clear()
    assert signed_in.get("/runs", headers={"cookie": f"{name}={value}"}).status_code == 200
    assert signed_in.get("/runs", headers={"cookie": f"{name}=9{value}"}).status_code == 401


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *[(name, 200) for name in ("localhost:1", "[::1]:8", "127.0.0.1", "OPS.example.com:443", "a.corp.example")],
        *[(name, 400) for name in ("elsewhere.example", "localhost.elsewhere.example", "xcorp.example", "192.0.2.1")],
        ("localhost:1@elsewhere.example", 400),
    ],
)
def test_the_host_is_checked(anyone, host, status):
    answer = anyone.get("/healthz", headers={"host": host})
    assert answer.status_code == status
    assert status == 200 or "LASTHOP_ALLOWED_HOSTS" in answer.json()["detail"]


@pytest.mark.parametrize(
    ("origins", "is_let_in"),
    [
        (("http://localhost:5173", "https://app.localhost", "http://127.0.0.1:3000", "http://[::1]:8080"), True),
        (("http://localhost.example.com", "http://127.0.0.1.example.com", "http://notlocalhost:3000"), False),
    ],
)
def test_pages_on_loopback_may_call_a_sessions_routes_and_no_others(api, origins, is_let_in):
    for origin in origins:
        own, other = (api.get(path, headers={"origin": origin}).headers for path in ("/sessions/s/notices", "/runs"))
        assert own.get("access-control-allow-origin") == (origin if is_let_in else None)
        assert "access-control-allow-credentials" not in own
        assert "access-control-allow-origin" not in other


@pytest.mark.parametrize("prefix", ["/ops", "/ops/"])
def test_they_may_under_a_prefix_too(store, prefix):
    client = TestClient(lasthop.web.create_app(), "http://localhost", root_path=prefix)
    answer = client.get("/ops/api/v1/sessions/s/notices", headers={"origin": "http://localhost:5173"})
    assert answer.headers["access-control-allow-origin"] == "http://localhost:5173"


def test_only_listed_origins_may_read_and_never_with_cookies(api):
    for origin, allowed in (("https://app.example.com",) * 2, ("https://elsewhere.example", None), ("null", None)):
        asking = {
            "origin": origin,
            "access-control-request-method": "POST",
            "access-control-request-headers": "authorization",
        }
        for answer in (
            api.options("/sessions/s/notice/retry", headers=asking),
            api.get("/runs", headers={"origin": origin}),
        ):
            assert answer.headers.get("access-control-allow-origin") == allowed
            assert "access-control-allow-credentials" not in answer.headers


@pytest.mark.parametrize(
    "path", ["/", "/sign-in", "/nowhere", "/api/v1/runs", "/notice.js", "/static/console/base.css"]
)
def test_every_answer_has_a_strict_content_policy(anyone, path):
    headers = anyone.get(path).headers
    assert headers["content-security-policy"].startswith("default-src 'none'; script-src 'self'; style-src 'self';")
    assert headers["x-content-type-options"] == "nosniff"


@pytest.mark.parametrize("body", [b"x" * 3_000_000, iter([b"x" * 100_000] * 30)], ids=["stated", "chunked"])
def test_a_large_body_gets_a_clear_413(api, body):
    answer = api.post("/diagnoses", content=body)
    assert (answer.status_code, answer.json()["detail"]) == (
        413,
        "The request's body is too large. The limit is 1,048,576 bytes.",
    )


def test_an_outage_gives_503_and_ends_with_it(postgres, processes, monkeypatch):
    monkeypatch.setenv("LASTHOP_URL", postgres.new_database())
    scenes.crashed()
    lasthop.flush()
    viewer = bearer(lasthop.session("chat").viewer_token())
    server = lasthop_serve(processes)
    paths = ("/", "/runs", "/errors", "/metrics", "/healthz", "/api/v1/runs", "/api/v1/errors", "/api/v1/diagnoses")

    def statuses():
        return {httpx.get(server.url + path, headers=bearer(ADMIN_TOKEN), timeout=60).status_code for path in paths}

    assert statuses() == {200}
    postgres.stop()
    try:
        assert statuses() == {503}
        server.kill()
        server.start()
        answer = httpx.get(f"{server.url}/api/v1/sessions/chat/notice", headers=viewer, timeout=60)
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "5")
        assert answer.json() == {"detail": "The store is not available."}
    finally:
        postgres.start()
    eventually(lambda: statuses() == {200})
    assert httpx.get(f"{server.url}/api/v1/sessions/chat/notice", headers=viewer).json()["state"] == "stopped"


def test_without_a_token_serve_prints_a_link_that_signs_in(processes):
    server = processes.start([LASTHOP, "serve", "--port", "0"])
    link = next(line for line in server.stdout if line.startswith("Sign in: ")).split()[-1]
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/sign-in\?token=[\w-]{32}", link)
    answer = httpx.get(link, follow_redirects=True, timeout=60)
    assert (answer.status_code, answer.url.query) == (200, b"")
    assert "No runs yet" in answer.text


@pytest.mark.starts_processes
def test_a_mounted_server_without_a_token_prints_one():
    assert re.search(r"/sign-in\?token=[\w-]{32}", python("import lasthop.web; lasthop.web.create_app()").stderr)


@pytest.mark.starts_processes
def test_serve_names_what_is_wrong():
    with socket.create_server(("127.0.0.1", port := free_port())):
        assert (
            f"Cannot listen on 127.0.0.1:{port}: Address already in use."
            in cli("serve", "--port", port, status=1).stderr
        )
    assert "origins without a path" in cli("serve", "--allow-origin", "*", status=1).stderr
    without_the_extra = "import sys; sys.modules['fastapi'] = None; from lasthop._cli import main; main()"
    assert "pip install 'lasthop[web]'" in python(without_the_extra, "serve", status=1).stderr
    assert "fastapi" not in python("import sys, lasthop.web; print(list(sys.modules))").stdout
