"""Strategies that damage a real document a little, since wholly random input gets past no parser's first check."""

import copy

from hypothesis import strategies as st

ODD_TEXTS = (
    *("", " ", "\x00", "\ud800", "{", "[]", "{}", '"', '{"a":', "[{", "{'a'", "null", "NaN", "-1", "²", "9" * 5000),
    *("tool", "assistant", "chat", "execute_tool", "invoke_agent", "length", "tool_calls", "ERROR", "429", "[" * 3000),
    *('"\\ud800"', '{"error": "\\ud800"}', '[{"type": "tool_result"}]', "0001-01-01T00:00:00+23:59", "http://["),
)
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.sampled_from([0, 2, -1, 429, 2**63, 10**400, 1e308, 0.5, float("inf"), float("nan")])
    | st.sampled_from(ODD_TEXTS)
    | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["role", "type", "content", "message", "function", "values", "id"]), inner)
    ),
    max_leaves=5,
)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@st.composite
def mutated(draw, document):
    """With a few of its values replaced, by odd ones or by others of its own."""
    document = copy.deepcopy(document)
    places = list(_places(document))
    for _ in range(draw(st.integers(1, 4))):
        (holder, key), (other, other_key) = (places[draw(st.integers(0, len(places) - 1))] for _ in range(2))
        holder[key] = draw(JSON) if draw(st.integers(0, 3)) else copy.deepcopy(other[other_key])
    return document


@st.composite
def damaged(draw, data, pieces):
    """With a few stretches of its bytes replaced."""
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(data)))
        data = data[:start] + draw(st.sampled_from(pieces)) + data[start + draw(st.sampled_from([0, 1, 2, 40])) :]
    return data
