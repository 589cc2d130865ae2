"""Real clients and gateways that are killed, stopped, and raced."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import lasthop
from lasthop.testing import Reply
from tests.support.gateways import RemoteRun, gateway_in_a_thread, gateway_process, statuses_in, upstreams_of
from tests.support.node import Driver, bills, driver_command
from tests.support.processes import eventually, hear, send
from tests.support.streams import events_of, opened, pausing

pytestmark = pytest.mark.sqlite_only
# For each point: the bills that exist by then, and how the write reads if its client says no more.
POINTS = {
    "asking": ([], []),
    "told to run": ([], ["in_doubt"]),
    "written": (["Acme"], ["in_doubt"]),
    "reported": (["Acme"], ["done"]),
}


def latest():
    return lasthop.session("chat").status()


def statuses():
    return [each.status for each in latest().side_effects if each.status != "refused"]


def paused_at(point, processes, gateway, provider):
    client = Driver(processes.start(driver_command()), gateway, provider)
    client.order("one write", waitsAt=point, patience=60)
    assert hear(client.process) == point
    return client


def check_the_retry(point, retry):
    made, written = POINTS[point]
    assert (bills(), statuses()) == (made, written)
    answer = retry("one write")
    if written == ["in_doubt"]:
        assert (answer["code"], bills()) == ("effect_in_doubt", made)
        assert [each.summary for each in lasthop.session("chat").notice().in_doubt] == ["Draft bill for Acme"]
    else:
        assert (answer["result"]["bill"], bills(), latest().state) == (1, ["Acme"], "finished")


@pytest.mark.parametrize("point", POINTS)
def test_a_client_that_is_killed_repeats_nothing_and_its_doubt_is_reported(store, processes, provider, point):
    lasthop.init(lost_after=2)
    with gateway_in_a_thread(upstreams_of(provider)) as gateway:
        paused_at(point, processes, gateway, provider).process.kill()
        eventually(lambda: latest().state == "lost")
        check_the_retry(point, Driver(processes.start(driver_command()), gateway, provider))


@pytest.mark.parametrize("point", POINTS)
def test_a_gateway_that_is_killed_repeats_nothing_and_its_clients_word_ends_the_doubt(
    store, processes, provider, point
):
    gateway = gateway_process(processes, provider, env={"LASTHOP_LOST_AFTER": "2"})
    client = paused_at(point, processes, gateway.url, provider)
    eventually(latest)
    gateway.kill()
    eventually(lambda: latest().state == "lost")
    assert (bills(), statuses()) == POINTS[point]

    send(client.process, "go on")
    gateway.start()
    hear(client.process)
    assert (bills(), statuses()) == (([], []) if point == "asking" else (["Acme"], ["done"]))
    assert (client("one write")["result"]["bill"], bills(), latest().state) == (1, ["Acme"], "finished")


def test_a_write_does_not_run_while_the_gateway_is_away(store, processes, provider):
    with gateway_in_a_thread(upstreams_of(provider)) as gateway:
        client = Driver(processes.start(driver_command()), gateway, provider)
        client.order("one write", waitsAt="asking", patience=0.2)
        hear(client.process)
    send(client.process, "go on")
    assert (hear(client.process)["code"], bills()) == ("ledger_unavailable", [])


def test_a_gateway_that_dies_between_the_intent_and_its_answer_leaves_no_doubt(store, processes, provider):
    dying = """
        import os, sys
        from lasthop._cli import main
        from lasthop._gateway.calls import ClientCall
        if not os.path.exists("has died"):
            ClientCall._have_it_run = lambda self: (open("has died", "w"), os._exit(9))
        main()
    """
    gateway = gateway_process(processes, provider, script=dying)
    client = Driver(processes.start(driver_command()), gateway.url, provider)
    client.order("one write", patience=60)
    assert (gateway.process.wait(), statuses()) == (9, ["in_flight"])
    gateway.start()
    assert (hear(client.process)["code"], bills(), statuses()) == ("process_lost", [], ["failed"])
    assert (client("one write")["result"]["bill"], bills()) == (1, ["Acme"])


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_two_gateways_race_on_one_task_and_write_once(store, processes, provider):
    with ThreadPoolExecutor(8) as pool:
        urls = [each.url for each in pool.map(lambda _: gateway_process(processes, provider), range(2))]
        for task in range(10):
            made, together = [], threading.Barrier(8)

            def attempt(url, task=task, made=made, together=together):
                run = RemoteRun(url, task=task)
                together.wait()
                return run.write(made)["result"], run.end()["state"]

            assert (list(pool.map(attempt, urls * 4)), made) == ([({"bill": 1}, "finished")] * 8, ["Acme"])

    run = RemoteRun(urls[0])
    told, run.url = run.ask(), urls[1]
    assert run.ask()["cause"] == run.chat().json()["error"]["code"] == "process_lost"
    run.tell(told, result=1)
    assert statuses_in(run.end()) == ["done"]


def test_sigterm_lets_a_stream_and_its_run_end_and_opens_no_other(store, processes, provider):
    events, may_end = events_of("chat", Reply("A long answer.")), threading.Event()
    provider.play([pausing(events[:2], may_end, events[2:])])
    gateway = gateway_process(processes, provider)
    run, idle = RemoteRun(gateway.url), RemoteRun(gateway.url, task="other")
    with opened(run, "chat") as response:
        gateway.process.terminate()
        eventually(lambda: httpx.get(f"{gateway.url}/healthz").status_code == 503)
        with pytest.raises(AssertionError, match="shutting_down"):
            RemoteRun(gateway.url)
        may_end.set()
        assert response.read() == b"".join(events)
    assert gateway.process.wait(20) == 0
    assert (lasthop.why(run.id).usage.output_tokens, lasthop.why(idle.id).state) == (20, "running")
