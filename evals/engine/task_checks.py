"""The quick checks of a task against its agent and its scorers, for `run` and for `audit`."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from evals.config.datasets.dataset import Dataset
from evals.core.task import EXPECTATIONS, Task
from evals.drivers.agent import LoadedAgent
from evals.scoring.scorer import Scorer
from evals.tools.matching import matches
from evals.util.errors import suggest
from evals.util.text import listed


def task_warnings(agent: LoadedAgent, dataset: Dataset, scorers: Sequence[Scorer]) -> Iterator[str]:
    """Warn of tasks that probably do not measure what their author meant."""
    tools = [schema.name for schema in agent.toolbox.schemas]
    used: set[str] = set()
    named: dict[str, str] = {}
    unreachable: list[str] = []
    for task in dataset:
        used.update(key for key in task.model_fields_set if getattr(task, key))
        if task.tools is None:
            calls = (call.name for call in task.expected_calls or ())
            names = [*task.forbidden_tools, *calls, *(task.offered_tools or ())]
            named |= dict.fromkeys(names, task.id)
        if not agent.settings.entry and mocks_miss_state(task):
            unreachable.append(task.id)

    these = f"tasks in {dataset.name}"
    if unreachable:
        yield f'no mock has a "state_change" for the "expected_state" of {listed(unreachable)}.'
    checked = checked_keys(scorers)
    for key in EXPECTATIONS:
        if key in used - checked:
            yield f'{these} have "{key}", which no scorer checks. Add "default" to the scorers.'
    if "tools" in used and agent.is_users_own:
        yield f"{these} bring their own tools, which never reach your own agent."
    elif "tools" in used and tools:
        yield f"{these} bring their own tools, so the agent's are not offered."
    if "offered_tools" in used and agent.is_users_own and not tools:
        yield f'{these} have "offered_tools", which cannot take a tool from your own agent.'
    if not agent.is_users_own:
        for name in lacking_tools(named, tools):
            yield (
                f'task {named[name]} names the tool "{name}", which {agent.settings.name} lacks. '
                + suggest(name, tools)
            )


def checked_keys(scorers: Iterable[Scorer]) -> set[str]:
    """Name the expectations of a task that some of these scorers check."""
    return {key for scorer in scorers for key in scorer.reads}


def lacking_tools(names: Iterable[str], offered: Collection[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name not in offered]


def mocks_miss_state(task: Task) -> bool:
    """Tell whether a task expects a change of state that none of its mocks could make."""
    if task.mocks is None or not task.expected_state:
        return False
    if any(mock.state_change for mock in task.mocks):
        return False
    return not matches(task.expected_state, task.state)
