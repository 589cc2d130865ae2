"""JSON that would take many times its size in memory is not parsed."""

import json

import pytest

from lasthop._wire.values import TooComplex, parse


@pytest.mark.parametrize("as_given", [str, str.encode, lambda text: bytearray(text.encode())])
@pytest.mark.parametrize(("item", "most"), [(0, 400_000), ([], 200_000), ({}, 200_000)])
def test_a_document_with_too_many_values_is_refused(item, most, as_given):
    assert len(parse(as_given(json.dumps([item] * most)))) == most
    with pytest.raises(TooComplex):
        parse(as_given(json.dumps([item] * (most + 1))))
