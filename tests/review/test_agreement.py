import json

import pytest

import evals
from evals.present.agreement import evidence
from evals.review.agreement import agreement, agreements
from evals.store.reader import Reader
from tests.support.provider import say

QUIET = {"progress": False}


@pytest.fixture
def run(here, provider):
    """Four tasks. The judge passes t0 and t1, fails t2, and has no verdict on t3."""

    def respond(seen):
        if seen.body["model"] != "judge":
            return say(seen.question)
        verdict = ["pass", "pass", "fail", "unsure"][int(json.loads(seen.question)["answer"])]
        return say(json.dumps({"reason": "So it is.", "verdict": verdict}))

    here.numbered_tasks(4)
    judge = {"rubric": "Polite?", "name": "manners"}
    here.suite(
        models={"judge": {**here.endpoint, "model": "openai/judge"}}, scorers=[{"judge": judge}]
    )
    provider.respond = respond
    id = evals.run(**QUIET).runs.id[0]
    for task, label in {"t0": "pass", "t2": "fail", "t3": "fail"}.items():
        evals.label(id, task, label)
    evals.label(id, "t1", "fail", note="Curt: “no”.", step=1)
    return id


def stored_agreements(db):
    with Reader(db) as reader:
        return agreements(reader, reader.find_run("last"))


def test_a_judge_that_passes_everything_gets_no_true_failure():
    labels = {(f"t{n}", 1): n >= 10 for n in range(100)}
    found = agreement("judge", dict.fromkeys(labels, True), labels)
    assert (found.agreed, found.true_passes, found.true_fails, found.kappa) == (90, 90, 0, 0)
    assert found.true_pass_interval == pytest.approx((0.025 ** (1 / 90), 1))
    assert found.true_fail_interval == pytest.approx((0, 1 - 0.025 ** (1 / 10)))


def test_repeats_of_one_task_are_not_independent_evidence_and_an_empty_side_is_unknown():
    labels = {("t", repeat): True for repeat in range(1, 21)}
    found = agreement("judge", labels, labels)
    assert found.true_pass_interval == pytest.approx((0.025, 1))
    assert (found.true_fail_interval, found.kappa) == (None, None)
    assert "judged no trial labelled fail" in evidence(found)[-1].text


def test_scoring_again_keeps_the_labels_and_counts_a_missing_verdict_apart(here, run):
    scored = evals.score(run, **QUIET)
    [found] = scored.agreement.to_dict("records")
    assert scored.labels.label.tolist() == ["pass", "fail", "fail", "fail"]
    assert (found["scorer"], found["trials"], found["unscored"]) == ("manners", 3, 1)
    assert (found["true_passes"], found["true_fails"], found["false_passes"]) == (1, 1, [("t1", 1)])
    here.write("labels.csv", "task_id,label\nt1,pass")
    assert evals.score(run, labels="labels.csv", **QUIET).agreement.trials[0] == 1


def test_the_judge_that_a_task_brings_is_checked_too(here, run):
    here.suite(models={"judge": {**here.endpoint, "model": "openai/judge"}})
    tasks = [{"id": "t1", "input": "1", "scorers": [{"judge": "Kind?"}, {"judge": "True?"}]}]
    found = evals.score(run, datasets=tasks, **QUIET).agreement
    assert (found.scorer.tolist(), found.trials.tolist()) == (["judge", "judge_2"], [1, 1])


@pytest.mark.parametrize("format", ["jsonl", "otlp"])
def test_labels_and_judges_survive_export_and_import(run, format):
    here = evals.load(run)
    there = evals.import_traces(
        evals.export(run, format=format, output="run.json"), db="other.db", **QUIET
    )
    assert there.labels.iloc[:, 2:].equals(here.labels.iloc[:, 2:])
    assert stored_agreements(there.db) == stored_agreements(here.db)


def test_importing_again_takes_the_newer_of_two_labels(run):
    evals.import_traces(evals.export(run, output="run.jsonl"), db="other.db", **QUIET)
    evals.label(run, "t0", "fail")
    evals.label("last", "t2", "pass", db="other.db")
    again = evals.import_traces(evals.export(run, output="run.jsonl"), db="other.db", **QUIET)
    assert again.labels.label.tolist() == ["fail", "fail", "pass", "fail"]


def test_a_reviews_failures_are_a_dataset_that_runs(run):
    path = evals.export(run, format="dataset", labels="fail", output="failures.jsonl")
    seen = {
        task["id"]: task["metadata"]["seen"]
        for task in map(json.loads, path.read_text().splitlines())
    }
    assert sorted(seen) == ["t1", "t2", "t3"]
    assert (seen["t1"]["status"], seen["t1"]["note"]) == ("passed", "Curt: “no”.")
    assert evals.run(datasets=path, **QUIET).runs.trials[0] == 3


def test_a_label_keeps_what_a_change_leaves_out_and_a_bad_one_changes_nothing(run):
    for label, keywords, problem in (
        ("good", {}, "Write pass or fail"),
        ("fail", {"step": 2}, "no step 2"),
        ("pass", {"step": 1}, "no faulty step"),
        ("fail", {"repeat": 2}, "no repeat 2"),
        ("fail", {"note": "x" * 10_001}, "Keep to 10,000"),
    ):
        with pytest.raises(evals.InputError, match=problem):
            evals.label(run, "t1", label, **keywords)
    assert evals.label(run, "t1", "fail")["step"] == 1
    changed = evals.label(run, "t1", "pass")
    assert (changed["label"], changed["note"], changed["step"]) == ("pass", "Curt: “no”.", None)
    assert evals.label(run, "t1", "pass", note="")["note"] is None


def test_prune_spares_a_run_that_was_labelled_in_the_terminal_and_says_so(here):
    labelled, _ = (evals.run(**QUIET).runs.id[0] for _ in range(2))
    here.evals("label", labelled, "t1", "fail", "--note", "Wrong sum")
    assert "Spared 1 labelled run" in here.evals("prune", "--keep", 0).out
    assert (here.column("runs", "id"), here.column("labels", "note")) == ([labelled], ["Wrong sum"])
