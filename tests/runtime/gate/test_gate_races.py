"""Eight processes start the same task at the same moment, as after a double click or a redelivered message."""

import threading
from collections import Counter

import pytest

import lasthop
from lasthop.testing import Call
from tests.support.billing import model
from tests.support.outside import Outside
from tests.support.processes import IMPORTABLE, hear, send

pytestmark = pytest.mark.unmade_store

RACERS = 8

# Starting a process costs more than a race, so each runs many.
RACER = f"""{IMPORTABLE}
import lasthop
from tests.support.outside import Biller, in_threads
from tests.support.processes import hear, tell

lasthop.init()
with lasthop.run("warm-up"):
    lasthop.tool(effect="write", name="warm_up")(lambda: None)()
tell("ready")
while race := hear():
    biller = Biller(race["outside"], repeatable=race["repeatable"])
    try:
        with lasthop.run("billing", session="chat", task=race["task"]) as run:
            if race["provider"]:
                bills = biller.follow(race["provider"])
            else:
                bills = [bill for vendors in race["turns"] for bill in in_threads(biller.bill, vendors)]
    except lasthop.Halt as halt:
        bills = str(halt)
    lasthop.flush()
    tell([run.id, bills])
"""

PLANS = {
    "sequential": [["Acme"], ["Birch"], ["Cedar"], ["Dale"]],
    "parallel": [["Acme", "Birch", "Cedar"], ["Dale", "Elm"]],
    "repeatable": [["Acme"], ["Acme"], ["Acme", "Acme", "Birch"]],
}


def start_racers(processes):
    racers = [processes.python(RACER) for _ in range(RACERS)]
    assert [hear(racer) for racer in racers] == ["ready"] * RACERS
    return racers


def race(racers, task, outside, turns, provider=None, repeatable=False):
    """Each racer's verdict, and its bills or else its halt."""
    order = {"outside": outside.url, "provider": provider and provider.url, "repeatable": repeatable}
    for racer in racers:
        send(racer, {"task": task, "turns": turns, **order})
    endings = [hear(racer) for racer in racers]
    return [lasthop.why(run_id) for run_id, _ in endings], [bills for _, bills in endings]


def check_each_write_is_made_once(racers, name, provider):
    turns, task = PLANS[name], f"{name}, {'by a model' if provider else 'from plain code'}"
    if provider:
        provider.play(model(*([Call("create_bill", {"vendor": vendor}) for vendor in turn] for turn in turns)))
    with Outside() as outside:
        verdicts, results = race(racers, task, outside, turns, provider, repeatable=name == "repeatable")

    wanted = [vendor for turn in turns for vendor in turn]
    assert [halt for halt in results if isinstance(halt, str)] == [], task
    assert Counter(outside.called_for) == Counter(wanted), task
    for bills in results:
        assert [bill["vendor"] for bill in bills] == wanted, task
        assert sorted((bill["bill"], bill["vendor"]) for bill in bills) == list(enumerate(outside.bills, 1)), task
    for verdict in verdicts:
        assert (verdict.state, verdict.findings) == ("finished", []), task
        assert [effect.status for effect in verdict.side_effects] == ["done"] * len(wanted), task
    assert sorted(verdict.attempt for verdict in verdicts) == list(range(1, RACERS + 1)), task


def check_only_one_of_eight_choices_is_written(racers, provider):
    """No model answers before all have asked, so that none of them is served another's turn."""
    everyone = threading.Barrier(RACERS, timeout=60)

    def each_its_own(request):
        vendor = f"Vendor {everyone.wait()}" if len(request.json["messages"]) == 1 else None
        return model([Call("create_bill", {"vendor": vendor})])(request)

    provider.play(each_its_own)
    with Outside() as outside:
        verdicts, _ = race(racers, "diverging", outside, [], provider)
    assert len(outside.calls) == 1
    assert Counter(verdict.cause for verdict in verdicts) == {None: 1, "retry_diverged": RACERS - 1}


def test_eight_racing_processes_make_each_write_once_and_only_those_that_diverge_are_halted(store, provider, processes):
    racers = start_racers(processes)
    for name in PLANS:
        for decider in (None, provider):
            check_each_write_is_made_once(racers, name, decider)
    check_only_one_of_eight_choices_is_written(racers, provider)
