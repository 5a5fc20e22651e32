"""Taking in OTLP as it arrives, and storing each trace as a trial of one run."""

import asyncio
import os
import pickle
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from evals.core.results import Run, RunKind
from evals.interop.imported import ImportedRun
from evals.interop.importing import store_trial, task_to_store, verdict_of
from evals.interop.otlp import trial_of
from evals.interop.otlp_spans import Received
from evals.store.changes import Changes, new_id, now
from evals.store.writer import Writer

QUIET_SECONDS = 120
"""How long a trace with no root span must be without a new span before it is stored."""


@dataclass
class _Heard:
    """What is known of one trace."""

    offsets: dict[str, int] = field(default_factory=dict)
    """Where each span and log record lies in the receiver's file."""
    is_due: bool = False
    """Whether it has been time to store it, so that whatever comes now is late."""
    repeats: dict[str, int] = field(default_factory=dict)
    """By task, since the root span of one of our exports may name another."""
    trial: int | None = None


class Receiver:
    """Spans are kept in a temporary file, so that a late one can join the rest of its trace."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._run = Run(new_id(), new_id(), "otlp", "unknown", "received", now(), RunKind.IMPORT)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._traces: dict[str, _Heard] = defaultdict(_Heard)
        self._unstored_since: dict[str, float] = {}
        self._repeats: Counter[str] = Counter()
        self._positions: dict[str, int] = {}
        self._storing = asyncio.Lock()

    async def take(self, parts: Iterable[Received]) -> None:
        """An exporter that retries sends spans twice; they count once."""
        changed = {}
        for part in parts:
            heard = self._traces[part.trace_id]
            if part.key not in heard.offsets:
                heard.offsets[part.key] = self._file.seek(0, os.SEEK_END)
                pickle.dump(part, self._file)
                heard.is_due |= part.is_root
                self._unstored_since[part.trace_id] = time.monotonic()
                changed[part.trace_id] = heard
        for trace_id, heard in changed.items():
            if heard.is_due:
                await self._store(trace_id)

    async def flush(self, quiet_for: float) -> None:
        for trace_id, at in list(self._unstored_since.items()):
            if time.monotonic() - at >= quiet_for:
                await self._store(trace_id)

    async def close(self) -> None:
        with self._file:
            await self.flush(0)

    async def _store(self, trace_id: str) -> None:
        """In place of what was stored of it before."""
        async with self._storing:
            heard, run = self._traces[trace_id], self._run
            heard.is_due = True
            self._unstored_since.pop(trace_id, None)
            if (found := trial_of([self._load(at) for at in heard.offsets.values()])) is None:
                return
            task = found.task
            if task.id not in heard.repeats:
                self._repeats[task.id] += 1
                heard.repeats[task.id] = self._repeats[task.id]
            trial = replace(found, repeat=heard.repeats[task.id])
            position = self._positions.setdefault(task.id, len(self._positions))
            verdict = await verdict_of(trial, ImportedRun([trial]), None)

            def add(db: Changes) -> int:
                if not db.has_run(run.id):
                    model = next((call.model for call in trial.trace.model_calls), run.model)
                    db.add_run(replace(run, model=model), ())
                elif heard.trial is not None:
                    db.drop_trial(heard.trial)
                if not db.has_task(run.id, task.id):
                    db.add_task(run.id, task_to_store(trial), position)
                key = store_trial(db, run.id, trial, verdict)
                db.extend_run(run.id, key, now())
                return key

            heard.trial = await self._writer.commit(add)

    def _load(self, offset: int) -> Received:
        self._file.seek(offset)
        part: Received = pickle.load(self._file)
        return part
