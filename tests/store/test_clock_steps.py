"""The store's clock may be set back."""

import time

import pytest

import lasthop
from tests.support.processes import eventually, python

AN_HOUR_AHEAD = "UPDATE lasthop_runs SET heartbeat_at = heartbeat_at + 3600"


@pytest.mark.starts_processes
def test_a_killed_run_is_lost_though_its_last_heartbeat_is_dated_ahead(store):
    killed = """
        import os, lasthop
        with lasthop.run("app") as run:
            print(run.id, run.number, flush=True)
            os.kill(os.getpid(), 9)
    """
    run_id = python(killed, status=-9).stdout.split()[0]
    store.sql(AN_HOUR_AHEAD)
    assert lasthop.why(run_id).state == "lost"


def test_a_live_run_is_running_again_from_its_next_heartbeat(store):
    with lasthop.run("app") as run:
        assert lasthop.flush()
        store.sql(AN_HOUR_AHEAD)
        eventually(lambda: store.sql("SELECT heartbeat_at FROM lasthop_runs")[0][0] <= time.time())
        assert lasthop.why(run.id).state == "running"
