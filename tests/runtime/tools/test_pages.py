"""A web page in the place of data is a failure. One that was asked for is the result."""

import json

import pytest

import lasthop
from tests.support.billing import attempt, statuses
from tests.support.troubles import Chat, findings

pytestmark = pytest.mark.sqlite_only


def page(title, body=""):
    head = f"<title>{title}</title><script>{'x = 1; ' * 900}</script>"
    return f"\ufeff<!-- erp -->\n<!DOCTYPE html>\n<html><head>{head}</head><body>{body}"


FORM = '<form method="post"><input name="user"><input type="password" name="pass"></form>'
LOGIN = page("Acme ERP", FORM)
ARTICLE = page("Sign in", f"<p>{'How single sign-on works. ' * 90}</p>{FORM}")
LETTER = page("Your invoice", "<p>Dear Kim, here is invoice 7.</p>")
IN_THE_WAY = [
    (LOGIN, "denied"),
    (LOGIN.encode(), "denied"),
    (page("Sign in to your account"), "denied"),
    (page("Anmelden | ERP"), "denied"),
    (page("Just a moment..."), "denied"),
    ('<html><meta http-equiv="refresh" content="0; url=/users/login?next=/api"></html>', "denied"),
    ("<html><body><h1>403 Forbidden</h1></body></html>", "denied"),
    (page("404 Not Found"), "not_found"),
    (page("Down for maintenance"), "unavailable"),
    ({"status": 200, "body": LOGIN}, "denied"),
    (json.dumps({"data": LOGIN}), "denied"),
]


def result_of(value, name="get_invoice", returns=None, about=None, effect="read", given=7, **options):
    def tool(given):
        return value

    tool.__doc__, tool.__annotations__ = about, {"return": returns} if returns else {}
    result = lasthop.tool(effect=effect, name=name, **options)(tool)(given)
    return "data" if result is value else result.code


def test_a_page_that_stands_in_the_way_is_a_failure_unless_pages_are_asked_for():
    with attempt():
        assert [result_of(value) for value, _ in IN_THE_WAY] == [code for _, code in IN_THE_WAY]
        assert result_of(LOGIN, returns=str) == result_of(LOGIN, returns=dict) == "denied"
        assert {
            *(result_of(LOGIN, name) for name in ("fetch_page", "browserNavigate", "read_file")),
            result_of(LOGIN, "fetch", given="https://erp.example/login"),
            result_of(LOGIN, about="Gives the invoice as HTML."),
            result_of(LOGIN, detect_errors=False),
            result_of({"id": 7, "body": LOGIN}),
            result_of(f"The template is: {FORM}"),
            result_of(ARTICLE),
            result_of("<!---->" * 5000),
        } == {"data"}


def test_any_page_fails_a_tool_that_promises_data():
    with attempt():
        assert result_of(LETTER) == result_of(LETTER, returns=str) == result_of(LETTER, returns=str | None) == "data"
        assert {
            result_of(LETTER, returns=dict),
            result_of(LETTER, returns=dict | str),
            result_of(LETTER, "export_csv", returns=str),
            result_of({"data": LETTER}, about="Gives the invoice as JSON."),
            result_of(LETTER, "fetch_json", given="https://erp.example/api"),
        } == {"invalid_result"}


def test_a_write_that_gets_a_login_page_is_in_doubt():
    with attempt() as run:
        assert result_of(LOGIN, "pay", effect="write") == "invalid_result"
    assert statuses(run) == ["in_doubt"]


def test_an_undeclared_tools_login_page_is_an_error_that_reached_the_model(provider):
    def found(name, result):
        with lasthop.run("clerk") as run:
            chat = Chat(provider)
            chat.look_up(name, result), chat.turn()
        return list(findings(run))

    assert found("Acme", LOGIN) == ["tool_error_as_data"]
    assert found("Acme", LETTER) == found("https://erp.example/login", LOGIN) == []


def test_an_email_or_an_article_may_have_any_heading():
    with attempt():
        assert {
            result_of(page("Sign in to Acme"), "get_email"),
            result_of({"content": page("Scheduled maintenance")}, "readArticle"),
            result_of(LETTER, "make_report", about="Turn the CSV data into a report."),
        } == {"data"}
        assert result_of(LOGIN, "get_email") == result_of(LOGIN, "list_files") == "denied"
