"""The manual's recipes, on the real CLIs. `make clis` installs those and runs this, walled in."""

import json
import re

import pytest
import yaml

import evals
from tests.support.namespace import assert_isolated
from tests.support.project import ROOT
from tests.support.provider import call, say

PAGE = (ROOT / "docs" / "coding-clis.md").read_text()
FILES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))
SCRIPT = "tr a-z A-Z < note.txt | tee loud.txt"
JAVASCRIPT = f"text((await tools.exec_command({json.dumps({'cmd': SCRIPT})})).output)"
TOOLS = {"codex": "exec", "claude": "Bash", "gemini": "run_shell_command"}


def as_custom_call(document):
    [item] = document["output"]
    del item["arguments"]
    item |= {"type": "custom_tool_call", "input": JAVASCRIPT}


def reply_to(seen, cli):
    if "WALRUS" in json.dumps(seen.body):
        return say("Done.")
    if cli != "codex":
        return call(TOOLS[cli], {"command": SCRIPT})
    if "input" in seen.body:
        return call("exec", change=as_custom_call)
    functions = [tool["function"] for tool in seen.body["tools"]]
    [tool] = [one for one in functions if one["name"].endswith("exec")]
    return call(tool["name"], dict.fromkeys(tool["parameters"]["properties"], JAVASCRIPT))


def set_up(project, cli, **keys):
    assert_isolated()
    project.write("world.py", FILES["world.py"])
    project.write("project/note.txt", "walrus")
    project.agent(
        prompt=None, tools=None, retries=0, **yaml.safe_load(FILES[f"{cli}.yaml"]), **keys
    )
    state = {"loud.txt": "WALRUS"}
    project.tasks(
        {"id": "t1", "input": "Shout the note.", "expected": "Done.", "expected_state": state}
    )
    project.provider.respond = lambda seen: reply_to(seen, cli)


@pytest.mark.parametrize("model", [None, "openai/other"])
@pytest.mark.parametrize("cli", TOOLS)
def test_it_uses_a_tool_and_replays(here, provider, cli, model):
    set_up(here, cli, model=model)
    live = evals.run(record="tapes")
    for results in (live, evals.run(replay="tapes")):
        trial, trace = results.trials.iloc[0], results.trace("t1")
        assert (trial.status, trial.output) == ("passed", "Done."), trial.error
        assert (trial.steps, trial.input_tokens, bool(trace.gaps)) == (2, 200, cli == "codex")
        [used] = trace.tool_calls
        assert (used.name, "WALRUS" in used.result) == (TOOLS[cli], True)
    assert len(provider.requests) == 2


@pytest.mark.parametrize("cli", TOOLS)
def test_it_runs_no_call_beyond_the_limit(here, provider, cli):
    set_up(here, cli, model=None, max_tool_calls=0)
    trace = evals.run().trace("t1")
    assert (trace.stop_reason, trace.state) == ("max_tool_calls", {"note.txt": "walrus"})
