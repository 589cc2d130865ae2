"""Run by `test_installs.py`, beside copies of two support files, where no framework is installed."""

import anthropic
import openai
import pytest
from agents import STYLES, plain_anthropic, plain_openai
from billing import RATE_LIMITED, Billing, asks_for, attempt, bill, model

import lasthop
from lasthop.testing import HttpError, Reply, ScriptedProvider

SDK_ERRORS = (openai.OpenAIError, anthropic.AnthropicError)


@pytest.fixture(params=[(ask, style) for ask in (plain_openai, plain_anthropic) for style in STYLES])
def agent(request, tmp_path):
    lasthop.init(f"sqlite:///{tmp_path}/lasthop.db")
    (ask, style), billing = request.param, Billing()

    def answer(script, **options):
        with ScriptedProvider(script) as provider, attempt(**options) as billing.run:
            return ask(provider, [billing.tool_for(style)], "Bill Acme.", style)

    billing.answer = answer
    return billing


def test_a_retry_after_a_rate_limit_bills_once(agent):
    with pytest.raises(SDK_ERRORS):
        agent.answer(model([bill()], then=RATE_LIMITED))
    verdict = lasthop.why(agent.run.id)
    assert (verdict.cause, verdict.retry_safety, verdict.turns[-1].requests) == ("rate_limited", "resumes", 3)
    assert (agent.answer(model([bill()])), agent.bills) == ("Billed.", [("Acme", 1250)])


def test_a_cut_call_never_runs(agent):
    with pytest.raises((lasthop.BrokenTurn, *SDK_ERRORS)):
        agent.answer([asks_for(bill(), cut_after='"amount": 12', out_of_tokens=True)])
    assert (lasthop.why(agent.run.id).cause, agent.bills) == ("output_truncated", [])


def test_spent_credit_is_not_retried(agent):
    with pytest.raises(SDK_ERRORS):
        agent.answer([HttpError.out_of_credit()])
    verdict = lasthop.why(agent.run.id)
    assert (verdict.cause, verdict.turns[0].requests) == ("quota_exhausted", 1)


def test_a_deadline_cuts_the_wait(agent):
    with pytest.raises(lasthop.Halt):
        agent.answer([Reply("Late.", delay_s=60)], deadline=0.5)
    assert lasthop.why(agent.run.id).cause == "deadline_exceeded"
