"""An operator's questions, on a store with long names, thousands of runs and parallel subagents."""

import json
import re

import pytest
from playwright.sync_api import expect

import lasthop
from tests.support.conversations import CHILDS_QUESTION, month_end
from tests.support.crowds import LONG_AGENT, LONG_SESSION, crowd
from tests.support.servers import ADMIN_TOKEN
from tests.support.traces import conversation, import_text

pytestmark = pytest.mark.sqlite_only


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size({"width": 1280, "height": 800})
    return fits


@pytest.fixture
def signed_in(store, page, console):
    page.goto(f"{console}/sign-in?token={ADMIN_TOKEN}")
    return page


def test_from_a_verdict_to_its_turn_to_the_other_attempt_and_to_the_session(signed_in, console, api):
    page, names = signed_in, {"agent": LONG_AGENT, "session": LONG_SESSION}
    stopped, retry = month_end(is_limited=True, steps=6, **names), month_end(is_limited=False, steps=6, **names)
    with lasthop.run(LONG_AGENT, session=LONG_SESSION, task="message-2") as looping:
        look = lasthop.tool(effect="read", name="look")(lambda: "a long line\n" * 80)
        look(), look(), look()

    page.goto(f"{console}/runs/{stopped.id}")
    button(page, "turn 3").click()
    expect(page.locator(".turn:target")).to_contain_text("it stopped here")
    expect(page.locator(".agent-steps")).to_have_count(6)
    expect(page.get_by_text(CHILDS_QUESTION)).to_have_count(6)
    expect(page.get_by_text("[Attachment: invoices.pdf")).to_be_visible()
    assert fits_a_phone(page)
    address = page.url
    page.get_by_role("link", name="its run").first.click()
    page.go_back()
    page.reload()
    expect(page.get_by_text("write: done")).to_be_visible()
    assert len(api.get(f"/runs/{stopped.id}/detail").json()["tape_reads"]) == 1
    assert api.get(address).status_code == 303  # for anyone else the address opens nothing

    page.goto(f"{console}/runs/{retry.id}")
    page.locator(".waterfall").get_by_role("button", name="Draft bill for Acme").click()
    expect(page.locator(".call.served:target")).to_contain_text("not made again")
    expect(page.locator(".turn.served")).to_have_count(2)
    expect(page.get_by_text("write: done")).to_have_count(0)
    page.go_back()
    button(page, "Compare with attempt 1").click()
    expect(page.get_by_role("heading", name="They part after 2 steps")).to_be_visible()
    expect(page.locator(".parted > section")).to_contain_text(["rate limited", "I have drafted the bill"])
    assert fits_a_phone(page)

    page.goto(f"{console}/runs/{looping.id}")
    page.locator(".findings").get_by_role("button").last.click()
    text = page.locator(".call:target .long")
    height = text.bounding_box()["height"]
    text.get_by_text("Show all 960 characters").click()
    assert text.bounding_box()["height"] > 3 * height

    page.get_by_role("link", name=LONG_SESSION).click()
    expect(page.locator(".tasks > li")).to_contain_text(
        [
            re.compile("message-1.*Draft bill for Acme.*attempt 1: rate limited", re.S),
            re.compile("message-2.*no write", re.S),
        ]
    )
    assert fits_a_phone(page)


def test_finding_things_among_thousands_of_runs(signed_in, console):
    page, looped = signed_in, crowd(runs=2000, looping=60)
    page.goto(f"{console}/runs")
    expect(page.locator("#total")).to_have_text("2,000")
    page.get_by_label("Finding").select_option("tool_loop")
    page.get_by_label("Since").fill("last tuesday")
    button(page, "Apply").click()
    expect(page.locator("[aria-invalid]")).to_have_value("last tuesday")
    expect(page.get_by_role("alert")).to_contain_text("yesterday, or a date")
    page.get_by_label("Since").fill("yesterday")
    button(page, "Apply").click()
    expect(page.locator("#total")).to_have_text("60")
    assert fits_a_phone(page)

    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#findings li")).to_have_text(re.compile(r"tool loop\s*60"))
    for asked, heading in ((f"{LONG_AGENT.upper()} #99999", "Nothing found"), (f" {looped.upper()} ", "finished")):
        page.get_by_role("searchbox").fill(asked)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_contain_text(heading)
        assert fits_a_phone(page)

    page.get_by_text("Save as diagnosis").click()
    button(page, "Save").dblclick()
    page.get_by_label("Your note").fill("It loops.")
    button(page, "Add note").dblclick()
    expect(page.locator(".note")).to_have_count(1)
    page.goto(f"{console}/runs/{looped}")
    expect(page.locator("#diagnoses li")).to_have_count(1)

    page.goto(f"{console}/session?id={LONG_SESSION}")
    page.get_by_role("link", name="Earlier tasks").click()
    expect(page.locator(".tasks h2").last).to_have_text("task-1949")

    assert import_text(json.dumps(conversation())) == []
    page.goto(f"{console}/runs?agent=transcript")
    page.locator(".whole-row").click()
    expect(page.locator(".waterfall .kind")).to_have_text(["run", "turn 1", "tool", "turn 2"])
