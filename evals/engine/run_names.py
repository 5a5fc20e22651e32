"""A run of a user's own agent is named for a model or a prompt only if its calls used it."""

from evals.config.spec import RunSpec
from evals.core.agent import NO_MODEL
from evals.core.results import TO_SEE_CALLS, Run, RunKind
from evals.engine.session import Session
from evals.store.results import models_called, was_sent
from evals.util.errors import warn

_PROMPT_KEYS = ("prompt", "prompt_file")
_GATEWAY_KEYS = ("model", "params", "tool_descriptions")


async def correct_run_name(session: Session, run: Run, spec: RunSpec) -> None:
    if (called := models_called(session.reader, run)) is None:
        return
    model, prompt = run.agent["model"], run.agent["prompt"]
    unused: list[str] = []
    if model not in called and (model != NO_MODEL or not called):
        unused += _GATEWAY_KEYS
        if model != NO_MODEL:
            warn(f"{run.name}: no call reached {model}, so the run is not of it. {TO_SEE_CALLS}")
    if prompt and not was_sent(session.reader, run, prompt):
        unused += _PROMPT_KEYS
        warn(f"{run.name}: no call that was seen held the prompt, so the run is no test of it.")
    name = run.name
    for key, label in spec.labels.items():
        if key.partition(".")[0] in unused and run.kind is RunKind.RUN:
            name = f"{name}/".replace(f"/{label}/", "/", 1).removesuffix("/")
    if name != run.name:
        taken = {other.name for other in session.reader.batch(run)}
        name = next(
            n for n in (name, *(f"{name}-{k}" for k in range(2, len(taken) + 2))) if n not in taken
        )
    shown = (
        model if model in called else next(iter(called), model if model == NO_MODEL else "unknown")
    )
    await session.writer.commit(lambda db: db.relabel_run(run.id, name, shown))
