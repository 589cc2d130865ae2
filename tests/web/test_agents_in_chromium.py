"""The Agents and Cost pages, as an operator uses them."""

import re
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

import lasthop
from lasthop._operations.access import open_store
from lasthop._runtime.base import timers
from lasthop.testing import Reply
from tests.support import scenes
from tests.support.billing import Billing
from tests.support.browser import button, press
from tests.support.fleets import LONG, backlog, declared, working
from tests.support.processes import cli
from tests.support.servers import ADMIN_TOKEN
from tests.support.troubles import Chat
from tests.support.workers import notes, start_workers, wake

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def page(page, console):
    page.goto(f"{console}/sign-in?token={ADMIN_TOKEN}")
    return page


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("LASTHOP_SLOW_AFTER", "0.5")


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    too_wide = (
        "[document.documentElement, ...document.querySelectorAll('.costs')].some(it => it.scrollWidth > it.clientWidth)"
    )
    return not page.evaluate(too_wide)


def test_a_handler_that_hangs_is_named_and_a_reset_brings_its_agent_back(impatient, processes, page, console):
    source = """
        write = lasthop.tool(effect="write", name="write")(lambda: note(None, wrote=True))

        @lasthop.agent("fleet", session="s", debounce={"human": 0})
        def fleet(run, wakes):
            note(run, wakes)
            if run.epoch == 0:
                wait_for("go")
                try:
                    write()
                finally:
                    note(None, thawed=True)
    """
    start_workers(processes, source, 1, "--concurrency", "1")
    page.goto(f"{console}/agents")
    press(page, "Run now")
    (hung,) = notes(1)
    wake("<b>down</b>")
    # With no reload.
    gap = r"It stops at run: fleet #1 in s has had no step for \d+ s, and may hang\. Reset the session"
    expect(page.locator(".agent .bad")).to_have_text(re.compile(gap))
    expect(page.locator(".chain .is-unknown", has_text="queue")).to_contain_text("work in s has waited")
    expect(page.locator("#pending .wake")).to_contain_text("<b>down</b> overdue")
    assert "fleet stops at run" in cli("doctor", status=1).stdout
    press(page, "Reset")
    expect(page.get_by_role("alertdialog")).to_contain_text("of fleet: 1 running task, 1 pending wake")
    press(page, "Reset the session")
    press(page, "Run now")
    assert notes(1, epoch=1)[0]["reasons"] == ["Run now"]
    assert lasthop.why(hung["id"]).state == "cancelled"
    Path("go").touch()
    notes(1, thawed=True)
    assert notes(wrote=True) == []
    page.reload()
    expect(page.locator(".chain .is-failed")).to_have_count(0)


def test_letters_say_what_they_are_and_no_click_loses_one(store, page, console, provider):
    billing, other = declared(LONG), declared("auditor", has_reset_hook=True)
    with working(billing, "shared", ["Invoice <7> changed"] * 2 + ["Run now"]):
        Chat(provider).look_up("Acme")
        raise RuntimeError("The ERP is read-only")
    with working(billing, "safe", ["Invoice 8 changed"]):
        Billing().create_bill("Acme", 1)
        raise RuntimeError
    with working(other, "shared") as run:
        run.pause()
    lasthop.wake("auditor", session="shared", reason="later", at=time.time() + 600)
    page.goto(f"{console}/agents")
    risky, safe = (page.locator(".letter", has_text=text) for text in ("Invoice <7>", "Invoice 8"))
    for said in (
        "Invoice <7> changed (2 times); Run now",
        "The ERP is read-only",
        "may repeat tools that are not declared: look_up",
    ):
        expect(risky).to_contain_text(said)
    expect(safe).to_contain_text("does not repeat the 1 declared write")

    stale = page.context.new_page()
    stale.goto(page.url)
    for each, said in ((page, "Discarded."), (stale, "Nothing changed")):
        press(each.locator(".letter", has_text="Invoice 8"), "Discard")
        expect(each.get_by_role("status")).to_contain_text(said)
    stale.close()
    press(page, "Undo discard")
    expect(page.locator("#dead-letters .letter")).to_have_count(3)

    open_store().workers.remove(LONG)
    cli("retire", LONG)
    page.reload()
    press(risky, "Requeue")
    expect(page.locator("#queued")).to_contain_text("Invoice <7>")
    expect(page.locator(".agent", has=page.get_by_role("heading", name=LONG))).to_contain_text("It stops at worker")
    assert "queued" in cli("dead-letters").stdout
    press(page.locator(".agent", has=page.get_by_role("heading", name="auditor")), "Reset")
    expect(page.get_by_role("alertdialog").locator("li")).to_have_text(
        [
            "of auditor: 1 pending wake, 1 paused task, the history that its on_reset clears",
            f"of {LONG}: 1 requeued or retried task",
        ]
    )
    assert fits_a_phone(page)


def test_thousands_of_rows_hide_nothing_and_wakes_can_be_marked(store, page, console, provider):
    fleet = declared(timer=timers.checked_timer("clock", "1h", "UTC"))
    for _ in range(5):
        with working(fleet, "clock"):
            Chat(provider).turn(Reply("Nothing to do.", input_tokens=1234))
    backlog(store, "fleet", 2000, letters=120)
    page.goto(f"{console}/agents")
    expect(page.locator(".session").first).to_contain_text("context of 2 messages and 1,234 tokens")
    expect(page.locator(".agent")).to_contain_text("Its last 5 runs yielded nothing")
    expect(page.locator("#pending .wake").first).to_contain_text("Invoice 0 changed overdue")
    assert fits_a_phone(page)
    for link, rows in (("All its sessions", ".session"), ("All 120", ".letter"), ("All 2,000", ".wake")):
        page.goto(f"{console}/agents")
        page.get_by_role("link", name=link).click()
        first = page.locator(rows).first.inner_text()
        page.locator("[rel=next]").click()
        expect(page).to_have_url(re.compile("cursor="))
        assert (page.locator(rows).count(), first in page.locator(rows).all_inner_texts()) == (50, False)
        assert fits_a_phone(page)

    press(page.locator(".wake").first, "Mark processed")
    expect(page.get_by_role("status")).to_contain_text("Marked 1 wake processed")
    page.goto(f"{console}/agents/wakes?pending=true&session={LONG}7")
    press(page, "Mark all 1")
    wake("came meanwhile", session=f"{LONG}7")
    press(page, "Mark cancelled")
    expect(page.get_by_role("status")).to_have_text("Cancelled 1 wake.")
    expect(page.locator(".wake")).to_contain_text("came meanwhile")
    page.get_by_role("link", name="Processed").click()
    expect(page.locator(".wake .badge")).to_have_text("cancelled")
    expect(button(page, "Mark processed")).to_have_count(0)


def test_the_cost_page_credits_the_model_that_rescued_a_task(page, console):
    for task in range(2):
        lasthop.outcome(scenes.play([Reply("No.", model="gpt-4.1-nano")], task=task, session=LONG).id, ok=False)
        scenes.play([Reply("Done.", model="gpt-4.1")], task=task, session=LONG)
    scenes.play([Reply("Done.", model="gpt-4.1-mini")], task="cheap")
    scenes.play([Reply("Done.", model=LONG)], task="unpriced")
    page.goto(f"{console}/cost")
    models = page.locator(".costs", has_text="Served model")
    expect(models.locator("td:nth-child(2)")).to_have_text(["0 of 2", "2 of 2", "1 of 1", "1 of 1"])
    expect(models.locator("td:nth-child(7) b")).to_have_text(["none completed", "$0.0004000", "$0.0000800", "unknown"])
    assert fits_a_phone(page)
