from functools import partial

import pytest

import evals
from tests.support.provider import Failure, say

run = partial(evals.run, progress=False)


@pytest.fixture
def failed(here, provider):
    """A run that passes t0, fails t1 and t2, and has an error in t3."""
    here.numbered_tasks(4)
    here.agent(retries=0)
    provider.respond = lambda seen: {"0": say("ok"), "3": Failure(500)}.get(
        seen.question, say("no")
    )
    with pytest.warns(evals.EvalsWarning):
        return run(name="before").runs.id[0]


def test_a_name_stands_for_the_agents(here):
    here.agent("other.yaml")
    names = partial(run, name="mine", dry_run=True)
    for options, expected in [
        ({}, ["mine"]),
        ({"models": ["openai/a", "openai/b"]}, ["mine/a", "mine/b"]),
        ({"agents": ["agent.yaml", "other.yaml"]}, ["mine/agent", "mine/other"]),
    ]:
        assert [one["name"] for one in names(**options)["runs"]] == expected


@pytest.mark.parametrize("name", ["", " ", "a\nb", "last"])
def test_a_name_that_could_not_be_found_again_is_refused(here, name):
    with pytest.raises(evals.InputError, match="name"):
        run(name=name)


def test_only_failed_tasks_are_run_again(failed, provider):
    results = run(failed_in="before")
    assert results.trials.task_id.tolist() == ["t1", "t2"]
    assert results.stored_runs[0].failed_in == failed
    assert run(failed_in=failed, limit=1).trials.task_id.tolist() == ["t1"]
    with pytest.raises(evals.InputError, match="chosen for failing"):
        evals.baseline("last", progress=False)
    provider.script(say("ok"))
    run(failed_in=failed)
    with pytest.raises(evals.InputError, match="no task failed"):
        run(failed_in="last")


def test_a_run_on_failed_tasks_resumes_on_those_alone(failed, provider):
    provider.script(Failure(500))
    with pytest.warns(evals.EvalsWarning):
        run(failed_in=failed)
    provider.script(say("ok"))
    assert evals.resume(progress=False).trials.status.tolist() == ["passed"] * 2


def test_failed_tasks_come_from_their_own_dataset(failed, here):
    here.tasks({"id": "t1", "input": "Unrelated", "expected": "ok"}, file="b.jsonl")
    here.numbered_tasks(2)
    with pytest.warns(evals.EvalsWarning, match="no longer has 1 task that failed: t2"):
        results = run(failed_in=failed, datasets=["b.jsonl", "tasks.jsonl"])
    assert results.runs.name.tolist() == ["agent/tasks"]


def test_python_objects_are_marked_as_chosen_for_failing(failed, here):
    results = run(failed_in=failed, agents=evals.Agent(**here.endpoint))
    assert results.stored_runs[0].failed_in == failed
    assert len(evals.fork("last", "t1", step=1, progress=False).trials) == 1
