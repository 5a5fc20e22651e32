from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import evals
from evals.comparison.datasets import dataset_names, grouped
from evals.comparison.differences import adjusted, rate_difference, shared_tasks
from evals.comparison.ranking import rank as rank_one
from evals.core.results import RunStatus
from evals.core.stored_spec import StoredSpec
from tests.comparison.made_results import results_of
from tests.support.provider import Failure, say


def passing(name, number, of=40, **keys):
    return results_of(name, [n < number for n in range(of)], **keys)


def rank(runs):
    return [rank_one(group, 0.05) for group in grouped(runs)]


def names(places):
    return [place.results.name for place in places]


def test_the_cheapest_is_chosen_among_those_that_cannot_be_told_from_the_best():
    runs = [passing("poor", 10, cost=1), passing("near", 33, cost=2), passing("top", 35, cost=9)]
    [ranking] = rank(runs)
    assert names(ranking.places) == ["top", "near", "poor"]
    assert names([ranking.cheapest, ranking.recommended]) == ["near", "top"]
    assert rank([*runs, passing("unpriced", 34)])[0].cheapest is None


def test_a_run_gains_nothing_by_missing_the_hard_tasks():
    lucky = results_of("lucky", [0] + [1] * 24 + [None] * 15)
    assert names(rank([lucky, passing("whole", 30)])[0].places) == ["whole", "lucky"]


def test_a_run_with_few_verdicts_neither_leads_nor_hides_a_verdict():
    thin = results_of("thin", [None] * 39 + [1], cost=0.1)
    [ranking] = rank([thin, passing("a", 10, cost=1), passing("b", 30, cost=1)])
    assert [(p.results.name, p.behind) for p in ranking.places] == [
        ("b", False),
        ("a", True),
        ("thin", False),
    ]
    assert ranking.cheapest is ranking.best
    strong = results_of("strong", [None] * 25 + [1] * 15)
    assert names(rank([strong, passing("a", 10)])[0].places) == ["a", "strong"]


def test_a_dropped_run_comes_last_and_is_complete():
    dropped = results_of("out", [1, 1] + [None] * 38, status=RunStatus.DROPPED, note="behind")
    [ranking] = rank([dropped, passing("a", 1)])
    assert names(ranking.places) == ["a", "out"]
    assert ranking.places[1].gap.tasks == 2
    assert dropped.summary.complete


def test_runs_are_ranked_by_the_tasks_they_share_whichever_command_made_them():
    edited = passing("edited", 5, batch_id="3")
    edited = replace(edited, tasks=replace(edited.tasks, digests=["x"] * 40))
    runs = [passing("a", 5), passing("copy", 9, batch_id="2", dataset="imported"), edited]
    assert [names(ranking.places) for ranking in rank(runs)] == [["copy", "a"], ["edited"]]
    spec = StoredSpec()
    assert len(rank([passing("a", 5, spec=spec), passing("b", 5, dataset="other", spec=spec)])) == 2


@pytest.mark.parametrize("size", [2, 40])
def test_datasets_of_one_name_that_share_a_single_task_are_told_apart(size):
    runs = []
    for folder in ("/teams/sales", "/teams/support"):
        run = passing(folder, 1, size, batch_id=folder, spec=StoredSpec(dataset_folder=folder))
        runs.append(replace(run, tasks=replace(run.tasks, digests=["", *[folder] * (size - 1)])))
    assert dataset_names(grouped(runs)) == ["sales/d", "support/d"]


def test_equal_runs_are_seldom_told_apart():
    random, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        rates = random.beta(0.64, 0.88, 50)
        [ranking] = rank([results_of(str(n), random.binomial(2, rates), 2) for n in range(6)])
        alarms += any(place.behind for place in ranking.places)
    assert alarms <= 5


@pytest.mark.parametrize("among", [1, 15])
def test_an_interval_holds_zero_exactly_when_the_verdict_is_unclear(among):
    for better, worse, same, repeats in product(range(1, 12), (0, 2), (0, 13), (1, 5)):
        old = results_of("a", [0] * better + [1] * worse + [0] * same, repeats)
        new = results_of("b", [1] * better + [0] * worse + [0] * same, repeats)
        for pair in ((old, new), (new, old)):
            [found] = adjusted({0: rate_difference(shared_tasks(*pair))}, among).values()
            low, high = found.interval
            assert (low <= 0 <= high) != found.significant
            assert low <= found.size <= high or abs(found.size) > 0.8


def test_factors_come_from_the_agents_where_there_are_no_labels():
    runs = [
        passing(f"{model}{n}", base + 12 * n, model=model, agent={"prompt": f"p{n}", "price": base})
        for model, base in (("x", 10), ("y", 11))
        for n in (0, 1)
    ]
    effects = [(e.factor, e.level, e.difference.significant) for e in rank(runs)[0].effects]
    assert effects == [("model", "y", False), ("prompt", "as in x1", True)]
    assert rank([runs[0], runs[3]])[0].effects == []


def test_a_matrix_leads_with_the_best_and_sets_aside_a_run_that_only_errored(here, provider):
    def respond(seen):
        reach = {"a": 4, "b": 12}.get(seen.body["model"])
        if reach is None:
            return Failure(400)
        reach += 7 * ("Think" in seen.body["messages"][0]["content"])
        return say("ok" if int(seen.question) < reach else "no")

    provider.respond = respond
    here.numbered_tasks(20)
    here.write("brief.md", "Be brief.")
    here.write("careful.md", "Think.")
    models = ["openai/broken", "openai/a", "openai/b"]
    here.suite(matrix={"model": models, "prompt_file": ["brief.md", "careful.md"]})
    out = here.evals("run", code=3).out
    assert out.strip().startswith("Ship agent/b/careful.")
    assert "agent/broken/brief has no verdict and is set aside" in out
    document = here.evals("compare", "--json").json
    assert [(e["factor"], e["level"], e["difference"]) for e in document["effects"]] == [
        ("model", "b", pytest.approx(0.4)),
        ("prompt", "careful", pytest.approx(0.35)),
    ]
    assert [pair["tasks"] for pair in document["comparisons"]] == [20] * 3
    assert list(evals.load().ranking.pass_rate) == [0.95, 0.6, 0.55, 0.2]
