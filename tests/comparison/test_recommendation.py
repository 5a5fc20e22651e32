from types import SimpleNamespace

import numpy as np
import pytest

import evals
from evals.comparison.pairs import OnDataset
from evals.comparison.ranking import rank
from evals.core.results import RunStatus
from evals.present.recommendation import exclusion_lines, recommendation_of
from tests.benchmarks.recommendation import just_outside
from tests.comparison.made_results import results_of
from tests.support.provider import Failure, Tokens, call, say


def run(name, passes, of=200, cost=None, errors=0, **keys):
    outcomes = [n < passes for n in range(of - errors)] + [None] * errors
    return results_of(name, outcomes, cost=cost, errors=errors, **keys)


def words(runs, margin):
    ranking, names = rank(runs, margin), {one.name: one.name for one in runs}
    figures = [SimpleNamespace(results=one) for one in runs]
    dataset = OnDataset("d", figures, [], ranking, [], [])
    lines = [*recommendation_of(dataset, names).section, *exclusion_lines(ranking, names)]
    return " ".join(line.text for line in lines)


RETRY = SimpleNamespace(labels={}, source=SimpleNamespace(failed_in="first"))
CASES = {
    "the cheapest within the margin": (
        [run("top", 180, cost=0.038), run("near", 179, cost=0.001), run("poor", 90, cost=0)],
        [
            "Ship near.",
            "up to 2.1 points worse than the best",
            "$1.00 for 1,000 tasks, against $38",
        ],
    ),
    "a free run": ([run("top", 180, cost=1), run("free", 179, cost=0)], ["Ship free.", "$0.00"]),
    "failing to tell them apart is not enough": (
        [run("cheap", 44, of=50, cost=1), run("top", 49, of=50, cost=38)],
        ["Ship top.", "cheap costs $1,000.00 and passes 88%", "more tasks would settle it"],
    ),
    "six tasks": (
        [run("cheap", 3, of=6, cost=1), run("top", 6, of=6, cost=38)],
        ["Best guess: ship top.", "on 6 tasks that may be luck. About 10 more tasks"],
    ),
    "a tie goes to the cheaper": (
        [run("dear", 9, of=10, cost=2), run("cheap", 9, of=10, cost=1)],
        ["Best guess: ship cheap."],
    ),
    "an equal price goes to the better": (
        [run("near", 179, cost=0.1 + 0.2), run("top", 180, cost=0.3 + 1e-16)],
        ["Ship top. It has the best pass rate, and no run costs less."],
    ),
    "an unknown price is not a low one": (
        [run("near", 179), run("top", 180, cost=1)],
        ["Ship top. It has the best pass rate. ", "of unknown cost: near."],
    ),
    "nor a high one": (
        [run("near", 179, cost=1), run("top", 180)],
        ["Ship top.", "Its cost is unknown, as it has no price"],
    ),
    "reused replies are not free": (
        [run("near", 179, cost=0, replayed=200), run("top", 180, cost=1)],
        ["Ship top."],
    ),
    "few tasks": (
        [run("three", 3, of=3, cost=0), run("whole", 84, of=100, cost=1)],
        ["Ship whole.", "three cannot be recommended: it has a verdict on 3 of 100 tasks."],
    ),
    "over 5% errors": (
        [run("shaky", 94, of=100, errors=6), run("steady", 50, of=100, errors=5)],
        ["Ship steady.", "shaky cannot be recommended: 6 of its 100 trials ended in an error."],
    ),
    "errors everywhere": (
        [run("a", 50, errors=37), run("b", 60, errors=37)],
        ["No run can be recommended."],
    ),
    "a large run that barely started": (
        [results_of("cut", [1] + [None] * 999), run("a", 180), run("b", 100)],
        ["Ship a.", "a verdict on 1 of 1,000 tasks"],
    ),
    "a race": (
        [run("out", 200, status=RunStatus.DROPPED), run("left", 150)],
        ["Ship left. It is the one run that is left of the race."],
    ),
    "nothing passes": (
        [run("a", 0, cost=1), run("b", 0, cost=2)],
        ["No run can be recommended. None passed a trial."],
    ),
    "a cheap run that passes nothing": (
        [run("mute", 0, cost=0), run("weak", 2, cost=1)],
        ["Ship weak. It has the best pass rate. "],
    ),
    "a retry of the failures cannot lose": (
        [results_of("first", [0] * 120 + [1] * 80), run("retry", 30, of=120, spec=RETRY)],
        ["Ship first.", "chosen for failing", "But retry passed more of the tasks"],
    ),
    "two retries are alike": (
        [run("a", 10, of=120, spec=RETRY), run("b", 60, of=120, spec=RETRY)],
        ["Ship b."],
    ),
    "a better and cheaper run with errors": (
        [run("shaky", 180, cost=0, errors=20), run("a", 150, cost=1), run("b", 100, cost=2)],
        ["Ship a. It has the best pass rate of the runs that can be recommended. ", "But shaky"],
    ),
    "a run that missed the hard tasks": (
        [run("whole", 120), run("easy", 100, of=120)],
        ["Ship whole.", "60%, against 83%", "120 tasks that both scored, it is 100% against 83%."],
    ),
    "no scored task in common": (
        [results_of("a", [1] * 50 + [None] * 50), results_of("b", [None] * 50 + [1] * 50)],
        ["This is a guess: it has no scored task in common with b. It passes"],
    ),
    "other scorers": (
        [run("lenient", 190, scorers=[{"contains": {}}]), run("strict", 100)],
        ["It had other scorers than strict"],
    ),
    "a fault": (
        [run("hurt", 200, agent={"fault": {"kind": "error"}}), run("a", 150), run("b", 100)],
        ["Ship a.", "for the next, b. No other run is likely to pass more."],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_recommendation(case):
    runs, phrases = CASES[case]
    said = words(runs, 0.05)
    assert [phrase for phrase in phrases if phrase not in said] == [], said


def test_the_tasks_that_are_asked_for_do_settle_it():
    def cheap_run(times):
        runs = [results_of("top", [1] * 50 * times), results_of("cheap", [0, *[1] * 49] * times)]
        return rank(runs, 0.05).places[1].standing

    assert not cheap_run(1).is_within
    assert cheap_run(1 + cheap_run(1).tasks_to_settle // 50).is_within


def test_a_run_must_be_near_every_run_that_may_be_the_best():
    """It nearly always agrees with the leader, but the leader may be behind the third."""
    top, other = [1] * 101 + [0] * 99, [0] * 100 + [1] * 100
    runs = [results_of("top", top, cost=9), results_of("twin", [0, *top[1:]], cost=1)]
    assert rank(runs, 0.05).recommended.results.name == "twin"
    assert rank([*runs, results_of("other", other, cost=9)], 0.05).recommended.results.name == "top"


def test_nine_cheap_runs_just_beyond_the_margin_seldom_get_through():
    random = np.random.default_rng(0)
    assert sum(just_outside(random, 60, 1)[2] for _ in range(60)) <= 3


def test_the_margin_and_all_that_was_spent_reach_the_json(here, provider):
    """The thrifty model's one error follows a costly step, so it is the dearer of the two."""

    def respond(seen):
        model = seen.body["model"]
        if (model, seen.question) == ("thrifty", "0"):
            return Failure(400) if seen.turn else call("ping", tokens=Tokens(5000))
        tokens = Tokens({"thrifty": 90, "plain": 100}[model])
        return say("no" if (model, seen.question) == ("plain", "1") else "ok", tokens=tokens)

    provider.respond = respond
    here.numbered_tasks(20)
    settings = {"price": {"input": 1, "output": 0}}
    with pytest.warns(match="had errors"):
        results = evals.run(models=["openai/thrifty", "openai/plain"], settings=settings)
    assert list(results.ranking.cost_per_1000_usd) == pytest.approx([6710 / 20_000, 0.1])
    assert list(results.ranking.recommended) == [True, False]
    assert list(evals.compare(margin=30).ranking.recommended) == [False, True]
    out = here.evals("compare", "--margin", 30).out
    assert out.startswith("Ship agent/plain.\nIt is the cheapest run that is shown to be within 30")
    assert "--margin 30" in out
    for margin in (-1, 101, float("nan")):
        with pytest.raises(evals.InputError, match="from 0 to 100 points"):
            evals.report(margin=margin)


def test_neither_a_lucky_retry_nor_a_run_with_no_pass_is_recommended(here, provider):
    here.numbered_tasks(4)
    provider.respond = lambda seen: say("ok" if seen.question == "0" else "no")
    evals.run(name="first")
    provider.script(say("ok"))
    evals.run(name="retry", failed_in="first")
    assert list(evals.compare("retry", "first").ranking.query("recommended").name) == ["first"]

    provider.script(say("no"))
    results = evals.run(models=["openai/a", "openai/b"])
    assert not results.ranking.recommended.any()
    assert "None passed a trial." in results.report("report.html").read_text()
