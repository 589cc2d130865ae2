"""People sign in through a real OpenID Connect provider, and decide in the console."""

import re
import shutil

import httpx
import pytest
from playwright.sync_api import expect

import lasthop
import lasthop.web
from tests.support import scenes
from tests.support.billing import Billing, attempt
from tests.support.ports import free_port
from tests.support.samples import ROOT
from tests.support.servers import ADMIN_TOKEN, bearer, serving
from tests.support.skipping import skip_or_fail_in_ci

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("short_catch_up")]
GROUPS = {"oidc_readers": "support", "oidc_deciders": "finance, Accounts Payable", "oidc_admins": "platform"}


@pytest.fixture
def console(store, processes):
    if shutil.which("node") is None or not (ROOT / "node_modules" / "oidc-provider").exists():
        skip_or_fail_in_ci("Node is not installed, or `make typescript` has not run")
    own_port, its_port = free_port(), free_port()
    script = ROOT / "tests" / "support" / "identity-provider.mjs"
    provider = processes.start(["node", script, str(its_port), f"http://localhost:{own_port}/sign-in/callback"])
    client = {"oidc_client_id": "console", "oidc_client_secret": "the-client-secret"}
    lasthop.init(admin_token=ADMIN_TOKEN, oidc_issuer=f"http://127.0.0.1:{its_port}/", **client, **GROUPS)
    with serving(lasthop.web.create_app(), own_port):
        assert "ready\n" in provider.stdout
        yield f"http://localhost:{own_port}"


def sign_in(page, address, account):
    page.goto(address)
    page.get_by_role("link", name="single sign-on").click()
    page.locator("[name=login]").fill(account)
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()
    page.wait_for_url(re.compile("//localhost"))
    return page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_bobs_stale_page_does_not_erase_anas_decision(console, browser, page):
    run = scenes.diverged()
    ana = sign_in(page, f"{console}/decisions", "ana:staff,Accounts Payable")
    bob = sign_in(browser.new_page(), f"{console}/runs/{run.id}", "bob:finance,platform")
    button(ana, "Decline").click()
    expect(ana.locator("#decided")).to_contain_text("declined, says ana@example.com ✓")
    button(bob, "Allow once").click()
    expect(bob.get_by_text("ana@example.com declined it at")).to_be_visible()
    billing = Billing()
    with attempt():
        billing.create_bill("Cedar", 1)
    assert billing.bills == []

    ana.goto(f"{console}/runs/{run.id}")
    expect(ana.get_by_text("only an admin may open it")).to_be_visible()
    bob.goto(ana.url)
    button(bob, "Open the tape").click()
    ana.reload()
    expect(ana.get_by_text("Read by bob@example.com ✓")).to_be_visible()

    cookies = {each["name"]: each["value"] for each in ana.context.cookies(console)}
    assert httpx.get(f"{console}/runs", cookies=cookies).status_code == 200
    ana.get_by_text("Signed in as").click()
    button(ana, "Sign out").click()
    expect(button(ana, "Sign in")).to_be_visible()
    assert httpx.get(f"{console}/runs", cookies=cookies).status_code == 401


def test_it_did_not_happen_is_confirmed_and_taken_back_and_a_result_is_checked(console, page):
    run = scenes.in_doubt("Acme " * 600 + "and its last word")

    def effect():
        return httpx.get(f"{console}/api/v1/effects", headers=bearer(ADMIN_TOKEN)).json()[0]

    sign_in(page, f"{console}/decisions", "unconfirmed:finance")
    arguments = page.get_by_text("and its last word")
    assert arguments.evaluate("it => it.scrollHeight > it.clientHeight")
    page.get_by_text(re.compile("Show all 3,0.. characters")).click()
    assert arguments.evaluate("it => it.scrollHeight === it.clientHeight")

    button(page, "It did not happen").click()
    button(page, "Cancel").click()
    assert effect()["status"] == "in_doubt"
    button(page, "It did not happen").click()
    button(page, "Yes, it did not happen").click()
    button(page, "Take back").click()
    expect(page.locator(".question")).to_contain_text("taken back, says unconfirmed ✓")
    assert lasthop.why(run.id).retry_safety == "needs_decision"

    page.get_by_text("Give the retry its result").click()
    page.get_by_label("The tool's result").fill("[42]")
    with page.expect_response(re.compile("/effects/")) as answer:
        button(page, "It happened").click()
    expect(page.get_by_text("This is not what pay returns: [42] is not of type 'object'")).to_be_visible()
    assert (answer.value.status, effect()["status"]) == (422, "in_doubt")


def test_nobody_gets_in_without_a_role_or_with_anothers_sign_in(console, page):
    sign_in(page, console, "eve:staff")
    expect(page.get_by_text("eve@example.com is in no group that has a role here")).to_be_visible()
    assert "did not begin here" in httpx.get(page.url).text
    assert page.goto(f"{console}/runs").status == 401

    with httpx.Client(base_url=console) as client:
        state = httpx.URL(client.get("/sign-in/oidc").headers["location"]).params["state"]
        for given, said in (({"code": "made up"}, "invalid_grant"), ({"error": "access_denied"}, "access_denied")):
            answer = client.get("/sign-in/callback", params={"state": state, **given})
            assert (answer.status_code, said in answer.text) == (403, True)


def test_a_provider_that_is_away_or_half_set_up_is_named(store):
    issuer = f"http://127.0.0.1:{free_port()}"
    for given, said in (({}, "needs LASTHOP_OIDC_CLIENT_ID"), ({"oidc_client_id": "console"}, "Nobody could sign in")):
        lasthop.init(oidc_issuer=issuer, **given)
        with pytest.raises(lasthop.SettingsError, match=said):
            lasthop.web.create_app()
    lasthop.init(admin_token=ADMIN_TOKEN, oidc_issuer=issuer, oidc_client_id="console", **GROUPS)
    with serving(lasthop.web.create_app()) as origin:
        answer = httpx.get(f"{origin}/sign-in/oidc")
        assert (answer.status_code, "gave no usable answer (ConnectError)" in answer.text) == (502, True)
        assert httpx.get(f"{origin}/runs", headers=bearer(ADMIN_TOKEN)).status_code == 200
