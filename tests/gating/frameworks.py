"""Agents on real frameworks, through a baseline and the gate. `make frameworks` runs this."""

import json
import os
import shutil
from pathlib import Path

import pytest

import evals
from tests.support.doubling import CLIENTS
from tests.support.provider import call, say

BIN = Path(os.environ["EVALS_FRAMEWORKS"]).absolute() / "bin"
QUIET = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "MSWEA_CONFIGURED": "true",
    "MSWEA_COST_TRACKING": "ignore_errors",
}
GOOD, BAD = "Look each order up.", "Guess about each order."
WORLD = """
    import os, tempfile, evals

    def folder(task):
        with tempfile.TemporaryDirectory() as made:
            yield evals.Environment({"WORK": made}, lambda: {"done": "done" in os.listdir(made)})
"""


def is_misled(seen):
    body = json.dumps(seen.body)
    return BAD in body and "order 0" in body


def agents_sdk(project):
    shutil.copy(CLIENTS / "team.py", project.path)
    project.write("prompts/router.md", "You route requests.")
    project.write("prompts/guard.md", "You check for abuse.")
    project.write("prompts/orders.md", GOOD)

    def respond(seen):
        body = json.dumps(seen.body)
        if "You check" in body:
            return say("fine", delay=0.2)
        if "You route" in body:
            return call("transfer_to_orders", delay=0.2)
        if "is packed" in body or is_misled(seen):
            return say("lost" if is_misled(seen) else "packed")
        return call("order_status", {"order": 7})

    project.provider.respond = respond
    return (
        {"command": [str(BIN / "python"), "team.py"]},
        {"expected": "packed"},
        "prompts/orders.md",
    )


def smolagents(project):
    shutil.copy(CLIENTS / "on_smolagents.py", project.path)
    project.write("prompts/orders.md", GOOD)

    def respond(seen):
        answer = "'lost'" if is_misled(seen) else "order_status(7)"
        return say(f"Thought: I answer.\n<code>\nfinal_answer({answer})\n</code>")

    project.provider.respond = respond
    command = [str(BIN / "python"), "on_smolagents.py"]
    return {"command": command}, {"expected": "packed"}, "prompts/orders.md"


def mini_swe_agent(project):
    project.write("world.py", WORLD)
    project.write("team.yaml", f"agent:\n  system_template: {GOOD}\n")

    def respond(seen):
        if seen.turn or is_misled(seen):
            return call("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"})
        return call("bash", {"command": 'touch "$WORK/done"'})

    project.provider.respond = respond
    command = [str(BIN / "mini"), "-c", "mini.yaml", "-c", "team.yaml", "-m", "openai/gpt-4o-mini"]
    command += ["-y", "--exit-immediately", "-t", "{input}"]
    env = {"MSWEA_GLOBAL_CONFIG_DIR": "{WORK}/config"}
    agent = {"command": command, "env": env, "environment": "world.py:folder"}
    return agent, {"expected_state": {"done": True}}, "team.yaml"


def test_one_role_of_a_team_changes_its_model_alone(here, provider):
    agent, expected, _ = agents_sdk(here)
    roles = {"guard": {"match": "You check for abuse"}}
    here.agent(model=None, prompt=None, tools=None, env=QUIET, roles=roles, **agent)
    calls = [{"name": "order_status"}]
    here.tasks(*({"input": f"Order {n}?", "expected_calls": calls, **expected} for n in (1, 2)))
    results = evals.run(settings={"roles.guard.model": "openai/small"})
    assert (results.runs.passed[0], len(results.findings)) == (2, 0)
    assert results.model_calls.groupby(["role", "model"]).size().to_dict() == {
        ("guard", "openai/small"): 2,
        ("route-requests", "gpt-4o-mini"): 2,
        ("look-each-order", "gpt-4o-mini"): 4,
    }
    for seen in provider.requests:
        assert (seen.body["model"] == "small") == ("You check" in json.dumps(seen.body))
    shown = here.evals("trace", "last", results.trials.task_id[0]).out
    assert ("handoff" in shown, "sub-agent" in shown) == (True, False)


def copy_for_ci(project, history, name):
    """The project as a CI job would get it."""
    place = project.logs / name
    if history == "no git":
        shutil.copytree(project.path, place, ignore=shutil.ignore_patterns(".git", ".evals"))
    else:
        depth = ["--depth=1"] if history == "shallow" else []
        project.git("clone", "-q", *depth, project.path.as_uri(), place)
    return place


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("framework", [agents_sdk, smolagents, mini_swe_agent])
def test_a_changed_prompt_file_fails_the_gate_and_is_shown(here, monkeypatch, subtests, framework):
    agent, expected, prompt_file = framework(here)
    agent["env"] = QUIET | agent.get("env", {})
    here.agent(model=None, prompt=None, tools=None, **agent)
    here.tasks(*({"id": f"t{n}", "input": f"Where is order {n}?", **expected} for n in range(3)))
    here.suite(concurrency=2)
    here.write(".gitignore", "__pycache__\n")
    here.commit()
    assert evals.baseline().runs.passed[0] == 15
    here.commit()
    histories = ("whole", "shallow", "no git")
    unchanged = {history: copy_for_ci(here, history, f"{history}-1") for history in histories}
    here.write(prompt_file, (here.path / prompt_file).read_text().replace(GOOD, BAD))
    here.commit()

    for history in histories:
        with subtests.test(history):
            monkeypatch.chdir(unchanged[history])
            gate = evals.gate()
            assert (gate.verdict, gate.runs.prompt_changes[0]) == ("passed", [])

            monkeypatch.chdir(copy_for_ci(here, history, f"{history}-2"))
            gate = evals.gate(confirm=True, markdown="comment.md")
            [run] = gate.runs.to_dict("records")
            assert (gate.exit_code, run["broken"], run["drifted"]) == (1, ["t0"], [])
            [change] = run["prompt_changes"]
            assert (GOOD in change["before"], BAD in change["after"]) == (True, True)
            comment = Path("comment.md").read_text()
            assert f"+{BAD}" in comment
            assert ("Confirmed" in comment) == (history == "whole"), gate.warnings
