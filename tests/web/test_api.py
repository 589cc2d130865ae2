"""The operator's JSON API, its pages of lists, its description and the metrics."""

import json
import re
from contextlib import suppress

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

import lasthop
from lasthop._facts.wakes import AgentInfo, Sequel, TaskState
from lasthop._operations.access import open_store
from tests.support import scenes
from tests.support.billing import attempt
from tests.support.processes import cli, cli_json
from tests.support.servers import ADMIN_TOKEN, bearer
from tests.support.traces import conversation, import_text
from tests.support.verdicts import verdicts
from tests.support.workers import wake


def all_pages(api, path, **parameters):
    answer, items = api.get(path, params={"limit": 3, **parameters}), []
    while True:
        assert len(answer.raise_for_status().json()) <= 3
        items += answer.json()
        if "next" not in answer.links:
            return items
        answer = api.get(answer.links["next"]["url"])


def failing(message, **options):
    with attempt(**options) as run:
        try:
            raise KeyError(message)
        except KeyError:
            lasthop.capture()
    return run


@pytest.mark.starts_processes
def test_runs_are_the_clis_objects_and_take_its_filters(store, api):
    limited, crashed = scenes.rate_limited(tags={"workspace": "a=b"}), scenes.crashed(session="other", task="t")
    lasthop.flush()
    assert api.get(f"/runs/{limited.id}").json() == cli_json("why", limited.id)
    assert api.get(f"/runs/{limited.id}/report").json() == cli_json("report", limited.id)
    assert api.get("/effects").json() == cli_json("effects")
    for wanted, runs in (
        ({}, [crashed, limited]),
        ({"cause": "rate_limited", "agent": "", "tag": ""}, [limited]),
        ({"blocker": "orchestration", "state": "stopped"}, [crashed]),
        ({"tag": "workspace=a=b", "since": "1h"}, [limited]),
        ({"session": "other", "task": "t"}, [crashed]),
        ({"until": "2001-01-01"}, []),
        ({"agent": "'; DROP TABLE lasthop_runs; --\0"}, []),
    ):
        assert [each["run_id"] for each in api.get("/runs", params=wanted).json()] == [run.id for run in runs]


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/runs?state=stoped", 422, "state must be one of queued, running"),
        ("/runs?stat=stopped", 422, "There is no parameter 'stat'."),
        ("/runs?since=last+week", 422, "since takes an age such as 30m"),
        ("/runs?cursor=nan_x", 422, "cursor is not one that this server gave"),
        ("/runs?limit=0", 422, "limit"),
        ("/errors?tag=workspace", 422, "tag takes NAME=VALUE"),
        ("/runs/%00abcdef", 404, "No run has the id"),
        ("/errors/%00", 404, "No error record"),
        ("/diagnoses/%00", 404, "No diagnosis"),
    ],
)
def test_bad_input_is_named(store, api, path, status, words):
    answer = api.get(path)
    assert answer.status_code == status
    assert words in answer.json()["detail"]


def test_cursors_skip_and_repeat_nothing_among_equal_times(store, api):
    runs = [scenes.in_doubt(task=number) if number % 2 else scenes.diverged(task=number) for number in range(7)]
    for run in runs:
        api.post("/diagnoses", json={"source": "run", "query": run.id}).raise_for_status()
        lasthop.capture(message=f"failure {'x' * runs.index(run)}")
    store.sql("UPDATE lasthop_runs SET started_at = 1700000000.25")
    store.sql(
        'UPDATE lasthop_runs SET header = replace(header, \'"started_at":\', \'"started_at":1700000000.25,"was":\')'
    )
    for path, key, count, parameters in (
        ("/runs", "run_id", 11, {}),
        ("/runs", "run_id", 11, {"session": "chat"}),
        ("/effects", "id", 11, {}),
        ("/diagnoses", "id", 7, {}),
        ("/errors", "id", 7, {}),
        ("/errors/groups", "fingerprint", 7, {}),
    ):
        ids = [item[key] for item in all_pages(api, path, **parameters)]
        assert len(ids) == len(set(ids)) == count, path


def test_decisions_are_those_that_still_wait(store, api):
    for number in range(4):
        scenes.in_doubt(f"Doubt{number}", task=f"a{number}")
        scenes.diverged(f"Held{number}", task=f"b{number}")
    scenes.finished(task="b0")
    waiting = all_pages(api, "/decisions")
    assert [each["arguments"]["vendor"] for each in waiting] == [
        "Held3",
        "Doubt3",
        "Held2",
        "Doubt2",
        "Held1",
        "Doubt1",
        "Doubt0",
    ]
    assert waiting[0]["already_done"] == ["Draft bill for Acme"]
    ids = [each["effect"]["id"] for each in waiting]
    api.post(f"/effects/{ids[0]}/allow", json={"by": "on-call"}).raise_for_status()
    api.post(f"/effects/{ids[1]}/resolve", json={"happened": True, "result": {"paid": 1}}).raise_for_status()
    api.post(f"/effects/{ids[2]}/decline", json={}).raise_for_status()
    assert api.post(f"/effects/{ids[1]}/resolve", json={"happened": False}).status_code == 409
    assert api.post(f"/effects/{ids[3]}/resolve", json={"happened": "no"}).status_code == 422
    assert [each["effect"]["id"] for each in all_pages(api, "/decisions")] == ids[3:]
    assert lasthop.why(scenes.crashed(task="b3", writes=["Held3"]).id).side_effects[-1].status == "done"


def test_the_overview_and_the_metrics_count_a_silent_run_as_lost(store, api, anyone):
    scenes.rate_limited(task="a"), scenes.rate_limited(task="b"), scenes.in_doubt(task="c")
    with lasthop.run('say "hi"\n'), lasthop.run("child"):
        pass
    old, silent = scenes.finished(task="d"), scenes.finished(task="e")
    lasthop.flush()
    store.sql(f"UPDATE lasthop_runs SET started_at = started_at - 7300, is_folded = NULL WHERE id = '{old.id}'")
    store.sql(f"UPDATE lasthop_runs SET state = 'running', ended_at = NULL, heartbeat_at = 1 WHERE id = '{silent.id}'")
    overview = api.get("/overview").json()
    assert overview["total"]["states"] == {"stopped": 3, "finished": 2, "lost": 1}
    assert overview["total"]["blockers"] == {"provider_dispatch": 2, "tool_execution": 1, "unknown": 1}
    assert overview["causes"][0] == {
        "cause": "rate_limited",
        "label": "rate limited",
        "blocker": "provider_dispatch",
        "runs": 2,
    }
    for bucket in (bucket for bucket in overview["buckets"] if bucket["states"]):
        listed = api.get("/runs", params={"since": bucket["since"], "until": bucket["until"], "children": False}).json()
        assert len(listed) == sum(bucket["states"].values())
    assert api.get("/overview?window=1h&agent=billing").json()["total"]["states"] == {"stopped": 3, "lost": 1}

    families = text_string_to_metric_families(anyone.get("/metrics", headers=bearer(ADMIN_TOKEN)).text)
    values = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert values["lasthop_stops_last_hour", "billing", "rate_limited", "provider_dispatch"] == 2
    assert values["lasthop_runs_last_hour", 'say "hi"\n', "finished"] == 1
    assert (values["lasthop_effects_in_doubt",], values["lasthop_runs_running",]) == (1, 0)


def test_a_runs_detail_has_its_children_attempts_and_errors(store, api):
    first = scenes.crashed(writes=["Acme"])
    with attempt() as run, run.stage("plan"):
        child = failing("in the child", task=None)
    failing("unrelated", task="other")
    detail = api.get(f"/runs/{run.id}/detail").json()
    spans = [(span["depth"], span["kind"], span["run_id"]) for span in detail["waterfall"]]
    assert spans == [(0, "run", run.id), (1, "step", run.id), (1, "run", child.id)]
    assert [each["run_id"] for each in detail["attempts"]] == [run.id, first.id]
    assert [each["message"] for each in detail["errors"]] == ["'in the child'"]
    assert api.get("/errors", params={"run_id": run.id}).json() == detail["errors"]


def test_a_transcript_claims_no_duration(api, anyone):
    *earlier, last = conversation()
    assert import_text(json.dumps([*earlier, {**last, "finish_reason": "stop"}])) == []
    (transcript,) = verdicts()

    def durations(path):
        page = anyone.get(path, headers=bearer(ADMIN_TOKEN)).raise_for_status().text
        return re.findall(r">([\d.]+ m?s)<", page)

    assert transcript.state == "finished"
    assert durations("/runs") == durations(f"/runs/{transcript.run_id}") == []
    assert api.get(f"/runs/{transcript.run_id}/report").json()["recent_events"][0] == "provider_dispatch ok turn 1"
    timed = scenes.finished()
    assert len(durations("/runs")) == 1
    assert durations(f"/runs/{timed.id}")


@pytest.mark.starts_processes
def test_the_tape_is_read_only_by_a_post_which_is_logged(store, api):
    run = scenes.rate_limited(prompt="zebrafish")
    assert "zebrafish" not in api.get(f"/runs/{run.id}/detail").text
    assert api.get(f"/runs/{run.id}/tape").status_code == 405
    lines = api.post(f"/runs/{run.id}/tape", json={"by": "on-call"}).json()
    assert [(line["kind"], line["text"]) for line in lines[:4]] == [
        ("sent", "zebrafish"),
        ("reply", '→ create_bill {"vendor": "Acme", "amount": 1250}\n→ create_bill {"vendor": "Birch", "amount": 480}'),
        ("call", '{"amount": 1250, "vendor": "Acme"}'),
        ("result", '{"bill": 1}'),
    ]
    assert [(read["reader"], read["purpose"]) for read in cli_json("replay", run.id, "--reads")] == [
        ("on-call", "console")
    ]
    assert api.post(f"/runs/{scenes.crashed(tape=False).id}/tape", json={}).status_code == 409


@pytest.mark.starts_processes
@pytest.mark.parametrize("source", ["run", "runs", "error_group", "errors"])
def test_a_diagnosis_outlives_retention_but_not_forget(store, api, source):
    with suppress(KeyError), attempt() as run:
        error = KeyError("zebrafish")
        lasthop.capture(error)
        raise error
    fingerprint = api.get("/errors").json()[0]["fingerprint"]
    query = {"run": run.id, "runs": "state=stopped&session=chat", "error_group": fingerprint, "errors": "text=key"}[
        source
    ]
    saved = api.post("/diagnoses", json={"source": source, "query": query}).json()
    assert "zebrafish" in str(saved["evidence"])
    cli("prune", "--keep-days", "0")
    assert api.get(f"/runs/{run.id}").status_code == 404
    assert api.get(f"/diagnoses/{saved['id']}").json() == saved
    lasthop.session("chat").forget()
    forgotten = api.get(f"/diagnoses/{saved['id']}").text
    assert run.id in forgotten
    assert "zebrafish" not in forgotten + store.dump()


def test_notes_status_and_withdrawals_leave_a_trail(store, api):
    assert api.post("/diagnoses", json={"source": "runs"}).status_code == 404
    assert api.post("/diagnoses", json={"source": "runs", "query": "state=x"}).status_code == 422
    path = "/diagnoses/" + api.post("/diagnoses", json={"source": "run", "query": scenes.crashed().id}).json()["id"]
    note = api.post(
        f"{path}/notes", json={"kind": "conclusion", "text": "password=hunter2 expired\0", "by": "a"}
    ).json()
    assert api.post(f"{path}/notes", json={"text": " "}).json() == {"detail": "text is empty."}
    for by in ("b", "c"):
        api.post(f"{path}/notes/{note['id']}/withdraw", json={"by": by, "because": "It had not."}).raise_for_status()
        api.post(f"{path}/status", json={"status": "resolved", "by": by}).raise_for_status()
    notes = [(each["kind"], each["text"], each["by"], each["withdrawn_by"]) for each in api.get(path).json()["notes"]]
    assert notes == [("conclusion", "password=[redacted] expired\ufffd", "a", "b"), ("status", "resolved", "b", None)]
    assert [len(api.get("/diagnoses", params={"status": status}).json()) for status in ("open", "resolved")] == [0, 1]
    api.delete(path).raise_for_status()
    assert (api.get(path).status_code, store.dump("lasthop_evidence", "lasthop_notes")) == (404, "")


def test_every_answer_fits_the_openapi_description(api, anyone):
    scenes.in_doubt(task="a"), failing("x", task="b")
    run, tasks = scenes.rate_limited(), open_store().agent_tasks
    wake()
    tasks.settle(tasks.claim(AgentInfo("fleet"), "s", "worker", "task"), Sequel(TaskState.DEAD))
    wake()
    api.post("/tokens", json={"name": "ci", "role": "reader"})
    ids = {
        "run_id": run.id,
        "session": "chat",
        "error_id": api.get("/errors").json()[0]["id"],
        "diagnosis_id": api.post("/diagnoses", json={"source": "run", "query": run.id}).json()["id"],
    }
    description = anyone.get("/openapi.json").json()
    assert description["servers"] == [{"url": "/ops/lasthop"}]
    gets = {path: each["get"] for path, each in description["paths"].items() if "get" in each and path != "/metrics"}
    assert len(gets) >= 15
    for path, operation in gets.items():
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        needed = {it["name"] for it in operation.get("parameters", ()) if it["in"] == "query" and it.get("required")}
        given = {name: ids[name] for name in needed}
        answer = anyone.get(path.format(**ids), params=given, headers=bearer(ADMIN_TOKEN)).raise_for_status().json()
        assert schema, path
        assert answer, path
        jsonschema.validate(answer, {**schema, "components": description["components"]})
