"""Keeps the suite off the network, and every library's telemetry off."""

import ipaddress
import os
import sys

QUIET_ENVIRONMENT = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "OTEL_TRACES_EXPORTER": "none",
    "NO_PROXY": "127.0.0.1,localhost",
}
_CLEARED_PREFIXES = ("LASTHOP_", "OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_", "PGHOST")

refused_hosts = []
own_addresses = set()
"""Those of network namespaces that the fault harness has made."""


def is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return host in (None, "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def refuse_other_hosts(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if not is_loopback(host) and host not in own_addresses:
        refused_hosts.append(host)
        raise PermissionError(f"Tests may only use loopback sockets, not {host!r}")


def isolate(keep_settings=False):
    for name in list(os.environ):
        if name.startswith(_CLEARED_PREFIXES) and not keep_settings:
            del os.environ[name]
    os.environ.update(QUIET_ENVIRONMENT)
    sys.addaudithook(refuse_other_hosts)
