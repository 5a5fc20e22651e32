from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from evals.cli.options import BudgetOptions, RunArgument, SuiteOption
from evals.cli.output import Output


def score(
    *,
    run: RunArgument,
    suite: SuiteOption = None,
    dataset: Annotated[
        Path | None,
        Option(
            "-d", "--dataset", metavar="FILE", help="Take expectations from these tasks, by id."
        ),
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Report how well the judge agrees with these.")
    ] = None,
    budget: BudgetOptions,
    output: Output,
) -> None:
    """Score a run's stored traces again, with the suite's scorers. The agent is not run."""
    from evals.api.results import summaries_of
    from evals.api.scoring import score_again
    from evals.present.comparison import agreement_section
    from evals.present.documents import runs_document
    from evals.present.runs import results_section

    scored, agreements = score_again(
        output.database, run, suite, dataset, labels, budget.spending()
    )
    summaries = summaries_of(output.database, [scored.id])
    output.show(
        lambda: {**runs_document(summaries), "agreement": [asdict(a) for a in agreements]},
        [results_section(summaries), *map(agreement_section, agreements)],
    )
