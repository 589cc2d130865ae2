"""Where alerts go: a webhook, Apprise's services, and Python functions."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from lasthop._diagnosis.reports.alert_wording import EventView, as_message
from lasthop._facts.errors import SettingsError, missing_extra
from lasthop._facts.operators.events import EventChoice, EventType, types_matching
from lasthop._facts.redaction import redact_text
from lasthop._facts.version import __version__
from lasthop._runtime.base.settings import Settings

_TIMEOUT_S = 15
_NEW_SECRET = 'Make one with: echo "whsec_$(openssl rand -base64 32)"'
_HARMLESS = (EventType.DECISION_MADE, EventType.DECISION_TAKEN_BACK, EventType.ALERT_TEST)


class Destination(NamedTuple):
    address: str
    """What tells it from the others, in every process. It may be a secret."""
    name: str
    choice: EventChoice
    send: Callable[[EventView], object]


class NotDelivered(Exception):
    """Its message holds no secret."""


callbacks: dict[str, Destination] = {}
"""By the name of each function."""


def configured(settings: Settings) -> list[Destination]:
    """Imports what they need. Raises `SettingsError`."""
    found = [
        _service(url, _choice("ALERT", settings.alert_types, settings.alert_agents)) for url in settings.alert_urls
    ]
    if settings.webhook_url is not None:
        choice = _choice("WEBHOOK", settings.webhook_types, settings.webhook_agents)
        found.insert(0, _webhook(settings.webhook_url, settings.webhook_secret, choice))
    return list({each.address: each for each in found}.values())


def calling(function: Callable[[dict[str, Any]], object], name: str, choice: EventChoice) -> Destination:
    def send(alert: EventView) -> None:
        if inspect.iscoroutine(result := function(msgspec.to_builtins(alert))):
            asyncio.run(result)

    return Destination(f"callback {name}", f"callback {name}", choice, send)


def problem_in(error: BaseException) -> str:
    text = str(error) if isinstance(error, NotDelivered) else f"{type(error).__name__}: {error}".removesuffix(": ")
    return redact_text(text.partition("\n")[0])[:300]


def _choice(prefix: str, types: Sequence[str], agents: Sequence[str]) -> EventChoice:
    try:
        types_matching(types)
    except ValueError as error:
        raise SettingsError(f"LASTHOP_{prefix}_TYPES {error}") from None
    return EventChoice(types, agents)


def _webhook(url: str, secret: str | None, choice: EventChoice) -> Destination:
    import httpx2
    from standardwebhooks import Webhook

    if secret is None:
        raise SettingsError(f"LASTHOP_WEBHOOK_URL needs LASTHOP_WEBHOOK_SECRET, which signs each alert. {_NEW_SECRET}")
    try:
        signer = Webhook(secret)
    except Exception:
        raise SettingsError(f"LASTHOP_WEBHOOK_SECRET must be whsec_ and then base64. {_NEW_SECRET}") from None

    def send(alert: EventView) -> None:
        body, now = msgspec.json.encode(alert), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "user-agent": f"lasthop/{__version__}",
            "webhook-id": alert.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(alert.id, now, body),
        }
        try:
            with httpx2.stream("POST", url, content=body, headers=headers, timeout=_TIMEOUT_S) as response:
                if not response.is_success:
                    raise NotDelivered(f"it answered {response.status_code} {response.reason_phrase}")
        except httpx2.HTTPError as error:
            raise NotDelivered(f"it cannot be reached ({type(error).__name__})") from None

    return Destination(f"webhook {url}", f"webhook at {_host_of(url)}", choice, send)


def _service(url: str, choice: EventChoice) -> Destination:
    try:
        import apprise
    except ModuleNotFoundError as error:
        raise missing_extra("LASTHOP_ALERT_URLS", "alerts", error) from None
    notifier, scheme = apprise.Apprise(), url.partition("://")[0][:20]
    if not notifier.add(url):
        raise SettingsError(f"LASTHOP_ALERT_URLS has a {scheme}:// address that Apprise cannot use.")

    def send(alert: EventView) -> None:
        (title, body), kind = as_message(alert), "info" if alert.type in _HARMLESS else "failure"
        result = notifier.notify(body, title, kind, body_format="text", log_level=logging.WARNING)
        if not result:
            raise NotDelivered(next((entry.message for entry in result.logs()), "Apprise gives no reason"))

    return Destination(f"apprise {url}", f"{notifier[0].service_name} through Apprise", choice, send)


def _host_of(url: str) -> str:
    """A path or a password may be a secret."""
    return urlsplit(url).netloc.rpartition("@")[2]
