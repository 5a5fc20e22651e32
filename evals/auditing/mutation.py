"""Taking each rule out of a prompt in turn, and running the trials that show if a task notices."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from evals.auditing.prompts import Mutation, RuleResult, prompt_of_loop, prompts_sent
from evals.auditing.rule_evidence import RuleEvidence, first_trials_wanted
from evals.auditing.stored_runs import runs_of
from evals.core.prompt_rules import without_rule
from evals.core.results import Run, RunKind, RunStatus, Status
from evals.core.trace import StopReason
from evals.engine.naming import name_roles_of
from evals.engine.resuming import check_idle, reopen_or_start
from evals.engine.runs import ActiveRun
from evals.engine.session import LoadedSpec, Session, for_each
from evals.gating.samples import Sample, Samples, TrialRequest
from evals.store.results import was_sent
from evals.store.roles import calls_by_opening
from evals.tools.effects import HOW_TO_ALLOW
from evals.traces.roles import holds
from evals.util import jsontext
from evals.util.text import clip, count, listed

_STEM_LENGTH = 5
_WRITES_STOPPED = (
    "Some trials were stopped before a real write, since a prompt without one of its rules may be "
    f"unsafe, and so have no verdict. {HOW_TO_ALLOW}"
)


def planned_mutations(session: Session, loaded: Sequence[LoadedSpec]) -> list[Mutation]:
    """List the rules that would be taken out. An own agent's come from its newest stored run."""
    mutations = []
    for specs in _by_agent(loaded):
        spec, mutation = specs[0].spec, Mutation()
        if not specs[0].profile.driver.is_users_own:
            mutation.add(prompt_of_loop(spec.name, spec.fingerprint.agent["prompt"]))
        elif session.db.exists():
            for run in runs_of(session.reader, spec, spec.agent.checked())[:1]:
                mutation.add(prompts_sent(spec.name, session.reader, run))
        tasks = sum(len(one.spec.dataset) for one in specs)
        if mutation.results:
            trials = count(2 * tasks * len(mutation.results), "trial")
            size = f"{count(len(mutation.results), 'rule')} on {count(tasks, 'task')}"
            mutation.notes.append(f"{spec.name}: {size} would take roughly {trials}.")
        else:
            mutation.notes.append(f"{spec.name}: no prompt of it is known yet. Run it once.")
        mutations.append(mutation)
    return mutations


def mutate(session: Session, loaded: Sequence[LoadedSpec]) -> list[Mutation]:
    """Find which rules of each agent's prompts are tested. An audit that was cut short goes on."""
    earlier = _unfinished_audit(session, loaded)

    async def work() -> list[Mutation]:
        mutations = []
        for specs in _by_agent(loaded):
            mutation = Mutation()
            for one in specs:
                await _OnDataset(session, one, earlier, mutation).run(specs[0].spec.name)
            mutations.append(mutation)
        return mutations

    return session.execute(work)


def _by_agent(loaded: Sequence[LoadedSpec]) -> list[list[LoadedSpec]]:
    """Group the specs of one agent. A task of any of its datasets, under any fault, may notice."""
    groups = defaultdict(list)
    for one in loaded:
        groups[jsontext.digest({**one.spec.fingerprint.agent, "fault": None})].append(one)
    return list(groups.values())


def _unfinished_audit(session: Session, loaded: Sequence[LoadedSpec]) -> list[Run]:
    if not session.db.exists():
        return []
    names = [_run_name(one.spec.name, None) for one in loaded]
    for run in session.reader.runs():
        if run.kind is RunKind.AUDIT and run.name in names:
            check_idle(run)
            batch = session.reader.batch(run)
            return batch if any(one.status is not RunStatus.COMPLETE for one in batch) else []
    return []


def _run_name(name: str, rule: str | None) -> str:
    return f"{name}/without-{jsontext.digest(rule)[:6]}" if rule else f"{name}/whole-prompt"


class _OnDataset:
    """Runs one spec with its whole prompt, and without each rule that is not yet shown tested."""

    def __init__(
        self, session: Session, loaded: LoadedSpec, earlier: Sequence[Run], mutation: Mutation
    ) -> None:
        self._session, self._loaded, self._earlier = session, loaded, earlier
        self._mutation = mutation
        self._tasks = {task.id: task for task in loaded.spec.dataset}
        self._first = {id: Samples(id) for id in self._tasks}
        self._places = asyncio.Semaphore(loaded.spec.concurrency)
        self._samples: dict[tuple[str, str, int], Sample] = {}
        self._locks: defaultdict[tuple[str, str, int], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._error: str | None = None
        self._unfinished: set[str] = set()
        """The tasks with a trial that ended in an error, or before a real write."""

    async def run(self, agent_name: str) -> None:
        loaded, mutation = self._loaded, self._mutation
        if not loaded.profile.driver.is_users_own:
            mutation.add(prompt_of_loop(agent_name, loaded.spec.fingerprint.agent["prompt"]))
            if not mutation.results:
                mutation.notes.append(f"{agent_name} has no prompt with a rule to take out.")
                return
        self._whole = await self._begin(None)
        while not self._whole.stopped and (wanted := first_trials_wanted(self._first)):
            for one, sample in zip(wanted, await self._take(self._whole, wanted), strict=True):
                self._first[one.task_id].add(sample)
        if loaded.profile.driver.is_users_own:
            await name_roles_of(self._session, self._whole.run)
            mutation.add(prompts_sent(agent_name, self._session.reader, self._whole.run))
            if not mutation.results:
                mutation.notes.append(f"{agent_name} sent no system prompt through the gateway.")
        self._passing = {id: one.result for id, one in self._first.items() if one.result.passed}
        self._untried = sorted(self._unfinished - self._passing.keys())
        self._note_tasks_left_out()
        open_rules = [result for result in mutation.results.values() if not result.tested]
        await for_each(open_rules, self._test, loaded.spec.concurrency)
        if self._error and not self._whole.stopped:
            mutation.notes.append(f"Some trials had errors, such as: {clip(self._error, 300)}")
        if self._whole.stopped:
            self._whole.is_complete = False
            mutation.is_cut_short = True
            mutation.notes.append(f"It stopped early. {self._whole.stopped}")

    async def _test(self, result: RuleResult) -> None:
        """Run a rule's trials until it is clear whether a task notices that it is gone."""
        if self._whole.stopped or not self._passing:
            result.tested = None
            result.why_unknown = "the audit stopped" if self._whole.stopped else "no task passes"
            return
        mutant = await self._begin(result.text)
        evidence = RuleEvidence(self._passing, self._likeliest_first(result.text))
        while not mutant.stopped and (wanted := evidence.wanted()):
            for one, sample in zip(wanted, await self._take(mutant, wanted), strict=True):
                evidence.add(one, sample)
        if evidence.task_ids:
            result.tested, result.task_ids, result.why_unknown = True, evidence.task_ids, ""
            return
        unscored = [*self._untried, *evidence.unscored]
        if mutant.stopped:
            result.why_unknown = "the audit stopped"
            self._whole.is_complete = False
            self._mutation.is_cut_short = True
        elif unscored:
            result.why_unknown = f"no verdict on {listed(unscored, 3)}"
        elif self._is_still_sent(mutant.run, result.text):
            result.why_unknown = "it still reached the model another way"
        result.tested = None if result.why_unknown else False

    def _is_still_sent(self, run: Run, rule: str) -> bool:
        """Return whether an own agent sent the rule anyway, as by a call that skips the gateway."""
        is_part_of_another = any(rule in other for other in self._mutation.results if other != rule)
        if is_part_of_another or not self._loaded.profile.driver.is_users_own:
            return False
        reader = self._session.reader
        openings = (calls.first_message for calls in calls_by_opening(reader, run))
        return was_sent(reader, run, rule) or any(holds(first, rule) for first in openings)

    def _likeliest_first(self, rule: str) -> list[str]:
        """Order the tasks by the words that they share with a rule. A rare word counts more."""
        stems = _stems(rule)
        shared = {
            id: stems & _stems(jsontext.show(self._tasks[id].as_json())) for id in self._passing
        }
        uses = Counter(stem for found in shared.values() for stem in found)
        return sorted(shared, key=lambda id: -sum(1 / uses[stem] for stem in sorted(shared[id])))

    def _note_tasks_left_out(self) -> None:
        name, notes = self._loaded.spec.name, self._mutation.notes
        accounted_for = {*self._passing, *self._untried}
        failing = [id for id in self._tasks if id not in accounted_for]
        if failing and not self._whole.stopped:
            notes.append(
                f"{name}: these tasks never passed, so they test no rule: {listed(failing)}."
            )

    async def _begin(self, rule: str | None) -> ActiveRun:
        spec = self._loaded.spec
        agent = dict(spec.fingerprint.agent)
        if rule:
            agent["prompt"] = without_rule(agent["prompt"], rule).strip()
        spec = replace(
            spec,
            name=_run_name(spec.name, rule),
            repeats=1,
            without_rule=rule,
            fingerprint=replace(spec.fingerprint, agent=agent),
        )
        loaded = replace(self._loaded, spec=spec)
        return await reopen_or_start(self._session, loaded, RunKind.AUDIT, self._earlier)

    async def _take(self, run: ActiveRun, wanted: Sequence[TrialRequest]) -> list[Sample]:
        samples = {}

        async def take(one: TrialRequest) -> None:
            if one.is_old:  # a pair needs a trial that did not help to choose its task
                repeat = len(self._first[one.task_id].all) + one.repeat
                samples[one] = await self._sample(self._whole, one.task_id, repeat)
            else:
                samples[one] = await self._sample(run, one.task_id, one.repeat)

        await for_each(wanted, take, self._loaded.spec.concurrency)
        return [samples[one] for one in wanted]

    async def _sample(self, run: ActiveRun, task_id: str, repeat: int) -> Sample:
        """Run a trial once, however many rules pair with it."""
        key = (run.run.id, task_id, repeat)
        async with self._locks[key], self._places:
            if key not in self._samples:
                status, stop_reason = await self._ending(run, task_id, repeat)
                self._samples[key] = Sample(status)
                self._mutation.trials += 1
                if status is Status.ERROR or stop_reason == StopReason.REAL_WRITE:
                    self._unfinished.add(task_id)
                if status is Status.UNSCORED and stop_reason == StopReason.REAL_WRITE:
                    self._note_once(_WRITES_STOPPED)
        return self._samples[key]

    async def _ending(self, run: ActiveRun, task_id: str, repeat: int) -> tuple[Status, str | None]:
        stored = run.finished(task_id, repeat)
        if stored:
            return stored.status, stored.stop_reason
        self._session.progress.planned += 1
        ended = await run.attempt(self._tasks[task_id], repeat)
        if ended is None:
            return Status.ERROR, None
        trace, verdict = ended
        if verdict.status is Status.ERROR:
            self._error = self._error or trace.error
        return verdict.status, trace.stop_reason

    def _note_once(self, note: str) -> None:
        if note not in self._mutation.notes:
            self._mutation.notes.append(note)


def _stems(text: str) -> set[str]:
    return {word[:_STEM_LENGTH] for word in re.findall(r"[^\W_]+", text.lower())}
