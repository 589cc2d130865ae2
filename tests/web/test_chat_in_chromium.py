"""The example chat, as its user sees it."""

import sqlite3
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

import lasthop
from tests.support.browser import press
from tests.support.processes import cli_json, eventually
from tests.support.servers import ADMIN_TOKEN, bearer, example_chat

BOTH_BILLS = ["Acme: 1250", "Birch: 480"]
ANSWER = "I have drafted the bills for Acme (1250) and Birch (480). The total is 1730."


@pytest.fixture
def server(processes, request):
    if "store" in request.fixturenames:
        request.getfixturevalue("store")
    return example_chat(processes, {"LASTHOP_LOST_AFTER": "3"})


def send(page, server, trouble):
    page.goto(server.origin)
    page.select_option("#trouble", trouble)
    page.click("#send")


def say(page, text, trouble="none"):
    page.select_option("#trouble", trouble)
    page.get_by_label("Message").fill(text)
    page.click("#send")


def banner(page):
    return page.get_by_role("region", name="Status of your request")


def expect_a_clean_finish(page):
    expect(page.locator(".agent")).to_have_text(ANSWER)
    eventually(lambda: lasthop.session("demo").status().delivery == "rendered")
    assert lasthop.session("demo").status().blocks[0].repair_outcome == "repaired"
    expect(page.locator("lasthop-notice")).to_have_attribute("state", "finished")
    expect(page.locator("lasthop-notice")).to_be_hidden()
    page.reload()
    expect(page.locator(".bill")).to_have_text(BOTH_BILLS)
    expect(page.locator("lasthop-notice")).to_have_attribute("state", "finished")
    expect(page.locator("lasthop-notice")).to_be_hidden()


def test_the_banner_outlives_a_reload_and_a_restart_and_retry_bills_nobody_twice(store, server, page):
    send(page, server, "rate-limit")
    expect(banner(page)).to_contain_text("Stopped: rate limited")
    page.reload()
    expect(banner(page).get_by_role("listitem")).to_have_text(
        ["Draft bill for Acme (1250)", "Draft bill for Birch (480)"]
    )
    expect(page.locator("#messages")).to_have_text("Bill Acme 1250 and Birch 480.")

    server.kill()
    expect(page.locator("lasthop-notice .line")).to_contain_text("Cannot reach the status server, so this may be out")
    expect(banner(page)).to_contain_text("Stopped: rate limited")
    say(page, "Bill Cedar 5.")
    expect(page.get_by_role("alert")).to_contain_text("That could not be sent")
    expect(page.get_by_label("Message")).to_have_value("Bill Cedar 5.")
    server.start()
    expect(page.locator("lasthop-notice .line")).to_be_hidden()
    page.reload()
    expect(banner(page)).to_contain_text("A retry continues after these 2 actions and does not repeat them.")

    press(page, "Retry")
    expect_a_clean_finish(page)
    assert [(run["attempt"], run["state"]) for run in cli_json("runs")] == [(2, "finished"), (1, "stopped")]


def test_after_kill_9_the_run_is_lost_and_not_before_the_server_says_so(server, page):
    send(page, server, "slow")
    expect(page.locator("lasthop-notice .line")).to_contain_text(
        "Still working The model has been working on its reply"
    )
    server.kill()
    expect(page.locator("lasthop-notice .line")).to_contain_text("This says nothing about your request.")
    expect(banner(page)).to_be_hidden()
    server.start()
    expect(banner(page)).to_contain_text("Lost contact with the agent")
    expect(banner(page)).to_contain_text("Draft bill for Birch")
    expect(page.locator(".bill")).to_have_text(BOTH_BILLS)
    press(page, "Retry")
    expect_a_clean_finish(page)


def test_stop_is_neutral_and_can_be_retried(server, page):
    send(page, server, "slow")
    eventually(lambda: len(httpx.get(f"{server.origin}/chats/demo").json()["bills"]) == 2)
    press(page, "Stop")
    expect(banner(page)).to_contain_text("You stopped this")
    expect(banner(page)).to_have_attribute("data-tone", "cancelled")
    press(page, "Retry")
    expect_a_clean_finish(page)


def test_a_write_in_doubt_is_asked_about_before_any_retry(server, page):
    send(page, server, "billing-timeout")
    expect(page.get_by_role("list", name="Did this happen?")).to_contain_text("Draft bill for Acme (1250)")
    expect(page.locator(".bill")).to_have_text(["Acme: 1250"])
    assert lasthop.session("demo").status().cause == "tool_failed"  # though its timeout came out of a thread
    press(page, "Details")
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)
    expect(banner(page)).not_to_contain_text("billing.internal")
    press(page, "Yes, it happened")
    press(page, "Retry")
    expect_a_clean_finish(page)


def test_the_copied_report_leads_the_operator_to_the_run_and_its_error(server, page):
    send(page, server, "bug")
    press(page, "Details")
    press(page, "Copy debug report")
    expect(banner(page)).to_contain_text("Copied.")
    report, notice = page.evaluate("navigator.clipboard.readText()"), lasthop.session("demo").notice()
    assert report == notice.report
    assert notice.run_id in report
    assert "tags: workspace=example, project=billing, node=chat-1" in report
    assert "ledger_account" not in report + banner(page).inner_text()

    page.goto(page.get_by_role("link", name="Matching errors").get_attribute("href"))
    page.get_by_label("Admin token").fill(ADMIN_TOKEN)
    press(page, "Sign in")
    expect(page.locator("tbody tr")).to_contain_text(["ledger_account"])
    page.get_by_role("searchbox").fill(report.replace("\n", " "))
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("billing #1 stopped at orchestration: application error")


def test_every_tab_shows_what_is_saved_whatever_becomes_of_the_connection(server, page):
    def cut_at_the_rejected_draft(route):
        lines = route.fetch().text().splitlines(keepends=True)
        route.fulfill(body=next(line for line in lines if '(480)."' in line))

    other = page.context.new_page()
    other.goto(server.origin)
    expect(other.locator("lasthop-notice")).to_have_attribute("state", "none")
    page.route("**/messages/*", cut_at_the_rejected_draft)
    send(page, server, "none")
    for tab in (page, other):
        expect(tab.locator(".agent")).to_have_text(ANSWER)
        expect(tab.locator(".bill")).to_have_text(BOTH_BILLS)
    other.close()
    eventually(lambda: page.wait_for_timeout(20) or lasthop.session("demo").status().delivery == "rendered")

    page.route("**/messages/*", lambda route: route.fetch())  # the server answers, and the page never hears of it
    say(page, "Bill Cedar 5.")
    expect(page.locator(".agent").last).to_contain_text("The total is 5.")
    expect(page.locator("#send")).to_be_visible()
    expect(page.get_by_label("Message")).to_have_value("")


def test_try_again_a_retry_beside_another_message_and_stop_during_a_write(server, page):
    send(page, server, "credit")
    expect(banner(page)).to_contain_text("Your request “Bill Acme 1250 and Birch 480.”")
    say(page, "Try again")
    expect(page.locator(".agent").last).to_have_text(ANSWER)
    expect(page.locator(".bill")).to_have_text(BOTH_BILLS)
    tape = f"{server.url}/api/v1/runs/{lasthop.session('demo').status().run_id}/tape"
    asked = httpx.post(tape, json={}, headers=bearer(ADMIN_TOKEN)).raise_for_status().text
    assert "Already done:\\n- Draft bill for Acme (1250)" in asked

    page.goto(f"{server.origin}/?chat=two")
    say(page, "Bill Cedar 5.", "bug")
    expect(banner(page)).to_contain_text("Your request “Bill Cedar 5.”")
    say(page, "Bill Dunn 6.", "slow")
    eventually(lambda: sum(len(each.done) for each in lasthop.session("two").notices()) == 2)
    page.locator("lasthop-notice").evaluate("element => element.refresh()")
    press(page, "Retry")
    press(page, "Retry anyway")
    expect(page.locator(".agent").first).to_contain_text("The total is 5.")
    expect(banner(page)).to_be_hidden()
    press(page, "Stop")
    expect(banner(page)).to_contain_text("You stopped this")
    expect(banner(page)).to_contain_text("Your request “Bill Dunn 6.”")

    with closing(sqlite3.connect(".lasthop/example-chat.db", isolation_level=None)) as books:
        books.execute("INSERT INTO messages VALUES ('m', 'three', 'Bill Acme 1250 and Birch 480.', NULL)")
        books.execute("BEGIN IMMEDIATE")  # the first bill waits for this
        page.goto(f"{server.origin}/?chat=three")
        page.locator("lasthop-notice").evaluate(
            "element => element.dispatchEvent(new CustomEvent('lasthop-retry', { detail: { task: 'm' } }))"
        )
        eventually(lambda: (notice := lasthop.session("three").notice()) and notice.under_way)
        press(page, "Stop")
        expect(page.locator("#stop")).to_have_text("Stopping…")
    expect(banner(page)).to_contain_text("You stopped this")
    expect(page.locator(".bill")).to_have_text(["Acme: 1250"])
