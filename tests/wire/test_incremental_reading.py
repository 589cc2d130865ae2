"""A request is read onward from the one before it, with the same result as from its start."""

import json
import tomllib

import msgspec
from hypothesis import example, given, strategies as st
from packaging.requirements import Requirement

from lasthop._facts.records import RunHeader
from lasthop._rules.history import HistoryReader
from lasthop._runtime.tape.writer import TapeWriter
from lasthop._wire.request import Api, ModelRequest
from lasthop._wire.splitter import Splitter, split_request
from tests.support.samples import ROOT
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


def with_a_lookalike_that_grows():
    """Another list stands before the messages, and differs from them only at its end."""
    lookalike, messages = ([{"role": "user", "content": "A long text. " * 30 + end}] for end in "AB")
    return [msgspec.json.encode({"metadata": lookalike * times, "messages": messages}) for times in (1, 2)]


@given(requests())
@example(with_a_lookalike_that_grows())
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


def test_no_msgspec_is_allowed_whose_decoding_errors_are_not_value_errors():
    """The readers try a decoder and catch `ValueError`. Before 0.21 the error would reach the caller."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (needed,) = (each for each in map(Requirement, project["dependencies"]) if each.name == "msgspec")
    assert not list(needed.specifier.filter(["0.19.0", "0.20.0"]))
