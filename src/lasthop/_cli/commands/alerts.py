"""`lasthop alerts`"""

import time

import typer

from lasthop._alerts import destinations
from lasthop._cli.lookup import existing_store
from lasthop._cli.options import Modules, Url, load_modules
from lasthop._cli.output import fail, say
from lasthop._diagnosis.reports.alert_wording import event_view
from lasthop._facts.operators.events import EventType, FeedEvent
from lasthop._operations import events
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.settings import Settings

app = typer.Typer(no_args_is_help=True, help="Check that alerts reach their destinations.")


@app.command("test")
def send_test_alert(load: Modules = None, url: Url = None) -> None:
    """Send a test alert to each destination in the settings, now. Exits with 1 if one does not take it."""
    settings = load_modules(load, url)
    alert = FeedEvent(f"evt_{new_id()}", EventType.ALERT_TEST.value, time.time(), {}, "/alerts")
    # A function that expects other events would fail on this one.
    callbacks = [each for each in destinations.callbacks.values() if each.choice._replace(agents=()).takes(alert)]
    if not (found := [*destinations.configured(settings), *callbacks]):
        fail("No destination is set. Set LASTHOP_WEBHOOK_URL and LASTHOP_WEBHOOK_SECRET, or LASTHOP_ALERT_URLS.", 2)
    view, failures = event_view(alert, _console_url(settings)), 0
    for destination in found:
        try:
            destination.send(view)
        except Exception as error:
            failures += 1
            say(("failed  ", "bold red"), f"{destination.name}: {destinations.problem_in(error)}")
        else:
            say(("sent    ", "green"), destination.name)
    if failures:
        raise SystemExit(1)


def _console_url(settings: Settings) -> str:
    if settings.console_url is None and (store := existing_store(settings.url.url)):
        return events.console_url(store) or ""
    return settings.console_url or ""
