"""Each fast path gives what the slow one beside it gives."""

import asyncio
import gc
import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

import lasthop
from lasthop._facts.records import RunHeader
from lasthop._rules.history import HistoryReader
from lasthop._runtime.tape.writer import TapeWriter
from lasthop._wire.request import Api, ModelRequest
from lasthop._wire.splitter import Splitter, split_request
from tests.support.traces import calls, result

MESSAGES = st.sampled_from(
    [
        *(
            {"role": role, "content": text}
            for role in ("user", "assistant", "system")
            for text in ("A", "]", "Steps removed")
        ),
        *(calls((id, "search", {"q": id})) for id in "12"),
        *(result(id, "[]") for id in "12"),
    ]
)


@st.composite
def requests(draw):
    """Each mostly adds to the one before, as an agent's do."""
    messages, bodies, indent = [], [], draw(st.sampled_from([None, 1]))
    for _ in range(draw(st.integers(1, 6))):
        kept = len(messages) if draw(st.integers(0, 3)) else draw(st.integers(0, len(messages)))
        messages = messages[:kept] + draw(st.lists(MESSAGES, max_size=3))
        before, after = (draw(st.sampled_from([{}, {}, {}, {"system": "S"}, {"metadata": messages}])) for _ in range(2))
        bodies.append(json.dumps({**before, "messages": messages, **after}, indent=indent).encode())
    return bodies


@given(requests())
def test_a_request_reads_the_same_after_others_as_alone(bodies):
    splitter, tape_writer = Splitter(), TapeWriter(RunHeader(*"abcde", 0, "guard", 1, tape_days=1))
    onward, afresh = (HistoryReader(lambda tool, plain: f"{tool}{plain}") for _ in range(2))
    before = []
    for body in bodies:
        conversation, known = splitter.split(body)
        assert conversation == split_request(body)
        assert conversation.messages[:known] == before[:known]
        before = conversation.messages
        readings = onward.read(conversation, known), afresh.read(conversation)
        assert readings[0] == readings[1]
        for history, reading in zip((onward, afresh), readings, strict=True):
            history.replied(reading, 0, [], "A")
        alone = TapeWriter(RunHeader(*"abcde", 0, "guard", 1)).question(ModelRequest(Api.OPENAI_CHAT), body)
        assert tape_writer.question(ModelRequest(Api.OPENAI_CHAT), body)[:4] == alone[:4]


def test_a_read_keeps_what_it_was_given_and_gave_though_the_caller_changes_them():
    @lasthop.tool(effect="read")
    def find(names: list, /, limit=2, *, kind="a") -> dict:
        return {"found": [*names]}

    with lasthop.run("search") as run:
        for _ in range(3):
            names = ["Acme"]
            find(names, kind="a")["found"].append(object())
            names.clear()
            with pytest.raises(TypeError):
                find(names, 1, limit=2)
    verdict = lasthop.why(run.id)
    assert ([finding.code for finding in verdict.findings], verdict.tape) == (["tool_loop"], "complete")
    with lasthop.replay(run.id):
        assert [find(["Acme"], 2) for _ in range(3)] == [{"found": ["Acme"]}] * 3


@pytest.mark.parametrize("flag", ["isError", "is_error"])
def test_a_write_that_flags_an_error_has_failed_also_after_one_that_did_not(flag):
    @lasthop.tool(effect="write")
    def create_bill(vendor: str) -> dict:
        text = "Drafted." if vendor == "Acme" else "No such vendor."
        return {"content": [{"type": "text", "text": text}], flag: vendor != "Acme"}

    with lasthop.run("billing", task="bills") as run:
        create_bill("Acme")
        create_bill("Birch")
    assert [effect.status for effect in lasthop.why(run.id).side_effects] == ["done", "failed"]


def test_no_msgspec_is_allowed_whose_decoding_errors_are_not_value_errors():
    """The shortcuts try a decoder and catch `ValueError`. Before 0.21 the error would reach the caller."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    (needed,) = (each for each in map(Requirement, project["dependencies"]) if each.name == "msgspec")
    assert not list(needed.specifier.filter(["0.19.0", "0.20.0"]))


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_a_read_whose_coroutine_is_dropped_is_no_longer_under_way():
    """Or a write that has to halt would first wait for it."""

    @lasthop.tool(effect="read")
    def find():
        return asyncio.sleep(0)

    with lasthop.run("search") as run:
        pending = find()
        assert run._live.attempt.gate.busy
        pending.close()
        del pending
        gc.collect()
        assert not run._live.attempt.gate.busy
