"""The commands that bring runs into the database, take them out, and delete them."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import evals
from evals.cli.batch import show_batch
from evals.cli.options import Database, RunArgument
from evals.cli.output import Output, tell
from evals.util.processes import temporary_folder
from evals.util.text import count, listed

if TYPE_CHECKING:
    from evals.core.results import Run


def import_(
    *,
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH...", help="Files and folders. A run is made of each file."),
    ],
    format: Annotated[str | None, Option(metavar="NAME", help="Default: detect it.")] = None,
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="Join all the files into one run of this name."),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="The model, for traces that do not name it.")
    ] = None,
    dataset: Annotated[
        list[Path] | None,
        Option("-d", "--dataset", metavar="FILE", help="Score the traces against these tasks."),
    ] = None,
    read_only: Annotated[
        list[str] | None, Option(metavar="TOOL", help="A tool that changes nothing; repeatable.")
    ] = None,
    writes: Annotated[
        list[str] | None, Option(metavar="TOOL", help="A tool that changes state; repeatable.")
    ] = None,
    output: Output,
) -> None:
    """Turn other tools' traces into runs."""
    effects = {"read_only": read_only or (), "writes": writes or ()}
    results = evals.import_traces(
        *paths,
        format=format,
        name=name,
        model=model,
        datasets=dataset or (),
        db=output.db,
        progress=True,
        **effects,
    )
    show_batch(results, output, paired=False)


def capture(
    *,
    command: Annotated[list[str], Argument(metavar="-- COMMAND...", help="The program to run.")],
    name: Annotated[
        str | None, Option(metavar="N", help="The run's name. Default: capture.")
    ] = None,
    base_url: Annotated[
        str | None,
        Option(metavar="URL", help="Where its requests go. Default: to their format's maker."),
    ] = None,
    db: Database = None,
) -> int:
    """Run a program behind the gateway, and store each of its conversations as a trial."""
    from evals.config.suite import load_env
    from evals.interop.capture import capture as run_behind_gateway
    from evals.options import BudgetKeywords, session_of
    from evals.present import figures

    load_env(Path())
    with session_of({"db": db, "progress": False}, BudgetKeywords) as session:
        code, run_id = run_behind_gateway(session, command, name, base_url)
        if run_id is None:
            tell("No model call reached the gateway. Have the program use $EVALS_BASE_URL.")
        else:
            trials = session.reader.summary(session.reader.find_run(run_id)).totals.trials
            look = figures.command("trace", run_id, "1", db=db)
            tell(f"Captured {count(trials, 'conversation')}. To see the first: {look}")
    return code


def export(
    *,
    run: RunArgument,
    format: Annotated[
        str, Option(metavar="NAME", help="jsonl, csv, xlsx, otlp, otlp-protobuf or dataset.")
    ] = "jsonl",
    file: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Default: stdout.")
    ] = None,
    endpoint: Annotated[
        str | None, Option(metavar="URL", help="Send OTLP to this collector.")
    ] = None,
    task: Annotated[list[str] | None, Option(metavar="ID", help="This task; repeatable.")] = None,
    status: Annotated[
        list[str] | None, Option(metavar="S", help="Such as failed; repeatable.")
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="pass|fail", help="The trials with this label.")
    ] = None,
    redact: Annotated[
        list[str] | None,
        Option(
            metavar="PATTERN",
            help="Replace keys, e-mail addresses, phone and card numbers, and what this regular "
            "expression matches; repeatable. For the first four alone, give: all.",
        ),
    ] = None,
    whole_histories: Annotated[
        bool,
        Option(
            "--whole-histories",
            help="In OTLP, repeat all the messages and tools in each chat span, not just new ones.",
        ),
    ] = False,
    no_mocks: Annotated[
        bool,
        Option("--no-mocks", help="In a dataset, leave out the mocks, so that the real tools run."),
    ] = False,
    db: Database = None,
) -> None:
    """Write a run's trials as JSON Lines, CSV, OTLP or a dataset, or send them to a collector."""
    with temporary_folder() as folder:
        path = file or Path(folder, "export")  # so that stdout needs no more memory than a file
        result = evals.export(
            run,
            format=format,
            output=path,
            endpoint=endpoint,
            tasks=task or (),
            statuses=status or (),
            labels=label or (),
            redact=redact or (),
            whole_histories=whole_histories,
            no_mocks=no_mocks,
            db=db,
        )
        if isinstance(result, int):
            tell(f"Sent {count(result, 'trial')}.")
        elif file:
            tell(f"Wrote {file}")
        else:
            with path.open("rb") as content:
                shutil.copyfileobj(content, sys.stdout.buffer)


def delete(*, runs: Annotated[list[str], Argument(metavar="RUN...")], output: Output) -> None:
    """Delete runs, and give their space back. A name stands for its newest run."""
    with output.reader() as reader:
        named = {run.id: run for run in reader.find_runs(runs)}
    _remove(list(named.values()), output, dry_run=False)


def _remove(
    runs: Sequence["Run"],
    output: Output,
    dry_run: bool,
    spared: Mapping[str, Sequence["Run"]] | None = None,
) -> None:
    """Delete the runs and say so. Only `prune` gives `spared`."""
    from evals.present.blocks import Line
    from evals.store.cleanup import delete_runs

    ids = [run.id for run in runs]
    freed = 0
    if ids and not dry_run:
        freed = delete_runs(output.database, ids, spare_labelled=spared is not None)
    what = _named(runs, "run") if runs else "no run"
    said = f"Would delete {what}." if dry_run else f"Deleted {what}. {freed / 2**20:.1f} MB freed."
    lines = [Line(said)]
    document = {"deleted": ids, "freed_bytes": freed, "dry_run": dry_run}
    if spared:
        spared_ids = []
        for kind, some in spared.items():
            lines.append(Line(f"Spared {_named(some, kind)}."))
            spared_ids += [run.id for run in some]
        lines.append(Line("To remove one: evals delete RUN"))
        document["spared"] = spared_ids
    output.show(lambda: document, [lines])


def _named(runs: Sequence["Run"], noun: str) -> str:
    return f"{count(len(runs), noun)}: {listed([f'{run.name} ({run.id})' for run in runs])}"


def prune(
    *,
    keep: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Keep the newest N of each name and dataset."),
    ] = None,
    older_than: Annotated[
        float | None, Option(min=0, metavar="DAYS", help="Keep the runs that are younger.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List them; delete nothing.")] = False,
    output: Output,
) -> None:
    """Delete old runs to free space. Labelled runs and the newest complete ones are spared."""
    from evals.store.pruning import plan_pruning

    with output.reader() as reader:
        plan = plan_pruning(reader, keep, older_than)
    _remove(plan.to_delete, output, dry_run, plan.spared)
