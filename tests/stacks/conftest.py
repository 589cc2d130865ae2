"""These tests run in environments of their own, which lack the main suite's packages. See `make test-stacks`."""

import importlib.util
import os
import time

import pytest

import lasthop
from lasthop._runtime.base import containment
from lasthop._runtime.catalog.registry import declared_tools
from lasthop._runtime.journal import process
from lasthop.testing import Reply, ScriptedProvider
from tests.support import isolation

isolation.isolate()
os.environ.update(
    ADK_DISABLE_TELEMETRY="true",
    AGNO_TELEMETRY="false",
    AWS_ACCESS_KEY_ID="none",
    AWS_SECRET_ACCESS_KEY="none",
    AWS_EC2_METADATA_DISABLED="true",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_TELEMETRY="False",
    OPENAI_API_KEY="none",
    OTEL_SDK_DISABLED="true",
)


def pytest_collection_modifyitems(items):
    """CrewAI needs an older openai than the others, and so has an environment to itself."""
    is_crewais = importlib.util.find_spec("crewai") is not None
    items[:] = [item for item in items if ("crewai" in item.name.lower()) == is_crewais]


@pytest.fixture(scope="session", autouse=True)
def _store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stacks")
    os.environ.update({name: str(folder) for name in ("XDG_STATE_HOME", "XDG_DATA_HOME", "DSPY_CACHEDIR")})
    os.environ["LASTHOP_URL"] = f"sqlite:///{folder}/lasthop.db"
    lasthop.init()
    yield
    process.recorder().close(deadline=time.monotonic() + 5)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch, caplog):
    """A test fails on a contained error, a missing hook, or an attempt to leave loopback."""
    monkeypatch.chdir(tmp_path)
    for declared in ("_named", "_patterns", "_hinted"):
        monkeypatch.setattr(declared_tools, declared, {})
    containment.warn_once.cache_clear()
    yield
    errors, hosts = list(containment.contained_errors), list(isolation.refused_hosts)
    containment.contained_errors.clear()
    isolation.refused_hosts.clear()
    if errors:
        raise ExceptionGroup("Lasthop contained internal errors", errors)
    assert not hosts
    assert not [record.message for record in caplog.get_records("call") if "has no hook" in record.message]


@pytest.fixture
def provider():
    with ScriptedProvider([Reply("Done.")]) as scripted:
        yield scripted
