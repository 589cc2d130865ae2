"""LangSmith's runs, as its SDK and its API give them: side by side, or each inside its parent."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from lasthop._ingest.messages import said_in
from lasthop._ingest.spans import SPAN_ID, TRACE_ID, Broken, TraceSpan, decimal_in, derived_id, or_broken, seconds_at
from lasthop._wire.values import Json, fields, objects, text

_KINDS = ("llm", "tool", "chain", "retriever", "embedding", "prompt", "parser")
_UUID_LENGTH = 36
_THREADS = ("thread_id", "session_id", "conversation_id")
"""In the metadata. A run's own `session_id` is its project's."""
_REPR = re.compile(r"""([A-Z]\w*)\(("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\)""")


def is_run(record: Json) -> bool:
    return "run_type" in record and not record.keys().isdisjoint(("start_time", "dotted_order", "trace_id"))


def spans_in(record: Json) -> Iterator[TraceSpan | Broken]:
    waiting: list[tuple[object, Json]] = [(record, {})]
    while waiting:
        given, inherited = waiting.pop()
        run = inherited | {key: value for key, value in fields(given).items() if value is not None}
        # The order lists each run from the root down, as its start and its id.
        path = [each[-_UUID_LENGTH:] for each in text(run.get("dotted_order")).split(".") if each]
        parent = text(run.get("parent_run_id")) or "".join(path[-2:-1])
        trace_id = text(run.get("trace_id")) or "".join(path[:1]) or ("" if parent else text(run.get("id")))
        yield or_broken(_span, run, trace_id, parent)
        children = run.get("child_runs") or []
        place = {"trace_id": trace_id, "parent_run_id": run.get("id")}
        waiting += [(child, place) for child in (children if type(children) is list else [None])]


def _span(run: Json, trace_id: str, parent: str) -> TraceSpan:
    if not (trace_id and text(run.get("id"))):
        raise Broken("a LangSmith run has no `id`, or no `trace_id`")
    kind, outputs = run.get("run_type"), fields(run.get("outputs"))
    metadata = fields(fields(run.get("extra")).get("metadata"))
    attributes = {
        "langsmith.span.kind": kind,
        "session.id": next(filter(None, map(metadata.get, _THREADS)), None),
        **(_of_model_call(run, metadata) if kind == "llm" else _of_tool_call(run) if kind == "tool" else {}),
    }
    error = _error_in(text(run.get("error"))) or ("" if run.get("status") == "error" else None)
    if not parent and outputs.get("__interrupt__"):  # such a graph returns as if it had finished
        error = error or "GraphInterrupt"
    return TraceSpan(
        trace_id=derived_id(trace_id, TRACE_ID),
        id=derived_id(run["id"], SPAN_ID),
        parent=derived_id(parent, SPAN_ID) if parent else None,
        name=text(run.get("name")),
        start=seconds_at(run.get("start_time")),
        end=seconds_at(run.get("end_time")),
        attributes={name: value for name, value in attributes.items() if value is not None},
        error=error,
        history=_latest_answer(outputs) if kind == "chain" and not parent else [],
        unread=[] if kind in _KINDS else [kind],
    )


def _of_model_call(run: Json, metadata: Json) -> Json:
    outputs = fields(run.get("outputs"))
    parameters = fields(fields(run.get("extra")).get("invocation_params"))
    generation = next(iter(objects(_first(outputs.get("generations")))), {})
    message = fields(generation.get("message"))
    message = fields(message.get("kwargs")) or message
    usage = fields(message.get("usage_metadata") or outputs.get("usage_metadata") or metadata.get("usage_metadata"))
    cached = fields(usage.get("input_token_details") or run.get("prompt_token_details"))
    return {
        "input.value": run.get("inputs"),
        "output.value": fields(outputs.get("output")) or outputs,
        "gen_ai.provider.name": metadata.get("ls_provider"),
        "gen_ai.request.model": metadata.get("ls_model_name") or parameters.get("model"),
        "gen_ai.response.model": fields(message.get("response_metadata")).get("model_name") or outputs.get("model"),
        "gen_ai.response.finish_reason": fields(generation.get("generation_info")).get("finish_reason"),
        "llm.token_count.prompt": usage.get("input_tokens") or run.get("prompt_tokens"),
        "llm.token_count.completion": usage.get("output_tokens") or run.get("completion_tokens"),
        "llm.token_count.prompt_details.cache_read": cached.get("cache_read"),
        "llm.token_count.prompt_details.cache_write": cached.get("cache_creation"),
        "llm.cost.total": decimal_in(run.get("total_cost")),
        "langsmith.usage": {"usage_metadata": usage, "response_metadata": message.get("response_metadata") or outputs},
    }


def _first(generations: object) -> object:
    """They are listed for each prompt of a batch."""
    return generations[0] if type(generations) is list and generations and type(generations[0]) is list else generations


def _of_tool_call(run: Json) -> Json:
    inputs, outputs = fields(run.get("inputs")), fields(run.get("outputs"))
    arguments: object = inputs or None  # hidden inputs are empty, and are not therefore equal
    if inputs.keys() == {"input"} and text(inputs["input"]).startswith("{'"):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            arguments = _as_json(ast.literal_eval(inputs["input"][:10_000]))
    return {
        "tool.name": run.get("name"),
        "tool_call.id": fields(run.get("extra")).get("tool_call_id"),
        "input.value": arguments,
        "output.value": outputs["output"] if outputs.keys() == {"output"} else outputs or None,
    }


def _as_json(arguments: object) -> object:
    """Raises `TypeError` for what only Python has."""
    return json.loads(json.dumps(arguments))


def _error_in(error: str) -> str:
    """It is the exception's `repr`, and then its traceback."""
    if found := _REPR.match(error[:8000]):
        with suppress(ValueError, SyntaxError):
            return f"{found[1]}: {ast.literal_eval(found[2])}{error[found.end() :]}"
    return error


def _latest_answer(outputs: Json) -> list[Json]:
    """A graph's state also holds the thread's earlier runs."""
    messages = objects(outputs.get("messages"))
    for place in reversed(range(len(messages))):
        if (said := said_in(messages[place])).text and not (said.is_assistants or said.results):
            return messages[place:]
    return messages
