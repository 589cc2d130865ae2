import anthropic
import openai
import pytest

import lasthop
from tests.live.llama import LlamaServer, is_prepared


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    if not is_prepared():
        pytest.fail("The local model is not in .live. `make test-live` prepares it and runs these tests.", False)
    with LlamaServer(tmp_path_factory.mktemp("llama") / "server.log") as server:
        yield server


@pytest.fixture(autouse=True)
def _recording(_isolated):
    """Into the default store, in the test's folder. The ordinary suite covers both kinds of store."""
    lasthop.init()


@pytest.fixture
def client(llama):
    with openai.OpenAI(base_url=llama.base_url, api_key="none") as client:
        yield client


@pytest.fixture
def anthropic_client(llama):
    with anthropic.Anthropic(base_url=llama.url, api_key="none") as client:
        yield client
