"""Whether an agent's tools can be mocked, which is settled before the first call."""

import inspect
from collections.abc import Iterable, Iterator

from evals.config.datasets.mocks import check_mocks
from evals.core.task import Task
from evals.drivers.agent import LoadedAgent
from evals.util.errors import InputError
from evals.util.modules import load_function
from evals.util.origin import Origin
from evals.util.text import listed


def mock_warnings(agent: LoadedAgent, tasks: Iterable[Task]) -> Iterator[str]:
    """Yield warnings about the tasks' mocks. Raises InputError where a real tool could run."""
    name = agent.settings.name
    own = {schema.name for schema in agent.toolbox.schemas}
    first: Task | None = None
    lacking: set[str] = set()
    unreachable: list[str] = []
    for task in tasks:
        with Origin(f"task {task.id}").blamed():  # a stored task was not read from a dataset
            check_mocks(task)
        if task.mocks is None:
            continue
        first = first or task
        lacking |= {mock.name for mock in task.mocks or ()} - own
        if task.expected_state and agent.environment:
            raise InputError(
                f'task {task.id} has "mocks", which never change the environment of {name}, so '
                'its "expected_state" cannot be checked. Use "expected_calls" in its place.'
            )
        if task.expected_state and not any(mock.state_change for mock in task.mocks or ()):
            unreachable.append(task.id)
    if first is None:
        return
    reason = _why_not_mockable(agent, lacking)
    if reason:
        raise InputError(
            f'task {first.id} has "mocks", but {name} {reason}, so its real tools would run. '
            'Use our loop, or an "entry" that calls the agent\'s "tools" through context.call. '
            'To run the real tools, remove "mocks" from the tasks, or export them with --no-mocks.'
        )
    if agent.settings.entry:
        yield f"mocks answer context.call alone. Whatever else {name} calls is real."
    elif unreachable:
        yield f'no mock has a "state_change" for the "expected_state" of {listed(unreachable)}.'
    if lacking:
        yield f"the tasks mock {listed(sorted(lacking))}, which {name} lacks and is not offered."


def _why_not_mockable(agent: LoadedAgent, lacking: set[str]) -> str | None:
    if not agent.is_users_own:
        return None
    entry = agent.settings.entry
    if entry is None:
        return "runs its tools in another process"
    function = entry if callable(entry) else load_function(entry)
    if len(inspect.signature(function).parameters) < 2:
        return "takes no context"
    if lacking:
        return f'does not list {listed(sorted(lacking))} under "tools"'
    return None if agent.toolbox.tools else 'lists no "tools"'
