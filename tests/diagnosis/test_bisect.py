"""Bisect finds the step at which a trial was lost, and pays for no fork twice."""

import pytest

import evals
from evals.diagnosis.changepoint import MAX_FORKS, CauseSearch
from tests.benchmarks.bisecting import plant
from tests.drivers.clients.plain import loop
from tests.support.provider import call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")


def test_the_planted_step_becomes_the_cause_and_the_forks_stay_out_of_sight(here, provider):
    faults = plant(here, provider, 2)
    [run] = evals.run().runs.id
    causes = evals.bisect(run).causes
    assert dict(zip(causes.task_id, causes.step, strict=True)) == faults
    assert ((causes.before > 0.2) & (causes.after == 0) & (causes.trials <= MAX_FORKS)).all()
    assert evals.diagnose().causes == {"bisected": 2}
    assert [one["id"] for one in here.evals("runs", "--json").json["runs"]] == [run]

    paid = len(provider.requests)
    out = here.evals("bisect", "last", "t0").out
    assert len(provider.requests) == paid
    assert f"went wrong at step {faults['t0']}" in out
    assert 'unit="inch"' in out
    assert evals.diagnose().causes == {"bisected": 2}
    here.evals("delete", run)
    assert here.rows("SELECT id FROM runs") == []


def test_the_cause_outlasts_scoring_again_unless_the_trial_then_fails_otherwise(here, provider):
    plant(here, provider, 1)
    evals.run()
    evals.bisect("last")
    evals.score("last")
    assert evals.diagnose().causes == {"bisected": 1}
    evals.score("last", scorers=["default", {"max_steps": 99}])
    assert evals.diagnose().causes == {"bisected": 1}
    evals.score("last", scorers=[{"max_steps": 1}])
    assert "bisected" not in evals.diagnose().causes


def test_it_goes_on_after_its_budget_and_a_dry_run_calls_nothing(here, provider):
    faults = plant(here, provider, 1, price={"input": 1, "output": 1})
    evals.run()
    provider.requests.clear()
    plan = evals.bisect("last", dry_run=True)
    assert (plan["most_forks"], plan["estimated_cost_usd"] > 0, provider.requests) == (40, True, [])
    cut = here.evals("bisect", "last", "--budget-tokens", 2000, "--json", code=3)
    assert (cut.json["causes"][0]["step"], "real tools" in cut.err) == (None, True)
    assert evals.bisect("last").causes.step.tolist() == [faults["t0"]]
    live = here.rows("SELECT 1 FROM model_calls WHERE source = 'live'")
    assert len(live) == 12 + len(provider.requests)


def test_an_agent_that_never_passes_can_borrow_a_model(here, provider):
    def respond(seen):
        is_weak = seen.body["model"] == "test-model"
        if seen.turn < 3:
            return call("move", {"folder": "spam" if is_weak and seen.turn == 1 else "inbox"})
        return say("4" if "spam" in str(seen.messages) else "5")

    here.agent(params={"temperature": 0})
    here.tasks({"id": "t1", "input": "2 + 3?", "expected": "5", "state": {"folder": "inbox"}})
    provider.respond = lambda seen: (
        say("4") if seen.turn == 3 and "test" in seen.body["model"] else respond(seen)
    )
    evals.run()
    [alone] = evals.bisect("last", "t1").causes.itertuples()
    assert "-m" in alone.note
    assert evals.bisect("last", "t1", models="openai/strong").causes.step.tolist() == [2]
    assert "openai/strong" in evals.load().findings.query("is_primary == 1").detail.item()


def test_it_works_through_the_gateway(here, provider):
    def entry(question, context):
        return loop(question, url=context.base_url)

    here.agent(params={"temperature": 0}, tools=None)
    provider.script(call("look"), call("spoil"), call("look"), say("4"))
    evals.run(settings={"entry": entry})
    provider.respond = lambda seen: (
        call("look") if seen.turn < 3 else say("4" if "spoil" in str(seen.messages) else "5")
    )
    assert evals.bisect("last", settings={"entry": entry}).causes.step.tolist() == [2]


def test_a_trial_that_passed_is_refused(here, provider):
    provider.script(say("5"))
    evals.run()
    with pytest.raises(evals.InputError, match="is passed"):
        evals.bisect("last", "t1")


@pytest.mark.parametrize("cause", [1, 5, 12])
@pytest.mark.parametrize("suspect", [None, 5, 12])
def test_a_wrong_suspect_does_not_mislead_the_search(cause, suspect):
    search = CauseSearch(range(1, 13), suspect, repeats_vary=False)
    while (step := search.next_step()) is not None:
        search.add(step, step <= cause)
    assert (search.likeliest.step, search.forks <= 8) == (cause, True)
