import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.applications import Starlette
from starlette.routing import Mount

import lasthop
import lasthop.web
from tests.support.browser import find_chromium, launch
from tests.support.servers import ADMIN_TOKEN, bearer, serving
from tests.support.skipping import skip_or_fail_in_ci

PREFIX = "/ops/lasthop"
expect.set_options(timeout=30_000)


@pytest.fixture
def origin(monkeypatch, request):
    """A host application that has mounted the server under a prefix."""
    if "store" in request.fixturenames:
        request.getfixturevalue("store")
    monkeypatch.setenv("LASTHOP_ADMIN_TOKEN", ADMIN_TOKEN)
    monkeypatch.setenv("LASTHOP_ALLOWED_ORIGINS", "https://app.example.com")
    monkeypatch.setenv("LASTHOP_ALLOWED_HOSTS", "ops.example.com, *.corp.example")
    # A busy machine must not pass for a store that is away. The tests of outages have servers of their own.
    monkeypatch.setattr("lasthop.web._routing._STORE_PATIENCE_S", 10)
    lasthop.init()
    with serving(Starlette(routes=[Mount(PREFIX, lasthop.web.create_app())])) as started:
        yield started


@pytest.fixture
def console(origin):
    return origin + PREFIX


@pytest.fixture
def anyone(console):
    with httpx.Client(base_url=console, timeout=60) as client:
        yield client


@pytest.fixture
def api(console):
    with httpx.Client(base_url=f"{console}/api/v1", headers=bearer(ADMIN_TOKEN), timeout=60) as client:
        yield client


@pytest.fixture
def browser():
    """One for each test: while Playwright runs, its event loop would disturb other tests of this process."""
    if find_chromium() is None:
        skip_or_fail_in_ci("Chromium is not installed")
    with sync_playwright() as playwright, launch(playwright) as started:
        yield started


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, a dialog, or anything that a content policy had to block."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    opened, problems = context.new_page(), []
    opened.on("pageerror", problems.append)
    opened.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    opened.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
    yield opened
    assert problems == []
