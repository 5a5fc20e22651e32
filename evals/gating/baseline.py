"""The baseline file: sorted JSON with a line for each task, so that it reads well in a diff."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, JsonValue, NonNegativeInt, ValidationError, model_validator

from evals.config.spec import Fingerprint, RunSpec, stored_agent
from evals.config.suite import GateRules
from evals.core.results import Run, RunKind, RunStatus, Status
from evals.core.task_results import RunResults, TaskResult
from evals.drivers.registry import driver_of
from evals.gating.project_files import is_output, uncommitted_files
from evals.gating.prompt_record import PromptRecord, prompt_of_loop, read_prompts, summarise
from evals.gating.prompts import SentPrompt
from evals.secrets import without_secrets
from evals.store.reader import Reader
from evals.store.results import run_results
from evals.util import git, jsontext
from evals.util.errors import EvalsError, InputError, warn
from evals.util.files import read_text, save
from evals.util.jsontext import JsonObject
from evals.util.origin import Origin
from evals.util.text import count, listed

VERSION = 1


class _Code(BaseModel):
    commit: str | None = Field(None, pattern="^[0-9a-f]+$")
    folder: str = "."
    settings: JsonObject = {}
    files: dict[str, str] | None = None
    uncommitted: dict[str, str] | None = None
    """A digest of each file that differed from the commit; None if that is not known."""


@dataclass(frozen=True)
class BaselineRun:
    """What the gate knows of a run, without a database."""

    spec: RunSpec
    """Its folder is relative to the top of the repository, and it has no tasks and no scorers."""
    tasks: Mapping[str, TaskResult]
    mistakes: Mapping[str, float]
    sent: PromptRecord | None
    """What its agent sent to the model; None if that is not known."""
    code: _Code
    """It stays the same through updates."""


class _Prompt(BaseModel):
    text: list[str]
    tools: list[JsonValue] = []
    is_template: bool = False
    seen_in: str
    opens: list[str] = []


class _Task(BaseModel):
    passed: NonNegativeInt
    scored: NonNegativeInt
    digest: str
    steps: float | None = None
    tokens: float | None = None
    cost_usd: float | None = None
    metrics: dict[str, float] = {}
    durations_ms: list[float] = []

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.passed > self.scored:
            raise ValueError("has more passes than trials")
        return self


class _Run(BaseModel):
    agent: JsonObject
    prompt: list[str]
    code: _Code = _Code()
    sent: list[_Prompt] | None = None
    scorers: list[JsonObject]
    mistakes: dict[str, float]
    tasks: dict[str, _Task]


class _File(BaseModel):
    runs: dict[str, _Run]


def read_baseline(path: Path) -> dict[str, BaselineRun]:
    if not path.exists():
        raise InputError(f"there is no baseline at {path}. Record one with `evals baseline`.")
    again = "Restore it from git, or record it again with `evals baseline`."
    try:
        data = jsontext.parse(read_text(path))
    except ValueError as error:
        origin = Origin(str(path), {(): getattr(error, "lineno", 0)})
        raise origin.error(f"not valid JSON: {getattr(error, 'msg', error)}. {again}") from None
    match data:
        case {"version": int(version)} if version > VERSION:
            raise InputError(f"{path} was written by a newer version of evals. Upgrade evals.")
        case {"version": int(), "runs": dict()}:
            runs = Origin(str(path)).validate(_File, data).runs
        case _:
            raise InputError(f"{path} is not a baseline. {again}")
    return {name: _baseline_run(name, run) for name, run in runs.items()}


def write_baseline(reader: Reader, references: Sequence[str], path: Path, rules: GateRules) -> None:
    entries: JsonObject = {}
    for run in reader.find_runs(references):
        if run.name in entries:
            raise InputError(f"two of the runs are named {run.name}; a baseline goes by name.")
        entries[run.name] = entry_of(reader, run, rules)
    _warn_of_lost_tasks(path, entries)
    save_entries(path, entries)


def entry_of(reader: Reader, run: Run, rules: GateRules) -> JsonObject:
    """Write a run as the file has it."""
    results = run_results(reader, run)
    _check_fair(results, rules)
    durations = defaultdict(list)
    for trial in reader.trials(run):
        if trial.status in (Status.PASSED, Status.FAILED) and trial.duration_ms is not None:
            durations[trial.task_id].append(round(trial.duration_ms, 1))
    entry = {
        "prompt": run.agent.get("prompt", "").split("\n"),
        "agent": {key: value for key, value in sorted(run.agent.items()) if key != "prompt"},
        "code": _code_entry(run),
        "scorers": run.scorers,
        "mistakes": {kind: round(share, 3) for kind, share in sorted(results.mistakes.items())},
        "tasks": {
            id: _task_entry(task, durations[id]) for id, task in sorted(results.tasks.items())
        },
    }
    if driver_of(run.agent).is_users_own:
        entry["sent"] = sent_entry(summarise(read_prompts(reader, run)))
    return entry


def sent_entry(sent: PromptRecord) -> list[JsonObject]:
    entries = []
    for prompt, task_id in sent.prompts.items():
        stored = _Prompt(
            text=prompt.text.split("\n"),
            tools=[jsontext.parse(tool) for tool in prompt.tools],
            is_template=prompt.is_template,
            seen_in=task_id,
            opens=sorted(id for id, first in sent.openings.items() if first == prompt),
        )
        entries.append(stored.model_dump(exclude_defaults=True))
    return entries


def commit_that_added(baseline: BaselineRun, path: Path) -> str | None:
    """Find the commit that brought this recording into the file. Updates come after it."""
    added = None
    for commit, text in git.versions_of(path):
        try:
            runs = _File.model_validate_json(text).runs
        except ValidationError:
            break
        if all(run.code.model_dump() != baseline.code.model_dump() for run in runs.values()):
            break
        added = commit
    return None if added and git.is_shallow_end(path.absolute().parent, added) else added


def save_entries(path: Path, entries: JsonObject) -> None:
    document = without_secrets({"version": VERSION, "runs": dict(sorted(entries.items()))})
    save(path, _written(document, ()) + "\n")


def names_in_baseline(names: Collection[str], recorded: Collection[str]) -> dict[str, str]:
    """Pair runs with the baseline's by name. One run on each side pairs whatever its name."""
    if len(names) == len(recorded) == 1:
        return dict(zip(names, recorded, strict=True))
    return {name: name for name in names if name in recorded}


def _warn_of_lost_tasks(path: Path, entries: JsonObject) -> None:
    try:
        before = read_baseline(path)
    except InputError:  # there is none, or it is being replaced because it is broken
        return
    successors = names_in_baseline(before, entries)
    for name, run in before.items():
        kept = entries[successors[name]]["tasks"] if name in successors else {}
        lost = [id for id in run.tasks if id not in kept]
        if lost:
            warn(
                f"the new baseline drops {count(len(lost), 'task')} of {name}: {listed(lost)}. "
                f"To keep them, restore {path} from git and use `evals baseline --update`."
            )


def _baseline_run(name: str, run: _Run) -> BaselineRun:
    described, code = {**run.agent, "prompt": "\n".join(run.prompt)}, run.code
    has_all_files = code.files is not None
    spec = RunSpec(
        name=name,
        agent=stored_agent(described, code.settings, Origin("the baseline's agent")),
        folder=Path(code.folder),
        fingerprint=Fingerprint(described, run.scorers, code.files or {}, has_all_files),
    )
    tasks = {id: TaskResult(**vars(task)) for id, task in run.tasks.items()}
    return BaselineRun(spec, tasks, run.mistakes, _read_sent(run.sent, described), code)


def _read_sent(entries: Sequence[_Prompt] | None, described: JsonObject) -> PromptRecord | None:
    if not driver_of(described).is_users_own:
        return PromptRecord({prompt_of_loop(described): ""})
    if entries is None:
        return None
    prompts: dict[SentPrompt, str] = {}
    openings: dict[str, SentPrompt] = {}
    for entry in entries:
        tools = tuple(jsontext.canonical(tool) for tool in entry.tools)
        prompt = SentPrompt("\n".join(entry.text), tools, entry.is_template)
        prompts[prompt] = entry.seen_in
        openings |= dict.fromkeys(entry.opens, prompt)
    return PromptRecord(prompts, openings)


def _check_fair(results: RunResults, rules: GateRules) -> None:
    run, totals = results.summary.run, results.summary.totals
    if run.kind not in (RunKind.RUN, RunKind.IMPORT, RunKind.CAPTURE):
        raise InputError(
            f"{run.name} is a {run.kind}'s run, whose trials are no fair sample. "
            "Use `evals baseline` with no RUN."
        )
    if run.status is RunStatus.DROPPED:
        raise InputError(f"a race dropped {run.name}. Finish it with `evals resume {run.id}`.")
    if run.failed_in:
        raise InputError(
            f"{run.name} has only tasks that were chosen for failing, which are no fair sample. "
            "Use `evals baseline` with no RUN."
        )
    if totals.replayed:
        raise InputError(f"{run.name} reused replies, which are no fresh evidence for a baseline.")
    missing = totals.errors + totals.unscored + totals.unfinished
    if not totals.scored or missing > rules.max_error_rate * (missing + totals.scored):
        raise EvalsError(
            f"no baseline was written: {missing} of {run.name}'s {missing + totals.scored} trials "
            "are errors, unscored or unfinished."
        )


def _code_entry(run: Run) -> JsonObject:
    if not run.spec or not run.spec.has_all_files:
        return {}
    folder = run.spec.folder
    commit = run.git_commit and run.git_commit.removesuffix("-dirty")
    files = run.spec.files
    outputs = [name for name in files if is_output(folder / name, run)]
    return {
        "commit": commit,
        "folder": Path(os.path.relpath(folder, git.root_of(folder) or folder)).as_posix(),
        "settings": run.spec.settings,
        "files": {name: digest for name, digest in files.items() if name not in outputs},
        "uncommitted": uncommitted_files(folder, commit, run) if files else {},
    }


def _task_entry(task: TaskResult, durations_ms: Sequence[float]) -> JsonObject:
    means = {"steps": task.steps, "tokens": task.tokens, "cost_usd": task.cost_usd}
    entry: JsonObject = {"passed": task.passed, "scored": task.scored, **_rounded(means)}
    if task.metrics:
        entry["metrics"] = _rounded(dict(sorted(task.metrics.items())))
    if durations_ms:
        entry["durations_ms"] = sorted(durations_ms)
    return {**entry, "digest": task.digest}


def _rounded(means: Mapping[str, float | None]) -> dict[str, float]:
    return {key: float(f"{mean:.6g}") for key, mean in means.items() if mean is not None}


def _written(value: Any, keys: tuple[str, ...]) -> str:
    """Write JSON in which a task, a scorer, a line of a prompt and a tool each take one line."""
    depth = 5 if keys[2:3] in (("agent",), ("code",)) else 4
    if keys[2:3] == ("sent",) and keys[-1] in ("sent", "", "text", "tools"):
        depth = 6
    if len(keys) >= depth or not value or not isinstance(value, dict | list):
        return jsontext.show(value)
    if isinstance(value, list):
        opening, closing = "[]"
        items = [_written(item, (*keys, "")) for item in value]
    else:
        opening, closing = "{}"
        items = [f"{jsontext.show(key)}: {_written(value[key], (*keys, key))}" for key in value]
    indent = "\n" + "  " * len(keys)
    return opening + ",".join(f"{indent}  {item}" for item in items) + indent + closing
