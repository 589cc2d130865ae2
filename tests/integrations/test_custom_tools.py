"""The Agents SDK's custom tools, which take free text."""

import json

import agents
import openai
import pytest

import lasthop
from lasthop.testing import RawResponse, Reply
from tests.support.billing import RATE_LIMITED, attempt


def asks_to_run(statement):
    call = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "c1", "name": "run_sql", "input": statement}
    return RawResponse(json.dumps({"id": "resp_1", "model": "gpt-5", "status": "completed", "output": [call]}))


@pytest.mark.sqlite_only
def test_a_declared_custom_tool_runs_once_though_the_task_is_retried(store, provider):
    ran = []
    lasthop.declare("run_sql", effect="write")
    tool = agents.CustomTool("run_sql", "Runs SQL.", lambda context, text: ran.append(text) or "1 row")
    client = openai.AsyncOpenAI(base_url=provider.base_url, api_key="none", max_retries=0)
    agent = agents.Agent("db", tools=[tool], model=agents.OpenAIResponsesModel("gpt-5", client))
    provider.play([asks_to_run("INSERT INTO bills VALUES (1)"), RATE_LIMITED, Reply("Done.")])
    with pytest.raises(openai.RateLimitError), attempt() as stopped:
        agents.Runner.run_sync(agent, "Bill.")
    assert (lasthop.why(stopped.id).retry_safety, lasthop.why(stopped.id).findings) == ("resumes", [])
    with attempt():
        assert agents.Runner.run_sync(agent, "Bill.").final_output == "Done."
    assert ran == ["INSERT INTO bills VALUES (1)"]
