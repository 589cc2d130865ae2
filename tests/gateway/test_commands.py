"""`lasthop gateway`, `lasthop exec --gateway`, the manual's curl, and the packed client."""

import json
import re
import subprocess
from pathlib import Path

import pytest

import lasthop
from lasthop.testing import HttpError
from tests.project.test_docs import blocks
from tests.support.billing import asks_for, bill, model
from tests.support.gateways import CLIENT_TOKEN, post
from tests.support.node import CLIENT, driver_command
from tests.support.processes import LASTHOP, cli, finish
from tests.support.samples import ROOT

pytestmark = [pytest.mark.sqlite_only, pytest.mark.starts_processes]
LOOP = f"""
import OpenAI from {json.dumps((ROOT / "node_modules" / "openai" / "index.mjs").as_uri())};
const messages = [{{ role: "user", content: "Bill Acme." }}];
for (;;) {{
  const {{ message }} = (await new OpenAI().chat.completions.create({{ model: "gpt-4o", messages }})).choices[0];
  if (!message.tool_calls) break;
  messages.push(message, {{ role: "tool", tool_call_id: message.tool_calls[0].id, content: "Bill 1." }});
}}
console.log("Done.");
"""


@pytest.fixture
def through_a_gateway(store, provider):
    driver_command()
    Path("billing.mjs").write_text(LOOP)
    environment = {"OPENAI_BASE_URL": provider.base_url, "OPENAI_API_KEY": "none"}
    command = ("--", "node", "billing.mjs")
    return lambda *options, status: cli(
        "exec", "--gateway", "--session=chat", *options, *command, status=status, env=environment
    )


def test_exec_records_a_program_without_any_code_of_ours(through_a_gateway, provider):
    provider.play(model([bill()]))
    done = through_a_gateway(status=0)
    verdict = lasthop.session("chat").status()
    assert (done.stdout, verdict.agent, verdict.state, len(verdict.turns)) == ("Done.\n", "billing", "finished", 2)
    assert "billing #1 finished" in done.stderr
    cli("replay", verdict.run_id, "--export", "tape.json")
    assert "create_bill" in Path("tape.json").read_text()
    assert "would really run" in cli("replay", "tape.json", "--", "node", "billing.mjs", status=2).stderr


@pytest.mark.parametrize(
    ("options", "step", "cause", "requests"),
    [
        ((), HttpError.out_of_credit(), "quota_exhausted", 1),
        (("--budget", "model_calls=3"), asks_for(bill()), "budget_exceeded", 3),
        (("--policy", "rules.toml"), asks_for(bill()), "policy_violation", 2),
    ],
)
def test_exec_gives_the_verdict_and_holds_the_limits(through_a_gateway, provider, options, step, cause, requests):
    provider.play([step])
    Path("rules.toml").write_text("at_most = { create_bill = 1 }")
    through_a_gateway(*options, status=1)
    verdict = lasthop.session("chat").status()
    assert (verdict.cause, verdict.retry_safety, len(provider.requests)) == (cause, "unknown", requests)


def test_a_bad_option_is_named():
    assert "model_calls" in cli("exec", "--budget", "calls=3", "--", "true", status=2).stderr
    assert "NAME=URL" in cli("gateway", "--upstream", "https://example.com", status=1).stderr


def test_with_no_set_up_it_prints_what_a_client_needs(processes, provider):
    started = processes.start([LASTHOP, "gateway", "--port=0", f"--upstream=openai={provider.base_url}"])
    exported = {}
    while len(exported) < 2:
        exported.update(re.findall(r"export (\w+)=(\S+)", started.stdout.readline() or pytest.fail("It has ended.")))
    assert exported["LASTHOP_GATEWAY_URL"].startswith("http://127.0.0.1:")
    opened = post(f"{exported['LASTHOP_GATEWAY_URL']}/v1/runs", exported["LASTHOP_CLIENT_TOKEN"], {"agent": "billing"})
    assert list(opened["base_urls"]) == ["openai"]
    assert Path(".lasthop/lasthop.db").exists()


def test_the_manuals_curl_gets_the_answers_that_it_shows(store, gateway, provider):
    provider.play(model([bill()]))
    script = "\n".join(blocks(ROOT / "docs" / "gateway-protocol.md", "sh"))
    environment = {"LASTHOP_GATEWAY_URL": gateway, "LASTHOP_CLIENT_TOKEN": CLIENT_TOKEN, "OPENAI_API_KEY": "none"}
    printed = finish(["bash", "-euo", "pipefail", "-c", script], env=environment).stdout.splitlines()
    shown = re.findall(r"^# → (.*)", script, re.MULTILINE)
    assert len(printed) == len(shown) > 8
    for line, expected in zip(printed, shown, strict=True):
        assert re.fullmatch(re.escape(expected).replace("…", ".*"), line)


def test_the_packed_client_installs_and_runs_the_manuals_example_outside_the_checkout(store, gateway, provider):
    driver_command()
    # Already built, and other tests are reading that build.
    subprocess.run(["npm", "pack", "--silent", "--ignore-scripts", CLIENT], check=True)
    Path("package.json").write_text('{"type": "module"}')
    subprocess.run(["npm", "install", "--silent", "--offline", *Path().glob("lasthop-*.tgz")], check=True)
    assert [path.name for path in Path("node_modules").iterdir() if path.is_dir()] == ["lasthop"]
    for name in ("ai", "@ai-sdk", "zod", "@types"):
        Path("node_modules", name).symlink_to(ROOT / "node_modules" / name)

    page = (ROOT / "docs" / "typescript.md").read_text()
    given = 'const erp = { createBill: (...bill: unknown[]) => (console.log(...bill), Promise.resolve("Bill 1.")) };\n'
    example = re.findall(r"^```ts\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[0]
    used = 'for (const _ of [1, 2]) console.log(await answer("Bill Acme.", "chat", "message-1"));'
    Path("agent.ts").write_text(given + example + used)
    finish(
        [
            ROOT / "node_modules/.bin/tsc",
            "agent.ts",
            "--strict",
            "--module",
            "nodenext",
            "--skipLibCheck",
            "--types",
            "node",
        ]
    )
    provider.play(model([bill()]))
    environment = {"LASTHOP_GATEWAY_URL": gateway, "LASTHOP_CLIENT_TOKEN": CLIENT_TOKEN}
    environment |= {"OPENAI_BASE_URL": provider.base_url, "OPENAI_API_KEY": "none"}
    assert finish(["node", "agent.js"], env=environment).stdout == "Acme 1250\nBilled.\nBilled.\n"
    assert finish(["node", "--input-type=commonjs", "-p", "typeof require('lasthop').run"]).stdout == "function\n"
