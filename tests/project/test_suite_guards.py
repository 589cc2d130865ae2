"""The suite's own guards can fail."""

import pytest

from tests.support import isolation


@pytest.mark.parametrize(
    ("event", "arguments"),
    [("socket.connect", (None, ("192.0.2.1", 443))), ("socket.getaddrinfo", ("example.invalid", 443))],
)
def test_the_audit_hook_refuses_other_hosts(event, arguments):
    """The hook is called directly, so that no socket is opened even if it is broken."""
    with pytest.raises(PermissionError):
        isolation.refuse_other_hosts(event, arguments)
    assert isolation.refused_hosts.pop()
