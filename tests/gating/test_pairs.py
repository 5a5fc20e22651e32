"""Fresh pairs find a task that fails some of the time, and tell drift from a regression."""

import itertools
import json

import numpy as np
import pytest

import evals
from evals.config.suite import GateRules
from evals.core.results import Status
from evals.core.task_results import TaskResult
from evals.gating.evidence import Evidence
from evals.gating.samples import Sample
from evals.gating.verdict import decide
from tests.benchmarks.gate import MADE_UP, gate_figures, gate_once
from tests.support.provider import Failure, call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
TOOLS = """
    @tool
    def look(n: int, attempt: int):
        from helpers import find
        return find(n, attempt)
"""
GOOD = "def find(n, attempt): return 'ok'"
SOMETIMES = "def find(n, attempt): return 'ok' if n or attempt % 4 == 3 else 'no'"


def test_a_helper_that_fails_some_attempts_is_found_and_a_new_task_is_added(here, provider):
    attempts = {str(n): itertools.count() for n in range(7)}

    def respond(seen):
        if seen.turn:
            return say(seen.last)
        return call("look", {"n": int(seen.question), "attempt": next(attempts[seen.question])})

    provider.respond = respond
    here.tools(TOOLS)
    here.write("helpers.py", GOOD)
    here.write(".gitignore", "__pycache__\n.evals")
    here.numbered_tasks(6)
    here.commit()
    path = evals.baseline().path
    here.commit()

    here.write("helpers.py", SOMETIMES)
    here.commit()
    gate = evals.gate(markdown="comment.md")
    assert (gate.exit_code, gate.runs.broken[0], gate.runs.drifted[0]) == (1, ["t0"], [])
    comment = (here.path / "comment.md").read_text().replace("\\", "")
    parts = ("Gate: regressed", "helpers.py", "| t0 |", 'the answer lacks "ok"', "Confirmed")
    assert sorted(parts, key=comment.index) == list(parts)
    here.suite(gate={"rerun_baseline": False})
    gate = evals.gate()
    assert (gate.runs.broken[0], "rerun_baseline: false" in gate.warnings[0]) == ([], True)

    here.suite()
    here.git("revert", "--no-edit", "HEAD")
    gate = evals.gate()
    assert (gate.verdict, gate.runs.trials[0], gate.warnings) == ("passed", 6, [])

    here.numbered_tasks(7)
    provider.requests.clear()
    evals.baseline(update=True)
    assert {seen.question for seen in provider.requests} == {"6"}
    assert len(json.loads(path.read_text())["runs"]["agent"]["tasks"]) == 7


def test_a_task_that_the_old_agent_fails_too_has_drifted(here, provider):
    here.numbered_tasks(4)
    provider.script(say("ok"))
    evals.baseline()
    here.agent(prompt="Be kind.")
    provider.respond = lambda seen: say("no" if seen.question == "0" else "ok")
    gates = [evals.gate(confirm=confirm) for confirm in (False, True)]
    assert [(gate.exit_code, gate.runs.drifted[0]) for gate in gates] == [(1, ["t0"]), (0, ["t0"])]
    assert gates[0].runs.trials[0] <= 25


def test_an_old_model_that_is_gone_leaves_the_baseline_to_decide(here, provider):
    here.numbered_tasks(4)
    provider.script(say("ok"))
    evals.baseline()
    here.agent(model="openai/new")
    gone = Failure(404, "The model does not exist")
    provider.respond = lambda seen: (
        gone if seen.body["model"] != "new" else say("no" if seen.question == "0" else "ok")
    )
    gate = evals.gate()
    assert (gate.exit_code, gate.runs.broken[0]) == (1, ["t0"])
    assert "No such model" in gate.warnings[0]


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({}, 1),
        ({"allow_broken": 1}, 1),
        ({"allow_broken": 2}, 0),
        ({"allow_broken": ["0"]}, 1),
        ({"allow_broken": ["0", "1"]}, 0),
        ({"allow_broken": 2, "protected": ["1"]}, 1),
    ],
)
def test_allowances_hold_for_partly_broken_tasks(keys, code):
    after = np.array([0.1, 0.1, *[1.0] * 6, *[0.5] * 40])
    before = np.where(after < 0.5, 1, after)
    protected = keys.pop("protected", ())
    decisions = [
        gate_once(
            before,
            after,
            np.random.default_rng(seed),
            GateRules(**keys),
            has_old_agent=True,
            protected=protected,
        )
        for seed in range(20)
    ]
    fitting = [d for d in decisions if d.score_fell != "yes"]
    assert sum(bool(d.refused) == bool(code) for d in fitting) >= 0.75 * len(fitting) > 8
    assert sum({"0", "1"} >= set(d.broken) != set() for d in fitting) >= 0.75 * len(fitting)


@pytest.mark.parametrize("noise", MADE_UP)
def test_an_unchanged_agent_seldom_fails(noise):
    assert gate_figures(MADE_UP[noise], "unchanged", 200)[0] <= 0.025


@pytest.mark.parametrize("change", ["1 task to 0", "1 to a tenth", "3 to 30%", "5 halved"])
def test_a_partial_break_is_found(change):
    assert gate_figures(MADE_UP["Beta(0.64, 0.88)"], change, 60)[0] >= 0.7


METRIC = """
    def quality(task, trace):
        return {"answered": True, "f1": float(trace.output)}
"""


@pytest.mark.parametrize(
    ("rule", "values", "verdict"),
    [
        ({"f1": {"max_drop": 0.05}}, [0.7], "regressed"),
        ({"f1": {"max_drop": 0.05}}, [0.85], "passed"),
        ({"f1": {"max_drop": "30%"}}, [0.7], "passed"),
        ({"f1": {"max_increase": "5%"}}, [1], "regressed"),
        ({"f1": {"max_drop": 0.05}}, [0.4, 0.4, 1.2, 1.2, 0.9], "inconclusive"),
        ({"f2": {"max_drop": 0.05}}, [0.9], "incomplete"),
    ],
)
def test_a_metric_fails_the_gate_beyond_its_limit_and_the_noise(
    here, provider, rule, values, verdict
):
    here.write("checks.py", METRIC)
    here.numbered_tasks(3)
    here.suite(scorers=["checks.py:quality"], gate={"metrics": rule})
    provider.script(say("0.9"))
    evals.baseline()
    turns = {str(n): itertools.cycle(values) for n in range(3)}
    provider.respond = lambda seen: say(str(next(turns[seen.question])))
    gate = evals.gate()
    assert gate.verdict == verdict
    assert verdict == "passed" or next(iter(rule)) in gate.runs.reasons[0][0]


@pytest.mark.parametrize(("slow", "verdict"), [(100, "passed"), (1000, "regressed")])
def test_the_slow_trials_fail_a_rule_on_latency(slow, verdict):
    baseline = {str(n): TaskResult(5, 5, durations_ms=[100] * 5) for n in range(20)}
    evidence = Evidence(baseline, GateRules(metrics={"duration_p95_ms": {"max_increase": "25%"}}))
    while wanted := evidence.wanted():
        for one in wanted:
            duration = slow if int(one.task_id) % 5 == one.repeat % 5 else 100
            evidence.add(one, Sample(Status.PASSED, {"duration_ms": duration}))
    assert decide(evidence).verdict == verdict
