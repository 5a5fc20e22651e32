"""Going on from the middle of a stored trial, with a changed agent."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evals.config.changes import Differences, differences_between
from evals.config.options import Selection
from evals.config.spec import RunSpec, runnable_spec
from evals.config.variants import axes_of, combinations
from evals.core.events import AGENT, JUDGE, Event, ModelCall, ToolCall
from evals.core.results import Run, TrialRecord
from evals.core.task import Task
from evals.core.trace import Trace
from evals.drivers.registry import driver_of
from evals.engine.replayed_past import past_difference
from evals.engine.session import LoadedSpec, Session
from evals.store.reader import Reader
from evals.tools.effects import HOW_TO_ALLOW, guess_effect, real_writes, tools_used
from evals.util.errors import InputError, warn
from evals.util.jsontext import JsonObject
from evals.util.text import listed

# Anthropic binds a thought to all that came before it, of which these keys are a part.
_BEFORE_A_REPLY = (
    "model",
    "prompt",
    "examples",
    "tools",
    "tool_descriptions",
    "protocol",
    "plan",
    "roles",
)


def load_forks(
    session: Session, parent: TrialRecord, step: int, selection: Selection
) -> list[LoadedSpec]:
    """Load a fork for each model and prompt. `step` is the first that is taken anew."""
    run, trial = parent.run, parent.trial
    parent.trace.call_at(step)
    check_forkable(parent, step)
    place = {"run_id": run.id, "task_id": trial.task_id, "repeat": trial.repeat, "step": step}
    forks = load_for_forks(session, run, [parent.task], selection, "fork", place)
    for fork in forks:
        [task] = fork.spec.dataset
        _check_fault(parent, step, fork.spec.fingerprint.agent)
        writes = _writes_made_again(parent.trace, step, task, fork.spec.fingerprint.agent)
        if writes and not session.execution.allow_writes:
            raise InputError(
                "the agent starts again, so this fork would repeat the real writes that "
                f"{listed(writes)} made before step {step}. {HOW_TO_ALLOW}"
            )
    return forks


def _check_fault(parent: TrialRecord, step: int, agent: JsonObject) -> None:
    """Refuse another fault where earlier calls run again, as the kept replies never met it."""
    runs_again = "environment" in agent or not driver_of(agent).can_replay
    has_earlier_calls = any(call.step < step - 1 for call in parent.trace.tool_calls)
    if runs_again and has_earlier_calls and agent.get("fault") not in (None, parent.run.fault):
        raise InputError(
            "the earlier tool calls run again, so the fault could strike before a reply that "
            "this fork keeps. Fork with --step 1."
        )


def _writes_made_again(parent: Trace, step: int, task: Task, agent: JsonObject) -> list[str]:
    """Name the real writes that a fork repeats. Our loop takes the earlier results over."""
    if driver_of(agent).can_replay:
        return []
    first_anew = parent.events.index(parent.call_at(step))
    earlier = [
        event
        for position, event in enumerate(parent.events)
        if event.step < step or (isinstance(event, ToolCall) and position < first_anew)
    ]
    return real_writes(tools_used(earlier), task, agent)


def load_for_forks(
    session: Session,
    run: Run,
    tasks: Sequence[Task],
    selection: Selection,
    name: str,
    place: JsonObject,
) -> list[LoadedSpec]:
    fork = replace(runnable_spec(run, tasks), parent=place, repeats=selection.repeats or 1)
    selection = replace(selection, prompts=[Path(path).absolute() for path in selection.prompts])
    loaded = []
    for changes, labels in combinations(axes_of(selection, None)):
        named = replace(fork, name="/".join([run.name, name, *labels.values()]))
        loaded.append(session.load_again(named, selection, changes))
    return loaded


def check_forkable(parent: TrialRecord, step: float = math.inf) -> None:
    """Raise InputError if a trial cannot be forked, and warn of what cannot be restored."""
    run = parent.run
    runnable_spec(run, [parent.task])
    if not driver_of(run.agent).can_replay:
        if not all(call.sent for call in parent.trace.model_calls if call.purpose == AGENT):
            raise InputError(
                "this trial's calls did not all use the gateway, so it cannot be forked."
            )
        if step > 1:
            warn("the agent starts again and gets its earlier replies, so its tools run again.")
    elif parent.task.mocks is not None:
        return  # no tool has run
    elif "environment" in run.agent:
        warn("the earlier tool calls run again, to bring the new environment to that step.")
    elif tools := _unrestored(parent, step):
        warn(f"what {listed(tools)} did outside the state is not restored.")


def warn_of_other_past(reader: Reader, parent: TrialRecord, fork: Run, step: int) -> None:
    """Warn if a trial of this fork did not get to its step as the parent did."""
    for record in reader.records(fork, parent.task.id):
        difference = past_difference(parent, record, step)
        if difference:
            warn(f"{fork.name} is no fair test of step {step}, as {difference}.")
            return


def differences_from_parent(reader: Reader, fork: Run) -> Differences:
    """Find what flags, or edits to the agent's files, have changed in a fork."""
    parent = reader.find_run((fork.parent or {})["run_id"])
    return differences_between(
        RunSpec.from_run(parent).fingerprint, RunSpec.from_run(fork).fingerprint
    )


def parents_calls(reader: Reader, fork: Run) -> tuple[list[Event], list[ModelCall]]:
    """List what a fork's trials take over, and the calls through the gateway that they make anew.

    Both are empty for a run that is no fork.
    """
    place = fork.parent
    if place is None:
        return [], []
    try:
        parent = reader.find_run(place["run_id"])
    except InputError:
        raise InputError(f"the run that {fork.name} was forked from has been deleted.") from None
    trace = reader.record(parent, place["task_id"], place["repeat"]).trace
    same_start = all(fork.agent.get(key) == parent.agent.get(key) for key in _BEFORE_A_REPLY)
    inherited = list(_calls_before(place["step"], trace, fork.agent["model"], same_start))
    if "environment" in fork.agent or not driver_of(fork.agent).can_replay:  # its tools run again
        inherited = [call for call in inherited if not isinstance(call, ToolCall)]
    redone = [call for call in trace.model_calls if call.sent and call.step >= place["step"]]
    return inherited, sorted(redone, key=lambda call: call.step)


def _calls_before(step: int, trace: Trace, model: str, same_start: bool) -> Iterator[Event]:
    for event in trace.events:
        if event.step >= step or event.purpose == JUDGE:
            continue
        if isinstance(event, ToolCall):
            yield event
        elif isinstance(event, ModelCall) and event.is_final:
            message = event.message
            if message and event.model != model and not event.sent:
                # A provider refuses the signed thoughts of another model.
                requests = tuple(replace(request, extra={}) for request in message.requests)
                message = replace(message, extra={}, requests=requests)
            if message and not same_start:
                message = message.unsigned()
            yield replace(event, message=message, attempt=1)


def _unrestored(parent: TrialRecord, step: float) -> list[str]:
    """Name the earlier tools that may have acted outside the state, which alone is restored."""
    declared = parent.run.agent.get("tool_effects", {})
    calls = (call for call in parent.trace.tool_calls if call.step < step and call.ran)
    names = dict.fromkeys(call.name for call in calls if not call.state_change)
    return [name for name in names if declared.get(name, guess_effect(name)) != "read"]
