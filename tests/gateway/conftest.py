import pytest

from tests.support.gateways import gateway_in_a_thread, upstreams_of


@pytest.fixture
def gateway(provider, request):
    if "store" in request.fixturenames:
        request.getfixturevalue("store")
    with gateway_in_a_thread(upstreams_of(provider)) as url:
        yield url
