"""What `fit` and the briefing say of the ledger, and that retries and replays still work with them."""

import itertools
import json

import openai
import pytest

import lasthop
from lasthop._facts.errors import StoreError
from lasthop._store.ledger.area import Ledger
from lasthop._store.run_search import Runs
from lasthop.testing import Call, HttpError, Reply
from tests.support.agents import MODEL
from tests.support.billing import Billing, asks_for, attempt, bill
from tests.support.histories import assistant, removed_counts, said, tool_loop, turn, user, words

LIMIT = 1500
REFUSED = HttpError(400, "Try again.")


@pytest.fixture
def billing():
    return Billing()


@pytest.fixture
def client(provider):
    with openai.OpenAI(base_url=provider.base_url, api_key="none", max_retries=0) as opened:
        yield opened


@pytest.fixture
def work(client, billing):
    """The usual loop. It leaves its history in `messages`, as an application that saves it would."""

    @lasthop.tool(effect="read")
    def look(page: int) -> dict:
        return {"page": page, "text": words(300)}

    tools = {"look": look, "create_bill": billing.create_bill}

    def loop(run, messages, **options):
        while True:
            messages[:] = run.fit(messages, LIMIT, **options)
            reply = client.chat.completions.create(model=MODEL, messages=messages).choices[0].message
            messages.append(reply.model_dump(exclude_none=True))
            if not reply.tool_calls:
                return reply.content
            for call in reply.tool_calls:
                result = tools[call.function.name](**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})

    return loop


def looks(*pages, **options):
    return [asks_for(Call("look", {"page": page}), **options) for page in pages]


def doubtful_write():
    @lasthop.tool(effect="write", summary="Pay Cedar")
    def pay() -> dict:
        raise TimeoutError

    with pytest.raises(TimeoutError):
        pay()


def test_the_sessions_done_and_doubtful_writes_are_restated(store, billing):
    with attempt(session="other"):
        billing.create_bill("Elsewhere", 1)
    with attempt(task="earlier"):
        billing.create_bill("Acme", 1)
    with attempt() as run:
        billing.create_bill("Birch", 1)
        doubtful_write()
        done, doubtful = said(run.fit(tool_loop("chat", 20), LIMIT)).split("Outcome unknown")
    assert "- Draft bill for Acme\n- Draft bill for Birch\n" in done
    assert "Pay Cedar" in doubtful
    assert "Elsewhere" not in done


def test_the_list_of_writes_is_bounded(billing):
    with attempt() as run:
        for n in range(50):
            billing.create_bill(f"V{n}", 1)
        note = said(run.fit(tool_loop("chat", 40), 3000))
    assert "(30 older not listed)\n- Draft bill for V30\n" in note
    assert note.count("Draft bill") == 20


def test_an_outage_is_said_and_not_raised(billing, monkeypatch):
    def away(*_):
        raise StoreError("The store is away.")

    with attempt() as run:
        billing.create_bill("Acme", 1)
        with monkeypatch.context() as outage:
            outage.setattr(Ledger, "find", away)
            outage.setattr(Runs, "diagnose", away)
            texts = said(run.fit(tool_loop("chat", 20), LIMIT)), run.briefing()
    assert all("could not be read" in text and "Draft bill for Acme" in text for text in texts)
    assert "No tool calls" not in texts[1]


@pytest.mark.parametrize("summarises", [False, True])
def test_retries_resume_though_ledger_pins_calibration_and_summaries_have_moved_on(
    store, provider, billing, work, summarises
):
    numbers = itertools.count()
    options = {"summarise": lambda _: f"Summary {next(numbers)}."} if summarises else {}
    scripts = [
        [*looks(1, 2, 3, 4), asks_for(bill("Acme")), *looks(5, 6, input_tokens=1900), asks_for(bill("Birch")), REFUSED],
        [*looks(7), asks_for(bill("Cedar")), REFUSED],
    ]
    for number, script in enumerate(scripts):
        provider.play(script)
        with pytest.raises(openai.BadRequestError), attempt() as run:
            run.pin(f"Rule {number}.")
            work(run, [user("Bill them.")], **options)
    provider.play([Reply("Billed.")])
    provider.requests.clear()
    with attempt() as run:
        assert work(run, [user("Bill them.")], **options) == "Billed."

    assert [vendor for vendor, _ in billing.bills] == ["Acme", "Birch", "Cedar"]
    assert [turn.served for turn in lasthop.why(run.id).turns] == [True] * 10 + [False]
    (live,) = provider.requests
    assert removed_counts(live.json)
    assert all(text in said(live.json) for text in ("Draft bill for Acme", "Rule 0.", "Rule 1."))


@pytest.mark.parametrize("is_fitted_before", [False, True])
@pytest.mark.parametrize("resume", [False, True])
def test_a_retry_whose_history_has_lost_the_write_is_not_halted(provider, billing, work, is_fitted_before, resume):
    messages = [user("Bill them.")]
    provider.play([asks_for(bill("Acme")), REFUSED])
    with pytest.raises(openai.BadRequestError), attempt() as run:
        try:
            work(run, messages)
        finally:
            messages += [*[assistant(words(300)), user("Go on.")] * 8]
            messages = run.fit(messages, LIMIT) if is_fitted_before else messages
    provider.play([asks_for(bill("Birch")), Reply("Billed.")])
    with attempt(resume=resume) as run:
        work(run, messages)
    assert b"tool_call_id" not in provider.requests[-2].body
    assert [vendor for vendor, _ in billing.bills] == ["Acme", "Birch"]


def test_writes_beyond_the_list_are_known_from_the_removed_steps(provider, billing, work):
    messages = [user("Bill them.")]
    with attempt():
        for n in range(25):
            call, result = turn("chat", [(f"c{n}", json.dumps(billing.create_bill(f"V{n}", 1)))])
            call["tool_calls"][0]["function"] = {"name": "create_bill", "arguments": f'{{"vendor":"V{n}","amount":1}}'}
            messages += [call, result]
    provider.play([asks_for(bill("Birch")), Reply("Billed.")])
    with attempt() as run:
        work(run, [*messages, *tool_loop("chat", 20)])
    assert len(billing.bills) == 26


def test_a_retry_that_was_told_nothing_is_still_halted(provider, billing, work):
    with attempt():
        billing.create_bill("Acme", 1)
    provider.play([asks_for(bill("Birch"))])
    with pytest.raises(lasthop.Halt) as halt, attempt() as run:
        work(run, [user("Bill them.")])
    assert halt.value.cause == "retry_diverged"


def test_a_fit_that_led_to_no_turn_is_made_afresh(billing):
    with attempt() as run:
        run.fit(tool_loop("chat", 20), LIMIT)
        billing.create_bill("Acme", 1)
    with attempt() as run:
        assert "Draft bill for Acme" in said(run.fit(tool_loop("chat", 20), LIMIT))


def test_a_run_with_pins_and_a_model_as_summariser_replays(provider, client, billing, work):
    def summarise(removed):
        asked = [user(f"Sum up {len(removed)} messages.")]
        return client.chat.completions.create(model=MODEL, messages=asked).choices[0].message.content

    script = iter([asks_for(bill()), *looks(*range(8)), Reply("Billed.")])
    provider.play(lambda request: Reply("So far, so good.") if b"Sum up" in request.body else next(script))
    with attempt(task="earlier") as run:
        run.pin("Use euros.")
    with attempt() as run:
        work(run, [user("Bill them.")], summarise=summarise)
    assert "So far, so good." in said(provider.requests[-1].json)
    assert lasthop.why(run.id).findings == []
    provider.requests.clear()
    with lasthop.replay(run.id) as replayed:
        assert work(replayed, [user("Bill them.")], summarise=summarise) == "Billed."
    assert not provider.requests


@pytest.fixture
def search():
    @lasthop.tool(effect="read")
    def search(query: str, api_key: str = "") -> list:
        if query == "broken":
            raise lasthop.ToolError("down", "The index is down.")
        return [] if query == "nothing" else ["found"]

    return search


def test_the_briefing_says_what_was_tried(store, billing, search):
    with attempt() as run:
        run.pin("Use euros.")
        search("invoices", api_key="hunter2hunter2")
        search("nothing")
        with pytest.raises(lasthop.ToolError):
            search("broken")
        with pytest.raises(KeyError), lasthop.run("auditor"):
            raise KeyError
        with lasthop.run("greeter"):
            pass
        billing.create_bill("Acme", 1)
        doubtful_write()
        briefing = run.briefing()
        with lasthop.run("researcher") as child:
            assert child.briefing() == briefing
    outcomes = [line.rsplit(": ", 1)[1] for line in briefing.splitlines() if line.startswith("- search")]
    assert outcomes == ["worked", "was empty", "failed"]
    for expected in ("invoices", "auditor: stopped", "Draft bill for Acme", "Pay Cedar", "Use euros."):
        assert expected in briefing
    assert "hunter2" not in briefing
    assert "greeter" not in briefing


def test_the_briefing_is_bounded_and_says_less_without_a_tape(search):
    with attempt() as run:
        for n in range(100):
            search(f"{n} {words(500)}")
        briefing = run.briefing()
    assert len(briefing) < 5000
    assert "70 older not listed" in briefing
    assert '"99 the bill' in briefing
    with lasthop.run("billing", tape=False) as run:
        search("invoices")
        assert run.briefing() == "Tool calls already tried:\n- search: worked"


def test_a_briefed_subagent_resumes(provider, billing, work):
    def delegate():
        with attempt() as run, lasthop.run("clerk") as child:
            return work(child, [user(f"Bill them.\n{run.briefing()}")])

    provider.play([asks_for(bill()), REFUSED])
    with pytest.raises(openai.BadRequestError):
        delegate()
    provider.play([Reply("Billed.")])
    delegate()
    assert b"tool_call_id" in provider.requests[-1].body
    assert len(billing.bills) == 1


@pytest.mark.sqlite_only
def test_writes_are_restated_on_request_though_nothing_is_removed(store, provider, work):
    provider.play([asks_for(bill("Acme")), asks_for(bill("Birch")), Reply("Done.")])
    with attempt() as run:
        work(run, [user("Bill them.")], restate=True)
        assert run.fit([user("Thanks.")], LIMIT) == [user("Thanks.")]
    requests = [said(request.json["messages"]) for request in provider.requests]
    assert [(each.count("Already done"), each.count("- Draft bill")) for each in requests] == [(0, 0), (1, 1), (1, 2)]
    assert lasthop.why(run.id).findings == []


@pytest.mark.sqlite_only
def test_a_retry_matches_the_tape_with_a_repair_restated_writes_and_pins_in_the_prompt(store, provider, work, billing):
    broken = [user("Look."), turn("chat", [("lost", "")])[0], user("Bill them.")]

    def try_it():
        with attempt() as run:
            run.pin("Be brief.")
            work(run, list(broken), restate=True, pins_in_system=True)
        return lasthop.why(run.id)

    provider.play([asks_for(bill("Acme")), asks_for(bill("Birch")), REFUSED])
    with pytest.raises(openai.BadRequestError):
        try_it()
    provider.play([Reply("Done.")])
    retry = try_it()
    assert ([each.served for each in retry.turns], retry.prompt_differed) == ([True, True, False], False)
    assert (len(billing.bills), [finding.code for finding in retry.findings]) == (2, ["history_repaired"])
    assert provider.requests[-1].json["messages"] == provider.requests[-2].json["messages"]
