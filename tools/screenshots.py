"""Takes the manual's pictures from the example chat and scripted runs. With a folder, it saves every page there."""

import os
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import lasthop
from tests.support import scenes
from tests.support.billing import Billing
from tests.support.browser import launch
from tests.support.conversations import month_end
from tests.support.crowds import LONG_SESSION, crowd
from tests.support.fleets import LONG, declared, working
from tests.support.processes import Processes
from tests.support.servers import ADMIN_TOKEN, Server, example_chat

IMAGES = Path(__file__).parents[1] / "docs" / "images"
TROUBLES = ("none", "credit", "bug", "billing-timeout", "rate-limit")


def chat(page: Page, server: Server, trouble: str) -> None:
    page.goto(f"{server.origin}/?chat=chat-{TROUBLES.index(trouble) + 1}")
    page.select_option("#trouble", trouble)
    page.click("#send")
    page.wait_for_selector(f"lasthop-notice[state={'finished' if trouble == 'none' else 'stopped'}]", state="attached")


def save_variants(page: Page, folder: Path | None, name: str) -> None:
    if folder is None:
        return
    size = page.viewport_size
    for scheme, width in (("dark", 1280), ("light", 390), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 760})
        page.screenshot(path=folder / f"{name}-{scheme}-{width}.png", full_page=True)
        page.set_viewport_size(size)


def conversations(page: Page, server: Server, folder: Path | None) -> None:
    stopped, retry = (month_end(is_limited=each, steps=2, session="month-end") for each in (True, False))
    scenes.diverged(session=LONG_SESSION)
    lasthop.resolve(lasthop.why(scenes.in_doubt(task="decided").id).side_effects[0].id, happened=False)
    scenes.in_doubt("Birch " * 500)
    crowd(runs=60, looping=12)
    page.goto(f"{server.url}/runs/{stopped.id}")
    page.get_by_role("button", name="Conversation").click()
    page.screenshot(path=IMAGES / "conversation.png")
    save_variants(page, folder, "conversation")
    for name in ("Conversation", "Compare"):
        page.goto(f"{server.url}/runs/{retry.id}")
        page.get_by_role("button", name=name).click()
        save_variants(page, folder, f"retry-{name.lower()}")
    for name, path in (("session", "session?id=month-end"), ("long-session", f"session?id={LONG_SESSION}&cursor=4_x")):
        page.goto(f"{server.url}/{path}")
        save_variants(page, folder, name)


def fleet() -> None:
    billing, auditor = declared(LONG), declared("auditor", has_reset_hook=True)
    with working(billing, "shared", ["Invoice 7 changed"] * 2 + ["Run now"]):
        Billing().create_bill("Acme", 1250)
        raise RuntimeError("The ERP is read-only")
    with working(auditor, "shared") as run:
        run.pause()
    for number in range(3):
        lasthop.wake("auditor", session=f"branch-{number}", reason=f"Invoice {number} changed")


def tour(page: Page, server: Server, folder: Path | None) -> None:
    lists = ("", "runs", "agents", "decisions", "alerts", "tokens", "errors", "cost", "diagnoses")
    page.goto(server.url + "/")
    save_variants(page, folder, "sign-in")
    page.goto(f"{server.url}/sign-in?token={ADMIN_TOKEN}")
    for path in lists:
        page.goto(f"{server.url}/{path}")
        save_variants(page, folder, f"empty-{path or 'overview'}")

    page.set_viewport_size({"width": 1000, "height": 470})
    for trouble in TROUBLES:
        chat(page, server, trouble)
        save_variants(page, folder, f"chat-{trouble}")
    page.screenshot(path=IMAGES / "notice.png")
    page.get_by_role("button", name="Details").click()
    save_variants(page, folder, "chat-details")

    page.set_viewport_size({"width": 1280, "height": 900})
    page.goto(f"{server.url}/runs?state=finished")
    page.click(".whole-row")
    save_variants(page, folder, "run-with-blocks")
    page.goto(f"{server.url}/runs?cause=rate_limited")
    page.click(".whole-row")
    page.screenshot(path=IMAGES / "run.png")
    save_variants(page, folder, "run")
    page.get_by_text("Save as diagnosis").click()
    page.get_by_role("button", name="Save", exact=True).click()
    for kind, text in (("hypothesis", "The nightly import shares this key."), ("conclusion", "The limit is too low.")):
        page.fill("textarea", text)
        page.get_by_role("button", name=f"Add {kind}").click()
    save_variants(page, folder, "diagnosis")
    conversations(page, server, folder)
    fleet()
    for path in (*lists, "agents/wakes", "errors/records", "errors/latest", "runs?state=nonsense"):
        page.goto(f"{server.url}/{path}")
        save_variants(page, folder, path.replace("/", "-").replace("?", "-") or "overview")


if __name__ == "__main__":
    wanted = Path(sys.argv[1]).resolve() if sys.argv[1:] else None
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright, launch(playwright) as browser:
        os.chdir(scratch)
        processes = Processes()
        try:
            tour(browser.new_page(), example_chat(processes), wanted)
        finally:
            processes.close()
