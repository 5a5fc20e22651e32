import re

import pytest

from evals.store.database import sqlite_shortfall
from tests.support.project import ROOT
from tests.support.provider import call, say

TRIAL = "run_id task_id repeat"
SPEND = "input_tokens output_tokens cost_usd"
DOCUMENTED = {
    "runs": "id batch_id name model started_at",
    "trials": f"{TRIAL} status stop_reason output steps {SPEND}",
    "model_calls": f"{TRIAL} step purpose model {SPEND} duration_ms error",
    "tool_calls": f"{TRIAL} step name arguments result error duration_ms",
    "scores": f"{TRIAL} name passed value reason",
    "findings": f"{TRIAL} step kind tool detail",
}


def test_the_documented_columns_exist(project):
    project.run()
    for table, columns in DOCUMENTED.items():
        assert set(columns.split()) <= set(project.column(f"pragma_table_info('{table}')", "name"))
    assert project.column("pragma_journal_mode", "journal_mode") == ["wal"]


def test_a_run_keeps_its_agent_its_tasks_and_the_git_commit(project):
    project.commit()
    project.run()
    run = project.row("runs")
    assert run["git_commit"] == project.git("rev-parse", "HEAD")
    assert "Be brief." in run["agent"]
    assert "Add two numbers." in run["agent"]
    assert "What is 2 + 3?" in project.row("tasks")["task"]


def test_a_trace_grows_in_line_with_its_steps(project, provider):
    def size(steps):
        provider.respond = lambda seen: call("ping") if seen.turn < steps - 1 else say("5")
        project.run("--set", f"max_steps={steps}", "--db", f"{steps}.db")
        return (project.path / f"{steps}.db").stat().st_size

    longest = size(200)
    assert longest <= 2 * size(100)
    assert longest <= 11 * size(20)


@pytest.mark.parametrize(
    ("version", "options", "shortfall"),
    [
        ((3, 31, 1), ["ENABLE_JSON1", "ENABLE_FTS5"], "is too old"),
        ((3, 32, 0), ["ENABLE_JSON1", "ENABLE_FTS5"], None),
        ((3, 37, 2), ["ENABLE_FTS5"], "was built without JSON"),
        ((3, 38, 0), ["ENABLE_FTS5"], None),
        ((3, 45, 0), [], "was built without FTS5"),
    ],
)
def test_what_a_sqlite_lacks_is_named(version, options, shortfall):
    assert sqlite_shortfall(version, options) == shortfall


def test_our_sql_has_nothing_that_came_after_the_oldest_sqlite():
    newer = r"MATERIALIZED|RETURNING|DROP COLUMN|STRICT|->>|unixepoch|(RIGHT|FULL) (OUTER )?JOIN"
    for path in (ROOT / "evals/store").glob("*.py"):
        assert not re.search(newer, path.read_text()), path
