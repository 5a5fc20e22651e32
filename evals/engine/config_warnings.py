"""Warnings about an agent and its tasks, given before the first call."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date

from evals.config.attachments import kind_of
from evals.config.datasets.dataset import Dataset
from evals.config.datasets.mocks import check_mocks
from evals.core.model_settings import NO_MODEL
from evals.core.task import Task
from evals.drivers.agent import LoadedAgent
from evals.engine.task_checks import task_warnings
from evals.models.catalog import listing_of
from evals.models.model import Model
from evals.scoring.scorer import Scorer
from evals.util.errors import InputError
from evals.util.modules import load_function
from evals.util.origin import Origin
from evals.util.text import listed

_DAYS_OF_NOTICE = 30


def config_warnings(
    agent: LoadedAgent, dataset: Dataset, scorers: Sequence[Scorer]
) -> Iterator[str]:
    """Warn of set-ups that are valid but probably do not measure what their author meant.

    Raises InputError for one that cannot work.
    """
    media: dict[str, str] = {}
    has_user = False
    for task in dataset:
        media |= {kind_of(one.path): one.path for one in task.attachments}
        has_user |= task.user is not None
    yield from _of_mocks(agent, dataset)
    yield from _of_attachments(agent, media)
    if has_user and agent.user_model.name == NO_MODEL:
        raise InputError(
            f"tasks in {dataset.name} have a simulated user. "
            'Give the agent a "user_model" to play it.'
        )
    yield from task_warnings(agent, dataset, scorers)


def retirement_warnings(models: Iterable[Model]) -> Iterator[str]:
    for name in dict.fromkeys(model.name for model in models):
        day, today = listing_of(name).retires_on, date.today()
        if day and (day - today).days <= _DAYS_OF_NOTICE:
            verb = "was" if day <= today else "will be"
            yield f"{name} {verb} retired on {day}, by litellm's list. Choose a current model."


def _of_attachments(agent: LoadedAgent, paths: Mapping[str, str]) -> Iterator[str]:
    """Check that the model takes each kind of attachment. `paths` has one file of each kind."""
    model = agent.model
    for kind, path in paths.items():
        if kind == "text" or model.name == NO_MODEL:
            continue
        takes = model.takes(kind)
        if takes is None:
            yield f'{model.name} is not known to take {kind}s. If it does, set "vision: true".'
        elif not takes:
            mend = 'Choose a model that does, or set "vision: true" if this one does.'
            raise InputError(f"{model.name} takes no {kind}s, such as {path}. {mend}")


def _of_mocks(agent: LoadedAgent, tasks: Iterable[Task]) -> Iterator[str]:
    """Yield warnings about the tasks' mocks. Raises InputError where a real tool could run."""
    name = agent.settings.name
    own = {schema.name for schema in agent.toolbox.schemas}
    first: Task | None = None
    lacking: set[str] = set()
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
