"""Runs in progress: starting or reopening them, storing their trials, and ending them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from evals.core.events import Event
from evals.core.results import Run, RunKind, RunStatus, Status, Trial, Verdict
from evals.core.task import Task
from evals.core.trace import Trace
from evals.drivers.driver import User
from evals.drivers.guard import RealWrites
from evals.drivers.journal import Journal
from evals.engine.forking import parents_calls
from evals.engine.naming import correct_name, name_roles_of
from evals.engine.relay import Relay
from evals.engine.runner import TrialJob, TrialResult
from evals.engine.session import LoadedSpec, Session
from evals.engine.spending import with_earlier_attempts
from evals.store.changes import new_id, now
from evals.store.locks import claim_run, release_run
from evals.store.results import unjudged
from evals.tools.effects import HOW_TO_ALLOW, real_writes, tools_used
from evals.util import git
from evals.util.errors import InputError, StoreError, warn
from evals.util.text import count, listed


class ActiveRun:
    """A run in progress, made by `start` or `reopen`. It ends when the session's work does."""

    def __init__(self, session: Session, loaded: LoadedSpec, run: Run, *, is_new: bool) -> None:
        self.run, self.spec = run, loaded.spec
        self.is_complete = True
        """False once a trial has ended in an error or was left out."""
        self.unjudged: set[tuple[str, int]] = set()
        self._session, self._loaded = session, loaded
        self._is_new = is_new
        self._is_dropped = False
        self._restarted = 0
        self._held_back: list[list[str]] = []
        """For each trial that could not go on, the real writes that it would have repeated."""
        self._unseen: dict[str, str] = {}
        """By a score's name, the first reason why it had no verdict on what was not seen."""
        self._has_worked = False
        self._tried_ahead: dict[tuple[str, int], TrialResult | None] = {}
        self._bad_setup: str | None = None
        self._inherited, self._redone = parents_calls(session.reader, run)
        session.work_resources.callback(release_run, claim_run(session.db, run.id))
        if not is_new and session.reader.read_again(run).scorers != run.scorers:
            raise InputError(f"{run.name} has just been scored again. Repeat your command.")
        session.work_resources.push_async_exit(self._end)
        if run.is_resumable:
            session.resumable.append(run.id)

    @classmethod
    async def start(cls, session: Session, loaded: LoadedSpec, kind: RunKind = RunKind.RUN) -> Self:
        spec, fingerprint = loaded.spec, loaded.spec.fingerprint
        run = Run(
            id=new_id(),
            batch_id=session.batch_id,
            name=spec.name,
            model=fingerprint.agent["model"],
            dataset=spec.dataset.name,
            started_at=now(),
            kind=RunKind.FORK if spec.parent and kind is RunKind.RUN else kind,
            repeats=spec.repeats,
            git_commit=git.describe_head(spec.folder),
            agent=fingerprint.agent,
            scorers=list(fingerprint.scorers),
            parent=spec.parent,
            spec=spec.to_stored(),
        )
        await session.open_models()
        active = cls(session, loaded, run, is_new=True)
        await session.writer.commit(lambda db: db.add_run(run, spec.dataset))
        return active

    @classmethod
    async def reopen(cls, session: Session, loaded: LoadedSpec, run: Run) -> Self:
        await session.open_models()
        active = cls(session, loaded, run, is_new=False)
        session.batch_id = run.batch_id
        active.unjudged = unjudged(session.reader, run)
        await session.writer.commit(lambda db: db.reopen_run(run.id))
        return active

    @property
    def stopped(self) -> str | None:
        """Why no further trial is worth starting, if so."""
        return self._failed_model or self._bad_setup or self._session.models.used_up

    def finished(self, task_id: str, repeat: int) -> Trial | None:
        """Return the stored trial, if it has its verdict."""
        trial = self._stored(task_id, repeat)
        if trial is None or trial.status in (Status.RUNNING, Status.ERROR):
            return None
        return None if (task_id, repeat) in self.unjudged else trial

    def drop(self) -> None:
        """Take it out of its race, and out of the command that Ctrl-C suggests."""
        self._is_dropped = True
        self._session.resumable.remove(self.run.id)

    async def try_ahead(self, task: Task) -> TrialResult | None:
        """Run a task's first trial before its turn. `attempt` then hands out its result."""
        ended = self._tried_ahead[task.id, 1] = await self.attempt(task, 1)
        return ended

    async def attempt(
        self, task: Task, repeat: int, user: User | None = None
    ) -> TrialResult | None:
        """Run and score a trial, from where it had got to.

        Returns None if the run has stopped, or if the trial would repeat a real write unasked.
        """
        if (task.id, repeat) in self._tried_ahead:
            return self._tried_ahead.pop((task.id, repeat))
        session, runner = self._session, self._loaded.runner
        record = None
        if self._stored(task.id, repeat):
            record = session.reader.record(self.run, task.id, repeat)
        past = record.trace.events if record else ()
        to_judge = record if (task.id, repeat) in self.unjudged else None
        goes_on = not (self._is_new or to_judge)
        stored_key = record.key if record else None
        if self.stopped or (goes_on and self._hold_back(task, stored_key, past)):
            self.is_complete = False
            session.progress.planned -= 1
            return None
        job = TrialJob(
            task,
            repeat,
            past,
            self._inherited,
            self._redone,
            to_judge,
            self._real_writes,
            self.spec.without_rule,
        )
        key = await self._open_trial(job, stored_key)
        journal = session.journal(key, repeat)
        journal.reuse = reuse = session.reuse(self.run, task.id, repeat)

        async def restart() -> None:
            self._restarted += 1
            await session.writer.commit(lambda db: db.reopen_trial(key, restart=True))
            journal.reuse = with_earlier_attempts(session.reader, key, repeat, reuse)

        if record and not (to_judge or self._loaded.profile.can_restore(past)):
            job = replace(job, past=())
            await restart()
        name = f"{self.run.name}, task {task.id}"
        if isinstance(runner, Relay):
            recover = partial(self._recover, job, key, journal, restart)
            with session.progress.trial(name, "the worker that runs its agent, tools and scorers"):
                trace, verdict = await runner.run(job, journal, recover)
        else:
            with session.progress.trial(name, "its environment or its tools' servers"):
                trace, verdict = await runner.run(job, journal, user)
        session.record(self.run, task.id, journal)
        await self._store_result(key, job, trace, verdict)
        return trace, verdict

    async def _store_result(self, key: int, job: TrialJob, trace: Trace, verdict: Verdict) -> None:
        session = self._session
        has_verdict = verdict.status not in (Status.ERROR, Status.RUNNING)
        if not job.unjudged:
            await session.writer.commit(lambda db: db.end_trial(key, trace, verdict))
        elif has_verdict:
            await session.writer.commit(lambda db: db.replace_verdict(key, trace, verdict, now()))
        if verdict.status is not Status.RUNNING:
            session.progress.statuses[verdict.status] += 1
        for score in verdict.scores:
            if score.is_unseen:
                self._unseen.setdefault(score.name, score.reason)
        if trace.refuses_run and self.run.kind in (RunKind.RUN, RunKind.FORK):
            raise InputError(f"{self.run.name}: {trace.error}")
        self._has_worked |= has_verdict
        if trace.is_bad_setup and not self._has_worked:
            self._bad_setup = trace.error
        self.is_complete &= has_verdict and not self._failed_model

    async def _recover(
        self, job: TrialJob, key: int, journal: Journal, restart: Callable[[], Awaitable[None]]
    ) -> str | None:
        """Make a trial that has lost its worker ready for another, or say why it cannot go on."""
        if job.unjudged:
            return None
        writes = self._hold_back(job.task, key, journal.events)
        if writes:
            return f"Going on would repeat a real write of {listed(writes)}."
        if not self._loaded.profile.can_restore(journal.events):
            await restart()
            journal.events.clear()
        return None

    def _hold_back(self, task: Task, key: int | None, past: Sequence[Event]) -> list[str]:
        """Note and name the real writes that a trial would repeat in going on, unless allowed."""
        if self._session.execution.allow_writes:
            return []
        profile = self._loaded.profile
        used = tools_used(past)
        if profile.can_restore(past):  # only a call that was under way at a server is made again
            used = [name for name in used if name in profile.server_tools]
        if not profile.driver.can_replay:
            used += tools_used(self._inherited)
        if key is not None:
            for attempt in self._session.reader.earlier_attempts(key):
                used += tools_used(attempt.events)
        writes = real_writes(used, task, profile.fingerprint.agent)
        if writes:
            self._held_back.append(writes)
        return writes

    @property
    def _real_writes(self) -> RealWrites:
        if self._session.execution.allow_writes:
            return "allowed"
        return "stopped" if self.run.kind is RunKind.AUDIT else "made"

    @property
    def _failed_model(self) -> str | None:
        return next((model.stopped for model in self._loaded.models if model.stopped), None)

    def _stored(self, task_id: str, repeat: int) -> Trial | None:
        trials = () if self._is_new else self._session.reader.trials(self.run, task_id)
        return next((trial for trial in trials if trial.repeat == repeat), None)

    async def _open_trial(self, job: TrialJob, key: int | None) -> int:
        writer, place = self._session.writer, (job.task.id, job.repeat)
        if key is None:
            return await writer.commit(lambda db: db.add_trial(self.run.id, *place))
        if not job.unjudged:
            await writer.commit(lambda db: db.reopen_trial(key, restart=False))
        return key

    async def _end(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            await self._store_ending(is_interrupted=failure is not None)
        except StoreError:
            if failure is None:  # else it would hide the failure that ended the work
                raise
        if self._held_back:
            tools = sorted(set().union(*self._held_back))
            warn(
                f"{self.run.name}: {count(len(self._held_back), 'trial')} did not go on, as that "
                f"would repeat the real writes of {listed(tools)}. {HOW_TO_ALLOW}"
            )
        if self._restarted:
            self._session.tell(
                f"{self.run.name}: {count(self._restarted, 'trial')} started again, as the state"
                " of an MCP server, an environment or your own agent cannot be restored."
                " Their tools ran again, and what they had spent stays in the totals."
            )

    async def _store_ending(self, is_interrupted: bool) -> None:
        if self._is_dropped:
            status = RunStatus.DROPPED
        elif is_interrupted:
            status = RunStatus.INTERRUPTED
        elif self.is_complete:
            status = RunStatus.COMPLETE
        else:
            status = RunStatus.INCOMPLETE
        note = None if self.is_complete or self._is_dropped else self.stopped
        is_users_own = self._loaded.profile.driver.is_users_own
        if is_users_own and not is_interrupted:
            await name_roles_of(self._session, self.run)
        await self._session.writer.commit(lambda db: db.end_run(self.run.id, status, now(), note))
        for name, reason in self._unseen.items():
            self._session.tell(f"{self.run.name}: {name} had no verdict; {reason}")
        if is_users_own and not self.spec.without_rule:
            await correct_name(self._session, self.run, self.spec)
