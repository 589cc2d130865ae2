"""What a run spent, by the model that served it."""

from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._facts.facts import Usage
from lasthop._facts.spending import UNKNOWN_MODEL, Spend


def spend_of(usage: Usage | None) -> Spend:
    usage = usage or Usage()
    has_output = usage.output_tokens is not None or usage.thought_tokens is not None
    return Spend(
        requests=1,
        uncounted=int(usage.input_tokens is None or not has_output),
        unpriced=int(usage.cost_usd is None),
        input_tokens=usage.input_tokens or 0,
        output_tokens=(usage.output_tokens or 0) + (usage.thought_tokens or 0),
        cost_usd=usage.cost_usd or 0.0,
    )


def spend_by_model(trail: Trail) -> dict[str, Spend]:
    """A refused request spent nothing. Nor did one from a tape, though its model had a part in the run."""
    by_model: dict[str, Spend] = {}
    for request in trail.requests.values():
        if request.may_have_cost:
            ended = request.ended
            spend = by_model.setdefault((ended and ended.served_model) or UNKNOWN_MODEL, Spend())
            if not request.was_served:
                spend.add(spend_of(ended.usage if ended else None))
                spend.has_failed = request.failure is not None
    return by_model
