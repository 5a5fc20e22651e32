"""The command that checks a suite itself."""

from dataclasses import replace
from pathlib import Path

from evals.auditing.checks import audit_plan
from evals.commands.keywords import command
from evals.commands.shared import open_reader
from evals.config.options import Execution, Selection
from evals.config.plan import make_plan
from evals.config.suite import load_suite
from evals.core.agent import NO_MODEL
from evals.present.audit import AuditResults
from evals.store.database import database_path
from evals.util.files import PathLike


@command("audit")
def audit(
    suite: PathLike | None = None, *, selection: Selection, execution: Execution
) -> AuditResults:
    """Find the tasks that cannot tell a good agent from a bad one. No model or tool is called."""
    plan = make_plan(_with_an_agent(replace(selection, suite=suite)))
    if not database_path(execution.db).exists():
        return AuditResults(audit_plan(plan, None))
    with open_reader(execution) as reader:
        return AuditResults(audit_plan(plan, reader))


def _with_an_agent(selection: Selection) -> Selection:
    """Let a dataset be audited alone, with an agent that has no model."""
    if selection.agents or selection.models or not selection.datasets:
        return selection
    suite = load_suite(Path(selection.suite) if selection.suite else None)
    return selection if suite.settings.agents else replace(selection, models=[NO_MODEL])
