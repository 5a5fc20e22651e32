"""Taking in OTLP as it arrives, and storing each trace as a trial of one run."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from evals.core.events import EMBEDDING
from evals.core.results import Run, RunKind
from evals.interop.importing import store_trial, task_to_store, verdict_of
from evals.interop.otlp import trial_of
from evals.review.labels import TrialId
from evals.store.changes import Changes, new_id, now
from evals.store.locks import RunBusyError, claim_run, release_run
from evals.store.writer import Writer
from evals.traces.spans.otlp import RawSpan
from evals.util.spool import Spool

QUIET_SECONDS = 120
"""How long a trace with no root span must be without a new span before it is stored."""


@dataclass
class _IncomingTrace:
    places: dict[str, int] = field(default_factory=dict)
    """Where each span and log record is in the receiver's spool."""
    is_due: bool = False
    """Whether it has been time to store it, so that whatever comes now is late."""
    repeats: dict[str, int] = field(default_factory=dict)
    """By task, since the root span of one of our exports may name another."""
    stored_as: TrialId | None = None
    """Never the trial's key, which another run may have by the time that a late span comes."""


def _new_run() -> Run:
    return Run(new_id(), new_id(), "otlp", "unknown", "received", now(), RunKind.IMPORT)


class Receiver:
    """Spans are kept in a temporary file, so that a late one can join the rest of its trace."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._run = _new_run()
        self._spans: Spool[RawSpan] = Spool()
        self._traces: dict[str, _IncomingTrace] = defaultdict(_IncomingTrace)
        self._unstored_since: dict[str, float] = {}
        self._repeats: Counter[str] = Counter()
        self._positions: dict[str, int] = {}
        self._storing = asyncio.Lock()

    async def take(self, spans: Iterable[RawSpan]) -> None:
        """Take in spans. One that an exporter sends again counts once, unless it has changed."""
        changed = {}
        for span in spans:
            trace = self._traces[span.trace_id]
            earlier = trace.places.get(span.key)
            if earlier is None or self._spans[earlier] != span:
                trace.places[span.key] = len(self._spans)
                self._spans.append(span)
                trace.is_due |= span.is_root
                self._unstored_since[span.trace_id] = time.monotonic()
                changed[span.trace_id] = trace
        for trace_id, trace in changed.items():
            if trace.is_due:
                await self._store(trace_id)

    async def flush(self, quiet_for: float) -> None:
        for trace_id, at in list(self._unstored_since.items()):
            if time.monotonic() - at >= quiet_for:
                await self._store(trace_id)

    async def close(self) -> None:
        await self.flush(0)
        if self._unstored_since:  # another command holds the run, and we cannot wait for it
            self._run = _new_run()
            await self.flush(0)

    async def _store(self, trace_id: str) -> None:
        """Store a trace. While another command holds the run, leave it for the next flush."""
        async with self._storing:
            self._traces[trace_id].is_due = True
            try:
                lock = claim_run(self._writer.path, self._run.id, wait_seconds=0)
            except RunBusyError:
                self._unstored_since[trace_id] = -math.inf
                return
            try:
                self._unstored_since.pop(trace_id, None)
                await self._replace_trial(self._traces[trace_id])
            finally:
                release_run(lock)

    async def _replace_trial(self, trace: _IncomingTrace) -> None:
        run = self._run
        found = trial_of([self._spans[at] for at in trace.places.values()])
        if found is None:
            return
        task = found.task
        if task.id not in trace.repeats:
            self._repeats[task.id] += 1
            trace.repeats[task.id] = self._repeats[task.id]
        trial = replace(found, repeat=trace.repeats[task.id])
        position = self._positions.setdefault(task.id, len(self._positions))
        verdict = await verdict_of(trial, None, {})

        def add(db: Changes) -> None:
            db.forget()  # the run is not held between traces
            if not db.has_run(run.id):
                calls = [call for call in trial.trace.model_calls if call.purpose != EMBEDDING]
                model = calls[0].model if calls else run.model
                db.add_run(replace(run, model=model), ())
            elif trace.stored_as:
                db.drop_trial(run.id, *trace.stored_as)
            if not db.has_task(run.id, task.id):
                db.add_task(run.id, task_to_store(trial), position)
            store_trial(db, run.id, trial, verdict)
            db.extend_run(run.id, now())

        await self._writer.commit(add)
        trace.stored_as = (task.id, trial.repeat)
