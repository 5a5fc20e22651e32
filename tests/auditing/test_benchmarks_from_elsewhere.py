"""What the example `agentdojo` is built on: tasks from Python, and tools that come as data."""

import sys

import pytest

import evals
from tests.support.provider import Failure, call, say

BENCHMARK = """
    import evals

    def tasks():
        yield {"id": "up", "input": "Up.", "offered_tools": "up", "expected_calls": ["up"]}
        yield evals.Task(id="down", input="Down.", offered_tools=["down"], expected_calls=["up"])

    def make(name):
        schema = {"type": "object", "properties": {"by": {"type": "integer"}}, "required": ["by"]}

        @evals.tool(name=name, description="Move.", parameters=schema)
        def move(state: evals.State, **arguments):
            state[name] = arguments["by"]
            return "moved"

        return move

    TOOLS = [make("up"), make("down")]
"""


@pytest.fixture
def benchmark(here):
    here.write("bench.py", BENCHMARK)
    here.agent(tools=["bench.py:TOOLS"], tool_descriptions={"up": "Climb."})
    here.suite(datasets=["bench.py"])
    return here


def statuses(results):
    return {trial.task_id: trial.status for trial in results.trials.itertuples()}


def test_a_task_offers_its_own_tools_live_resumed_replayed_and_forked(benchmark, provider):
    wanted = {"up": "passed", "down": "failed"}
    replies = [call("up", {"by": "far"}), call("up", {"by": "2"}), say("Done.")]
    provider.script(*replies[:2], Failure(400))
    assert set(statuses(evals.run(progress=False)).values()) == {"error"}
    provider.script(*replies)
    assert statuses(evals.resume(record="replies", progress=False)) == wanted
    assert evals.trace("last", "up").trace.state == {"up": 2}
    assert "'far' is not of type 'integer'" in evals.trace("last", "up").trace.tool_calls[0].error
    assert "The tools are: down." in evals.trace("last", "down").trace.tool_calls[1].error
    assert statuses(evals.run(replay="replies", progress=False)) == wanted
    assert statuses(evals.fork("last", "up", step=3, progress=False)) == {"up": "passed"}

    offered = set()
    for seen in provider.requests:
        [tool] = seen.body["tools"]
        offered.add((seen.question, tool["function"]["name"], tool["function"]["description"]))
    assert offered == {("Up.", "up", "Climb."), ("Down.", "down", "Move.")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("def tasks", "def other"), 'bench.py has no function "tasks"'),
        (("yield evals.Task", "yield 1 / 0, evals.Task"), "failed at task 2: ZeroDivisionError"),
        (('"input": "Up.", ', ""), 'bench.py, task 1: the key "input" is missing'),
        (('"integer"', '"whole"'), 'the "parameters" of the tool "up" is not a valid JSON Schema'),
        (('make("down")', '"down"'), "bench.py:TOOLS must be a function, or a list of functions"),
    ],
)
def test_a_mistake_is_named(benchmark, change, message):
    benchmark.write("bench.py", BENCHMARK.replace(*change))
    with pytest.raises(evals.InputError, match=message):
        evals.run(dry_run=True)


def test_without_its_extra_the_example_says_what_to_install(here, monkeypatch):
    monkeypatch.setitem(sys.modules, "agentdojo", None)
    evals.init("dojo", example="agentdojo")
    with pytest.raises(evals.InputError, match=r'Install the extra "agentdojo": pip install'):
        evals.run("dojo")
