"""A run of a user's own agent is named for a model or a prompt only if its calls used it."""

from collections.abc import Collection

from evals.config.spec import RunSpec
from evals.core.agent import NO_MODEL
from evals.core.results import TO_SEE_CALLS, Run, RunKind
from evals.engine.session import Session
from evals.store.results import models_called, was_sent
from evals.util.errors import warn

_PROMPT_KEYS = ("prompt", "prompt_file")
_GATEWAY_KEYS = ("model", "params", "tool_descriptions")


async def correct_run_name(session: Session, run: Run, spec: RunSpec) -> None:
    """Take out of a run's name and its model whatever its calls did not use."""
    called = models_called(session.reader, run)
    if called is None:
        return
    unused = _unused_keys(session, run, called)
    name = run.name
    for key, label in spec.labels.items():
        if key.partition(".")[0] in unused and run.kind is RunKind.RUN:
            name = f"{name}/".replace(f"/{label}/", "/", 1).removesuffix("/")
    if name != run.name:
        name = _numbered(name, taken={other.name for other in session.reader.batch(run)})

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
    return unused


def _numbered(name: str, taken: Collection[str]) -> str:
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}-{number}"
    return free
