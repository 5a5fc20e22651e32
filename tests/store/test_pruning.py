import sqlite3
from contextlib import closing

import pytest

import evals
from evals.store.cleanup import delete_runs, plan_pruning
from evals.store.locks import claim_run, release_run
from evals.store.reader import Reader
from evals.util.errors import IncompleteWarning
from tests.support.provider import Failure, say


@pytest.fixture(autouse=True)
def two_tasks(here, provider):
    here.numbered_tasks(2)
    provider.script(say("ok"))


def run(**options):
    return evals.run(**options).runs.id[0]


def run_in_an_outage(provider):
    provider.respond = lambda seen: Failure(400)
    with pytest.warns(IncompleteWarning):
        return run()


def pruned(here, keep=None, days=None):
    with Reader(here.db) as reader:
        return [run.id for run in plan_pruning(reader, keep, days).to_delete]


def test_each_dataset_keeps_its_newest_complete_run_on_all_its_tasks(here, provider):
    for file in ("other.jsonl", "more/tasks.jsonl"):
        here.tasks({"input": "Hi.", "expected": "ok"}, file=file)
        run(datasets=file)
    oldest, _ = run(), run()
    first_glance, _ = run(limit=1), run(tasks="t1")
    first_outage, _ = run_in_an_outage(provider), run_in_an_outage(provider)
    assert pruned(here, keep=1) == [first_outage, first_glance, oldest]
    assert len(pruned(here, keep=0)) == 8


def test_an_old_run_stays_if_the_younger_ones_all_broke_off(here, provider):
    oldest, old = run(), run()
    with closing(sqlite3.connect(here.db)) as db, db:
        db.execute("UPDATE runs SET started_at = '2020-01-01T00:00:00+00:00'")
    assert pruned(here, days=30) == [old, oldest]
    run_in_an_outage(provider)
    assert pruned(here, days=30) == [oldest]


def test_a_forks_parent_and_a_busy_run_stay(here):
    parent, busy, plain, _ = run(), run(), run(), run()
    evals.fork(parent, "t0", step=1)
    lock = claim_run(here.db, busy)
    assert pruned(here, keep=1) == [plain]
    release_run(lock)


def test_a_run_that_was_labelled_after_it_was_chosen_stays(here):
    ids = [run(), run()]
    evals.label(ids[0], "t0", "pass")
    with pytest.raises(evals.InputError, match="just been labelled"):
        delete_runs(here.db, ids, spare_labelled=True)
    assert sorted(here.column("runs", "id")) == sorted(ids)
