"""The keywords that several functions of the Python API share, and what is made of them."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

from evals.config.selection import Selection
from evals.core.agent import Agent
from evals.core.task import Task
from evals.engine.cluster import OWN_CLUSTER
from evals.engine.session import Session
from evals.engine.spending import Spending
from evals.present.terminal.parts import console_on
from evals.present.terminal.progress import showing
from evals.store.database import database_path
from evals.util.errors import InputError, suggest
from evals.util.files import PathLike
from evals.util.text import visible

Item = TypeVar("Item")
Several: TypeAlias = Item | Sequence[Item]
Tasks = Sequence[Task | Mapping[str, Any]]


class BudgetKeywords(TypedDict, total=False):
    budget: float | None
    budget_tokens: int | None
    db: PathLike | None
    progress: bool


class TrialKeywords(BudgetKeywords, total=False):
    allow_writes: bool


class ExecutionKeywords(TrialKeywords, total=False):
    record: PathLike | None
    replay: PathLike | None
    cache: bool
    executor: Literal["local", "ray"]
    ray_address: str | None


class ResumeKeywords(ExecutionKeywords, total=False):
    settings: Mapping[str, Any] | None
    scorers: Sequence[Any]
    concurrency: int | None


class ForkKeywords(TrialKeywords, total=False):
    models: Several[str]
    prompts: Several[PathLike]
    settings: Mapping[str, Any] | None
    scorers: Sequence[Any]
    repeats: int | None


class RunKeywords(ResumeKeywords, ForkKeywords, total=False):
    agents: Several[Agent | PathLike]
    datasets: Several[PathLike | Tasks]
    limit: int | None
    tags: Several[str]
    tasks: Several[str]


class BatchKeywords(RunKeywords, total=False):
    name: str | None
    race: bool
    failed_in: str | None


def several(value: Any) -> list[Any]:
    is_one = isinstance(value, str | os.PathLike | Agent | Task | Mapping) or callable(value)
    return [value] if is_one else list(value or ())


def selection_of(options: Mapping[str, Any], suite: PathLike | None = None) -> Selection:
    lists = ("agents", "datasets", "models", "prompts", "scorers", "tags", "tasks")
    given: dict[str, Any] = {key: several(options.get(key)) for key in lists}
    given |= {key: options.get(key) for key in ("repeats", "concurrency", "limit", "name")}
    if given["datasets"] and isinstance(given["datasets"][0], Task | Mapping):  # one list of tasks
        given["datasets"] = [given["datasets"]]
    return Selection(suite=suite, settings=options.get("settings") or {}, **given)


@contextlib.contextmanager
def session_of(options: Mapping[str, Any], allowed: Any) -> Iterator[Session]:
    """With its progress and its notes on stderr, unless `progress` is False."""
    for key in options.keys() - allowed.__optional_keys__:
        hint = suggest(key, sorted(allowed.__optional_keys__))
        raise TypeError(f'unexpected keyword argument "{key}". {hint}')
    if (executor := options.get("executor", "local")) not in ("local", "ray"):
        raise InputError(f'unknown executor "{executor}". Choose from: local, ray.')
    record, replay = (options.get(key) for key in ("record", "replay"))
    spending = Spending(
        usd=options.get("budget"),
        tokens=options.get("budget_tokens"),
        record=Path(record).absolute() if record else None,
        replay=Path(replay).absolute() if replay else None,
        cache=options.get("cache", False),
    )
    ray = options.get("ray_address") or (OWN_CLUSTER if executor == "ray" else None)
    with contextlib.ExitStack() as stack:
        session = stack.enter_context(Session(database_path(options.get("db")), spending, ray))
        session.allow_writes = options.get("allow_writes", False)
        if options.get("progress", True):
            session.tell = lambda note: print(visible(note), file=sys.stderr)
            stack.enter_context(showing(session.progress, console_on(sys.stderr)))
        yield session
