"""Bringing a baseline's tasks up to date, without running those that it already has."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evals.config.changes import diff_lines, differences_between
from evals.config.code import is_code, is_declared
from evals.config.datasets.dataset import Dataset
from evals.config.plan import Plan
from evals.config.spec import RunSpec
from evals.core.results import Run
from evals.engine.resuming import changed_settings
from evals.engine.session import LoadedSpec, Session
from evals.gating.baseline import (
    BaselineRun,
    entry_of,
    names_in_baseline,
    read_baseline,
    save_entries,
    sent_entry,
)
from evals.gating.old_agent import files_changed_today
from evals.gating.prompt_record import (
    PromptChange,
    PromptRecord,
    prompt_changes,
    read_prompts,
    summarise,
)
from evals.util import jsontext
from evals.util.errors import InputError, suggest, warn
from evals.util.files import read_text
from evals.util.jsontext import JsonObject
from evals.util.text import listed

_ANEW = "Record it anew with `evals baseline`, without --update."


@dataclass(frozen=True)
class Update:
    """What happens to the tasks of one of the baseline's runs."""

    name: str
    ran: Sequence[str]
    kept: Sequence[str]
    dropped: Sequence[str]
    """No longer in the dataset."""
    run_id: str | None = None


def update_baseline(
    session: Session,
    plan: Plan,
    loaded: Sequence[LoadedSpec],
    named: Collection[str],
    path: Path,
    run_all: Callable[[Sequence[LoadedSpec]], list[str]],
) -> list[Update]:
    """Run what the baseline lacks. The file is written once, after every run has ended well."""
    baseline = read_baseline(path)
    entries = jsontext.parse(read_text(path))["runs"]
    names = names_in_baseline([one.spec.name for one in loaded], baseline)
    _check_known(named, plan)
    updates, to_run, checks = {}, {}, {}
    settings = {*plan.settings_files, path.resolve()}
    for one in loaded:
        name, whole = names.get(one.spec.name, one.spec.name), plan.whole[one.spec.name]
        before = baseline.get(name)
        if before:
            _check_same_agent(before, one.spec, path)
        updates[name] = _update_of(name, before, one.spec, whole.digests, named)
        if before and one.profile.driver.is_users_own:
            kept = whole.narrowed(set(updates[name].kept)) if updates[name].kept else None
            checks[name] = _PromptCheck(session, before, replace(one), kept, run_all, path)
            if files_changed_today(before, settings) != []:
                checks[name].rerun_kept_tasks()
        if ids := set(updates[name].ran):
            is_partial = len(ids) < len(whole)
            one.spec = replace(one.spec.on_tasks(whole.narrowed(ids)), is_update=is_partial)
            to_run[name] = one
    others = [name for name in baseline if name not in updates]
    if others:
        warn(f"the baseline also has {listed(others)}, which stays as it is.")
    run_ids = dict(zip(to_run, run_all(list(to_run.values())) if to_run else (), strict=True))
    for name, update in updates.items():
        fresh = None
        if name in run_ids:
            run = session.reader.find_run(run_ids[name])
            fresh = entry_of(session.reader, run, plan.suite.settings.gate)
            if name in checks:
                entries[name]["sent"] = sent_entry(checks[name].with_prompts_of(run))
        entries[name] = _merged(entries[name], fresh or {}, update) if name in baseline else fresh
        if update.dropped:
            warn(f"{name}: dropped {listed(update.dropped)}, which the dataset no longer has.")
    if any(update.ran or update.dropped for update in updates.values()):
        save_entries(path, entries)
    return [replace(update, run_id=run_ids.get(name)) for name, update in updates.items()]


@dataclass
class _PromptCheck:
    """Refuses an update if a user's own agent sends other prompts than the baseline saw."""

    session: Session
    before: BaselineRun
    loaded: LoadedSpec
    kept: Dataset | None
    run_all: Callable[[Sequence[LoadedSpec]], list[str]]
    path: Path
    is_done: bool = False

    def rerun_kept_tasks(self) -> None:
        """Run one trial of enough of them to meet each recorded prompt."""
        sent, spec = self.before.sent, self.loaded.spec
        if self.is_done or not (self.kept and sent and sent.prompts):
            return
        self.is_done = True
        kept = list(self.kept.digests)
        ids = [id for id in sent.prompts.values() if id in kept] or kept[:1]
        spec = spec.on_tasks(self.kept.narrowed(set(ids)))
        spec = replace(spec, name=f"{spec.name}/check", repeats=1, is_update=True)
        [run_id] = self.run_all([replace(self.loaded, spec=spec)])
        trials = read_prompts(self.session.reader, self.session.reader.find_run(run_id))
        if not any(trial.prompts for trial in trials):
            changed = ["it sent none of the prompts that the baseline saw"]
            raise _two_versions(self.loaded.spec.name, self.path, changed)
        self._refuse_changes(prompt_changes(sent, trials))

    def with_prompts_of(self, run: Run) -> PromptRecord:
        """Add what the new trials sent. A new task may reach a role that no other does."""
        sent, trials = self.before.sent or PromptRecord({}), read_prompts(self.session.reader, run)
        fresh = summarise(trials)
        if not self.kept:
            return fresh
        if not prompt_changes(sent, trials):
            return sent
        self.rerun_kept_tasks()
        digests, recorded = self.loaded.spec.dataset.digests, self.before.tasks
        unedited = {id for id, task in recorded.items() if task.digest == digests.get(id)}
        changes = prompt_changes(sent, [trial for trial in trials if trial.task_id in unedited])
        self._refuse_changes([change for change in changes if change.before is not None])
        return replace(sent, prompts={**fresh.prompts, **sent.prompts})

    def _refuse_changes(self, changes: Sequence[PromptChange]) -> None:
        if changes:
            diff = diff_lines(changes[0].before or "", changes[0].after)
            changed = ["the prompt that it sends:", *diff]
            raise _two_versions(self.loaded.spec.name, self.path, changed)


def _two_versions(name: str, path: Path, changed: Sequence[str]) -> InputError:
    lines = "".join(f"\n  {line}" for line in changed[:20])
    return InputError(
        f"an update would mix two versions of {name} in {path}, as these changed:{lines}\n"
        f"Undo that, or give up the old results. {_ANEW}"
    )


def _check_known(named: Collection[str], plan: Plan) -> None:
    ids = {task.id for spec in plan.specs for task in plan.whole[spec.name]}
    for id in set(named) - ids:
        raise InputError(f'there is no task "{id}". {suggest(id, sorted(ids))}')


def _check_same_agent(before: BaselineRun, spec: RunSpec, path: Path) -> None:
    found = differences_between(before.spec.fingerprint, spec.fingerprint)
    agent, recorded = spec.agent.checked(), before.spec.fingerprint.files
    changed = list(changed_settings(found))
    # A data file that the baseline lacks is one that its run wrote.
    for name in found.code:
        if name in recorded or is_code(name) or is_declared(name, agent):
            changed.append(f"the file {name}")
    if changed:
        raise _two_versions(spec.name, path, changed)
    lacks_code = spec.fingerprint.files and not before.spec.fingerprint.has_all_files
    if lacks_code or before.sent is None:
        raise InputError(
            f"{path} does not record the {'code' if lacks_code else 'prompts'} of {spec.name}, so "
            f"an update might mix two versions of it. {_ANEW} That one can be updated."
        )


def _update_of(
    name: str,
    before: BaselineRun | None,
    spec: RunSpec,
    digests: dict[str, str],
    named: Collection[str],
) -> Update:
    """Sort the tasks. `digests` are of the whole dataset, so a tag or a limit drops none."""
    old = before.tasks if before else {}
    known = {id for id, task in old.items() if task.digest == digests.get(id) and task.scored}
    ran = {task.id for task in spec.dataset if task.id not in known}.union(named)
    return Update(
        name,
        ran=[id for id in digests if id in ran],
        kept=[id for id in old if id in digests and id not in ran],
        dropped=[id for id in old if id not in digests],
    )


def _merged(old: JsonObject, fresh: JsonObject, update: Update) -> JsonObject:
    """Merge new results into an entry. Kept tasks are taken to have the old mistakes' shares."""
    tasks = {id: old["tasks"][id] for id in update.kept} | fresh.get("tasks", {})
    for id in update.ran:  # errors do not take the place of results
        before = old["tasks"].get(id, {})
        if not tasks[id]["scored"] and before.get("digest") == tasks[id]["digest"]:
            tasks[id] = before
    mistakes: dict[str, float] = {}
    for entry, ids in ((old, update.kept), (fresh, update.ran)):
        for kind, share in entry["mistakes"].items() if ids else ():
            mistakes[kind] = mistakes.get(kind, 0) + share * len(ids) / len(tasks)
    return old | {
        "mistakes": {kind: round(share, 3) for kind, share in sorted(mistakes.items())},
        "tasks": dict(sorted(tasks.items())),
    }
