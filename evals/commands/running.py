"""The commands that run trials."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, overload

from evals.commands.keywords import command
from evals.commands.shared import check_outputs, load_plan, open_session, results_of
from evals.config.command_options import ChatOptions, ForkOptions, RunOptions
from evals.config.options import Execution, Selection
from evals.config.plan import make_plan
from evals.core.events import Event, Said
from evals.core.trace import Trace
from evals.engine.chat import Chat
from evals.engine.failed_tasks import plan_of_failures
from evals.engine.forking import load_forks, warn_of_other_past
from evals.engine.resuming import resume_runs
from evals.engine.scheduling import run_all
from evals.present.batch import plan_line
from evals.present.documents import plan_document
from evals.present.results import Results
from evals.present.terminal.parts import console_on
from evals.present.terminal.trace import event_view
from evals.util.errors import InputError
from evals.util.files import PathLike
from evals.util.jsontext import JsonObject
from evals.util.text import tell
from evals.util.yamltext import read_mapping

_HELP = "Type a message. /save FILE.jsonl [ID] keeps the conversation as a task, and /quit ends it."


@overload
def run(suite: PathLike | None = None, *, dry_run: Literal[True], **more: Any) -> JsonObject: ...
@overload
def run(
    suite: PathLike | None = None, *, dry_run: Literal[False] = ..., **more: Any
) -> Results: ...
@command("run")
def run(
    suite: PathLike | None = None,
    *,
    options: RunOptions,
    selection: Selection,
    execution: Execution,
) -> Results | JsonObject:
    """Run agents on datasets. A dry run returns the plan, and calls no model.

    A dataset is a path or a list of tasks. `scorers` are written as in a suite, or are functions
    of (task, trace). `settings` is `--set`.
    """
    selection = replace(selection, suite=suite)
    with open_session(execution) as session:
        if options.failed_in is None:
            plan = make_plan(selection, needs_whole=False)
        else:
            plan = plan_of_failures(session.reader, options.failed_in, selection)
        plan = replace(plan, specs=[replace(spec, race=options.race) for spec in plan.specs])
        loaded, warnings = load_plan(session, plan)
        if options.dry_run:
            reader = session.reader if session.db.exists() else None
            return plan_document(loaded, plan.suite.baseline_path, warnings, reader)
        check_outputs(options.junit)
        session.tell(plan_line([one.spec for one in loaded]))
        results = results_of(session, run_all(session, loaded))
    if options.junit:
        from evals.present.reports import write_junit_of_runs  # a plain run does without Jinja

        write_junit_of_runs(session.db, results.run_ids, Path(options.junit))
    return results


@command("resume")
def resume(*runs: str, selection: Selection, execution: Execution) -> Results:
    """Go on with unfinished trials, retry those in error, and ask again a judge that failed."""
    with open_session(execution) as session:
        return results_of(session, resume_runs(session, runs, selection))


@command("fork")
def fork(
    run: str, task: str, *, options: ForkOptions, selection: Selection, execution: Execution
) -> Results:
    """Keep a trial's steps before `step`, and go on with another model, prompt or setting."""
    with open_session(execution) as session:
        parent = session.reader.record(session.reader.find_run(run), task, options.repeat)
        run_ids = run_all(session, load_forks(session, parent, options.step, selection))
        for forked in session.reader.find_runs(run_ids):
            warn_of_other_past(session.reader, parent, forked, options.step)
        return results_of(session, run_ids)


@command("chat")
def chat(*, options: ChatOptions, selection: Selection, execution: Execution) -> Trace | None:
    """Talk to an agent through stdin and stdout. Returns the trace, if anything was said."""
    console = console_on(sys.stdout)

    def show(event: Event) -> None:
        if not isinstance(event, Said):
            console.print(event_view(event))

    state = read_mapping(Path(options.state)) if options.state else {}
    with open_session(replace(execution, progress=False)) as session:
        conversation = Chat(session, replace(selection, agents=[options.agent]), state)
        tell(_HELP)
        return conversation.hold(partial(_next_message, conversation), show)


def _next_message(conversation: Chat) -> str | None:
    """Read lines until one is for the agent. None ends the conversation."""
    while True:
        try:
            line = input("you> ").strip()
            match line.split():
                case ["/quit"]:
                    return None
                case ["/save", path, *task_id] if len(task_id) < 2:
                    saved = conversation.save(Path(path), next(iter(task_id), None))
                    tell(f"Saved as {saved}. It expects the calls that succeeded: check them.")
                case [] | ["/save" | "/help", *_]:
                    tell(_HELP)
                case _:
                    return line
        except EOFError:
            return None
        except InputError as error:
            tell(f"error: {error}")
