"""What the release fixture's writer and its test share."""

from pathlib import Path

import msgspec

from lasthop._facts.error_records import ErrorFilter
from lasthop._facts.records import EffectFilter
from lasthop._facts.wakes import WakeFilter
from lasthop._operations import access
from lasthop._runtime.errors.api import open_error_store
from tests.support.agents import plain_openai
from tests.support.traces import RATE_LIMIT, billing_trace
from tests.support.verdicts import verdicts

RELEASES = Path(__file__).parents[1] / "data" / "releases"
API_TOKEN = "an-api-token"
FOREVER = dict.fromkeys(("tape_days", "keep_days", "errors_days"), 36_500)


def ask(provider, billing):
    return plain_openai(provider, [billing.create_bill], "Bill Acme.", "sync")


def late_trace():
    """Its root is left for a later release to receive."""
    trace = billing_trace(RATE_LIMIT)
    trace.id = "ab" * 16
    for number, span in enumerate(trace.spans, 1):
        span |= {"traceId": trace.id, "spanId": f"{number:016x}", "parentSpanId": f"{1:016x}" if number > 1 else ""}
    return trace


def snapshot():
    store = access.open_store()
    return msgspec.to_builtins(
        {
            "runs": verdicts(),
            "writes": [[effect.id, effect.status, effect.label] for effect, _ in store.ledger.find(EffectFilter())],
            "wakes": [
                [wake.id, wake.reason]
                for wake in store.wakes.find(WakeFilter(is_pending=True), None, 10, oldest_first=False)
            ],
            "errors": [[record.id, record.message] for record in open_error_store().records(ErrorFilter())],
            "pins": store.pins.of("session:chat", 10),
            "decisions": [
                [effect.decision, effect.past_decisions]
                for effect, _ in store.ledger.find(EffectFilter())
                if effect.decision
            ],
            "events": [[event.id, event.type] for _, event in store.events.after(0, (), None, 10)],
            "api_token": store.people.account_of_token(API_TOKEN),
            "tokens": store.rollups.costs(0, None).total.input_tokens,
        }
    )
