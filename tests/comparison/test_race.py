import random
from functools import partial
from statistics import fmean

import pytest

import evals
from evals.comparison.race import Race, shuffled
from tests.benchmarks.race import mcpmark, raced, recorded, simulated
from tests.support.project import wait_until
from tests.support.provider import Failure, say

TASKS = [f"t{n}" for n in range(40)]


def table(outcome):
    return {(task, repeat): outcome(n) for n, task in enumerate(TASKS) for repeat in range(1, 5)}


def test_errors_count_for_nobody():
    tables = {"good": table(lambda n: n % 5 > 0), "down": table(lambda n: None)}
    assert raced(tables, TASKS) == (["good", "down"], 1)
    tables["down"] = table(lambda n: False)
    assert raced(tables, TASKS) == (["good"], (40 + 8) / 320)


def test_a_run_whose_rival_stopped_has_not_won():
    race = Race(["a", "b"], TASKS, 4)
    race.leave("b", dropped=False)
    assert len(race.next_round()) == 160


def test_a_run_that_has_had_every_trial_is_not_dropped():
    tables = {"good": table(lambda n: True), "bad": table(lambda n: False)}
    assert raced(tables, TASKS[:8], repeats=1) == (["good", "bad"], 1)


def test_the_order_of_tasks_does_not_depend_on_their_file():
    assert shuffled(TASKS) == shuffled(reversed(TASKS)) != TASKS


def test_an_equal_run_is_rarely_dropped():
    chance = random.Random(1)
    assert fmean(simulated(0, chance, size=4, tasks=30)[0] for _ in range(300)) >= 0.95


def test_the_best_model_is_kept_for_under_a_third_of_the_trials():
    tables, chance = mcpmark(), random.Random(1)
    kept, share = map(fmean, zip(*(recorded(tables, 6, chance) for _ in range(400)), strict=True))
    assert kept >= 0.98
    assert share <= 0.3


def by_model(seen):
    return say("no" if seen.body["model"] == "bad" else "ok")


@pytest.fixture
def race(here, provider):
    here.numbered_tasks(16)
    provider.respond = by_model
    models = ["openai/bad", "openai/good"]
    return partial(evals.run, models=models, repeats=2, race=True, progress=False)


def standing(project):
    sql = "SELECT status, (SELECT count(*) FROM trials WHERE run_id = id) AS n FROM runs"
    return [(row["status"], row["n"]) for row in project.rows(f"{sql} ORDER BY rowid")]


def test_a_dropped_run_and_the_winner_are_finished_only_by_name(race, here, provider):
    bad, good = race().runs.id
    evals.resume(progress=False)
    assert standing(here) == [("dropped", 8), ("complete", 16)]
    with pytest.raises(evals.InputError, match="a race dropped"):
        evals.baseline(bad, progress=False)
    evals.resume(bad, progress=False)
    assert standing(here) == [("complete", 32), ("complete", 16)]
    evals.resume(good, progress=False)
    assert standing(here) == [("complete", 32), ("complete", 32)]
    assert len(provider.requests) == 64


@pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
@pytest.mark.parametrize("tokens", [1500, 2400])
def test_a_race_that_was_cut_short_ends_as_it_would_have(race, here, tokens):
    race(budget_tokens=tokens, concurrency=1)
    assert standing(here)[1][0] == "incomplete"
    evals.resume(progress=False)
    assert standing(here) == [("dropped", 8), ("complete", 16)]


@pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
def test_finishing_a_dropped_run_can_itself_be_resumed(race, here):
    bad = race().runs.id[0]
    evals.resume(bad, budget_tokens=1500, concurrency=1, progress=False)
    assert 8 < standing(here)[0][1] < 32
    evals.resume(bad, progress=False)
    assert standing(here) == [("complete", 32), ("complete", 16)]


def test_ctrl_c_suggests_no_dropped_run(race, here, provider):
    provider.respond = lambda seen: say(
        by_model(seen).text, until=lambda: len(provider.requests) <= 16
    )
    command = here.start("run", "--race", "-m", "openai/bad", "-m", "openai/good", "--repeats", 2)
    wait_until(lambda: len(provider.requests) > 16)
    command.signal(2)
    good = here.rows("SELECT id FROM runs WHERE name = 'agent/good'")[0]["id"]
    assert f"evals resume {good}\n" in command.wait().err
    provider.respond = by_model
    evals.resume(good, progress=False)
    assert standing(here) == [("dropped", 8), ("complete", 16)]


@pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
def test_a_run_with_errors_is_not_dropped(race, here, provider):
    here.agent(retries=0)
    provider.respond = lambda seen: Failure(500) if seen.body["model"] == "bad" else say("ok")
    race()
    assert [status for status, _ in standing(here)] == ["incomplete", "complete"]
    assert standing(here)[1][1] == 32


def test_runs_on_different_datasets_race_apart(race, here):
    here.tasks(
        *({"id": f"t{n}", "input": "?", "expected": "no"} for n in range(16)), file="b.jsonl"
    )
    race(datasets=["tasks.jsonl", "b.jsonl"])
    assert [status for status, _ in standing(here)] == [
        "dropped",
        "complete",
        "complete",
        "dropped",
    ]


def test_a_run_with_no_rival_is_run_in_full(race, here):
    with pytest.warns(evals.EvalsWarning, match="no rival"):
        race(models=["openai/bad"])
    assert standing(here) == [("complete", 32)]


def test_a_race_is_replayed_from_its_recording(race, here, provider):
    race(record="saved")
    race(replay="saved")
    assert standing(here) == [("dropped", 8), ("complete", 16)] * 2
    assert len(provider.requests) == 24
