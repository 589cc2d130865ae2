"""<lasthop-notice> in a page on another loopback port, which has a strict content policy of its own."""

import html
import json

import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

import lasthop
import lasthop.web
from lasthop._diagnosis.reports.notice_texts import TEXTS
from lasthop.testing import HttpError
from tests.support import scenes
from tests.support.billing import attempt, bill, model
from tests.support.browser import OTHER_SITE, button, press
from tests.support.processes import eventually
from tests.support.servers import serving

MARKUP = """<img src=x onerror=alert(1)>"'</script><b>{count}"""


@pytest.fixture
def show(page):
    pages = []
    lasthop.init(admin_token="unused")

    async def host(scope, receive, send):
        policy = f"default-src 'none'; script-src {server}; connect-src {server}"
        await HTMLResponse(pages[-1], headers={"content-security-policy": policy})(scope, receive, send)

    def open_page(kind="", session_id="chat", token=None, **attributes):
        attributes["token"] = token or lasthop.session(session_id).viewer_token()
        given = " ".join(f'{name}="{html.escape(value)}"' for name, value in attributes.items())
        pages.append(f'<!doctype html><script {kind} src="{server}/notice.js"></script><lasthop-notice {given}>')
        page.goto(origin)
        page.evaluate("window.retries = []; addEventListener('lasthop-retry', (event) => retries.push(event.detail))")
        return page.locator("lasthop-notice")

    with serving(lasthop.web.create_app(texts={"button.dismiss": "Close"})) as server, serving(host) as origin:
        yield open_page


@pytest.mark.parametrize("kind", ["", 'type="module"'])
def test_one_script_tag_follows_every_state(show, page, kind):
    element = show(kind)
    expect(element).to_have_attribute("state", "none")
    with attempt() as run:
        expect(element).to_have_attribute("state", "running")
        run.pause("Approve the refund.")
    expect(element.locator(".banner")).to_contain_text("waiting for a person. Approve the refund.")
    expect(button(page, "Retry")).to_have_count(0)
    scenes.crashed()
    expect(page.get_by_role("status")).to_contain_text("Stopped: application error")
    scenes.finished()
    expect(element).to_have_attribute("state", "finished")


@pytest.mark.parametrize("seats", [2, 1], ids=["with locks", "as on plain HTTP"])
def test_many_elements_leave_the_page_its_connections_and_a_hidden_tab_holds_none(show, page, seats):
    held = set()
    page.on("request", lambda request: "wait=" in request.url and held.add(request))
    for event in ("requestfinished", "requestfailed"):
        page.on(event, held.discard)
    if seats == 1:
        page.add_init_script("delete Navigator.prototype.locks")
    elements = show()
    with page.expect_response(lambda response: response.status == 204):
        elements.evaluate("element => { for (let i = 0; i < 7; i++) element.after(element.cloneNode()) }")
    eventually(lambda: page.wait_for_timeout(20) or len(held) == seats)
    scenes.crashed()
    expect(page.locator("lasthop-notice[state=stopped]")).to_have_count(8)
    eventually(lambda: page.wait_for_timeout(20) or len(held) == seats)
    page.evaluate("""Object.defineProperty(document, "hidden", { value: true });
        document.dispatchEvent(new Event("visibilitychange"))""")
    eventually(lambda: page.wait_for_timeout(20) or not held, patience_s=15)


def test_a_proxy_that_cuts_long_requests_is_no_outage(show, page):
    cut = []
    page.route("**/notices?*wait=*", lambda route: (cut.append(route), route.fulfill(status=504)))
    element = show()
    element.evaluate("element => addEventListener('lasthop-change', ({ detail }) => retries.push(detail.state))")
    eventually(lambda: page.wait_for_timeout(20) or len(cut) == 2)
    scenes.crashed()
    expect(element).to_have_attribute("state", "stopped")
    assert "unreachable" not in page.evaluate("retries")


def test_another_sessions_token_is_refused(show, page):
    scenes.crashed(writes=["Acme"])
    element = show(session="chat", token=lasthop.session("other").viewer_token())
    expect(element).to_have_attribute("state", "signed_out")
    expect(element).not_to_contain_text("Acme")


def test_a_risky_retry_asks_first_and_works_by_keyboard(show, page):
    run = scenes.rate_limited(task=None)
    expect(show()).to_contain_text("may repeat what was already done")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(button(page, "Retry")).to_be_focused()
    page.locator("lasthop-notice").evaluate("element => element.refresh()")
    expect(button(page, "Retry")).to_be_focused()
    assert page.evaluate("retries") == []
    for key in ("Enter", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("lasthop-notice")).to_have_attribute("state", "queued")
    assert page.evaluate("retries") == [{"runId": run.id, "agent": "billing", "session": "chat", "task": None}]


def test_a_stale_retry_button_raises_no_event(show, page):
    scenes.play([HttpError.rate_limited()])
    show()
    expect(button(page, "Retry")).to_be_visible()
    page.route("**/notices?*", lambda route: route.abort())
    page.locator("lasthop-notice").evaluate("element => element.refresh()")
    scenes.in_doubt()
    button(page, "Retry").click()
    expect(page.get_by_role("status")).to_contain_text("This has changed in the meantime")
    assert page.evaluate("retries") == []


def test_where_a_retry_cannot_help_it_is_only_in_the_details_and_gated_too(show, page):
    scenes.play([HttpError.out_of_credit()])
    expect(show()).to_contain_text("Ask an administrator.")
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)
    button(page, "Details").click()
    expect(page.get_by_role("link")).to_have_count(0)
    with page.expect_request("**/notice/retry"):
        button(page, "Retry anyway").click()


def test_a_held_action_is_shown_and_each_notice_is_dismissed_alone(show, page):
    scenes.diverged(task="a")
    scenes.crashed(task="b")
    element = show()
    button(page, "Next notice (1 of 2)").click()
    page.get_by_role("group", name="Draft bill for Cedar").get_by_role("button", name="Allow once").click()
    expect(page.get_by_role("list", name="Allowed for the next retry")).to_contain_text("Draft bill for Cedar")
    button(page, "Close").click()
    expect(element.locator(".banner")).to_contain_text("application error")
    button(page, "Close").click()
    expect(element).to_be_hidden()
    assert lasthop.session("chat").notices() == []


def test_markup_stays_text_and_a_phone_is_wide_enough(show, page):
    long = MARKUP + "W" * 150
    scenes.play(model([bill(long)], then=HttpError(400, long)), session=long, task=long)
    page.set_viewport_size({"width": 320, "height": 640})
    element = show(session_id=long)
    button(page, "Details").click()
    for place in (".done", "blockquote", "ol", "dl"):
        expect(element.locator(place)).to_contain_text(MARKUP)
    expect(element.locator("img, script")).to_have_count(0)
    assert element.locator(".banner").evaluate("banner => banner.scrollWidth <= banner.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_every_text_can_be_replaced(show, page):
    scenes.in_doubt(vendor="§")
    element = show(texts=json.dumps(dict.fromkeys(TEXTS, "§")))
    page.locator("[data-action=details]").click()
    shown = element.locator(".frame").evaluate("""frame => {
        const copy = frame.cloneNode(true);
        copy.querySelectorAll("dd, time").forEach((each) => each.remove());
        return copy.textContent + [...copy.querySelectorAll("[aria-label]")].map((each) => each.ariaLabel).join("");
    }""")
    assert set(shown.replace("Pay", "")) == {"§", " "}


def test_it_follows_the_colour_scheme_and_takes_a_theme(show, page):
    scenes.crashed()
    element = show()
    surface = element.locator(".banner")
    expect(surface).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(surface).to_have_css("background-color", "rgb(28, 29, 36)")
    element.evaluate("element => element.setAttribute('theme', 'light')")
    expect(surface).to_have_css("background-color", "rgb(255, 255, 255)")
    element.evaluate("element => element.style.setProperty('--lasthop-background', 'rgb(1, 2, 3)')")
    expect(surface).to_have_css("background-color", "rgb(1, 2, 3)")


def test_a_double_click_dismisses_one_notice(show, page):
    scenes.crashed(task="a"), scenes.crashed(task="b"), scenes.crashed(task="c")
    show()
    button(page, "Close").dblclick(delay=120)
    expect(button(page, "Next notice (1 of 2)")).to_be_enabled()
    assert len(lasthop.session("chat").notices()) == 2


def test_a_write_that_was_not_done_is_shown_although_the_task_finished(show, page):
    scenes.play(model([bill(), bill()]))
    element = show()
    expect(element.locator(".not_done")).to_contain_text("Draft bill for Acme (asked for twice, done once)")
    expect(button(page, "Retry")).to_have_count(0)
    page.reload()
    button(page, "Close").click()
    expect(element.locator(".banner")).to_have_count(0)


def test_an_unproven_failure_can_be_answered(show, page):
    tool = lasthop.tool(effect="write", name="create_bill")(lambda vendor, amount: "Error creating bill: 'id'")
    scenes.play(model([bill()], then=HttpError.rate_limited()), tool=tool)
    element = show()
    expect(element.locator(".banner")).to_contain_text("Failed, but may have changed something")
    press(page, "No, it did not")
    press(page, "I am sure")
    expect(element.locator(".banner")).to_contain_text("Nothing was changed")


def test_no_is_confirmed_and_can_be_taken_back_and_a_stale_answer_is_told_who_was_quicker(show, page):
    run = scenes.in_doubt()
    element = show(token=lasthop.session("chat").viewer_token(may_decide=False))
    expect(page.get_by_role("list", name="It is not known whether this happened")).to_contain_text("Pay Acme")
    expect(element.locator(".banner")).not_to_contain_text("?")

    element = show()
    button(page, "No, it did not").press("Enter")
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(button(page, "No, it did not")).to_be_focused()
    assert run.notice().in_doubt
    page.keyboard.press("Enter")
    button(page, "I am sure").press("Enter")
    expect(page.get_by_role("list", name="Marked as not having happened")).to_contain_text("Pay Acme")
    press(page, "Take back")
    expect(page.get_by_role("list", name="Did this happen?")).to_contain_text("Pay Acme")

    page.route("**/notices?*", lambda route: route.abort())
    element.evaluate("element => element.refresh()")
    lasthop.resolve(run.notice().in_doubt[0].id, happened=False, by="ana@corp.example")
    press(page, "Yes, it happened")
    expect(element.locator(".message")).to_contain_text("an administrator already said that it did not happen")


def test_each_notice_names_its_request_and_the_page_hears_of_a_run_behind_one(show, page):
    scenes.crashed(task="a:digest"), scenes.crashed(task="b")
    element = show(requests=json.dumps({"a": MARKUP}))
    expect(element.locator(".request time")).to_have_attribute("datetime", lasthop.session("chat").notice().asked_at)
    press(page, "Next notice (1 of 2)")
    expect(element.locator(".request")).to_contain_text(f"Your request “{MARKUP}”")
    page.evaluate("addEventListener('lasthop-change', ({ detail }) => retries.push(detail.state))")
    scenes.finished(task="c")
    assert eventually(lambda: page.evaluate("retries"))[-1] == "stopped"


def test_a_finished_task_shows_an_answer_without_a_receipt_and_on_request_what_it_did(show, page):
    with attempt(task="saved") as run:
        receipt = run.block().propose("Done.").committed().emitted()
    element = show()
    expect(element.locator(".banner")).to_contain_text("The answer was saved, but nothing confirms that it reached you")
    element.evaluate("element => element.toggleAttribute('no-receipts')")
    expect(element.locator(".banner")).to_have_count(0)
    lasthop.acknowledge(receipt, "rendered")

    scenes.play(model(), task="idle")
    element = show(**{"show-finished": ""})
    expect(element.locator(".banner")).to_contain_text("Nothing was changed.")
    scenes.play(model([bill()]), task="busy")
    expect(page.get_by_role("list", name="What was done")).to_have_text("Draft bill for Acme")


def test_a_refused_origin_is_explained_in_the_browser_and_once_in_the_log(page, caplog):
    async def host(scope, receive, send):
        token = lasthop.session("chat").viewer_token()
        markup = f'<script src="{server}/notice.js"></script><lasthop-notice token="{token}">'
        await HTMLResponse(markup)(scope, receive, send)

    lasthop.init(admin_token="unused")
    with serving(lasthop.web.create_app()) as server, serving(host) as origin:
        elsewhere = origin.replace("127.0.0.1", OTHER_SITE)
        with page.expect_console_message(lambda message: "LASTHOP_ALLOWED_ORIGINS" in message.text) as said:
            page.goto(elsewhere)
        expect(page.locator("lasthop-notice")).to_have_attribute("state", "unreachable")
    assert elsewhere in said.value.text
    assert sum(elsewhere in line and "LASTHOP_ALLOWED_ORIGINS" in line for line in caplog.messages) == 1
