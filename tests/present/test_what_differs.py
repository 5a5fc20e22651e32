import pytest

import evals
from evals.comparison.pairs import comparison_of
from evals.core.results import Run
from evals.present.html.overview import short_names
from evals.present.html.what_differs import differing_prompts, differing_settings
from evals.store.reader import Reader
from tests.support.provider import Failure, say


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["desk/a/brief/sums", "desk/b/rules/sums"], ["a/brief", "b/rules"]),
        (["desk", "desk/fork"], ["desk", "desk/fork"]),
        (["desk/a"], ["desk/a"]),
    ],
)
def test_a_run_is_labelled_by_what_sets_it_apart(names, labels):
    assert list(short_names(dict(enumerate(names))).values()) == labels


def test_only_settings_with_different_values_are_listed():
    agents = {
        "a": {"name": "a", "timeout": 300, "params": {"temperature": 0}},
        "b": {"name": "b", "timeout": 300.0, "params": {}},
    }
    runs = [Run(id, "batch", id, "m", "d", "", agent=agent) for id, agent in agents.items()]
    assert differing_settings(runs) == {"params.temperature": {"0": ["a"], "(none)": ["b"]}}
    assert differing_prompts(runs) == []


@pytest.mark.parametrize("erring", [("1",), ("0", "1")])
def test_mistakes_are_compared_on_the_tasks_that_both_runs_scored(here, provider, erring):
    """The first run never saw the one task on which the second makes a mistake."""
    here.tasks(
        {"id": "t0", "input": "0", "expected": "ok"},
        {"id": "t1", "input": "1", "expected_calls": ["ping"]},
        {"id": "t2", "input": "2", "expected": "ok"},
    )

    def respond(seen):
        errs = seen.question in (erring if seen.body["model"] == "a" else ("2",))
        return Failure(400) if errs else say("ok")

    provider.respond = respond
    evals.run(models=["openai/a", "openai/b"])
    with Reader(here.db) as reader:
        [pair] = comparison_of(reader, ()).pairs
    assert pair.candidate.mistakes
    assert pair.mistakes == []
