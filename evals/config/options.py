"""The options that several commands share. Each command's own are in command_options.py.

The command line, the Python API and the reference read both. To add an option, add a field, and
read it where it has its effect. The command line imports both before it knows which command will
run, so they import little.
"""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from evals.config.declaring import Options, option
from evals.util.errors import InputError

PathLike = str | os.PathLike[str]

_OF_A_SUITE = ("run", "baseline", "gate")
_CHOOSING = (*_OF_A_SUITE, "audit")
_IN_BULK = (*_OF_A_SUITE, "resume")
_WITH_TRIALS = (*_IN_BULK, "fork", "bisect")
_SPENDING = (*_WITH_TRIALS, "score", "diagnose", "audit")
_READING = ("load", "runs", "compare", "report", "trend", "trace", "diff", "view")
_STORING = ("label", "chat", "capture", "import", "export", "delete", "prune")


@dataclass(frozen=True, kw_only=True)
class Selection(Options):
    """What to run. Whatever is given here replaces that part of the suite."""

    COMMANDS = _CHOOSING

    suite: PathLike | None = option(
        None,
        "Default: evals.yaml, if it exists.",
        "FILE",
        kind=Path,
        commands=("baseline", "score"),
    )
    agents: Sequence[Any] = option(
        (), "An agent file; repeatable.", "FILE", kind=Path, flags=("-a", "--agent")
    )
    datasets: Sequence[Any] = option(
        (),
        "A file of tasks; repeatable.",
        "FILE",
        kind=Path,
        flags=("-d", "--dataset"),
        commands=(*_CHOOSING, "score", "import"),
    )
    models: Sequence[str] = option(
        (),
        "A model, or one of the suite's; repeatable.",
        "NAME",
        flags=("-m", "--model"),
        commands=(*_CHOOSING, "fork", "bisect", "chat"),
    )
    prompts: Sequence[Path] = option(
        (),
        "A system prompt; repeatable.",
        "FILE",
        kind=Path,
        commands=(*_CHOOSING, "fork", "chat"),
    )
    settings: Mapping[str, Any] = option(
        {},
        "Set an agent's key, as in params.temperature=0.",
        "KEY=VALUE",
        flags=("--set",),
        commands=(*_WITH_TRIALS, "chat", "audit"),
    )
    scorers: Sequence[Any] = option(
        (),
        "In place of the suite's.",
        commands=(*_WITH_TRIALS, "score", "audit"),
        is_python_only=True,
    )
    faults: Sequence[str] = option(
        (),
        "Add a run with this fault: error, timeout, injection or all; repeatable.",
        "KIND",
        flags=("--faults",),
        commands=_OF_A_SUITE,
    )
    repeats: int | None = option(
        None, "Trials of each task.", "N", kind=int, minimum=1, commands=(*_OF_A_SUITE, "fork")
    )
    concurrency: int | None = option(
        None, "Trials at once. Default: 8.", "N", kind=int, minimum=1, commands=(*_IN_BULK, "audit")
    )
    limit: int | None = option(None, "Take the first N tasks.", "N", kind=int, minimum=1)
    tags: Sequence[str] = option((), "Take the tasks with this tag; repeatable.", "T")
    tasks: Sequence[str] = option((), "Take this task; repeatable.", "ID")
    name: str | None = option(
        None, "Name the runs. Default: the agent's name.", "NAME", commands=("run",)
    )
    folder: Path = Path()
    """What the paths in `settings` are relative to."""

    def __post_init__(self) -> None:
        super().__post_init__()
        first = self.datasets[0] if self.datasets else None
        if isinstance(first, Mapping) or hasattr(first, "model_dump"):  # one list of tasks
            object.__setattr__(self, "datasets", [self.datasets])
        if self.name is not None and not (self.name.strip() and self.name.isprintable()):
            raise InputError("a run's name must be one line of text, and not blank.")
        if self.name == "last":
            raise InputError('"last" always stands for the newest run. Choose another name.')


@dataclass(frozen=True, kw_only=True)
class Execution(Options):
    """How a command works: what it may spend, where replies come from, and where results go."""

    COMMANDS = _IN_BULK

    budget: float | None = option(
        None, "Cap this command's spend, judges included.", "USD", kind=float, commands=_SPENDING
    )
    budget_tokens: int | None = option(
        None, "Cap this command's tokens, judges included.", "N", kind=int, commands=_SPENDING
    )
    allow_writes: bool = option(
        False,
        "Let forks, restarted trials, faults and --mutate make real writes.",
        commands=(*_WITH_TRIALS, "audit"),
    )
    record: Path | None = option(None, "Save the model's replies.", "DIR", kind=Path)
    replay: Path | None = option(
        None, "Run on saved replies, with no key or network.", "DIR", kind=Path
    )
    cache: bool = option(False, "Reuse replies from the database.")
    executor: str = option("local", "Where trials run.", kind=Literal["local", "ray"])
    ray_address: str | None = option(None, "A Ray cluster. Default: start one here.", "ADDRESS")
    db: Path | None = option(
        None,
        "The database. Default: $EVALS_DB, else .evals/evals.db.",
        "PATH",
        kind=Path,
        commands=(*_SPENDING, *_READING, *_STORING),
    )
    progress: bool = option(
        True, "Show progress on stderr.", commands=(*_SPENDING, "import"), is_python_only=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for limit in (self.budget, self.budget_tokens):
            if limit is not None and not 0 < limit < math.inf:
                raise InputError("a budget must be above 0.")
        if self.executor not in ("local", "ray"):
            raise InputError(f'unknown executor "{self.executor}". Choose from: local, ray.')
        if self.replay and (self.record or self.cache):
            raise InputError("--replay calls no model, so it cannot go with --record or --cache.")

    @property
    def reuses_replies(self) -> bool:
        return bool(self.replay or self.cache)
