"""`ErrorMiddleware` around real FastAPI applications, served by uvicorn."""

import asyncio
import logging
import signal
import socket
import threading
from contextlib import closing, contextmanager, suppress

import httpx
import pytest
import uvicorn
from fastapi import BackgroundTasks, FastAPI, HTTPException, Request, WebSocket
from fastapi.responses import JSONResponse, Response, StreamingResponse
from starlette.requests import ClientDisconnect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import lasthop
from lasthop._runtime.errors.api import open_error_store
from lasthop.web._error_middleware import ErrorMiddleware
from tests.support.error_records import dump, groups, handling, lock_out_error_writers, records
from tests.support.processes import eventually

KEY = "sk-proj-" + "a1B2" * 8
SHARED = RuntimeError("one instance")
log = logging.getLogger("app")


def fail_in_a_run():
    with lasthop.run("billing", session="s", task="t", tags={"project": "p"}):
        raise ValueError("boom")


def build(**options):
    app = FastAPI(**options)
    app.get("/crash/{workspace}")(fail_in_a_run)

    @app.get("/logged")
    def logged():
        try:
            fail_in_a_run()
        except ValueError:
            log.exception("Billing failed")
            raise

    @app.get("/logged-elsewhere")
    async def logged_elsewhere():
        await asyncio.get_running_loop().run_in_executor(None, logged)

    @app.get("/status/{status}")
    def answer(status: int, logs: bool = False):
        try:
            fail_in_a_run()
        except ValueError:
            if logs:
                log.exception("Billing failed")
            raise HTTPException(status) from None

    @app.get("/line")
    def line():
        log.error("Only a line")

    @app.get("/shared")
    async def shared():
        raise SHARED

    @app.get("/stream")
    def stream():
        def chunks():
            yield "first"
            raise OSError("disk gone")

        return StreamingResponse(lasthop.stream(chunks(), "streamer"))

    @app.get("/background")
    def background(tasks: BackgroundTasks):
        tasks.add_task(fail_in_a_run)

    @app.get("/stop")
    def stop():
        with lasthop.run("app") as run:
            run.cancel()
            lasthop.tool(effect="read", name="look")(lambda: None)()

    @app.get("/endless")
    def endless():
        async def chunks():
            while True:
                yield "more\n"
                await asyncio.sleep(0.01)

        return StreamingResponse(lasthop.stream(chunks(), "streamer"))

    @app.post("/upload")
    async def upload(request: Request):
        await request.body()

    @app.websocket("/socket")
    async def talk(websocket: WebSocket):
        await websocket.accept()
        raise ValueError(await websocket.receive_text())

    return app


def added(app, **options):
    app.add_middleware(ErrorMiddleware, **options)
    return app


@pytest.fixture(params=[added, ErrorMiddleware], ids=["added", "wrapped"])
def install(request):
    return request.param


@contextmanager
def serving(app):
    """On leaving, every request has ended. `client.escaped` holds the exceptions that reached the server."""
    escaped = []

    async def watched(scope, receive, send):
        try:
            await app(scope, receive, send)
        except BaseException as error:
            escaped.append(error)
            raise

    server = uvicorn.Server(uvicorn.Config(watched, log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener, handling(), handling("uvicorn.error"):
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, timeout=60, headers={"connection": "close"}) as client:
                client.escaped = escaped
                yield client
        finally:
            server.should_exit = True
            thread.join()


def test_an_unhandled_exception_is_one_record_with_its_request_and_run(store, install):
    with serving(install(build(), tags=lambda scope: scope["path_params"])) as client:
        response = client.get("/crash/acme?q=Zanzibar", headers={"x-private": "Zanzibar"})
    (record,) = records()
    assert (record.source, record.error_type, record.message) == ("middleware", "ValueError", "boom")
    assert (record.method, record.path, record.status) == ("GET", "/crash/acme", 500)
    assert record.request_id == response.headers["x-request-id"]
    assert (record.session, record.task, record.tags) == ("s", "t", {"workspace": "acme", "project": "p"})
    assert lasthop.why(record.run_id).state == "stopped"
    assert [str(error) for error in client.escaped] == ["boom"]
    assert "Zanzibar" not in dump()


@pytest.mark.parametrize("page", ["plain", "debug", "sync", "async"])
def test_the_applications_own_500_gains_only_the_header(install, page):
    calls = []

    def sorry(request, error):
        calls.append(error)
        return JSONResponse({"sorry": str(error)}, 503, {"retry-after": "1"})

    async def async_sorry(request, error):
        return sorry(request, error)

    def responses(set_up):
        handlers = {"sync": {500: sorry}, "async": {Exception: async_sorry}}.get(page)
        with serving(set_up(build(debug=page == "debug", exception_handlers=handlers))) as client:
            return [client.get("/crash/a") for _ in range(2)]

    def seen(response):
        # A debug page lists every frame, the middleware's too.
        varying = ("date", "x-request-id", *(["content-length"] if page == "debug" else []))
        headers = {name: value for name, value in response.headers.items() if name not in varying}
        return response.status_code, headers, response.text.splitlines()[-1]

    with_ours = responses(install)
    assert [(each.request_id, each.status) for each in records()] == [
        (response.headers["x-request-id"], response.status_code) for response in with_ours
    ]
    assert list(map(seen, with_ours)) == list(map(seen, responses(lambda app: app)))
    assert len(calls) == (4 if page.endswith("sync") else 0)


def test_logger_middleware_and_server_make_one_record_even_when_nested(install):
    outer = FastAPI()
    outer.mount("/inner", added(build(), tags={"node": "inner"}))
    with serving(install(outer, tags={"region": "eu"})) as client:
        (request_id,) = client.get("/inner/logged").headers.get_list("x-request-id")
    (record,) = records()
    assert (record.source, record.message, record.status) == ("logging", "Billing failed: boom", 500)
    assert (record.request_id, record.tags) == (request_id, {"region": "eu", "node": "inner", "project": "p"})


def test_an_exception_logged_on_a_thread_without_the_context_gains_its_request(store):
    with serving(added(build())) as client:
        request_id = client.get("/logged-elsewhere").headers["x-request-id"]
    assert [(each.source, each.request_id, each.status) for each in records()] == [("logging", request_id, 500)]


def test_a_5xx_response_is_recorded_once_and_a_4xx_is_not(install):
    with serving(install(build())) as client:
        for path in ("/status/404", "/nowhere", "/status/503", "/status/502?logs=1"):
            assert "x-request-id" in client.get(path).headers
    assert [(each.message, each.status, each.session) for each in records()] == [
        ("GET /status/{status} answered 503", 503, "s"),
        ("Billing failed: boom", 502, "s"),
    ]


def test_errors_after_the_response_has_begun(install):
    with serving(install(build())) as client:
        with pytest.raises(httpx.RemoteProtocolError):
            client.get("/stream")
        assert client.get("/background").status_code == 200
    assert [(each.path, each.status, each.agent, each.error_type) for each in records()] == [
        ("/stream", 200, "streamer", "OSError"),
        ("/background", 200, "billing", "ValueError"),
    ]


def test_a_stop_and_disconnects_are_no_errors(install):
    with serving(install(build())) as client:
        client.get("/stop")
        with client.stream("GET", "/endless") as response:
            next(response.iter_lines())
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as link:
            link.sendall(b"POST /upload HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\nexpect: 100-continue\r\n\r\n")
            link.recv(99)
        with connect(f"ws://127.0.0.1:{client.base_url.port}/socket", proxy=None):
            pass
    assert {type(error).__name__ for error in client.escaped} == {"Halt", "ClientDisconnect", "WebSocketDisconnect"}
    assert records() == []


@pytest.mark.parametrize("client_is_gone", [False, True])
def test_a_streams_own_oserror_is_told_from_a_disconnect(install, client_is_gone):
    """Under ASGI 2.4, which uvicorn does not yet speak for HTTP, Starlette raises the same for both."""

    async def send(message):
        if client_is_gone:
            raise BrokenPipeError

    scope = {"type": "http", "asgi": {"spec_version": "2.4"}, "method": "GET", "path": "/stream"}
    with pytest.raises(ClientDisconnect):
        asyncio.run(install(build())({**scope, "headers": [], "query_string": b""}, None, send))
    assert [each.message for each in records()] == ([] if client_is_gone else ["disk gone"])


def test_a_websockets_error(install):
    with serving(install(build())) as client:
        with connect(f"ws://127.0.0.1:{client.base_url.port}/socket", proxy=None) as websocket:
            websocket.send("bad frame")
            with suppress(ConnectionClosed):
                websocket.recv()
    (record,) = records()
    assert (record.message, record.method, record.status) == ("bad frame", "WEBSOCKET", None)
    assert record.request_id == websocket.response.headers["x-request-id"]


def test_only_a_harmless_request_id_is_reused():
    given = ["req-1.a:b", "x" * 65, "<script>", "a b", KEY, ""]
    with serving(added(build(), header="X-Trace")) as client:
        answered = [client.get("/line", headers={"x-trace": each}).headers["x-trace"] for each in given]
    assert [one == other for one, other in zip(given, answered, strict=True)] == [True] + [False] * 5
    assert [each.request_id for each in records()] == answered


def test_a_bare_application_a_hostile_path_and_failing_tags():
    with serving(ErrorMiddleware(Response(status_code=502), tags=lambda scope: scope["missing"])) as client:
        for path in (f"/keys/{KEY}/%00", "/keys/7/%00"):
            assert client.get(path).status_code == 502
    assert [each.path for each in records()] == ["/keys/[redacted]/\ufffd", "/keys/7/\ufffd"]
    assert [group.count for group in groups()] == [2]
    assert KEY not in dump()


def test_one_instance_that_fails_two_requests_is_two_records():
    with serving(added(build())) as client:
        answered = [client.get("/shared").headers["x-request-id"] for _ in range(2)]
    assert [each.request_id for each in records()] == answered


def test_a_locked_database_changes_no_response(store):
    open_error_store()
    with closing(lock_out_error_writers()), serving(added(build())) as client:
        response = client.get("/crash/a")
    assert (response.status_code, response.text) == (500, "Internal Server Error")
    assert [each.request_id for each in records()] == [response.headers["x-request-id"]]


SERVER = """
    import contextlib, logging, sys, fastapi, uvicorn
    from lasthop._runtime.errors.handler import ErrorHandler
    from lasthop.web._error_middleware import ErrorMiddleware

    @contextlib.asynccontextmanager
    async def lifespan(app):
        if sys.argv[1] == "startup":
            raise OSError("startup")
        print("up")
        yield
        raise OSError("shutdown")

    app = fastapi.FastAPI(lifespan=lifespan)
    app.add_middleware(ErrorMiddleware, tags={"node": "a"})
    logging.basicConfig(handlers=[ErrorHandler()])
    uvicorn.run(app, port=0, log_config=None)
"""


@pytest.mark.parametrize("phase", ["startup", "shutdown"])
def test_a_failed_lifespan_is_stored_before_the_server_dies(processes, phase):
    open_error_store()
    server = processes.python(SERVER, phase)
    if server.stdout.readline():
        server.send_signal(signal.SIGTERM)
    eventually(lambda: server.poll() is not None)
    assert [(each.message, each.tags) for each in records(text="OSError")] == [(phase, {"node": "a"})]


def test_an_application_without_a_lifespan_is_no_error():
    async def only_http(scope, receive, send):
        raise ValueError("HTTP only")

    with pytest.raises(ValueError, match="HTTP only"):
        asyncio.run(ErrorMiddleware(only_http)({"type": "lifespan"}, None, None))
    assert records() == []
