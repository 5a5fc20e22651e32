"""Going on with runs that were cut short, provided that nothing about them has changed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evals.config.changes import Differences, differences_between
from evals.config.code import is_code, is_declared
from evals.config.options import Selection
from evals.config.spec import RunSpec, runnable_spec
from evals.core.results import Run, RunKind, RunStatus
from evals.engine.forking import parents_calls
from evals.engine.runs import ActiveRun
from evals.engine.scheduling import run_trials
from evals.engine.session import LoadedSpec, Session
from evals.store.reader import Reader
from evals.store.results import has_work_left, run_results
from evals.util.errors import InputError
from evals.util.text import listed

# These change how requests are sent, and not what the agent does.
_MAY_CHANGE = (
    "retries",
    "request_timeout",
    "requests_per_minute",
    "tokens_per_minute",
    "api_key_env",
)

_NOT_RUN_BY_US = (RunKind.IMPORT, RunKind.CAPTURE)


def resume_runs(session: Session, references: Sequence[str], selection: Selection) -> list[str]:
    """Go on with the runs that have work left, and return the ids of all that were meant.

    A run whose race is over is finished only if it is named, and then races no more.
    """
    reader = session.reader
    runs = {run.id: run for run in reader.find_runs(references)}
    to_resume: list[tuple[LoadedSpec, Run]] = []
    dropped = []
    for run in runs.values():
        leaves_race = bool(references) and _was_cut_by_race(reader, run)
        if run.status is RunStatus.DROPPED and not references:
            dropped.append(run.id)
        elif run.kind not in _NOT_RUN_BY_US and (leaves_race or has_work_left(reader, run)):
            loaded = _load_again(session, run, selection)
            if leaves_race:
                loaded.spec = replace(loaded.spec, race=False)
            to_resume.append((loaded, run))

    async def work() -> None:
        active = [await ActiveRun.reopen(session, loaded, run) for loaded, run in to_resume]
        for one in active:
            totals = reader.summary(one.run).totals
            session.progress.planned += totals.errors + totals.unfinished + len(one.unjudged)
        await run_trials(session, active)

    if to_resume:
        session.execute(work)
    elif not dropped:
        session.tell("Nothing to resume: every trial has its verdict.")
    if dropped:
        ids = " ".join(dropped)
        session.tell(f"The runs that the race dropped go on only if you name them: {ids}")
    return list(runs)


async def reopen_or_start(
    session: Session, loaded: LoadedSpec, kind: RunKind, earlier: Sequence[Run]
) -> ActiveRun:
    """Go on with the earlier run of this spec if nothing has changed, or else start a new one."""
    for run in earlier:
        if run.name == loaded.spec.name and not any(
            changes_since(session.reader, run, loaded.spec)
        ):
            return await ActiveRun.reopen(session, loaded, run)
    return await ActiveRun.start(session, loaded, kind)


def _was_cut_by_race(reader: Reader, run: Run) -> bool:
    """Whether it was dropped, or won before its last trial and has nothing else left to do."""
    if not (run.spec and run.spec.race) or has_work_left(reader, run):
        return run.status is RunStatus.DROPPED
    results = run_results(reader, run)
    return results.summary.totals.trials < len(results.tasks) * run.repeats


def check_idle(run: Run) -> None:
    if run.status is RunStatus.RUNNING:
        raise InputError(f"another process is still working on {run.name} ({run.id}).")


def _check_unchanged(reader: Reader, run: Run, spec: RunSpec) -> None:
    changed = list(changes_since(reader, run, spec))
    if changed:
        lines = "".join(f"\n  {line}" for line in changed[:20])
        raise InputError(
            f"{run.name} cannot go on, as these changed:{lines}\nUndo that, or start a new run."
        )


def changes_since(reader: Reader, run: Run, spec: RunSpec) -> Iterator[str]:
    before = RunSpec.from_run(run).fingerprint
    tasks = {id: task.digest for id, task in run_results(reader, run).tasks.items()}
    found = differences_between(before, spec.fingerprint, tasks, spec.dataset.digests)
    yield from changed_settings(found)
    for verb in ("added", "removed", "edited"):
        if ids := getattr(found, verb):
            yield f"tasks {verb}: {listed(ids)}"
    for name in found.code:
        if is_code(name) or is_declared(name, spec.agent.checked()):
            yield f"the code in {name}"


def changed_settings(found: Differences) -> Iterator[str]:
    """Yield the changes to the agent and its scorers that could change a trial's verdict."""
    yield from (line for line in found.settings if not line.startswith(_MAY_CHANGE))
    if found.prompt_diff:
        yield "the prompt"
    yield from (f"scorer {line}" for line in found.scorers)


def _load_again(session: Session, run: Run, selection: Selection) -> LoadedSpec:
    check_idle(run)
    if run.kind is RunKind.GATE:
        raise InputError(f"{run.name} is a gate's run. Give the gate's command with --resume.")
    if run.kind is RunKind.AUDIT:
        raise InputError(f"{run.name} is an audit's run. Repeat its `evals audit --mutate`.")
    if run.kind is RunKind.CHAT:
        raise InputError(f"{run.name} is a chat, which cannot be resumed.")
    parents_calls(session.reader, run)  # raises if a fork's parent is gone
    loaded = session.load_again(runnable_spec(run, session.reader.tasks(run)), selection)
    _check_unchanged(session.reader, run, loaded.spec)
    found = differences_between(RunSpec.from_run(run).fingerprint, loaded.spec.fingerprint)
    if found.has_new_rules and any(task.answers for task in loaded.spec.dataset):
        session.tell(
            f"An earlier release scored the answers that {run.name} has so far. "
            f"To score them all by today's rules, run `evals score {run.id}` afterwards."
        )
    return loaded


def verdict_mark(db: Path, batch_id: str) -> Path:
    """Name the file that is there from a gate's last trial until its verdict has been given."""
    return db.with_name(f"{db.name}-{batch_id}.verdict")


def gate_has_trials_left(reader: Reader, names: Collection[str]) -> bool:
    return any(has_work_left(reader, run) for run in _last_gate(reader, names))


def gate_runs_to_resume(reader: Reader, tried: Mapping[str, LoadedSpec]) -> list[Run]:
    """Find the last gate's runs. A gate that gave its verdict on all trials cannot go on."""
    runs = _last_gate(reader, tried)
    owes_verdict = runs and verdict_mark(reader.path, runs[0].batch_id).exists()
    if not (owes_verdict or gate_has_trials_left(reader, tried)):
        raise InputError("the last gate on this agent was not cut short. Leave out --resume.")
    for run in runs:
        check_idle(run)
        if run.name in tried:
            _check_unchanged(reader, run, tried[run.name].spec)
    return runs


def _last_gate(reader: Reader, names: Collection[str]) -> list[Run]:
    last = next((r for r in reader.runs() if r.kind is RunKind.GATE and r.name in names), None)
    return reader.batch(last) if last else []
