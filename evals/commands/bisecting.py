"""The command that finds the step at which a trial went wrong."""

from typing import Any, Literal, overload

from evals.commands.keywords import command
from evals.commands.shared import open_session
from evals.config.command_options import BisectOptions
from evals.config.options import Execution, Selection
from evals.diagnosis.bisection import bisect_all, failed_trials, load_agent_of, possible_writes
from evals.present.bisection import bisect_plan, writes_refusal
from evals.present.results import BisectResults
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject
from evals.util.text import count


@overload
def bisect(
    run: str, task: str | None = None, *, dry_run: Literal[True], **more: Any
) -> JsonObject: ...
@overload
def bisect(
    run: str, task: str | None = None, *, dry_run: Literal[False] = ..., **more: Any
) -> BisectResults: ...
@command("bisect")
def bisect(
    run: str,
    task: str | None = None,
    *,
    options: BisectOptions,
    selection: Selection,
    execution: Execution,
) -> BisectResults | JsonObject:
    """Find the step at which a failed trial went wrong; with no task, for each failed trial."""
    with open_session(execution) as session:
        stored = session.reader.find_run(run)
        if not options.dry_run:
            stored = session.resources.enter_context(session.reader.locked(stored))
        trials = failed_trials(session.reader, stored, task, options.repeat)
        loaded = load_agent_of(session, stored, trials, selection)
        writes = possible_writes(session.reader, stored, trials, loaded)
        if options.dry_run:
            return bisect_plan(trials, writes, execution.allow_writes)
        if writes and not execution.allow_writes:
            raise InputError(writes_refusal(writes))
        notice = "Forks run real tools, unless the task has mocks."
        session.tell(f"Bisecting {count(len(trials), 'failed trial')}. {notice}")
        return BisectResults(stored.id, bisect_all(session, stored, loaded, trials))
