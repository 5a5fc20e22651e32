"""The command that checks a suite itself."""

from dataclasses import replace
from pathlib import Path

from evals.auditing.checks import audit_plan
from evals.auditing.mutation import mutate, planned_mutations
from evals.auditing.problems import Audit
from evals.commands.keywords import command
from evals.commands.shared import check_outputs, load_plan, open_reader, open_session
from evals.config.command_options import AuditOptions
from evals.config.options import Execution, Selection
from evals.config.plan import Plan, make_plan
from evals.config.suite import load_suite
from evals.core.model_settings import NO_MODEL
from evals.present.audit import AuditResults
from evals.present.mutation import write_mutations
from evals.store.database import database_path
from evals.util.errors import InputError
from evals.util.files import PathLike


@command("audit")
def audit(
    suite: PathLike | None = None,
    *,
    options: AuditOptions,
    selection: Selection,
    execution: Execution,
) -> AuditResults:
    """Find the tasks that cannot tell a good agent from a bad one. Only `mutate` calls a model."""
    if options.output and not options.mutate:
        raise InputError("the page shows which rules of a prompt are tested. Add --mutate.")
    plan = make_plan(_with_an_agent(replace(selection, suite=suite)))
    if database_path(execution.db).exists():
        with open_reader(execution) as reader:
            found = audit_plan(plan, reader)
    else:
        found = audit_plan(plan, None)
    if options.mutate:
        found = _with_mutations(found, plan, options, execution)
    return AuditResults(found)


def _with_mutations(found: Audit, plan: Plan, options: AuditOptions, execution: Execution) -> Audit:
    page = Path(options.output or plan.suite.folder / "reports" / "audit.html")
    if page.suffix.lower() != ".html":
        raise InputError(
            f"{page}: the prompt is shown as a web page, whose name must end in .html."
        )
    with open_session(execution) as session:
        loaded, _ = load_plan(session, plan)
        if options.dry_run:
            return replace(found, mutations=planned_mutations(session, loaded))
        check_outputs(page)
        mutations = mutate(session, loaded)
    write_mutations(mutations, page)
    return replace(found, mutations=mutations, page=page)


def _with_an_agent(selection: Selection) -> Selection:
    """Let a dataset be audited alone, with an agent that has no model."""
    if selection.agents or selection.models or not selection.datasets:
        return selection
    suite = load_suite(Path(selection.suite) if selection.suite else None)
    return selection if suite.settings.agents else replace(selection, models=[NO_MODEL])
