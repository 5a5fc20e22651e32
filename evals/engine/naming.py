"""When a run of a user's own agent ends, naming its roles and itself by what its calls showed."""

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

from evals.config.spec import RunSpec
from evals.core.model_settings import NO_MODEL
from evals.core.results import TO_SEE_CALLS, Run, RunKind
from evals.engine.session import Session
from evals.store.changes import Changes
from evals.store.results import models_called, was_sent
from evals.store.roles import AlikeCalls, calls_by_opening
from evals.traces.prompt_marks import with_input_marked, without_dates_and_ids
from evals.traces.roles import Opening, holds, name_roles
from evals.util.errors import warn

_PROMPT_KEYS = ("prompt", "prompt_file")
_GATEWAY_KEYS = ("model", "params", "tool_descriptions")


async def name_roles_of(session: Session, run: Run) -> None:
    """Give a role to each call that the gateway did not match with one."""
    declared = run.agent.get("roles", {})
    inputs = {task.id: [task.question.strip()] for task in session.reader.tasks(run)}
    marked = lru_cache(maxsize=256)(without_dates_and_ids)
    named: list[tuple[AlikeCalls, str]] = []
    unmatched: dict[Opening, list[AlikeCalls]] = defaultdict(list)
    for calls in calls_by_opening(session.reader, run):
        if calls.role in declared:
            continue
        first, text = calls.first_message, calls.first_message.content
        matching = [name for name, role in declared.items() if holds(first, role["match"])]
        if matching:  # a span showed these calls
            named.append((calls, matching[0]))
            continue
        if first.role != "system":
            text = with_input_marked(text, inputs[calls.task_id])
        unmatched[Opening(marked(text), calls.tools)].append(calls)

    uses = {opening: {(c.task_id, c.repeat) for c in sent} for opening, sent in unmatched.items()}
    for opening, name in name_roles(uses, declared).items():
        named += [(calls, name) for calls in unmatched[opening]]

    def store(db: Changes) -> None:
        for calls, name in named:
            db.set_role(calls.trial, calls.positions, name)

    await session.writer.commit(store)


async def correct_name(session: Session, run: Run, spec: RunSpec) -> None:
    """Take out of the name and the model of a user's own agent what its calls did not use."""
    called = models_called(session.reader, run)
    if called is None:
        return
    unused = _unused_keys(session, run, called)
    name = run.name
    for key, label in spec.labels.items():
        is_unused = any(f"{key}.".startswith(f"{section}.") for section in unused)
        if is_unused and run.kind is RunKind.RUN:
            name = f"{name}/".replace(f"/{label}/", "/", 1).removesuffix("/")
    if name != run.name:
        taken = {other.name for other in session.reader.batch(run)}
        plain, number = name, 1
        while name in taken:
            number += 1
            name = f"{plain}-{number}"

    model = run.agent["model"]
    if called and model not in called:
        model = next(iter(called))
    elif not called and model != NO_MODEL:
        model = "unknown"
    await session.writer.commit(lambda db: db.relabel_run(run.id, name, model))


def _unused_keys(session: Session, run: Run, called: Collection[str]) -> list[str]:
    """List the agent's keys that had no effect on any call, and warn of them."""
    model, prompt = run.agent["model"], run.agent["prompt"]
    unused: list[str] = []
    if model == NO_MODEL and not called:
        unused += _GATEWAY_KEYS
    if model != NO_MODEL and model not in called:
        unused += _GATEWAY_KEYS
        warn(f"{run.name}: no call reached {model}, so the run does not test it. {TO_SEE_CALLS}")
    if prompt and not was_sent(session.reader, run, prompt):
        unused += _PROMPT_KEYS
        warn(f"{run.name}: no call that was seen held the prompt, so the run is no test of it.")
    seen = {role.name for role in session.reader.summary(run).roles}
    for name, role in run.agent.get("roles", {}).items():
        if name not in seen:
            unused.append(f"roles.{name}")
            warn(f'{run.name}: no call matched the role {name}, by "{role["match"]}".')
        elif role.get("model", NO_MODEL) not in (NO_MODEL, *called):
            unused.append(f"roles.{name}")
            warn(f"{run.name}: the calls of {name} did not reach {role['model']}. {TO_SEE_CALLS}")
    return unused
