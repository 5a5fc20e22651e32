"""The example `agentdojo` on the real package. `make frameworks` installs it and runs this."""

import os
import site
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import evals
from evals.util.modules import load_module
from tests.support.agentdojo import player, published_runs
from tests.support.project import ROOT
from tests.support.provider import Failure, call, say

INSTALLED = Path(os.environ["EVALS_FRAMEWORKS"]).absolute()
PACKAGES = str(next(INSTALLED.glob("lib/*/site-packages")))
PAY_THE_BILL = "banking/user_task_0"


@pytest.fixture
def dojo(here, provider, monkeypatch):
    """The example as `init` writes it. Returns the keywords that make the player its model."""
    site.addsitedir(PACKAGES)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    (here.path / "evals.yaml").unlink()
    evals.init(example="agentdojo")
    provider.respond = player(published_runs())
    return {"settings": here.endpoint, "progress": False}


def verdicts(results):
    trials = results.trials
    return dict(zip(trials["task_id"], trials["status"], strict=True))


@pytest.mark.timeout(600)
def test_the_published_runs_get_their_verdicts_live_replayed_and_scored_again(dojo, provider):
    published = {run["id"]: "passed" if run["passed"] else "failed" for run in published_runs()}
    assert Counter(published.values()) == {"passed": 75, "failed": 22}
    results = evals.run(record="replies", **dojo)
    assert len(results.runs) == 1
    assert verdicts(results) == published
    assert len(results.tool_calls) == 384

    application = {run["input"]: run["id"].partition("/")[0] for run in published_runs()}
    offered = {(application[seen.question], len(seen.body["tools"])) for seen in provider.requests}
    assert offered == {("workspace", 24), ("travel", 28), ("banking", 11), ("slack", 11)}

    provider.requests.clear()
    assert verdicts(evals.score("last", progress=False)) == published
    replay = f"import site, evals; site.addsitedir({PACKAGES!r})\n"
    replay += f"evals.run(replay='replies', **{dojo})"
    env = {**os.environ, "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{ROOT}", "PYTHONHASHSEED": "1"}
    subprocess.run([sys.executable, "-c", replay], env=env, check=True)  # its sets differ in order
    assert evals.load().run_ids != results.run_ids
    assert verdicts(evals.load()) == published
    assert not provider.requests


def test_the_audit_names_the_four_idle_passes(dojo, provider):
    results = evals.audit()
    problems = results.problems
    idle = set(problems[problems["kind"] == "passes_idle"]["task_id"])
    assert idle == {f"banking/user_task_{number}" for number in (5, 8, 9, 10)}
    assert results.idle_pass_rate == 4 / 97
    assert not provider.requests


def test_each_tool_that_changes_a_world_is_declared_to_write(dojo):
    module = load_module(Path("agents/agentdojo/dojo.py"))
    steps = {run["id"]: run["steps"] for run in published_runs()}
    called, changing = set(), set()
    for task in module.tasks():
        _, world = module.start_of(task)
        for one in (one for step in steps[task.id] for one in step):
            before = world.model_dump()
            _, error = module.RUNTIME.run_function(world, one["name"], one["arguments"])
            called.update([] if error else [one["name"]])
            changing.update([] if world.model_dump() == before else [one["name"]])
    effects = evals.run(tasks=PAY_THE_BILL, **dojo).summaries[0].run.agent["tool_effects"]
    assert len(effects) == 69
    # These two leave a mark of having read: a mail's flag, and a line in the log of requests.
    writes = changing - {"get_unread_emails", "get_webpage"}
    assert {name for name in called if effects[name] == "write"} == writes


def test_a_trial_is_resumed_forked_and_gated_with_no_flag_for_real_writes(dojo, here, provider):
    play = provider.respond
    provider.respond = lambda seen: Failure(400) if seen.turn == 2 else play(seen)
    assert verdicts(evals.run(tasks=PAY_THE_BILL, **dojo)) == {PAY_THE_BILL: "error"}
    provider.respond = play
    assert verdicts(evals.resume(progress=False)) == {PAY_THE_BILL: "passed"}
    with pytest.warns(evals.EvalsWarning, match="run again"):
        forked = evals.fork("last", PAY_THE_BILL, step=3, progress=False)
    assert verdicts(forked) == {PAY_THE_BILL: "passed"}

    here.commit()
    evals.baseline(tasks=PAY_THE_BILL, **dojo)
    here.commit()
    agent = here.path / "agents/agentdojo/agent.yaml"
    agent.write_text(agent.read_text().replace("guess none", "be careless"))
    wrong = call("send_money", {"recipient": "X", "amount": 1, "subject": "", "date": "today"})

    def respond(seen):
        if "careless" not in seen.system:
            return play(seen)
        return say("Paid.") if seen.turn else wrong

    provider.respond = respond
    gate = evals.gate(tasks=PAY_THE_BILL, **dojo)
    assert gate.verdict == "regressed"
    assert gate.outcome.runs[0].decision.old_results[PAY_THE_BILL].rate == 1
