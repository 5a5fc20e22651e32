"""An import is a repeat only if it is the same."""

import copy
import json

import pytest

import evals
from tests.support.provider import call, say


@pytest.fixture
def exported(here, provider):
    provider.script(call("add", {"a": 2, "b": 3}), say("5"))
    evals.run(name="mine")
    return json.loads(evals.export())


def test_a_difference_in_anything_that_is_stored_makes_a_new_run(here, exported):
    changes = {
        ("output",): "five",
        ("error",): "Late.",
        ("stop_reason",): "length",
        ("duration_ms",): 1,
        ("state",): {"a": 1},
        ("dataset",): "other",
        ("metrics",): {"f1": 1},
        ("scores", 0, "reason"): "Other.",
        ("frames", 0, "tools"): [],
        ("events", 2, "model"): "other",
        ("events", 2, "input_tokens"): 7,
        ("events", 2, "cost_usd"): 7,
        ("events", 3, "arguments"): {"a": 1},
        ("events", 3, "duration_ms"): 7,
    }
    here.tasks(exported, file="all/same.jsonl")
    here.tasks(exported | {"run_id": "other"}, file="all/copy.jsonl")
    for number, (path, value) in enumerate(changes.items()):
        place = changed = copy.deepcopy(exported)
        for key in path[:-1]:
            place = place[key]
        assert path[-1] in place
        place[path[-1]] = value
        here.tasks(changed, file=f"all/{number}.jsonl")
    for _ in range(2):
        evals.import_traces("all")
        assert here.column("runs", "kind").count("import") == len(changes) + 1


def test_an_export_is_no_repeat_of_its_twin_in_otlp(here, exported):
    for format in ("otlp", "jsonl"):
        evals.import_traces(evals.export("mine", format=format, output=f"out.{format}"))
    assert here.column("runs", "kind").count("import") == 2


def test_two_versions_of_a_trial_in_otlp_are_not_mixed(here, exported):
    evals.export(format="otlp", output="before.json")
    evals.score(scorers=[{"regex": "6"}])
    evals.export(format="otlp", output="after.json")
    with pytest.raises(evals.InputError, match="two different exports of one trial"):
        evals.import_traces("before.json", "after.json", name="both")
    assert evals.import_traces("before.json", "after.json").runs.passed.tolist() == [1, 0]
