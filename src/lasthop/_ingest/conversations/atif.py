"""The Agent Trajectory Interchange Format, versions 1.0 to 1.8. It has no field for how a run ended."""

import hashlib

from lasthop._facts.traces import ATIF
from lasthop._ingest.digests import canonical
from lasthop._ingest.known_parts import unread_parts
from lasthop._ingest.spans import Broken
from lasthop._ingest.transcript import (
    Delegated,
    LoggedReply,
    LoggedResult,
    LoggedStep,
    Prompt,
    Transcript,
    call_of,
    chat_usage,
    result_of,
    tags_in,
)
from lasthop._wire.values import Json, fields, objects, text


def is_marked(record: Json) -> bool:
    return text(record.get("schema_version")).startswith("ATIF-")


def transcript_of(trajectory: Json) -> Transcript | Broken:
    if not trajectory["schema_version"].startswith("ATIF-v1"):
        return Broken("this version of ATIF is not known; versions 1.x are")
    if not objects(trajectory.get("steps")):
        return Broken("this ATIF trajectory has no `steps`")
    into = Transcript(ATIF, hashlib.sha256(canonical(trajectory)).hexdigest()[:32])
    into.agent, into.tags = fields(trajectory.get("agent")).get("name"), tags_in(trajectory)
    into.is_partial = any(step.get("is_copied_context") for step in objects(trajectory["steps"]))
    into.steps = _steps_of(trajectory, into)
    return into


def _steps_of(trajectory: Json, into: Transcript) -> list[LoggedStep]:
    into.is_partial |= bool(trajectory.get("continued_trajectory_ref"))
    embedded = into.objects_in(trajectory.get("subagent_trajectories"), "subagent_trajectories")
    unplaced = dict(enumerate(embedded))
    places = {text(each.get("trajectory_id")): place for place, each in unplaced.items()}
    steps: list[LoggedStep] = []
    reply: LoggedReply | None = None
    for step in into.objects_in(trajectory.get("steps"), "steps"):
        if step.get("is_copied_context"):  # it happened in another trajectory
            continue
        into.unread.update(unread_parts(step.get("message")))
        calls = into.objects_in(step.get("tool_calls"), "tool_calls")
        results = into.objects_in(fields(step.get("observation")).get("results"), "results")
        if step.get("source") == "agent":
            if reply is None or step.get("llm_call_count") != 0:
                steps.append(reply := _reply(step, fields(trajectory.get("agent"))))
            reply.calls += [call_of(c.get("tool_call_id"), c.get("function_name"), c.get("arguments")) for c in calls]
            into.is_partial |= bool(results) and not calls  # an action that is no tool call
        elif step.get("source") in ("user", "system") and not calls:
            steps += [Prompt()] if step["source"] == "user" else []
        else:
            into.skip(step.get("source"))
        for reference in (each for result in results for each in objects(result.get("subagent_trajectory_ref"))):
            place = places.get(text(reference.get("trajectory_id")) or "?")
            into.is_partial |= place is None
            if place is not None and place in unplaced:
                steps.append(Delegated(_steps_of(unplaced.pop(place), into)))
        steps += _results_of(calls, results)
    return steps + [Delegated(_steps_of(each, into)) for each in unplaced.values()]


def _reply(step: Json, agent: Json) -> LoggedReply:
    metrics = fields(step.get("metrics"))
    usage = chat_usage(
        metrics.get("prompt_tokens"),
        metrics.get("completion_tokens"),
        metrics.get("cached_tokens"),
        fields(metrics.get("extra")).get("cache_creation_input_tokens"),
        metrics.get("cost_usd"),
    )
    return LoggedReply(step.get("model_name") or agent.get("model_name"), text=text(step.get("message")), usage=usage)


def _results_of(calls: list[Json], results: list[Json]) -> list[LoggedResult]:
    paired = [(result["source_call_id"], result) for result in results if result.get("source_call_id")]
    answered = [call_id for call_id, _ in paired]
    waiting = [call.get("tool_call_id") for call in calls if call.get("tool_call_id") not in answered]
    unnamed = [result for result in results if not result.get("source_call_id")]
    # A terminal gives one output for a batch of commands.
    paired += zip(waiting, unnamed * len(waiting) if len(unnamed) == 1 else unnamed, strict=False)
    return [result_of(call_id, result.get("content"), is_error=_is_flagged(result)) for call_id, result in paired]


def _is_flagged(result: Json) -> bool:
    """The format has no flag for an error, so its writers put one into `extra`."""
    extra = fields(result.get("extra"))
    return True in (extra.get("is_error"), extra.get("tool_result_is_error"))
