import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

import lasthop
import lasthop.web
from tests.support.servers import ADMIN_TOKEN, bearer, serving

PREFIX = "/ops/lasthop"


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
