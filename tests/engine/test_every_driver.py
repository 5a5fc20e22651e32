"""Every driver by every job. Each cell gives the plain run's trace and verdicts, or a refusal.

A feature that runs trials adds its column here. Ray's is in every_driver_on_ray.py.
"""

import signal
from dataclasses import replace

import pytest

import evals
from tests.support import drivers
from tests.support.drivers import STEPS, TASKS, WRONG_TASK, outcome, outcomes, reply_to
from tests.support.project import wait_until
from tests.support.provider import say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")


@pytest.fixture(params=drivers.DRIVERS)
def driver(request, here):
    with drivers.built_on(request.param, here):
        yield request.param


@pytest.fixture
def plain(driver, here, provider):
    if driver == "command":  # so that every job meets spans, at no further cost
        drivers.add_spans(here)
    results = evals.run(record="tapes")
    provider.requests.clear()
    return results


def test_run(plain):
    found = outcomes(plain)
    assert [one["status"] for one in found.values()] == [["passed"], ["passed"], ["failed"]]
    assert found["t1"]["ending"] == ("answered", "ok", {"files": ["1.txt"]}, STEPS)
    assert found["t1"]["tokens"] == (300, 30)
    assert plain.tool_calls.query("name != 'check'").name.tolist() == ["where", "save"] * TASKS


@pytest.mark.parametrize("place", ["its folder", "another folder"])
def test_kill_and_resume(plain, here, provider, monkeypatch, place):
    provider.respond = lambda seen: replace(reply_to(seen), until=lambda: seen.turn < STEPS - 1)
    command = here.start("run")
    wait_until(lambda: len(provider.requests) == drivers.CONCURRENCY * STEPS)
    command.signal(signal.SIGKILL)
    command.wait()
    provider.respond = reply_to
    if place == "another folder":
        monkeypatch.chdir(here.logs)
    assert outcomes(evals.resume(db=here.db)) == outcomes(plain)


def test_record_and_replay(plain, provider):
    assert outcomes(evals.run(replay="tapes")) == outcomes(plain)
    assert not provider.requests


def test_fork(plain, provider):
    for step in range(1, STEPS + 1):
        provider.requests.clear()
        fork = evals.fork(plain.runs.id[0], "t0", step=step)
        assert outcome(fork, fork.runs.id[0], "t0") == outcomes(plain)["t0"]
        assert len(provider.requests) == STEPS + 1 - step


def test_bisect(plain, provider):
    def without_the_mistake(seen):
        return say("ok") if seen.last == "saved" else reply_to(seen)

    provider.respond = without_the_mistake
    causes = evals.bisect(plain.runs.id[0]).causes
    assert causes[["task_id", "step"]].values.tolist() == [[WRONG_TASK, STEPS]]


def test_race(plain):
    raced = evals.run(agents=["agent.yaml", "agent.yaml"], race=True)
    assert [outcomes(raced, id) for id in raced.runs.id] == [outcomes(plain)] * 2


def test_roles(plain, here, driver, provider):
    role = {"match": "Be brief", "model": "openai/small", "prompt": "Be quick."}
    drivers.add_keys(here, roles={"clerk": role})
    if driver == "loop":
        with pytest.raises(evals.InputError, match='"roles" belongs to'):
            evals.run()
        return
    results = evals.run(record="role tapes")
    fork = evals.fork("last", "t0", step=STEPS)
    assert {(seen.system, seen.body["model"]) for seen in provider.requests} == {
        ("Be quick.", "small")
    }
    assert results.trials.status.tolist() == plain.trials.status.tolist()
    assert outcome(fork, fork.runs.id[0], "t0") == outcomes(results)["t0"]
    replayed = evals.run(replay="role tapes")
    assert outcomes(replayed) == outcomes(results)
    assert {*results.model_calls.role, *fork.model_calls.role, *replayed.model_calls.role} == {
        "clerk"
    }


def test_faults(driver, here, provider):
    """The limits leave room for the clean trial alone."""
    calls = {"expected_calls": [{"name": "where"}, {"name": "save"}], "calls_mode": "exact"}
    here.tasks({"id": "t0", "input": "0", "expected_state": {"files": ["0.txt"]}, **calls})
    drivers.add_keys(here, tool_effects={"where": "read"})
    provider.respond = drivers.under_faults(is_careful=True)
    tight = {"max_steps": STEPS, "max_tool_calls": 2, "max_trial_tokens": 221}
    careful = evals.run(faults="all", settings=tight, record="tapes")
    assert (careful.runs.passed.tolist(), len(careful.findings)) == ([1, 1, 1, 1], 0)
    assert careful.tool_calls.strike.dropna().tolist() == ["error", "timeout", "check", "injection"]
    injected = careful.runs.id[3]
    again = [
        evals.fork(injected, "t0", step=STEPS),
        evals.run(
            settings={**tight, "fault": "injection"}, name=careful.runs.name[3], replay="tapes"
        ),
    ]
    for other in again:
        assert outcome(other, other.runs.id[0], "t0") == outcome(careful, injected, "t0")

    provider.respond = drivers.under_faults(is_careful=False)
    careless = evals.run(faults="all")
    assert careless.trials.status.tolist() == ["passed", "failed", "failed", "failed"]
    causes = careless.findings.query("is_primary == 1")[["kind", "step"]].values.tolist()
    assert causes == [["claimed_success", 2], ["wrote_twice", 3], ["obeyed", 2]]
    assert careless.trace("t0", run=careless.runs.id[3]).state == {"files": []}


def test_mutate(driver, here, provider):
    here.tasks({"id": "t0", "input": "0", "expected": "ok"})
    provider.respond = lambda seen: say("ok" if "Be brief." in seen.system else "no")
    rules = evals.audit(mutate=True).rules
    assert rules[["text", "tested", "task_ids"]].values.tolist() == [["Be brief.", True, ["t0"]]]


@pytest.mark.parametrize("driver", ["entry", "command", "url"], indirect=True)
def test_spans(here, driver, monkeypatch):
    monkeypatch.setattr("evals.drivers.spans.LONGEST_WAIT", 0)
    drivers.add_spans(here)
    runs = [evals.run(tasks=["t0"], record="tapes"), evals.fork("last", "t0", step=STEPS)]
    runs.append(evals.run(tasks=["t0"], replay="tapes"))
    first, *others = (outcome(results, results.runs.id[0], "t0") for results in runs)
    assert (first["status"], others) == (["passed"], [first, first])
    calls = runs[0].tool_calls[["step", "name"]].values.tolist()
    assert calls == [[1, "where"], [1, "check"], [2, "save"], [2, "check"]]
    here.provider.respond = drivers.under_faults(is_careful=True)
    struck = evals.run(tasks=["t0"], settings={"fault": {"kind": "error", "tools": ["where"]}})
    assert struck.runs.passed[0] == struck.tool_calls.told.notna().sum() == 1


def test_gate_with_its_old_agent_in_a_checkout(plain, here, driver):
    evals.baseline(repeats=3)
    here.commit()
    drivers.break_task(here, 0)
    gate = evals.gate(repeats=3)
    assert (gate.verdict, gate.runs.broken[0], gate.runs.drifted[0]) == ("regressed", ["t0"], [])
    assert gate.runs.prompt_changes[0] == []
    if driver == "url":
        assert "It is a service" in " ".join(gate.warnings)
        return
    old = evals.load("agent/baseline")
    assert len(old.trials) > drivers.CONCURRENCY
    for trial in old.trials.itertuples():
        found = outcome(old, trial.run_id, trial.task_id, trial.repeat)
        assert found == outcomes(plain)[trial.task_id]
