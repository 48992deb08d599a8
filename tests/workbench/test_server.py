"""The MCP server through the SDK's own client, and the skill that describes it."""

import asyncio
import json
import re
import shlex
import shutil
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import yaml
from mcp import Client, StdioServerParameters
from typer.main import get_command

from doable import InputError, Workbench
from doable.cli import app
from doable.workbench import core
from doable.workbench.server import server
from tests.support import node

GRAPH = {
    "contact": node("group", first_action="send_to_new_contact"),
    "tone": node("categorical", knob=True),
    "yes": node("binary", "contact", "tone"),
}
ASK = {"domain": "g", "action": "send_mail", "given": {"contact": "c1"}}
STRANGER = ASK | {"given": {"contact": "stranger"}}
SKILL = (files("doable_assets") / "skills" / "doable" / "SKILL.md").read_text(encoding="utf-8")


def log(bench, count, chances):
    rng = np.random.default_rng(count)
    with bench.workspace.log.path.open("a") as file:
        for i in range(count):
            tone = ("soft", "firm")[rng.integers(2)]
            event = {"id": f"e{count}-{i}", "action": "send_mail", "domain": "g", "backfilled": True}
            event |= {"time": "2025-01-01T10:00Z", "context": {"contact": f"c{i % 8}", "tone": tone}}
            print(json.dumps(event | {"post_state": {"yes": bool(rng.random() < chances[tone])}}), file=file)


@pytest.fixture(scope="module")
def world(declared):
    bench = declared(GRAPH, utility={"yes": 1})
    log(bench, 400, {"soft": 0.3, "firm": 0.7})
    bench.fit("g", seed=1, workers=1)
    return bench


@pytest.fixture
def bench(world, tmp_path):
    return Workbench(shutil.copytree(world.workspace.root, tmp_path / "copy"))


def session(served, work):
    async def run():
        async with Client(served) as client:
            return await work(client)

    return asyncio.run(run())


@pytest.fixture
def call(bench):
    """One server for the whole test. A call gives the result, or the text of its error."""
    served = server(bench)

    def call(tool, **arguments):
        result = session(served, lambda client: client.call_tool(tool, arguments))
        if result.is_error:
            return result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    return call


def test_the_answers_are_those_of_the_workbench(bench, call):
    predicted = call("predict", domain="g", outcome="yes", do={"tone": "firm"})
    assert predicted == bench.predict("g", "yes", do="tone=firm").to_dict()
    (effect,) = call("effect", domain="g", treatment="tone", outcome="yes", values=["firm", "soft"])[
        "effects"
    ]
    assert effect["estimate"]["mean"] == pytest.approx(0.4, abs=0.12)
    traced = call("trace", domain="g", want="yes=true", observed={"tone": "soft", "yes": False})
    assert traced["fixes"][0]["do"] == {"tone": "firm"}
    assert "Did you mean 'firm'" in call("predict", domain="g", outcome="yes", do={"tone": "frim"})


def test_the_loop(bench, call):
    options = [{"tone": "soft"}, {"tone": "firm"}, {"action": "nothing"}]
    decision = call("decide", **ASK, options=options, explore=True)
    assert (decision["verdict"], decision["options"][decision["chosen"]]["do"]) == ("act", {"tone": "firm"})
    assert call("record", decision=decision["id"])["followed"]
    assert "already" in call("record", decision=decision["id"])
    assert [each["id"] for each in call("pending")["pending"]] == [decision["id"]]
    assert call("observe", id=decision["id"], values={"yes": True})["post_state"] == {"yes": True}
    assert call("pending")["pending"] == []
    assert bench.audit_show(decision["id"], replay=True).body["inputs"]["request"]["assistant"]


def test_it_follows_the_fit_the_config_and_the_graph(bench, call):
    assert call("decide", **ASK)["options"][0]["do"] == {"tone": "firm"}
    log(bench, 900, {"soft": 0.9, "firm": 0.1})
    bench.refit(domains="g", seed=1, workers=1)
    assert call("decide", **ASK)["options"][0]["do"] == {"tone": "soft"}
    bench.workspace.config_path.write_text("thresholds: {min_expected_utility: 0.99}")
    assert call("decide", **ASK)["verdict"] == "refuse"
    redrawn = {"nodes": GRAPH | {"yes": node("binary", "tone")}, "utility": {"yes": 1}}
    bench.workspace.graph_path("g").write_text(yaml.safe_dump(redrawn))
    assert "has changed since its fit" in call("decide", **ASK)["reasons"][0]


@pytest.mark.parametrize("name", ["utility", "baseline", "time", "seed", "level", "assistant", "gievn"])
def test_decide_takes_nothing_that_would_choose_its_verdict(call, name):
    assert f"takes no {name!r}" in call("decide", **ASK, **{name: 1})


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"given": {}}, "No contact is given"),
        ({"action": "remove_mail"}, "never seen remove_mail"),
        ({"options": [{"cost": -1}]}, "negative cost"),
    ],
)
def test_an_assistant_is_held_to_stricter_rules(bench, call, change, reason):
    decision = call("decide", **ASK | change)
    assert (decision["verdict"], reason in decision["reasons"][0]) == ("escalate", True)
    assert bench.decide(**ASK | change).verdict == "act"


def test_a_knob_is_never_only_given_and_no_file_is_named(bench, call, tmp_path):
    assert "is a knob" in call("decide", **ASK | {"given": {"contact": "c1", "tone": "firm"}})
    assert "takes no 'ics'" in call("pending", ics=str(tmp_path / "due.ics"))
    assert "no graph" in call("pending", domain="../g")
    assert "overrule an export" in call("observe", id="e400-0", outcome="bounced")


def test_only_an_approval_makes_a_stranger_known(bench, call):
    escalated, granted = call("decide", **STRANGER)["id"], call("decide", **ASK)["id"]
    nameless = call("record", domain="g", action="send_mail")["id"]
    for attempt in (
        {"decision": escalated},
        {"decision": granted, "values": STRANGER["given"]},
        {"domain": "g", "action": "send_mail", "values": STRANGER["given"]},
    ):
        assert "a person has approved" in call("record", **attempt)
    assert "Only a person" in call("observe", id=nameless, values=STRANGER["given"])
    assert call("decide", **STRANGER)["verdict"] == "escalate"
    bench.approve(escalated, by="me")
    assert call("record", decision=escalated)["context"]["contact"] == "stranger"
    assert call("record", domain="g", action="send_mail", values=STRANGER["given"])["id"]
    assert "send_to_new_contact" not in str(call("decide", **STRANGER)["reasons"])


def test_over_real_stdio(bench, caplog):
    with bench.workspace.log.path.open("a") as file:
        file.write('{"cut short')  # so that the server has a warning to print
    program = str(Path(sys.executable).with_name("doable"))
    command = StdioServerParameters(command=program, args=["mcp", "--workspace", str(bench.workspace.root)])

    async def work(client):
        resources = [await client.read_resource(f"doable://{name}") for name in ("domains", "skill")]
        return await client.call_tool("decide", ASK), *(each.contents[0].text for each in resources)

    decision, domains, skill = session(command, work)
    assert decision.structured_content["verdict"] == "act"
    assert (json.loads(domains)["g"]["nodes"]["tone"]["knob"], skill) == (True, SKILL)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_without_the_extra_or_a_workspace_it_says_so(bench, monkeypatch, tmp_path):
    with pytest.raises(InputError, match="doable init"):
        Workbench(tmp_path / "none").mcp()
    monkeypatch.setattr(core, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"\.\[mcp\]"):
        bench.mcp()


def examples(language):
    return [
        line for block in re.findall(rf"```{language}\n(.*?)```", SKILL, re.S) for line in block.splitlines()
    ]


def test_the_skill_shows_every_tool_with_real_arguments_and_nodes(bench):
    tools = {tool.name: tool.input_schema for tool in session(server(bench), Client.list_tools).tools}
    calls = {name: json.loads(rest) for name, rest in (line.split(" ", 1) for line in examples("mcp"))}
    assert {*tools} == {*calls} == {"predict", "effect", "decide", "record", "observe", "pending", "trace"}
    nodes = bench._graph("email").nodes
    for name, arguments in calls.items():
        assert {*tools[name].get("required", ())} <= {*arguments} <= {*tools[name]["properties"]}
        assert all(each["description"] for each in tools[name]["properties"].values())
        assert all(key in nodes for each in arguments.values() if isinstance(each, dict) for key in each)


@pytest.mark.parametrize("line", examples("sh"))
def test_every_command_in_the_skill_parses(line):
    command, (program, *words) = get_command(app), shlex.split(line, comments=True)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    assert command.make_context(program, words).args == []
