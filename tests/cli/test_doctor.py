"""What `lasthop doctor` tells a new user about their latest runs."""

import pytest
import requests

import lasthop
from lasthop.testing import Call
from tests.support import scenes
from tests.support.billing import Billing, bill, model
from tests.support.processes import cli_json

pytestmark = [pytest.mark.starts_processes, pytest.mark.sqlite_only]


def said():
    lasthop.flush()
    checks = cli_json("doctor")
    return {
        name: [each["detail"] for each in checks if each["name"] == name] for name in {each["name"] for each in checks}
    }


def test_it_names_the_calls_the_tools_and_the_line_for_each_gap(store, service):
    billing = Billing()
    lasthop.declare("send_email", effect="write")
    others = [Call("send_email"), Call("find_vendor")]
    scenes.play(model([bill(), *others]), tool=lambda **given: billing.create_bill(**given) if given else "sent")
    with lasthop.run("sync"):
        requests.post(f"{service.url}/201")
    found = said()
    assert found["calls"] == ["In the latest 2 runs: 2 model calls to 127.0.0.1 (openai-chat)"]
    assert found["tools"] == ["Guarded: create_bill (write)"]
    gaps = "\n".join(found["not seen"])
    assert 'lasthop.declare("find_vendor", effect="write")' in gaps
    assert "billing #1: send_email is declared, but ran unguarded. Put @lasthop.tool" in gaps
    assert "LASTHOP_HARMLESS_HOSTS=127.0.0.1" in gaps
    assert "sharing" not in found


def test_a_gap_that_a_later_run_closed_is_gone_and_the_default_store_is_called_local():
    scenes.play(model([bill()]), tool=lambda **given: "made", task="before")
    assert "create_bill is not declared" in said()["not seen"][0]
    scenes.play(model([bill()]), task="after")
    found = said()
    assert "not seen" not in found
    assert "A retry in another container cannot see it" in found["sharing"][0]
