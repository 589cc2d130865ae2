"""Which module patches which library. Each is loaded only when the application imports that library."""

import functools
import importlib
from types import ModuleType

from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.patching import warn_of_missing_hook, when_imported
from lasthop._runtime.state import context
from lasthop._store.db.fork_barrier import fork_barrier

_INSTALLERS = {
    "httpx2": "_runtime.adapters.httpx",
    "httpx": "_runtime.adapters.httpx",
    "httpcore2": "_runtime.adapters.httpcore",
    "httpcore": "_runtime.adapters.httpcore",
    "http.client": "_runtime.adapters.http_client",
    "urllib.request": "_runtime.adapters.urllib",
    "urllib3.connectionpool": "_runtime.adapters.urllib3",
    "requests.models": "_runtime.adapters.requests",
    "botocore.httpsession": "_runtime.adapters.botocore",
    "aiohttp": "_runtime.adapters.aiohttp",
    "dspy._vendor.lm15.transports": "_runtime.adapters.lm15",
    "lm15.transports": "_runtime.adapters.lm15",
    "socket": "_runtime.adapters.unread",
    "subprocess": "_runtime.adapters.unread",
    "google.genai": "_runtime.adapters.google_genai",
    "mcp": "integrations.mcp_client",
    "fastmcp.client.mixins.tools": "integrations.mcp_client",
    "pydantic_ai": "integrations.pydantic_ai",
    "agents": "integrations.openai_agents",
    "langchain_core.tools.base": "integrations.langchain",
    "langchain.agents.structured_output": "integrations.langchain_output",
    "langgraph.pregel": "integrations.langgraph",
    "strands": "integrations.strands",
    "google.adk.runners": "integrations.google_adk",
    "crewai": "integrations.crewai",
    "llama_index.core.tools.function_tool": "integrations.llama_index",
    "llama_index.core.agent.workflow": "integrations.llama_index",
    "smolagents": "integrations.smolagents",
    "agent_framework._tools": "integrations.agent_framework",
    "agent_framework._types": "integrations.agent_framework",
    "dspy": "integrations.dspy",
    "temporalio.converter": "integrations.temporal",
}
"""The module on the right has a function `install`, which is given the module on the left."""


@functools.cache
def install_hooks() -> None:
    with contained, fork_barrier:
        context.follow_threads()
        when_imported("multiprocessing.pool", context.follow_thread_pools)
        when_imported("gevent.greenlet", context.follow_greenlets)
        when_imported("gevent.threadpool", context.follow_gevent_threads)
        for library, installer in _INSTALLERS.items():
            when_imported(library, functools.partial(_install, installer))


def _install(installer: str, library: ModuleType) -> None:
    # The installers import it anyway, and its own hook must not run while one of them is half imported.
    importlib.import_module("socket")
    try:
        importlib.import_module(f"lasthop.{installer}").install(library)
    except (AttributeError, ImportError) as error:
        warn_of_missing_hook(f"{library.__name__} ({error})")
