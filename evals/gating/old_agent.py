"""The baseline's own agent. It is used only while it is shown to be the old one."""

import contextlib
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from evals.config.agent import AgentConfig
from evals.config.changes import differences_between
from evals.config.datasets.dataset import Dataset
from evals.config.spec import RunSpec
from evals.core.events import EMBEDDING
from evals.core.results import TrialRecord
from evals.core.trace import StopReason
from evals.drivers.registry import driver_of
from evals.engine.session import LoadedSpec, Session
from evals.gating.baseline import BaselineRun, commit_that_added
from evals.gating.checkout import Checkout
from evals.gating.old_keys import with_keys
from evals.gating.project_files import differing_files
from evals.gating.prompt_record import prompt_changes
from evals.gating.prompts import TrialPrompts, prompts_of
from evals.models.catalog import listing_of
from evals.secrets import HIDDEN
from evals.util import git
from evals.util.errors import InputError
from evals.util.processes import temporary_folder
from evals.util.text import clip, listed


class NoOldAgent(Exception):
    """Says why the baseline's agent cannot be run, and how to mend that."""


@dataclass
class OldAgent:
    loaded: LoadedSpec
    baseline: BaselineRun
    checkout: Checkout | None
    _trials: list[TrialPrompts] = field(default_factory=list)

    def why_not_old(self, records: Sequence[TrialRecord]) -> str | None:
        """Check its latest trials, and say what shows that it is not the old agent, if anything."""
        for record in records:
            trace = record.trace
            has_asked = any(call.purpose != EMBEDDING for call in trace.model_calls)
            if trace.stop_reason is StopReason.CRASHED and not has_asked:
                last_line = (trace.error or "").strip().rpartition("\n")[2]
                return f"It crashed before it called a model: {clip(last_line, 200)}"
        if self.checkout and (used := self.checkout.todays_files_used()):
            return f"It used today's {listed(used)}, and not its own."
        if self.checkout and self._is_python_program and self.checkout.python_went_unwatched():
            return "Its Python ignores PYTHONPATH, so it may have imported today's code."
        sent = self.baseline.sent
        if sent is None or not self.loaded.profile.driver.is_users_own:
            return None
        self._trials += map(prompts_of, records)
        if sent.prompts and not any(trial.prompts for trial in self._trials):
            return "It sent none of the prompts that the baseline saw."
        for change in prompt_changes(sent, self._trials):
            return f'It sent a prompt that the baseline did not see: "{clip(change.after)}".'
        return None

    @property
    def _is_python_program(self) -> bool:
        """Whether it is a Python command that sees installed packages, which -S prevents."""
        fingerprint = self.baseline.spec.fingerprint
        command = fingerprint.agent.get("command")
        has_python = any(name.endswith(".py") for name in fingerprint.files)
        return bool(command) and has_python and "-S" not in (command or ())


def load_old_agent(
    session: Session, baseline: BaselineRun, path: Path, today: RunSpec, settings: Collection[Path]
) -> OldAgent:
    """Load it with the name, tasks and scorers of `today`. Raises NoOldAgent.

    `settings` are the suite's own files. They may differ, as the baseline holds what they said.
    """
    _check_runnable(baseline)
    root = git.root_of(today.folder)
    problems = []
    for commit in [*_likely_commits(baseline, path, root), None]:
        try:
            checkout = None
            if root and commit:
                checkout = _check_out(session, baseline, root, commit, settings)
            else:
                _check_todays_files(baseline, settings)
            return OldAgent(_load(session, baseline.spec, today, checkout), baseline, checkout)
        except InputError as error:
            place = f"the commit {commit[:7]}" if commit else "today's files"
            problems.append(f"In {place}, {clip(str(error), 200).rstrip('.')}.")
    if root is None:
        advice = "Keep the project in git, and commit the baseline with the code that it ran."
    else:
        advice = "Commit the baseline with the code that it ran, and fetch the whole history in CI."
    raise NoOldAgent(" ".join([*problems, advice]))


def files_changed_today(baseline: BaselineRun, settings: Collection[Path]) -> list[str] | None:
    """List the project's files that differ from the baseline's. None if that cannot be known."""
    root = git.root_of(Path.cwd())
    changed: list[str] | None = []
    if baseline.code.commit:
        changed = git.changed_files(root, baseline.code.commit, only_edits=True) if root else None
    if changed is None or baseline.code.uncommitted is None:
        return None
    top = root or Path.cwd()
    names = differing_files(top, baseline.code.uncommitted, changed)
    return [name for name in names if top / name not in settings]


def _check_runnable(baseline: BaselineRun) -> None:
    fingerprint = baseline.spec.fingerprint
    driver, model = driver_of(fingerprint.agent), fingerprint.agent["model"]
    if not driver.runs_here:
        raise NoOldAgent("It is a service, whose old version we cannot start.")
    if not fingerprint.has_all_files:
        raise NoOldAgent("The baseline does not record its code. Record a new one, and commit it.")
    if driver.is_users_own and baseline.sent is None:
        raise NoOldAgent("The baseline does not record the prompts that it sent. Record a new one.")
    if driver.is_users_own and not fingerprint.files:
        raise NoOldAgent('Its command names no file of the project. List them under "files".')
    retires_on = listing_of(model).retires_on
    if retires_on and retires_on <= date.today():
        raise NoOldAgent(f"Its model {model} was retired on {retires_on}. Record a new baseline.")


def _likely_commits(baseline: BaselineRun, path: Path, root: Path | None) -> list[str]:
    """List the commits that may hold the project as the baseline found it.

    People commit a baseline with the change that it describes, and squash their branches. So the
    commit that added the baseline may serve where the one that it ran on does not.
    """
    if not (root and baseline.spec.fingerprint.files):
        return []
    recorded = baseline.code.commit
    if recorded and not git.has_commit(root, recorded):
        recorded = None
    return list(dict.fromkeys(filter(None, [recorded, commit_that_added(baseline, path)])))


def _check_out(
    session: Session, baseline: BaselineRun, root: Path, commit: str, settings: Collection[Path]
) -> Checkout:
    with contextlib.ExitStack() as stack:
        checkout = Checkout(root, commit, stack.enter_context(temporary_folder()))
        differing = _differing_in(checkout, commit, baseline)
        _refuse_differing([name for name in differing if root / name not in settings])
        session.resources.enter_context(stack.pop_all())
    return checkout


def _differing_in(checkout: Checkout, commit: str, baseline: BaselineRun) -> list[str]:
    recorded, uncommitted = baseline.code.commit, baseline.code.uncommitted
    if uncommitted is None:
        return []
    if commit == recorded:
        return differing_files(checkout.top, uncommitted, changed=[])
    # A file that was not committed with the baseline is no part of the agent.
    present = {n: digest for n, digest in uncommitted.items() if (checkout.top / n).exists()}
    changed = recorded and git.changed_files(checkout.root, recorded, commit, only_edits=True)
    edited = [name for name in changed or () if name not in uncommitted]
    return differing_files(checkout.top, present, edited)


def _check_todays_files(baseline: BaselineRun, settings: Collection[Path]) -> None:
    if baseline.spec.fingerprint.files:  # else the baseline holds all of the agent
        names = files_changed_today(baseline, settings)
        if names is None:
            raise InputError("nothing shows that they are the ones that the baseline ran")
        _refuse_differing(names)
    for key in ("command", "env", "mcp"):
        if HIDDEN in repr(baseline.spec.agent.data.get(key)):
            raise InputError(f'nothing shows what the baseline left out of "{key}"')


def _load(session: Session, old: RunSpec, today: RunSpec, checkout: Checkout | None) -> LoadedSpec:
    root = git.root_of(today.folder)
    top = checkout.top if checkout else root or today.folder
    here = Path(os.path.relpath(today.folder, root or today.folder))
    inside = old.folder if root else here
    if not (top / inside).is_dir():
        raise InputError(f"there is no folder {inside}")
    agent = with_keys(old.agent, today, top / here)
    spec = _moved(replace(today, agent=agent, source=None, folder=top / inside), here, inside)
    if checkout:
        spec = replace(spec, agent=_pointed_at(checkout, agent))
        loaded = session.load(spec, checkout.import_path(), checkout.variables())
    else:
        loaded = session.load(spec)
    found = loaded.spec.fingerprint
    _refuse_differing(differences_between(found, old.fingerprint).code)
    if found.agent["tools"] != old.fingerprint.agent.get("tools"):
        raise InputError("the tools differ from those that the baseline had")
    return loaded


def _pointed_at(checkout: Checkout, agent: AgentConfig) -> AgentConfig:
    data = dict(agent.data)
    if data.get("command"):
        data["command"] = [checkout.moved(word) for word in data["command"]]
    if given := data.get("env"):
        data["env"] = {name: checkout.moved(value) for name, value in given.items()}
        if "PYTHONPATH" in given:
            data["env"]["PYTHONPATH"] = checkout.python_path(given["PYTHONPATH"])
    return replace(agent, data=data)


def _moved(spec: RunSpec, here: Path, there: Path) -> RunSpec:
    """Point scorers and tasks at the old folder, so that they share modules with its tools."""

    def seen_from_there(folder: Path) -> Path:
        return Path(os.path.relpath(here / os.path.relpath(folder), there))

    scoring = replace(spec.scoring, folder=seen_from_there(spec.scoring.folder))
    dataset = Dataset(spec.dataset.name, spec.dataset, seen_from_there(spec.dataset.folder))
    return replace(spec, scoring=scoring, dataset=dataset)


def _refuse_differing(names: Sequence[str]) -> None:
    if names:
        raise InputError(f"{listed(names, 3)} differs from what the baseline ran")
