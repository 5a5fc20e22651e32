"""Bisect, a fork and a trial that starts again repeat no real write unless that is allowed."""

import os

import pytest

import evals
from evals.core.task import Task
from evals.tools.effects import real_writes
from tests.support.provider import Failure, call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
SHOP = """
import os
from plain import loop

def run_tool(name):
    if name == "refund":
        open("refunds", "a").write("x")
        if os.path.exists("fatal"):
            os.remove("fatal")
            os._exit(1)
    return "done"

def entry(question, context):
    return loop(question, run_tool, context.base_url)

def look(): return run_tool("look")
def refund(): return run_tool("refund")
"""
SERVER = """
import json, sys
from shop import run_tool

tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("look", "refund")]
about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
for message in map(json.loads, sys.stdin):
    reply = {"error": {"code": -32601, "message": "Method not found"}}
    if message["method"] == "initialize":
        reply = {"result": {"protocolVersion": "2025-06-18", **about}}
    elif message["method"] == "tools/list":
        reply = {"result": {"tools": tools}}
    elif message["method"] == "tools/call":
        text = run_tool(message["params"]["name"])
        reply = {"result": {"content": [{"type": "text", "text": text}]}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""
AGENTS = {
    "loop": {"tools": ["shop.py:look", "shop.py:refund"]},
    "mcp": {"mcp": [{"command": "python -S server.py"}]},
    "entry": {"entry": "shop.py:entry"},
}


@pytest.fixture
def shop(here, provider, request):
    here.program()
    here.write("shop.py", SHOP)
    here.write("server.py", SERVER)
    here.write("refunds", "")
    here.agent(**{"tools": None, "prompt": None, "retries": 0, **AGENTS[request.param]})
    provider.script(call("look"), call("refund"), say("5"))
    return here


def refunds(shop):
    return (shop.path / "refunds").stat().st_size


def test_a_write_is_real_where_nothing_stands_in_for_the_world():
    tools, task = ["look", "refund", "send_note", "zap", "poke"], Task(id="t", input="x")
    agent = {"tool_effects": {"send_note": "read", "zap": "write"}}
    assert real_writes(tools, task, agent) == ["refund", "zap"]
    assert real_writes(tools, task, {**agent, "environment": "shop"}) == []
    for keys in ({"state": {"orders": []}}, {"mocks": []}):
        assert real_writes(tools, Task(id="t", input="x", **keys), agent) == []


@pytest.mark.parametrize("shop", ["loop", "entry"], indirect=True)
def test_bisect_needs_the_flag_and_its_dry_run_says_so(shop, provider):
    provider.script(call("refund"), say("4"))
    evals.run()
    assert "real writes with refund" in shop.refused("bisect", "last")
    assert "--allow-writes" in shop.evals("bisect", "last", "--dry-run").out
    assert refunds(shop) == 1

    provider.script(call("refund"), say("5"))
    assert evals.bisect("last", allow_writes=True).causes.step.tolist() == [2]


@pytest.mark.parametrize("shop", ["loop"], indirect=True)
def test_bisect_counts_a_tool_that_the_failed_trial_never_called(shop, provider):
    provider.script(say("4"))
    evals.run()
    assert evals.bisect("last", dry_run=True)["real_writes"] == ["refund"]
    declared = {"tool_effects": {"refund": "read"}}
    assert evals.bisect("last", dry_run=True, settings=declared)["real_writes"] == []


@pytest.mark.parametrize("shop", ["entry"], indirect=True)
def test_a_fork_needs_the_flag_only_to_make_an_earlier_write_again(shop):
    [run] = evals.run().runs.id
    with pytest.raises(evals.InputError, match="refund made before step 3"):
        evals.fork(run, "t1", step=3)
    assert refunds(shop) == 1
    assert evals.fork(run, "t1", step=3, allow_writes=True).runs.passed[0] == 1
    assert evals.fork(run, "t1", step=2).runs.passed[0] == 1


@pytest.mark.parametrize("shop", ["loop"], indirect=True)
def test_our_loop_goes_on_after_a_write_without_the_flag(shop, provider):
    provider.script(call("look"), call("refund"), Failure(400))
    [run] = evals.run().runs.id
    provider.script(say("5"))
    assert evals.resume().runs.passed[0] == evals.fork(run, "t1", step=3).runs.passed[0] == 1
    assert refunds(shop) == 1


@pytest.mark.parametrize("shop", ["entry", "mcp"], indirect=True)
def test_resume_holds_back_the_trial_that_wrote_and_finishes_the_other(shop, provider):
    shop.tasks(*({"id": tool, "input": tool, "expected": "5"} for tool in ("look", "refund")))
    provider.respond = lambda seen: Failure(400) if seen.turn else call(seen.question)
    assert evals.run().runs.errors[0] == 2
    provider.respond = lambda seen: say("5") if seen.turn else call(seen.question)

    with pytest.warns(evals.EvalsWarning, match="1 trial did not go on.*refund.*--allow-writes"):
        [run] = evals.resume().runs.itertuples()
    assert (run.passed, run.errors, refunds(shop)) == (1, 1, 1)
    assert evals.resume(allow_writes=True).runs.passed[0] == 2
    assert refunds(shop) == 2


@pytest.mark.parametrize("shop", ["entry"], indirect=True)
def test_a_write_under_way_when_its_worker_is_lost_is_not_made_again(shop, provider, monkeypatch):
    provider.script(Failure(400))
    evals.run()
    provider.script(call("refund"), say("5"))
    shop.write("fatal", "")
    monkeypatch.chdir(shop.logs)

    [error] = evals.resume(db=shop.db).trials.error
    assert "would repeat a real write of refund" in error
    assert not os.path.exists(shop.path / "fatal")
    assert evals.resume(db=shop.db).runs.errors[0] == refunds(shop) == 1


@pytest.mark.parametrize("shop", ["entry"], indirect=True)
def test_a_gate_that_goes_on_says_what_it_held_back(shop, provider):
    evals.baseline(repeats=1)
    provider.script(call("refund"), Failure(401))
    assert evals.gate(repeats=1).verdict == "incomplete"
    made = refunds(shop)
    provider.script(say("5"))
    done = shop.start("gate", "--repeats", 1, "--resume").wait()
    assert "--allow-writes" in done.out + done.err
    assert refunds(shop) == made


def test_a_tool_that_runs_commands_may_write_unless_it_is_declared_to_read():
    names, task = ["bash", "run_shell_command", "orders", "list_commands"], Task(input="Go.")
    assert real_writes(names, task, {}) == ["bash", "run_shell_command"]
    assert real_writes(["bash"], task, {"tool_effects": {"bash": "read"}}) == []
