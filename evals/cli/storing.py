"""The commands that add files, runs and labels, take runs out, and delete them."""

import shutil
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import evals
from evals.cli.arguments import RunArgument, TaskArgument
from evals.cli.output import Output
from evals.util.processes import temporary_folder
from evals.util.text import count, tell, visible


def init(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Default: here.")] = Path(),
    **options: Any,
) -> None:
    """Copy an example suite into a folder. No file is overwritten."""
    print(visible(str(evals.init(folder, **options))))


def label(
    out: Output,
    run: RunArgument,
    task: TaskArgument,
    verdict: Annotated[str, Argument(metavar="pass|fail")],
    **options: Any,
) -> int:
    """Give a trial your own verdict, against which `evals score` checks the judges."""
    row = evals.label(run, task, verdict, **options)
    said = f"Labelled {task} (repeat {row['repeat']}) of the run {row['run_id']}: {verdict}."
    return out.show_line(row, said)


def import_(
    out: Output,
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH...", help="Files and folders. A run is made of each file."),
    ],
    **options: Any,
) -> None:
    """Turn other tools' traces into runs. With -d, score them against those tasks."""
    from evals.present.batch import batch_screen

    out.show(batch_screen(evals.import_traces(*paths, **options), out.command, compares=False))


def capture(
    program: Annotated[list[str], Argument(metavar="-- COMMAND...", help="The program to run.")],
    **options: Any,
) -> int:
    """Run a program behind the gateway, and store each of its conversations as a trial."""
    from evals.present.figures import command

    results = evals.capture(program, **options)
    if not results.summaries:
        tell("No model call reached the gateway. Have the program use $EVALS_BASE_URL.")
    for summary in results.summaries:
        look = command("trace", summary.run.id, "1", db=options["db"])
        tell(f"Captured {count(summary.totals.trials, 'conversation')}. To see the first: {look}")
    return results.exit_code


def export(run: RunArgument, **options: Any) -> None:
    """Write a run's trials as JSON Lines, CSV, OTLP or a dataset, or send them to a collector."""
    if options["endpoint"]:
        sent = evals.export(run, **options)
        assert isinstance(sent, int)
        tell(f"Sent {count(sent, 'trial')}.")
    elif options["output"]:
        evals.export(run, **options)
        tell(f"Wrote {options['output']}")
    else:
        with temporary_folder() as folder:  # so that stdout needs no more memory than a file
            options["output"] = folder / "export"
            evals.export(run, **options)
            with options["output"].open("rb") as content:
                shutil.copyfileobj(content, sys.stdout.buffer)


def delete(
    out: Output, runs: Annotated[list[str], Argument(metavar="RUN...")], **options: Any
) -> int:
    """Delete runs, and give their space back. A name stands for its newest run."""
    from evals.present.deletion import deletion_screen

    return out.show(deletion_screen(evals.delete(*runs, **options)))


def prune(out: Output, **options: Any) -> int:
    """Delete old runs to free space. Labelled runs and the newest complete ones are spared."""
    from evals.present.deletion import deletion_screen

    return out.show(deletion_screen(evals.prune(**options)))
