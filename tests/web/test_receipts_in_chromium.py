"""Receipts from a browser, with a viewer token."""

import pytest
from playwright.sync_api import expect

import lasthop
from tests.support.billing import attempt
from tests.support.processes import eventually
from tests.support.servers import ADMIN_TOKEN, bearer

HIDDEN = {
    "detached": ("", "document.body.append(block)"),
    "empty": ("block.textContent = ''; document.body.append(block)", "block.textContent = 'Two bills.'"),
    "display": ("block.hidden = true; document.body.append(block)", "block.hidden = false"),
    "opacity": ("document.body.style.opacity = 0; document.body.append(block)", "document.body.style.opacity = 1"),
    "folded": (
        "document.body.append(fold = document.createElement('div')); fold.append(block);"
        "fold.style.cssText = 'max-height: 0; overflow: hidden'",
        "fold.style.cssText = 'margin-top: 5000px'",
    ),
    "drawer": (
        "block.style.transform = 'translateX(-100%)'; document.body.append(block)",
        "block.style.cssText = 'display: contents'",
    ),
    "faded text": (
        "block.innerHTML = '<svg></svg><b>Two</b>'; block.lastChild.style.opacity = 0; document.body.append(block)",
        "block.attachShadow({mode: 'open'}).append('Two bills.')",
    ),
    "closed": (
        "document.body.append(fold = document.createElement('details')); fold.append(block)",
        "fold.open = true",
    ),
}


@pytest.fixture
def page(page, console):
    page.goto(f"{console}/sign-in")
    page.evaluate(
        """async ([script, token]) => {
            document.body.dataset.lasthopToken = token;
            window.receipts = await import(script);
            window.block = Object.assign(document.createElement("p"), { textContent: "Two bills." });
            window.someFrames = async () => { for (let n = 0; n < 40; n++) await new Promise(requestAnimationFrame); };
        }""",
        [f"{console}/receipts.js", lasthop.session("chat").viewer_token()],
    )
    return page


def emitted(*names, **options):
    with attempt(**options) as run:
        return run, *(run.block(name).propose("Two bills.").emitted() for name in names)


@pytest.mark.parametrize(("hide", "show"), HIDDEN.values(), ids=HIDDEN)
def test_rendered_comes_only_after_the_block_is_on_the_page(page, hide, show):
    run, receipt = emitted("A")
    page.evaluate(f"receipt => {{ {hide}; window.shown = receipts.rendered(receipt, block); }}", receipt)
    assert page.evaluate("receipt => someFrames().then(() => receipts.received(receipt))", receipt)
    assert lasthop.why(run.id).blocks[0].proven == ["emitted", "received"]
    assert page.evaluate(f"() => {{ {show}; return shown; }}")
    assert lasthop.why(run.id).delivery == "rendered"


def test_an_attribute_is_enough_and_a_revision_that_was_never_shown_stays_unrendered(page):
    run, first, second = emitted("A", "A")
    with page.expect_response("**/receipts"):
        page.evaluate(
            "receipt => { block.hidden = true; block.dataset.lasthopReceipt = receipt; document.body.append(block) }",
            first,
        )
    page.evaluate("receipt => { block.dataset.lasthopReceipt = receipt; block.hidden = false }", second)
    eventually(lambda: lasthop.why(run.id).blocks[0].proven == ["emitted", "received", "rendered"])
    assert lasthop.why(run.id).blocks[0].revisions[0].steps == ["emitted", "received"]


def test_a_receipt_is_sent_again_after_an_outage_and_may_cover_earlier_ones(page):
    run, _, last = emitted("A", "B")
    page.route("**/receipts", lambda route: route.abort(), times=1)
    assert page.evaluate("receipt => receipts.received(receipt, { upTo: 2 })", last)
    assert lasthop.why(run.id).delivery == "received"


def test_a_forged_receipt_or_another_sessions_is_refused(page, anyone):
    run, receipt = emitted("A", session="theirs")
    forged = receipt[:-32] + "0" * 32
    assert (
        page.evaluate("all => Promise.all(all.map((each) => receipts.received(each)))", [receipt, forged, "x"])
        == [False] * 3
    )
    assert lasthop.why(run.id).delivery == "emitted"
    for given, status in ((forged, 422), (receipt, 204), (receipt, 204)):
        word = {"receipt": given, "status": "received"}
        assert anyone.post("/api/v1/receipts", json=word, headers=bearer(ADMIN_TOKEN)).status_code == status


def test_the_run_page_draws_proven_links_solid_and_the_others_open(page, console):
    run, _ = emitted("<b>A</b>")
    page.goto(f"{console}/sign-in?token={ADMIN_TOKEN}")
    page.goto(f"{console}/runs/{run.id}")
    expect(page.locator(".blocks h3")).to_have_text("<b>A</b>")
    for name, border in (("emitted", "solid"), ("committed", "dashed"), ("received", "dashed")):
        expect(page.locator(".hops li > span", has_text=name)).to_have_css("border-top-style", border)
