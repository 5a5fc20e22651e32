"""Near misses of the default check, with and without the suite's judge."""

import json

import pytest

import evals
from evals.gating.workflow.suite_needs import needs_of
from tests.release.in_process import succeeds
from tests.support.provider import Failure, say

ANSWERS = {"whole": "Ada Lovelace", "part": "Lovelace", "other": "Grace Hopper"}
PASS = say('{"reason": "The same person.", "verdict": "pass"}')


@pytest.fixture
def suite(here):
    here.tasks(*({"id": id, "input": id, "expected": "Ada Lovelace"} for id in ANSWERS))
    here.provider.respond = lambda seen: say(ANSWERS[seen.question])
    return here


def add_judge(project, reply=PASS):
    entry = {**project.endpoint, "model": "openai/judge", "price": {"input": 10, "output": 0}}
    project.suite(models={"judge": entry})

    def respond(seen):
        return reply if seen.body["model"] == "judge" else say(ANSWERS[seen.question])

    project.provider.respond = respond


def judge_requests(project):
    return [seen for seen in project.provider.requests if seen.body["model"] == "judge"]


def reason_of(project, task_id):
    [row] = project.rows("SELECT reason FROM scores WHERE task_id = ?", task_id)
    return row["reason"]


def test_with_no_judge_they_fail_and_can_be_judged_later(suite):
    out = " ".join(succeeds("run").out.split())
    assert "1 trial failed on a near miss" in out and "evals score" in out
    assert reason_of(suite, "part").startswith("a near miss, failed by rule")
    assert reason_of(suite, "whole") == 'the answer gives "Ada Lovelace": "Ada Lovelace" (by rule)'
    add_judge(suite)
    run = succeeds("score", "last", "--json").run
    assert (run["passed"], run["near_misses"], run["unjudged_near_misses"]) == (2, 1, 0)


def test_the_judge_gets_only_them_and_its_call_is_recorded(suite):
    add_judge(suite)
    assert "go to the judge openai/judge" in " ".join(succeeds("run", "--dry-run").out.split())
    run = succeeds("run", "--record", "tapes", "--json").run
    assert (run["passed"], run["failed"], run["near_misses"]) == (2, 1, 1)
    assert run["scoring_cost_usd"] > 0
    [request] = judge_requests(suite)
    shown = {"question": "part", "expected": ["Ada Lovelace"], "answer": "Lovelace"}
    assert json.loads(request.last) == shown
    reason = reason_of(suite, "part")
    assert "passed by the judge openai/judge" in reason and '"Lovelace"' in reason
    assert succeeds("run", "--replay", "tapes", "--json").run["passed"] == 2
    assert len(judge_requests(suite)) == 1


@pytest.mark.parametrize("reply", [say("Yes."), say('{"verdict": "maybe"}')])
def test_an_unclear_judge_gives_no_verdict(suite, reply):
    add_judge(suite, reply)
    run = succeeds("run", "--json").run
    assert (run["unscored"], run["near_misses"]) == (1, 1)


def test_a_judge_that_failed_is_asked_again_on_resuming(suite):
    add_judge(suite, Failure(401))
    assert evals.run(concurrency=1).summaries[0].totals.near_misses == 1
    assert reason_of(suite, "part").startswith("the judge failed: a near miss")
    add_judge(suite)
    assert evals.resume().summaries[0].totals.passed == 2
    assert [seen.last for seen in suite.provider.requests].count("part") == 1


def test_an_import_keeps_them_and_asks_no_judge(suite):
    evals.run()
    succeeds("export", "last", "-o", "out.jsonl")
    add_judge(suite)
    run = succeeds("import", "out.jsonl", "-d", "tasks.jsonl", "--json").run
    assert (run["passed"], run["near_misses"], judge_requests(suite)) == (1, 1, [])
    assert succeeds("score", run["id"], "--json").run["passed"] == 2


def test_the_workflow_gets_the_judges_key(suite):
    suite.suite(models={"judge": {"model": "openai/judge", "api_key_env": "JUDGE_KEY"}})
    assert "JUDGE_KEY" in needs_of(suite.path).variables
