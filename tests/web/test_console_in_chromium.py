"""The console, as an operator uses it."""

import re
from contextlib import suppress

import pytest
from playwright.sync_api import expect

import lasthop
from lasthop.testing import HttpError, Reply
from tests.support import scenes, troubles
from tests.support.billing import attempt, bill
from tests.support.browser import press
from tests.support.processes import cli, cli_json
from tests.support.servers import ADMIN_TOKEN

MARKUP = """"'><img src=x onerror=alert(1)></textarea></title>{{7*7}}"""


@pytest.fixture
def page(page, console):
    page.goto(f"{console}/sign-in?token={ADMIN_TOKEN}")
    return page


def save_diagnosis(page, title=""):
    page.get_by_text("Save as diagnosis").click()
    page.get_by_label("Title").fill(title)
    press(page, "Save")


def test_empty_pages_teach_the_next_step(page):
    lessons = {"Runs": "lasthop demo", "Decisions": "reconcile=", "Errors": "ErrorMiddleware", "Diagnoses": "Save as"}
    for name, lesson in {**lessons, "Overview": "lasthop.run("}.items():
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator(".empty")).to_contain_text(lesson)


def test_a_filters_url_gives_the_same_page_in_a_fresh_browser(page, browser, console):
    for session, level in (("a", "error"), ("b", "error"), ("b", "warning")):
        lasthop.capture(
            message=f"Disk full in {session} as {level}", level=level, session=session, tags={"node": "n 1"}
        )
        (scenes.crashed if level == "error" else scenes.finished)(session=session, task=level, tags={"node": "n 1"})
    for path, choice, value in (("runs", "State", "stopped"), ("errors/records", "Level, at least", "error")):
        page.goto(f"{console}/{path}")
        expect(page.locator("tbody tr")).to_have_count(3)
        page.get_by_role("combobox", name=choice).select_option(value)
        page.get_by_label("Session").fill("b")
        page.get_by_role("textbox", name="Tag").fill("node=n 1")
        press(page, "Apply")
        expect(page).to_have_url(re.compile(rf"\?\w+={value}&session=b&tag=node%3Dn\+1$"))
        expect(page.locator("tbody tr")).to_have_count(1)

        fresh = browser.new_page()
        fresh.goto(page.url)
        fresh.get_by_label("Admin token").fill(ADMIN_TOKEN)
        press(fresh, "Sign in")
        expect(fresh.get_by_role("combobox", name=choice)).to_have_value(value)
        assert fresh.locator("tbody .whole-row").get_attribute("href") == page.locator(".whole-row").get_attribute(
            "href"
        )


def test_the_overview_leads_to_a_run_and_its_logged_tape(page):
    run = scenes.rate_limited(prompt="zebrafish")
    scenes.finished(task="other")
    page.reload()
    page.get_by_role("link", name="rate limited").click()
    page.get_by_role("link", name="billing #1").click()
    expect(page.locator("main h1")).to_have_text("billing #1 stopped at provider_dispatch: rate limited")
    expect(page.locator(".waterfall li")).to_have_count(5)
    page.goto(f"{page.url}/tape")
    expect(page.locator("main")).not_to_contain_text("zebrafish")
    page.get_by_text("Acting as").click()
    page.get_by_label("Name on your decisions").fill("on-call é")
    press(page, "Change")
    assert cli_json("replay", run.id, "--reads") == []
    press(page, "Open the tape")
    expect(page.locator(".tape")).to_contain_text("zebrafish")
    assert [read["reader"] for read in cli_json("replay", run.id, "--reads")] == ["on-call é"]


def test_search_finds_a_run_by_any_of_its_ids(page):
    run = scenes.crashed()
    for text in (run.id[:16], run.correlation_id, f"run_id: {run.id} thanks"):
        page.get_by_role("searchbox").fill(text)
        with page.expect_navigation(url=f"**/runs/{run.id}"):
            page.keyboard.press("Enter")
        expect(page.locator("main h1")).to_contain_text("billing #1 stopped")


def test_a_running_runs_page_follows_it(page, console):
    with attempt() as run:
        page.goto(f"{console}/runs/{run.id}")
        expect(page.locator("main h1")).to_have_text("billing #1 is running")
    expect(page.locator("main h1")).to_have_text("billing #1 finished")


def test_pages_lead_through_all_rows(page, console):
    for number in range(5):
        scenes.finished(task=number)
    page.goto(f"{console}/runs?limit=2&state=finished")
    for names in ("54", "32"):
        expect(page.locator(".whole-row")).to_have_text([f"billing #{number}" for number in names])
        page.get_by_role("link", name="Older").click()
    expect(page.locator(".whole-row")).to_have_text(["billing #1"])
    expect(page.get_by_role("link", name="Older")).to_have_count(0)


def test_decisions_are_made_with_their_buttons(page, console):
    scenes.in_doubt(task="a"), scenes.diverged(task="b")
    page.goto(f"{console}/decisions")
    press(page, "Allow once")
    expect(page.get_by_role("status")).to_contain_text("Allowed once.")
    page.get_by_text("Give the retry its result").click()
    page.get_by_label("The tool's result").fill('{"payment": 7}')
    press(page, "It happened")
    expect(page.locator("main")).to_contain_text("Nothing needs a decision")
    with attempt(task="a"):
        assert scenes.payer()("Acme") == {"payment": 7}


def test_a_saved_diagnosis_keeps_facts_and_opinions_apart_after_retention(page, console):
    page.goto(f"{console}/runs/{scenes.rate_limited().id}")
    save_diagnosis(page, "Nightly stops")
    for kind, text in (("hypothesis", "The import shares the key."), ("conclusion", "The limit is too low.")):
        page.get_by_label("Your note").fill(text)
        press(page, f"Add {kind}")
    page.locator(".kind-conclusion").get_by_text("Withdraw", exact=True).click()
    page.locator(".kind-conclusion").get_by_label("Reason").fill("It was raised.")
    press(page, "Withdraw this conclusion")
    press(page, "Monitoring")
    expect(page.locator(".said")).to_contain_text("set the status to monitoring")

    assert cli_json("prune", "--keep-days", "0")["runs"] == 1
    page.goto(f"{console}/diagnoses?status=monitoring")
    page.get_by_role("link", name="Nightly stops").click()
    expect(page.locator(".observed")).to_contain_text("Draft bill for Acme, Draft bill for Birch")
    expect(page.locator(".observed")).to_have_css("border-top-style", "solid")
    expect(page.locator(".kind-hypothesis")).to_have_css("border-top-style", "dashed")
    expect(page.locator("del")).to_have_text("The limit is too low.")
    expect(page.locator(".withdrawn")).to_contain_text("It was raised.")


def test_markup_in_every_field_stays_text_on_every_page(page, console):
    named = {"session": MARKUP, "tags": {MARKUP: MARKUP}}
    with lasthop.run(MARKUP, task=MARKUP, **named) as run:
        with suppress(Exception), lasthop.run(MARKUP):
            raise type(MARKUP, (Exception,), {})(MARKUP)
        script = [Reply(MARKUP, [bill(MARKUP)], model=MARKUP), HttpError(400, MARKUP)]
        taped = scenes.play(script, prompt=MARKUP, task=None, **named)
        lasthop.capture(type(MARKUP, (Exception,), {})(MARKUP), request_id=MARKUP)
        run.pause(MARKUP)
    scenes.in_doubt(MARKUP, **named), scenes.diverged(MARKUP, task=MARKUP, **named)
    page.get_by_text("Acting as").click()
    page.get_by_label("Name on your decisions").fill(MARKUP)
    press(page, "Change")

    def check():
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("img[src=x]")).to_have_count(0)
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url
        page.set_viewport_size({"width": 1280, "height": 700})

    for path in ("", "runs", "decisions", "errors", "errors/records", "cost", f"runs/{run.id}", f"runs/{taped.id}"):
        page.goto(f"{console}/{path}")
        check()
    press(page, "Open the tape")
    check()
    for path in ("errors/latest", f"runs/{taped.id}", "runs"):
        page.goto(f"{console}/{path}")
        check()
        save_diagnosis(page, MARKUP)
        page.get_by_label("Your note").fill(MARKUP)
        press(page, "Add note")
        check()
    page.goto(f"{console}/diagnoses")
    check()
    page.get_by_role("searchbox").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.get_by_role("link", name="Its runs").click()
    expect(page.get_by_label("Session")).to_have_value(MARKUP)
    page.get_by_label("Since").fill(MARKUP.replace("'", ""))
    press(page, "Apply")
    expect(page.locator("main")).to_contain_text("<img src=x")


def test_the_demo_says_how_to_open_the_console_on_its_runs(page):
    assert re.search(r"run \S*lasthop serve and open the link", cli("demo").stdout.splitlines()[-1])
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.locator("tbody tr")).to_have_count(4)


def test_every_finding_is_on_its_runs_page_and_in_the_list(page, console):
    for scene in troubles.SCENES:
        (finding,) = lasthop.why((run := troubles.play(scene)).id).findings
        page.goto(f"{console}/runs/{run.id}")
        expect(page.locator(".findings li")).to_contain_text([f"{finding.code} {finding.detail}"])
    page.goto(f"{console}/runs")
    expect(page.locator("tbody .tag")).to_have_text(
        [scene.__name__.replace("_", " ") for scene in troubles.SCENES[::-1]]
    )


def test_the_cost_page_plots_what_is_known_and_marks_the_rest(page, console):
    page.goto(f"{console}/cost")
    expect(page.locator(".empty")).to_contain_text("lasthop.run(")
    for task, served in enumerate(("gpt-4.1", "gpt-4.1-mini", "house-model")):
        run = scenes.play([Reply("Done.", model=served, input_tokens=1_000_000, output_tokens=0)], task=task)
        lasthop.outcome(run.id, ok=task != 1, score=task)
    page.reload()
    expect(page.locator(".figures b")).to_have_text(["≥ $1.20", "≥ $2.40", "2", "33%"])
    expect(page.locator(".chart rect")).to_have_count(2)
    expect(page.get_by_role("row", name="house-model").first).to_contain_text("unknown")
    expect(page.locator(".interval circle")).to_have_count(3)
