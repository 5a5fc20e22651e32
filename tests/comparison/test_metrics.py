from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import evals
from evals.comparison.differences import shared_tasks
from evals.comparison.metrics import metric_differences
from evals.comparison.significance import sign_flip_p_value
from evals.store.reader import Reader
from evals.store.results import run_results
from tests.comparison.made_results import results_of
from tests.support.provider import Failure, say


def f1(task, trace):
    return float(trace.output)


def graded(task, trace):
    return {"graded": True, "recall": np.float64(trace.output), "steps": 7, "gap": float("nan")}


def own(metrics):
    return {name: value for name, value in metrics.items() if "duration" not in name}


@pytest.mark.parametrize("seed", range(3))
def test_the_p_value_of_a_metric_is_scipys_permutation_test(seed):
    moved = np.random.default_rng(seed).normal(0.5, 1, 12)
    theirs = stats.permutation_test([moved], np.sum, permutation_type="samples", n_resamples=np.inf)
    assert sign_flip_p_value(moved) == pytest.approx(theirs.pvalue, rel=0.1)


def p95_difference(*sides):
    runs = []
    for times in sides:
        run = results_of("a", [1] * len(times))
        tasks = replace(
            run.tasks, metrics={"duration_ms": dict(zip(run.tasks, times, strict=True))}
        )
        runs.append(replace(run, tasks=tasks, durations=times, timed_tasks=tasks.ids))
    return metric_differences(*runs, shared_tasks(*runs))["duration_p95_ms"]


def test_a_slow_tail_shows_in_the_95th_percentile():
    before = np.random.default_rng(0).uniform(100, 200, 1000)
    after = np.where(np.arange(1000) < 150, before * 5, before)
    found = p95_difference(before, after)
    assert found.size == pytest.approx(np.percentile(after, 95) - np.percentile(before, 95))
    assert found.significant
    assert not p95_difference([100, 110, 120], [300, 310, 320]).significant


def test_a_value_that_falls_is_reported_though_every_trial_passes(here, provider):
    here.numbered_tasks(40)
    provider.respond = lambda seen: say({"a": "0.97", "b": "0.71"}[seen.body["model"]])
    results = evals.run(models=["openai/a", "openai/b"], scorers=[f1])
    [metrics] = results.comparisons.metrics
    assert metrics["f1"]["difference"] == pytest.approx(-0.26)
    assert metrics["f1"]["p_value"] < 0.001 < metrics["steps"]["p_value"]
    assert "cost_usd" not in metrics
    for name in ("r.md", "r.html"):
        text = results.report(name).read_text()
        assert "has lower f1 (0.97 → 0.71" in text
        assert "shows no clear difference from" not in text


def test_a_mapping_gives_scores_and_metrics_and_errors_are_left_out(here, provider):
    here.numbered_tasks(3)
    provider.respond = lambda s: Failure(400) if s.question == "2" else say(f"0.{s.question}")
    with pytest.warns(match="had errors"):
        results = evals.run(scorers=[graded])
    assert list(results.scores.name) == ["graded"] * 2
    means = results.runs.metrics[0]
    assert (means["recall"], means["graded.steps"], means["steps"]) == (0.05, 7, 1)
    assert means["cost_usd"] is None
    with Reader(here.db) as reader:
        run = reader.find_run("last")
        tasks = run_results(reader, run).tasks
        assert reader.values(run, "t1", 1) == pytest.approx(tasks["t1"].metrics)
    assert (own(tasks["t1"].metrics), tasks["t2"].metrics) == (
        {"recall": 0.1, "graded.steps": 7},
        {},
    )


def test_metrics_alone_decide_no_trial_and_are_still_compared(here, provider):
    here.numbered_tasks(8)
    provider.respond = lambda seen: say(seen.body["model"])
    scorer = [lambda task, trace: {"length": len(trace.output)}]
    results = evals.run(models=["openai/a", "openai/bbb"], scorers=scorer)
    assert set(results.trials.status) == {"unscored"}
    assert results.comparisons.metrics[0]["length"]["difference"] == 2


@pytest.mark.parametrize("mapping", [{"ok": True, "why": "text"}, {1: True}, {"deep": {"a": 1}}])
def test_a_mapping_that_holds_something_else_gives_no_verdict(here, mapping):
    assert list(evals.run(scorers=[lambda task, trace: mapping]).trials.status) == ["unscored"]


def test_metrics_survive_export_and_go_with_rescoring_and_deletion(here, provider):
    provider.script(say("0.5"))
    [first] = evals.run(scorers=[graded]).runs.id
    evals.export(first, output="out.jsonl")
    again = evals.import_traces("out.jsonl")
    assert dict(again.metrics[["name", "value"]].values) == {"recall": 0.5, "graded.steps": 7}
    assert list(again.trials.status) == ["passed"]
    rescored = evals.score(first, scorers=[lambda task, trace: {"ok": True, "size": 3}])
    assert list(rescored.metrics.name) == ["size"]
    here.evals("delete", first)
    assert sorted(here.column("_metrics", "name")) == ["graded.steps", "recall"]


def test_metrics_survive_asking_a_failed_judge_again(here, provider):
    here.write("checks.py", "def both(task, trace): return {'both': True, 'size': 3}")
    judge = {"rubric": "Right.", "model": {**here.endpoint, "model": "openai/judge", "retries": 0}}
    here.suite(scorers=["checks.py:both", {"judge": judge}])
    provider.respond = lambda seen: Failure(500) if seen.body["model"] == "judge" else say("5")
    assert list(evals.run().trials.status) == ["unscored"]
    provider.respond = lambda seen: say('{"reason": "Fine.", "verdict": "pass"}')
    resumed = evals.resume()
    assert (list(resumed.trials.status), list(resumed.metrics.value)) == (["passed"], [3])
