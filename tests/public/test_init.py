"""What `init` and the facade load, and when `init` replaces the recorder."""

import pytest

import lasthop
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process
from tests.support.processes import python


@pytest.mark.starts_processes
def test_init_loads_little_and_still_sees_a_library_that_is_imported_later():
    python(
        """
        import importlib.util, sys, lasthop
        lasthop.init()
        assert not {"msgspec", "sqlalchemy", "asyncio", "httpx"} & sys.modules.keys()
        assert importlib.util.find_spec("httpx").origin
        import httpx
        assert httpx.HTTPTransport.handle_request._is_lasthops
        assert type(httpx.__loader__) is type(httpx.__spec__.loader) is type(lasthop.__loader__)
        """
    )


def test_an_init_under_temporary_settings_ends_with_them(tmp_path):
    lasthop.init(f"sqlite:///{tmp_path}/own.db")
    with process.temporarily(Settings.load()):
        lasthop.init(f"sqlite:///{tmp_path}/passing.db")
    assert process.recorder().settings.url.path.endswith("own.db")


def test_an_init_that_changes_nothing_keeps_the_recorder():
    """A retry flushes only its own recorder before it reads how the attempt before ended."""
    before = process.recorder()
    lasthop.init()
    assert process.recorder() is before


@pytest.mark.starts_processes
def test_a_fork_waits_for_a_name_that_another_thread_is_loading():
    python(
        """
        import os, signal, sys, threading, time, lasthop
        lasthop.init()
        halfway = threading.Event()

        def linger(event, details):
            if event == "import" and details[0] == "lasthop._runtime.state.live_run" and not halfway.is_set():
                halfway.set()
                time.sleep(0.5)

        sys.addaudithook(linger)
        threading.Thread(target=lambda: lasthop.run).start()
        assert halfway.wait(30)
        if (child := os.fork()) == 0:
            signal.alarm(10)
            lasthop.run
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        """
    )
