import gc
import os
import secrets
import shutil
import time

import certifi
import pytest
from hypothesis import HealthCheck, settings

import lasthop
from lasthop._alerts import destinations, watch
from lasthop._public import agents
from lasthop._runtime import evaluation
from lasthop._runtime.base import containment
from lasthop._runtime.catalog.registry import declared_tools
from lasthop._runtime.errors import writers
from lasthop._runtime.errors.writers import error_writers
from lasthop._runtime.gate import admitting
from lasthop._runtime.journal import process
from lasthop._store.db.location import Location
from lasthop._store.schema import tables
from lasthop._store.store import Store
from lasthop.testing import Reply, ScriptedProvider
from tests.support import isolation
from tests.support.browser import find_chromium, launch
from tests.support.postgres import Postgres, find_binaries
from tests.support.processes import APPLICATIONS_LIBRARIES, Processes
from tests.support.service import outside_service
from tests.support.skipping import skip_or_fail_in_ci
from tests.support.stores import StoreUnderTest

collect_ignore = ["stacks"]  # they have environments of their own

isolation.isolate()
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "long", settings.get_profile("seeded"), derandomize=False, max_examples=int(os.environ.get("FUZZ", 1))
)
settings.load_profile("long" if "FUZZ" in os.environ else "seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Only the tests that need no PostgreSQL, browser or process.")


def pytest_generate_tests(metafunc):
    chosen = [mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")]
    if "store" in metafunc.fixturenames and "store" not in chosen:
        is_about_sql = metafunc.definition.get_closest_marker("sqlite_only") is None
        metafunc.parametrize("store", ["sqlite", "postgresql"] if is_about_sql else ["sqlite"], indirect=True)


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        slow = list(filter(_is_slow, items))
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]


@pytest.fixture(scope="module", autouse=True)
def _short_collections():
    """The frameworks that tests import would make each full collection stop every thread, as if the store hung."""
    gc.collect()
    gc.freeze()


def _is_slow(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return (
        parameters.get("store") == "postgresql"
        or not {"postgres", "browser", "processes"}.isdisjoint(item.fixturenames)
        or item.get_closest_marker("starts_processes") is not None
    )


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    """Each new SDK client reads the trusted certificates, and all of them take a tenth of a second."""
    path, end = tmp_path_factory.mktemp("trusted") / "one.pem", "-----END CERTIFICATE-----\n"
    path.write_text(certifi.contents().partition(end)[0] + end)
    return path


@pytest.fixture(autouse=True)
def _isolated(request, tmp_path, monkeypatch, one_certificate):
    """Each test has its own folder and recorder, and fails on a contained error or an attempt to leave loopback."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    if request.node.get_closest_marker("package") is None:
        monkeypatch.setenv("SSL_CERT_FILE", str(one_certificate))
    for declared in ("_named", "_patterns", "_hinted"):
        monkeypatch.setattr(declared_tools, declared, {})
    containment.warn_once.cache_clear()
    yield
    evaluation.evaluators.clear()
    agents.declared.clear()
    destinations.callbacks.clear()
    _close_recorders()
    errors, hosts = list(containment.contained_errors), list(isolation.refused_hosts)
    containment.contained_errors.clear()
    isolation.refused_hosts.clear()
    if errors:
        raise ExceptionGroup("Lasthop contained internal errors", errors)
    assert not hosts


def _close_recorders():
    watch.stop(30)
    for recorder in process.recorders():
        recorder.close(deadline=time.monotonic() + 5)
        if recorder.connector.store is not None:
            recorder.connector.store.close()
    for writer in error_writers():
        writer.close()
        if writer.connector.store is not None:
            writer.connector.store.close()
    writers._error_writers.clear()
    process._recorder = process._chosen = None
    process._all_recorders.clear()


@pytest.fixture(scope="session")
def postgres():
    binaries = find_binaries()
    if binaries is None:
        skip_or_fail_in_ci("PostgreSQL is not installed")
    server = Postgres(binaries)
    server.start()
    yield server
    server.destroy()


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template") / ".lasthop"
    Store(Location.from_url(f"sqlite:///{folder}/lasthop.db")).close()
    return folder


@pytest.fixture(scope="session")
def postgres_template(postgres):
    url = postgres.new_database()
    Store(Location.from_url(url)).close()
    return url


@pytest.fixture
def store(request, tmp_path, monkeypatch):
    """An empty store of each kind. This process and those that it starts record into it.

    It is a copy of a migrated one, unless the test is marked `unmade_store`.
    """
    is_copy = request.node.get_closest_marker("unmade_store") is None
    server = request.getfixturevalue("postgres") if request.param == "postgresql" else None
    if server:
        url = server.new_database(like=request.getfixturevalue("postgres_template") if is_copy else None)
    else:
        url = f"sqlite:///{tmp_path}/.lasthop/lasthop.db"
        if is_copy:
            shutil.copytree(request.getfixturevalue("sqlite_template"), tmp_path / ".lasthop")
    under_test = StoreUnderTest(url)
    if is_copy:
        under_test.sql(f"UPDATE {tables.settings.name} SET value = '{secrets.token_hex(32)}' WHERE name = 'secret'")
    monkeypatch.setenv("LASTHOP_URL", url)
    lasthop.init()
    yield under_test
    _close_recorders()
    if server:
        server.drop_database(url)


@pytest.fixture
def provider():
    with ScriptedProvider([Reply("Done.")]) as scripted:
        yield scripted


@pytest.fixture
def service():
    with outside_service() as started:
        yield started


@pytest.fixture
def processes(_isolated):
    started = Processes(APPLICATIONS_LIBRARIES)
    yield started
    started.close()


@pytest.fixture
def short_catch_up(monkeypatch):
    """Hurries the wait that comes before the gate halts a write."""
    monkeypatch.setattr(admitting, "CATCH_UP_S", 0.05)


@pytest.fixture
def browser():
    """One for each test: while Playwright runs, its event loop would disturb other tests of this process."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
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
