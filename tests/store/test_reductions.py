import sqlite3
from contextlib import closing

import numpy as np
import pytest

from evals.store.reductions import Reduction
from tests.support.provider import call, say


def change(project, sql):
    with closing(sqlite3.connect(project.db)) as db:
        db.executescript(sql)


@pytest.fixture
def mixed(project, provider):
    project.agent(price={"input": 1, "output": 3})
    project.numbered_tasks(7, expected_calls=["ping"], tags=["a"])
    tool = ("ping", "move", "nothing")
    provider.respond = lambda s: say("ok") if s.turn else call(tool[int(s.question) % 3])
    project.run("--repeats", 2)
    return project


def everything(project):
    commands = (["runs"], ["compare", "last", "last"], ["diagnose", "last"])
    return [project.evals(*c, *flag).out for c in commands for flag in ([], ["--json"])]


def test_kept_rows_give_what_the_trials_give(mixed):
    assert len(mixed.column("_reductions", "rows")) == len(Reduction)
    kept = everything(mixed)
    change(mixed, "DELETE FROM _reductions")
    assert everything(mixed) == kept


def test_rescoring_renews_them(mixed):
    mixed.suite(scorers=["exact"])
    mixed.evals("score", "last")
    assert mixed.evals("runs", "--json").run["passed"] == 14
    kept = everything(mixed)
    change(mixed, "DELETE FROM _reductions")
    assert everything(mixed) == kept


@pytest.mark.parametrize("tasks", [1, 2, 7])
def test_percentiles_agree_with_numpy(project, tasks):
    project.numbered_tasks(tasks)
    project.run()
    run = project.evals("compare", "last", "last", "--json").json["runs"][0]
    expected = np.percentile(project.column("trials", "duration_ms"), [50, 95])
    assert [run["p50_ms"], run["p95_ms"]] == pytest.approx(list(expected))
