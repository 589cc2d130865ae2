"""The AI SDK chat, as its user sees it."""

import sys

import pytest
from playwright.sync_api import expect

from tests.support.browser import press
from tests.support.node import driver_command
from tests.support.servers import EXAMPLES, Server

BOTH_BILLS = ["Acme: 1250", "Birch: 480"]


@pytest.fixture
def chat(processes):
    driver_command()
    server = Server(processes, [sys.executable, str(EXAMPLES / "ai-sdk-chat" / "start.py")])
    yield server
    server.process.terminate()  # so that it ends the others
    server.process.wait()


def test_the_notice_works_in_react_and_outlives_a_reload_and_retry_bills_nobody_twice(chat, page):
    page.goto(chat.origin)
    press(page, "Send")
    banner = page.get_by_role("region", name="Status of your request")
    expect(banner).to_contain_text("Stopped: rate limited")
    page.reload()
    expect(banner.get_by_role("listitem")).to_have_text(["Draft bill for Acme (1250)", "Draft bill for Birch (480)"])
    expect(banner).to_contain_text("Your request “Bill Acme 1250 and Birch 480.”")
    expect(page.locator(".bill")).to_have_text(BOTH_BILLS)

    press(page, "Retry")
    expect(page.locator(".assistant")).to_have_text("I have drafted the bills for Acme (1250) and Birch (480).")
    expect(page.locator("lasthop-notice")).to_have_attribute("state", "finished")
    page.reload()
    expect(page.locator(".user")).to_have_count(1)
    expect(page.locator(".bill")).to_have_text(BOTH_BILLS)
