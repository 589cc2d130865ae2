"""A halt on its way through a job queue."""

import pickle

import pytest

import lasthop
from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import HALT_CAUSES
from lasthop._runtime.base.halts import guard_error

MAY_PASS = ("ledger_unavailable", "deadline_exceeded", "effect_in_flight")


@pytest.mark.parametrize("cause", sorted(HALT_CAUSES))
def test_it_keeps_its_cause_and_says_whether_to_retry(cause):
    halt = guard_error(lasthop.Halt, Failure.of("tool_execution", cause), "Details: with a colon.")
    halt.effect_id = "e1"
    pickled, from_json = pickle.loads(pickle.dumps(halt)), getattr(lasthop, type(halt).__qualname__)(*halt.args)
    for each in (halt, pickled, from_json):
        assert (each.cause, str(each), isinstance(each, lasthop.Halt)) == (cause, str(halt), True)
        assert isinstance(each, lasthop.FinalHalt) == (cause not in MAY_PASS)
    assert (type(halt).__name__, pickled.effect_id) == ("Halt", "e1")
