"""What several commands do: open a session or the database, load a plan, and return results."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from evals.config.options import Execution
from evals.config.plan import Plan
from evals.config.spec import RunSpec
from evals.core.request import ToolSchema
from evals.drivers.faults import why_unsafe
from evals.engine.session import LoadedSpec, Session
from evals.present.batch import problems_of
from evals.present.results import Results
from evals.present.terminal.parts import console_on
from evals.present.terminal.progress import showing
from evals.store.database import database_path
from evals.store.reader import Reader
from evals.util.errors import IncompleteWarning, InputError, warn
from evals.util.files import PathLike, check_writable
from evals.util.text import tell


@contextlib.contextmanager
def open_session(execution: Execution) -> Iterator[Session]:
    """Open a session, and show its progress and its notes on stderr if that is wanted."""
    with contextlib.ExitStack() as stack:
        session = stack.enter_context(Session(execution))
        if execution.progress:
            session.tell = tell
            stack.enter_context(showing(session.progress, console_on(sys.stderr)))
        yield session


def open_reader(execution: Execution) -> Reader:
    return Reader(database_path(execution.db))


def load_plan(session: Session, plan: Plan) -> tuple[list[LoadedSpec], list[str]]:
    """Load the plan's specs, give their warnings, and return both."""
    loaded = [session.load(spec) for spec in plan.specs]
    texts = list(plan.warnings)
    for one in loaded:
        texts += one.profile.warnings
        if not session.execution.allow_writes:
            _refuse_invited_writes(one.spec)
    given = session.execution
    needs_gateway = given.budget or given.budget_tokens or given.record or given.reuses_replies
    if needs_gateway and any("entry" in spec.agent.data for spec in plan.specs):
        texts.append("budgets and recordings do not reach an entry's calls that skip the gateway.")
    texts = list(dict.fromkeys(texts))
    for text in texts:
        warn(text)
    return loaded, texts


def _refuse_invited_writes(spec: RunSpec) -> None:
    """Raise InputError if a fault would invite real writes of tools that are known by now."""
    agent = spec.fingerprint.agent
    if "fault" not in agent:
        return
    tools = [ToolSchema(**tool) for tool in agent["tools"]]
    for task in spec.dataset:
        offered = [t for t in tools if task.offered_tools is None or t.name in task.offered_tools]
        problem = why_unsafe(offered, task, agent)
        if problem:
            raise InputError(problem)


def results_of(session: Session, run_ids: Sequence[str]) -> Results:
    """Warn of the runs that are incomplete, and return the results of all."""
    for problem in problems_of(session.reader, run_ids):
        warn(problem, IncompleteWarning)
    return Results(session.db, run_ids)


def check_outputs(*paths: PathLike | None) -> None:
    for path in filter(None, paths):
        check_writable(Path(path))
