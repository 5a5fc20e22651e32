"""Each command's arguments, and what it prints. Its flags are in config/*options.py."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import evals
from evals.cli.output import Output
from evals.util.processes import temporary_folder
from evals.util.text import count, tell, visible

RunArgument = Annotated[
    str, Argument(metavar="RUN", help="An id, a unique prefix, a name (its newest run) or `last`.")
]
RunsArgument = Annotated[
    list[str] | None, Argument(metavar="[RUN]...", help="Default: the newest batch.")
]
TaskArgument = Annotated[str, Argument(metavar="TASK", help="A task's id.")]
SuiteArgument = Annotated[
    Path | None,
    Argument(metavar="[SUITE]", help="A suite file. Default: evals.yaml, if it exists."),
]
_ROWS_IN_A_TABLE = 30


def run(out: Output, suite: SuiteArgument = None, **options: Any) -> int:
    """Run agents on datasets, and compare them."""
    from evals.present.batch import batch_screen, plan_screen

    with out.interruptible():
        results = evals.run(suite, **options)
    if options["dry_run"]:
        return out.show(plan_screen(results))
    return out.show(batch_screen(results, out.command))


def resume(out: Output, runs: RunsArgument = None, **options: Any) -> int:
    """Go on with unfinished trials from their last step, and retry errors and failed judges."""
    from evals.present.batch import batch_screen

    with out.interruptible():
        results = evals.resume(*runs or (), **options)
    return out.show(batch_screen(results, out.command))


def score(out: Output, run: RunArgument, **options: Any) -> int:
    """Score a run's stored traces again, with the suite's scorers. The agent is not run."""
    from evals.present.agreement import score_screen

    results = evals.score(run, **options)
    return out.show(score_screen(results.summaries, results.judges))


def fork(out: Output, run: RunArgument, task: TaskArgument, **options: Any) -> int:
    """Keep a trial's earlier steps, and go on with another model, prompt or tool description."""
    from evals.present.batch import fork_screen

    with out.interruptible():
        results = evals.fork(run, task, **options)
    return out.show(fork_screen(results, task, out.command))


def bisect(
    out: Output,
    run: RunArgument,
    task: Annotated[
        str | None, Argument(metavar="[TASK]", help="Default: every failed trial.")
    ] = None,
    **options: Any,
) -> int:
    """Find the step at which a failed trial went wrong, by forking it at one step after another."""
    from evals.present.bisection import TO_GO_ON, bisect_screen, plan_screen

    with out.interruptible(TO_GO_ON):
        results = evals.bisect(run, task, **options)
    if options["dry_run"]:
        return out.show(plan_screen(results))
    return out.show(bisect_screen(results, out.command))


def baseline(
    out: Output,
    runs: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="Default: run the suite at 5 repeats.")
    ] = None,
    **options: Any,
) -> int:
    """Record per-task results in a small file, for the gate to compare with."""
    from evals.present.batch import baseline_screen

    with out.interruptible():
        results = evals.baseline(*runs or (), **options)
    return out.show(baseline_screen(results))


def gate(out: Output, suite: SuiteArgument = None, **options: Any) -> int:
    """Fail if the score fell or a task broke since the baseline."""
    from evals.present.gate import TO_GO_ON, gate_screen
    from evals.present.results import GateResults

    def show(results: GateResults) -> None:
        out.show(gate_screen(results.outcome, out.command))

    with out.interruptible(TO_GO_ON):
        return evals.gate(suite, show=show, **options).exit_code


def audit(out: Output, suite: SuiteArgument = None, **options: Any) -> int:
    """Find the tasks that cannot tell a good agent from a bad one, and untested rules."""
    from evals.present.audit import audit_screen

    return out.show(audit_screen(evals.audit(suite, **options).audit))


def chat(**options: Any) -> int:
    """Talk to an agent, watch its tool calls, and save the conversation as a task."""
    from evals.core.trace import BREAKDOWNS, StopReason

    trace = evals.chat(**options)
    if trace is None or trace.stop_reason is StopReason.ANSWERED:
        return 0
    tell(f"The conversation ended: {trace.stop_reason}. {trace.error or ''}")
    return evals.EvalsError.exit_code if trace.stop_reason in BREAKDOWNS else 0


def runs(out: Output, **options: Any) -> int:
    """List runs, newest first."""
    from evals.present.runs import runs_screen

    if not out.as_json:
        options["limit"] = options["limit"] or _ROWS_IN_A_TABLE
    return out.show(runs_screen(evals.runs(**options).summaries, options["limit"], out.db))


def compare(out: Output, runs: RunsArgument = None, **options: Any) -> int:
    """Compare runs task by task. The first is the baseline."""
    from evals.present.comparison import comparison_screen

    return out.show(comparison_screen(evals.compare(*runs or (), **options).comparison, out.db))


def report(out: Output, runs: RunsArgument = None, **options: Any) -> int:
    """Write a comparison as one HTML file that works offline, or as Markdown, CSV or xlsx."""
    path = evals.report(*runs or (), **options)
    return out.show_line({"path": str(path)}, f"Wrote {path}")


def trend(
    out: Output,
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="The runs' name. Default: the newest run's.")
    ] = None,
    **options: Any,
) -> int:
    """Show pass rate and cost by commit."""
    from evals.present.trend import trend_screen

    return out.show(trend_screen(evals.trend(name, **options).trend, options["output"]))


def trace(
    out: Output,
    run: RunArgument,
    task: TaskArgument,
    full: Annotated[bool, Option("--full", help="Do not shorten long messages.")] = False,
    **options: Any,
) -> None:
    """Print a trial step by step."""
    from evals.present.documents import trial_document
    from evals.present.terminal.trace import trace_view

    found = evals.trace(run, task, **options)
    if isinstance(found, dict):
        out.print_json(found)
    elif out.as_json:
        out.print_json(trial_document(found))
    else:
        out.print(trace_view(found, full))


def diagnose(out: Output, run: RunArgument = "last", **options: Any) -> int:
    """Rank the causes of a run's failures, and show which tools were confused."""
    from evals.present.diagnosis import diagnosis_screen

    results = evals.diagnose(run, **options)
    return out.show(diagnosis_screen(results.diagnosis, results.db, out.command))


def diff(
    out: Output,
    first: Annotated[str, Argument(metavar="RUN")],
    second: Annotated[
        str, Argument(metavar="RUN", help="The same run twice sets a pass against a failure.")
    ],
    task: TaskArgument,
    **options: Any,
) -> int:
    """Align two trials of a task step by step, and show their first difference."""
    from evals.present.diff import diff_screen

    return out.show(diff_screen(evals.diff(first, second, task, **options).diff))


def view(**options: Any) -> None:
    """Browse runs and traces, on this machine alone."""
    evals.view(**options)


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
    from evals.present.runs import deletion_screen

    return out.show(deletion_screen(evals.delete(*runs, **options)))


def prune(out: Output, **options: Any) -> int:
    """Delete old runs to free space. Labelled runs and the newest complete ones are spared."""
    from evals.present.runs import deletion_screen

    return out.show(deletion_screen(evals.prune(**options)))


COMMANDS: list[Callable[..., int | None]] = [
    *(init, run, resume, runs, score, compare, report, trend, baseline, gate, audit, trace),
    *(diagnose, diff, fork, bisect, view, label, chat, capture, import_, export, delete, prune),
]
