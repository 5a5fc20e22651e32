"""The session holds all that one command opens while it calls models, and closes it."""

import asyncio
import contextlib
import os
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from evals.config.options import Execution, Selection
from evals.config.plan import resolve_again
from evals.config.spec import RunSpec
from evals.config.suite import load_env
from evals.config.variants import Change
from evals.core.events import Event, Source
from evals.core.results import Run
from evals.core.trace import Trace
from evals.drivers.journal import ANEW, Journal
from evals.engine.cluster import OWN_CLUSTER, open_cluster
from evals.engine.progress import Progress
from evals.engine.relay import Relay, model_in
from evals.engine.runner import SpecProfile, TrialRunner
from evals.engine.spending import Cache, model_pool, recordings_of
from evals.engine.worker_process import Variables, WorkerProcess
from evals.models.model import Model
from evals.models.recording import Reuse, entries_of
from evals.models.variables import with_credentials_named
from evals.store.changes import new_id
from evals.store.database import database_path
from evals.store.reader import Reader
from evals.store.writer import Writer
from evals.util.errors import warn
from evals.util.resources import RESERVED_FILES, allow_open_files
from evals.util.threads import wait_for

Item = TypeVar("Item")
Result = TypeVar("Result")
# A trial may hold a connection to its model, both ends of the gateway's, pipes and a tool's files.
_FILES_A_TRIAL = 8
_LEAST_FILES_A_TRIAL = 3


class Interrupted(KeyboardInterrupt):
    def __init__(self, run_ids: list[str]) -> None:
        super().__init__()
        self.run_ids = run_ids
        """The runs that `evals resume` could go on with."""


@dataclass
class LoadedSpec:
    spec: RunSpec
    """With its fingerprint."""
    profile: SpecProfile
    models: Sequence[Model]
    runner: TrialRunner | Relay


class Session:
    """Load specs first, which checks them and calls no model, and then `execute` the work."""

    writer: Writer
    work_resources: contextlib.AsyncExitStack
    """Closed when the work ends, before the writer is."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.db = database_path(execution.db).absolute()
        self.tell: Callable[[str], None] = lambda note: None
        self.models = model_pool(execution)
        self._to_record, self._to_replay = recordings_of(execution)
        self.progress = Progress()
        self.batch_id = new_id()
        self.resumable: list[str] = []
        self.resources = contextlib.ExitStack()
        """Closed with the session."""
        self._loaded: list[LoadedSpec] = []
        self._processes: dict[Path, WorkerProcess] = {}
        self._cache: Cache | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.resources.__exit__(*exception)

    @cached_property
    def reader(self) -> Reader:
        return self.resources.enter_context(Reader(self.db))

    def load(
        self, spec: RunSpec, import_path: Sequence[str] = (), variables: Variables = None
    ) -> LoadedSpec:
        """Load a spec's code. That of another folder is loaded in a process there.

        The process has this `sys.path` and these environment variables, or else ours.
        """
        runner: TrialRunner | Relay
        if spec.folder == Path.cwd():
            runner = TrialRunner(spec, self.models)
            profile = runner.profile()
        else:
            process = self._process_in(spec.folder, import_path, variables)
            key = new_id()
            profile = process.wait_for("load", key, spec)
            runner = Relay(key, spec, self.models, [process])
        models = [model_in(spec.folder, settings, self.models) for settings in profile.models]
        concurrency = _within_file_limit(spec.concurrency)
        self.progress.at_once = concurrency
        spec = replace(spec, fingerprint=profile.fingerprint, concurrency=concurrency)
        self._loaded.append(LoadedSpec(spec, profile, models, runner))
        return self._loaded[-1]

    def load_again(
        self, stored: RunSpec, selection: Selection, changes: Sequence[Change] = ()
    ) -> LoadedSpec:
        """Load a stored spec as it would run today, in the folder where it was made."""
        if stored.folder == Path.cwd():
            return self.load(resolve_again(stored, selection, changes))
        suite = Path((stored.source and stored.source.suite) or "")
        load_env(stored.folder / suite.parent, stored.folder)
        process = self._process_in(stored.folder)
        selection = replace(selection, folder=Path.cwd())
        return self.load(process.wait_for("resolve", stored, selection, changes))

    def execute(self, work: Callable[[], Awaitable[Result]]) -> Result:
        """Block until the work is done. Ctrl-C lets it save what it has, and raises Interrupted."""
        folder = Path.cwd()
        try:
            return wait_for(self._execute(work))
        except KeyboardInterrupt:
            raise Interrupted(self.resumable) from None
        finally:
            if not os.path.samefile(".", folder):  # the command's own paths are relative to it
                os.chdir(folder)
                warn("your code changed the working directory, which all trials share.")

    async def open_models(self) -> None:
        """Open the models that have been loaded, and have the writer hide their keys."""
        for loaded in self._loaded:
            self.writer.hide_also(loaded.profile.secrets)
        for model in self.models.all():
            self.writer.hide_also(model.secrets)
            await model.open()

    def journal(self, trial: int, repeat: int, earlier: Iterable[Event] = ()) -> Journal:
        async def commit(position: int, events: tuple[Event, ...]) -> None:
            if position == ANEW:
                await self.writer.commit(lambda db: db.replace_events(trial, events))
                return
            await self.writer.commit(lambda db: db.add_events(trial, position, events))
            for event in events:
                self.progress.note(event)

        return Journal(commit, repeat, earlier)

    def reuse(self, run: Run, task_id: str, repeat: int) -> Reuse | None:
        if self._to_replay:
            return Reuse(self._to_replay.read(run.name, task_id, repeat), Source.REPLAY)
        if self._cache:
            return Reuse(self._cache.read(run, task_id, repeat), Source.CACHE)
        return None

    def record(self, run: Run, task_id: str, journal: Journal) -> None:
        if self._to_record:
            events = with_credentials_named(tuple(journal.events), journal.credentials)
            calls = list(entries_of(Trace(events, None), journal.repeat))
            self._to_record.write(run.name, task_id, journal.repeat, calls, self.writer.secrets)

    async def _execute(self, work: Callable[[], Awaitable[Result]]) -> Result:
        async with (
            Writer(self.db) as self.writer,
            contextlib.AsyncExitStack() as self.work_resources,
        ):
            self.work_resources.push_async_callback(self._close)
            self._cache = Cache(self.reader) if self.execution.cache else None
            await self.open_models()
            self.progress.started = time.monotonic()
            address = self.execution.ray_address
            if self._loaded and (address or self.execution.executor == "ray"):
                cluster = open_cluster(address or OWN_CLUSTER, [one.spec for one in self._loaded])
                actors = await self.work_resources.enter_async_context(cluster)
                for one in self._loaded:
                    one.runner = Relay(new_id(), one.spec, self.models, actors)
            return await work()

    async def _close(self) -> None:
        for loaded in self._loaded:
            if isinstance(loaded.runner, TrialRunner):
                await loaded.runner.close()
        for model in self.models.all():
            await model.close()

    def _process_in(
        self, folder: Path, import_path: Sequence[str] = (), variables: Variables = None
    ) -> WorkerProcess:
        if folder not in self._processes:
            self._processes[folder] = WorkerProcess(folder, import_path or sys.path, variables)
            self.resources.callback(self._processes[folder].close)
        return self._processes[folder]


async def for_each(
    items: Iterable[Item], work: Callable[[Item], Awaitable[object]], concurrency: int
) -> None:
    """Work on several items at once. An item is drawn no sooner than it is needed."""
    queue = iter(items)

    async def worker() -> None:
        for item in queue:
            await work(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(concurrency):
                workers.create_task(worker())
    except ExceptionGroup as group:
        raise group.exceptions[0] from group.exceptions[0].__cause__


def _within_file_limit(concurrency: int) -> int:
    """Raise the limit on open files if possible, and return the concurrency that fits it."""
    files = allow_open_files(_FILES_A_TRIAL * concurrency)
    most = max(files // _LEAST_FILES_A_TRIAL, 1)
    if most < concurrency:
        limit = files + RESERVED_FILES
        warn(f"with {limit} open files allowed, {most} trials run at once. See `ulimit -Hn`.")
    return min(concurrency, most)
