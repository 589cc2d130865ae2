"""When events become alerts, with the real waits and a clock of the test's own."""

import msgspec
import pytest
from hypothesis import given, strategies as st

from lasthop._facts.operators.events import FeedEvent, Gathering
from lasthop._rules.storms import alerts_from

START = 1_800_000_000


@pytest.fixture(autouse=True)
def _hurried():
    """Not here."""


def played(events, seconds):
    """`events` are each a second, a type and an agent. Gives the alerts, each after its second."""
    gatherings, sent = {}, []
    for second in range(seconds):
        new = [
            FeedEvent(f"evt_{place}", kind, START + at, {"agent": agent, "cause": "overloaded", "task": place}, "/")
            for place, (at, kind, agent) in enumerate(events)
            if at == second
        ]
        sent += [(second, alert) for alert in alerts_from(gatherings, new, START + second)]
        gatherings = msgspec.json.decode(msgspec.json.encode(gatherings), type=dict[str, Gathering])
    assert gatherings == {}
    return sent


def test_a_few_events_are_sent_one_by_one_within_seconds():
    sent = played([(0, "run.stopped", "a"), (30, "run.stopped", "a"), (30, "run.stopped", "b")], 400)
    assert [(second, alert.id) for second, alert in sent] == [(2, "evt_0"), (32, "evt_1"), (32, "evt_2")]


def test_a_storm_is_one_alert_with_a_count_and_what_its_events_share():
    ((second, alert),) = played([(number // 10, "run.stopped", "a") for number in range(200)], 400)
    assert (second, alert.type, alert.data) == (29, "run.stopped", {"agent": "a", "cause": "overloaded", "count": 200})


def test_a_storm_that_goes_on_is_told_every_five_minutes_and_holds_no_other_alert_up():
    storm = [(second, "run.stopped", "a") for second in range(700)]
    sent = played([*storm, (100, "decision.needed", "a"), *[(200, "decision.made", "a")] * 9], 1400)
    assert [second for second, alert in sent if alert.type == "run.stopped"] == [60, 360, 660, 960]
    assert [second for second, alert in sent if alert.type != "run.stopped"] == [102, *[200] * 9]


@given(st.lists(st.tuples(st.integers(0, 400), st.just("run.lost"), st.sampled_from("ab")), max_size=40))
def test_every_event_is_in_exactly_one_alert(events):
    alerts = [alert for _, alert in played(events, 1100)]
    assert sum(alert.data.get("count", 1) for alert in alerts) == len(events)
    assert len({alert.id for alert in alerts}) == len(alerts)
