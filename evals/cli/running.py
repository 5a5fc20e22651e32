"""The commands that run and score trials."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import evals
from evals.cli.batch import interruptible, show_batch
from evals.cli.options import (
    BudgetOptions,
    Concurrency,
    ExecutionOptions,
    Junit,
    Models,
    Prompts,
    Repeat,
    Repeats,
    RunArgument,
    RunOptions,
    RunsArgument,
    Sets,
    SuiteArgument,
    SuiteOption,
    TaskArgument,
    TrialOptions,
    parsed,
)
from evals.cli.output import Output


def run(
    *,
    suite: SuiteArgument = None,
    options: RunOptions,
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="Name the runs. Default: the agent's name."),
    ] = None,
    race: Annotated[
        bool, Option("--race", help="Stop buying trials for runs that are clearly behind.")
    ] = False,
    failed_in: Annotated[
        str | None, Option(metavar="RUN", help="Take the tasks that failed in this run.")
    ] = None,
    execution: ExecutionOptions,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check everything and show the plan; call no model.")
    ] = False,
    junit: Junit = None,
    output: Output,
) -> int:
    """Run agents on datasets, and compare them."""
    from evals.present.runs import plan_sections

    keywords: dict[str, Any] = options.keywords() | execution.keywords() | {"db": output.db}
    keywords |= {"name": name, "race": race, "failed_in": failed_in}
    if dry_run:
        plan = evals.run(suite, dry_run=True, **keywords)
        output.show(lambda: plan, plan_sections(plan))
        return 0
    with interruptible(output):
        results = evals.run(suite, junit=junit, **keywords)
    return show_batch(results, output)


def resume(
    *,
    runs: RunsArgument = None,
    concurrency: Concurrency = None,
    setting: Sets = None,
    execution: ExecutionOptions,
    output: Output,
) -> int:
    """Go on with unfinished trials from their last step, and retry errors and failed judges."""
    keywords: dict[str, Any] = execution.keywords() | {
        "settings": parsed(setting),
        "concurrency": concurrency,
    }
    with interruptible(output):
        results = evals.resume(*runs or (), db=output.db, **keywords)
    return show_batch(results, output)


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
        Path | None,
        Option(metavar="FILE", help="Check the judges by these, not the stored labels."),
    ] = None,
    budget: BudgetOptions,
    output: Output,
) -> None:
    """Score a run's stored traces again, with the suite's scorers. The agent is not run."""
    from evals.present.agreement import agreement_section
    from evals.present.documents import runs_document
    from evals.present.runs import results_section

    results = evals.score(
        run, suite=suite, datasets=dataset or (), labels=labels, db=output.db, **budget.keywords()
    )
    summaries, agreements = results._summaries, results._agreements
    output.show(
        lambda: {**runs_document(summaries), "agreement": [asdict(a) for a in agreements]},
        [results_section(summaries), *map(agreement_section, agreements)],
    )


def fork(
    *,
    run: RunArgument,
    task: TaskArgument,
    step: Annotated[int, Option(min=1, metavar="N", help="The first step to take anew.")],
    model: Models = None,
    prompt: Prompts = None,
    setting: Sets = None,
    repeat: Repeat = None,
    repeats: Repeats = None,
    options: TrialOptions,
    output: Output,
) -> int:
    """Keep a trial's earlier steps, and go on with another model, prompt or tool description."""
    from evals.engine.forking import differences_from_parent
    from evals.present.gate import change_blocks

    keywords: dict[str, Any] = {
        "models": model,
        "prompts": prompt,
        "settings": parsed(setting),
        "repeats": repeats,
    }
    with interruptible(output):
        results = evals.fork(
            run, task, step=step, repeat=repeat, db=output.db, **options.keywords() | keywords
        )
    with output.reader() as reader:
        notes = [list(change_blocks(differences_from_parent(reader, r))) for r in results._runs]
    diffs = [
        output.command("diff", r.parent["run_id"], r.id, task) for r in results._runs if r.parent
    ]
    return show_batch(results, output, paired=False, notes=notes, commands=diffs)
