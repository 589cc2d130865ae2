"""The providers to which the gateway forwards, and which URLs lie below them."""

import re
import urllib.request
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from lasthop._facts.errors import SettingsError
from lasthop._gateway.protocol import Refused

USUAL = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
}


class Upstream(NamedTuple):
    url: str
    proxy: str | None

    def below(self, raw_path: str) -> str:
        """`raw_path` is empty or starts with a slash, and is still percent-encoded."""
        # Twice, since some servers behind a proxy decode again.
        if any(part.partition(";")[0] in (".", "..") for part in re.split(r"[/\\]", unquote(unquote(raw_path)))):
            raise Refused(400, "bad_path", "The path must stay below the upstream's URL, so it takes no . or ..")
        # Anthropic's own SDKs add /v1 to a base URL, and the AI SDK does not.
        lacks_version = self.url == USUAL["anthropic"] and not raw_path.startswith("/v1/")
        return f"{self.url}{'/v1' if lacks_version else ''}{raw_path}"


def upstreams_from(given: Iterable[str]) -> dict[str, Upstream]:
    """Each is NAME=URL."""
    found: dict[str, Upstream] = {}
    for name, _, url in (each.partition("=") for each in given):
        if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) or not url:
            raise SettingsError("An upstream is given as NAME=URL, such as openai=https://api.openai.com/v1")
        if name in found:
            raise SettingsError(f"The upstream {name} is given twice")
        found[name] = _upstream(name, url.strip().rstrip("/"))
    return found


def _upstream(name: str, url: str) -> Upstream:
    if not is_plain_url(url):
        raise SettingsError(f"The upstream {name} needs an http or https URL without a password or a query")
    parts = urlsplit(url)
    return Upstream(
        url, None if urllib.request.proxy_bypass(parts.netloc) else urllib.request.getproxies().get(parts.scheme)
    )


def is_plain_url(url: str) -> bool:
    return bool(re.fullmatch(r"https?://(?:[\w.-]+|\[[\da-fA-F:.]+\])(?::\d{1,5})?(?:/[^\s?#]*)?", url, re.ASCII))
