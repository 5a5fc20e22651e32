"""The command that finds a cause by experiment."""

from typing import Annotated, Any

from typer import Argument, Option

import evals
from evals.cli.batch import INCOMPLETE, interruptible
from evals.cli.options import Models, Repeat, RunArgument, Sets, TrialOptions, parsed
from evals.cli.output import Output, tell

_TO_GO_ON = "To go on, give the same command again."


def bisect(
    *,
    run: RunArgument,
    task: Annotated[
        str | None, Argument(metavar="[TASK]", help="Default: every failed trial.")
    ] = None,
    repeat: Repeat = None,
    model: Models = None,
    setting: Sets = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan, and call no model.")] = False,
    options: TrialOptions,
    output: Output,
) -> int:
    """Find the step at which a failed trial was lost, by forking it at one step after another."""
    from evals.present.bisection import bisect_document, bisect_sections, plan_sections
    from evals.present.blocks import next_commands

    keywords: dict[str, Any] = {"models": model, "settings": parsed(setting), "db": output.db}
    keywords |= {"repeat": repeat, **options.keywords()}
    if dry_run:
        plan = evals.bisect(run, task, dry_run=True, **keywords)
        output.show(lambda: plan, plan_sections(plan))
        return 0
    with interruptible(output, _TO_GO_ON):
        results = evals.bisect(run, task, **keywords)
    found = results._found
    commands = [output.command("diagnose", results._run_id)] if len(found) > 1 else []
    commands += [
        output.command("trace", results._run_id, one.task_id, options=("--repeat", str(one.repeat)))
        for one in found[:1]
    ]
    output.show(lambda: bisect_document(found), [*bisect_sections(found), next_commands(commands)])
    if any(one.problem for one in found):
        tell(_TO_GO_ON)
        return INCOMPLETE
    return 0
