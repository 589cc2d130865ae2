"""Reads the parameters of a PostgreSQL URL that may have been written for another driver. It imports no driver."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from lasthop._facts.errors import SettingsError

_LIBPQ = re.compile(
    r"host|hostaddr|port|dbname|user|password|passfile|service|servicefile|options|replication|connect_timeout"
    r"|client_encoding|(?:fallback_)?application_name|keepalives(?:_idle|_interval|_count)?|tcp_user_timeout"
    r"|require(?:_auth|peer|ssl)|channel_binding|target_session_attrs|load_balance_hosts|krbsrvname"
    r"|ssl(?:mode|negotiation|compression|cert|certmode|key|keylogfile|password|rootcert|crl|crldir|sni)"
    r"|(?:ssl_)?m(?:in|ax)_protocol_version|gss(?:encmode|lib|delegation)|scram_(?:client|server)_key|oauth_\w+"
)
# Another driver's pool, caches and timeouts, and the marks of hosts. None says where data goes or how it is protected.
_IGNORED = re.compile(
    r"pgbouncer|supa|workaround|connection_limit|pool|pool_\w+|max_(?:idle_)?connection_lifetime|reconnect"
    r"|(?:prepared_)?statement_cache_size|prepared_statements|prepare_?threshold|(?:socket_|command_)?timeout"
    r"|async_fallback|uselibpqcompat|encoding|charset|applicationname",
    re.IGNORECASE,
)
_SCHEMA = ("schema", "currentSchema", "search_path")
_TLS_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
"""From the weakest."""
_TLS_WORDS = {"true": "require", "1": "require", "no-verify": "require", "false": "disable", "0": "disable"}
# As libpq reads it, a password may hold a question mark.
_PARTS = re.compile(r"(postgresql://(?:[^@/]*@)?[^?]*)\??(.*)", re.DOTALL)


class Parameters(NamedTuple):
    address: str
    """The URL without its parameters."""
    libpq: dict[str, str]
    schema: str | None


def parameters_of(url: str) -> Parameters:
    """Raises SettingsError for a parameter that can be neither followed nor safely ignored."""
    address, query = _PARTS.findall(url)[0]
    items = [item.partition("=") for item in query.split("&") if item]
    pairs = [(unquote(name.strip()), unquote(value.strip())) for name, _, value in items]
    libpq: dict[str, str] = {}
    schemas: set[str] = set()
    for name, value in pairs:
        if name in _SCHEMA:
            schemas.add(value)
        elif _LIBPQ.fullmatch(name):
            libpq[name] = value
        elif (name, value) == ("sslaccept", "strict"):
            raise SettingsError("Replace sslaccept=strict in the store URL with sslmode=verify-full&sslrootcert=FILE")
        elif not (name == "ssl" or _IGNORED.fullmatch(name) or (name, value) == ("sslaccept", "accept_invalid_certs")):
            # What looks like a name may be the rest of a password that was not encoded.
            raise _unknown(None if "@" in query or "password=" in query.partition(f"&{name}")[0] else name)
    if mode := _tls_mode(pairs):
        libpq["sslmode"] = mode
    return Parameters(address, libpq | _listed_hosts(pairs), _one_schema(schemas))


def _unknown(name: str | None) -> SettingsError:
    if name is None or not re.fullmatch(r"[\w .-]{1,40}", name):
        return SettingsError(
            "The store URL has a parameter that is not supported, or a password that is not percent-encoded"
        )
    return SettingsError(f"The store URL's parameter {name!r} is not supported. Remove it, or use libpq's name for it")


def _tls_mode(pairs: list[tuple[str, str]]) -> str | None:
    """The stricter of `ssl` and `sslmode`. Only `ssl=true`, which libpq knows too, yields to a later `sslmode`."""
    modes: dict[str, str] = {}
    for name, value in pairs:
        if name in ("ssl", "sslmode") and value:
            if (mode := _TLS_WORDS.get(value.lower(), value.lower().replace("_", "-"))) not in _TLS_MODES:
                raise SettingsError(f"The store URL's parameter {name!r} must be one of {', '.join(_TLS_MODES)}")
            if name == "sslmode":
                modes.pop("ssl=true", None)
            modes["ssl=true" if (name, value) == ("ssl", "true") else name] = mode
    return max(modes.values(), key=_TLS_MODES.index, default=None)


def _listed_hosts(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """SQLAlchemy's way to name several: `?host=a:5432&host=b`."""
    hosts = [re.fullmatch(r"([\w.-]+):(\d+)|(.*)", value, re.DOTALL) for name, value in pairs if name == "host"]
    names, ports = [each[1] or each[3] for each in hosts if each], [each[2] for each in hosts if each]
    listed = {"host": ",".join(names)} if names else {}
    if any(ports):
        listed["port"] = ",".join(port or dict(pairs).get("port", "") for port in ports)
    return listed


def _one_schema(schemas: set[str]) -> str | None:
    if len(schemas) > 1 or not all(re.fullmatch(r"[\w-]+", name) and len(name.encode()) < 64 for name in schemas):
        raise SettingsError("The store URL's parameter 'schema' must name one schema, in letters, digits, _ and -")
    return next(iter(schemas), None)
