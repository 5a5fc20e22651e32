from typing import Annotated

from typer import Option

from evals.cli.options import BudgetOptions, RunArgument
from evals.cli.output import Output


def diagnose(
    *,
    run: RunArgument = "last",
    judge: Annotated[
        str | None, Option(metavar="MODEL", help="Ask a model about failures with no cause found.")
    ] = None,
    budget: BudgetOptions,
    output: Output,
) -> None:
    """Rank the causes of a run's failures, and show which tools were confused."""
    from evals.api import diagnosing
    from evals.present.diagnosis import diagnosis_commands, diagnosis_sections
    from evals.present.documents import diagnosis_document

    db = output.database
    found = diagnosing.diagnose(db, run, judge, budget.spending())
    output.show(
        lambda: diagnosis_document(found, diagnosing.all_findings(db, found.summary.run)),
        [*diagnosis_sections(found), diagnosis_commands(found, output.command)],
    )
