"""The Agent Trajectory Interchange Format, which Harbor writes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from evals.core.messages import Message, ToolRequest
from evals.core.task import Task
from evals.interop.imported import (
    ImportedRun,
    ImportedTrial,
    Log,
    SubAgent,
    numbered_repeats,
    trial_from,
)
from evals.interop.sub_agents import with_calls_of
from evals.traces.messages.chat import message_of
from evals.traces.tool_schemas import read_tools
from evals.traces.transcript import Transcript
from evals.traces.usage import UsageNames, read_usage
from evals.traces.values import unix_time
from evals.util.jsontext import JsonObject

_USAGE = UsageNames(input=["prompt_tokens"], output=["completion_tokens"])


def recognises(record: Any) -> bool:
    if not isinstance(record, dict) or not isinstance(record.get("steps"), list):
        return False
    is_named = str(record.get("schema_version")).startswith("ATIF")
    return is_named or isinstance(record.get("agent"), dict)


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    each = (_trials(one, f"trajectory-{number}") for number, one in enumerate(records, 1))
    return ImportedRun(numbered_repeats(chain.from_iterable(each)))


def _trials(trajectory: JsonObject, default_id: str, parent: str = "") -> Iterator[ImportedTrial]:
    """Make a trajectory's trial, and one for each sub-agent's trajectory that it holds."""
    agent, session = trajectory.get("agent") or {}, trajectory.get("session_id")
    if session and not parent:
        default_id = session
    id = str(trajectory.get("trajectory_id") or default_id)
    transcript = Transcript(read_tools(agent.get("tool_definitions")))
    started: list[SubAgent] = []
    for step in trajectory["steps"]:
        _add(transcript, step, agent.get("model_name"))
        if step["source"] == "agent":
            started += _sub_agents(step, transcript.steps)
    continued_in = trajectory.get("continued_trajectory_ref")
    metadata = {
        **(trajectory.get("extra") or {}),
        "session": session,
        "agent": agent.get("name"),
        "version": agent.get("version"),
        "notes": trajectory.get("notes"),
        "parent": parent,
        "continued_in": continued_in,
    }
    has_ended = transcript.steps > 0 and not continued_in
    trial = trial_from(transcript, id, metadata, Log(id), has_ended)
    inner_trials = []
    for number, inner in enumerate(trajectory.get("subagent_trajectories") or (), 1):
        own, *below = _trials(inner, f"{id}/agent-{number}", id)
        inner_trials += [own, *below]
        names = (own.task.id, inner.get("session_id"))
        mentions = [one for one in started if one.name in names] or [SubAgent("")]
        started = [one for one in started if one not in mentions]
        started += [
            replace(mentions[0], name=one.name, file=one.file) for one in own.log.sub_agents
        ]
        trial = replace(trial, trace=with_calls_of(trial.trace, mentions[0], own.trace))
    yield replace(trial, log=Log(id, sub_agents=started))
    yield from inner_trials


def _sub_agents(step: JsonObject, number: int) -> Iterator[SubAgent]:
    for result in (step.get("observation") or {}).get("results") or ():
        for reference in result.get("subagent_trajectory_ref") or ():
            path = reference.get("trajectory_path")
            name = reference.get("trajectory_id") or path or reference.get("session_id")
            yield SubAgent(str(name), number, str(result.get("source_call_id")), str(path or ""))


def _add(transcript: Transcript, step: JsonObject, model: str | None) -> None:
    is_agents = step["source"] == "agent"
    message = message_of("assistant" if is_agents else step["source"], step.get("message"))
    requests = []
    for number, call in enumerate(step.get("tool_calls") or (), 1):
        id = str(call.get("tool_call_id") or f"call_{number}")
        requests.append(ToolRequest.read(id, call["function_name"], call.get("arguments")))
    thought = step.get("reasoning_content")
    extra = {"reasoning_content": thought} if thought else {}
    message = replace(message, requests=tuple(requests), extra=extra)
    context_management = (step.get("extra") or {}).get("context_management") or {}
    if context_management.get("boundary") == "replace":
        transcript.compact()
    if not is_agents or step.get("is_copied_context"):
        transcript.say(message)
    elif step.get("llm_call_count") == 0:
        transcript.dispatch(message)
    else:
        metrics = step.get("metrics") or {}
        transcript.reply(
            message,
            step.get("model_name") or model,
            read_usage({**(metrics.get("extra") or {}), **metrics}, _USAGE),
            cost_usd=metrics.get("cost_usd"),
            started_at=unix_time(step.get("timestamp")),
        )
    for result in _results(step, requests):
        if result.role == "tool":
            transcript.result(result)
        else:
            transcript.say(result, is_turn=False)
    transcript.no_more_results()


def _results(step: JsonObject, requests: list[ToolRequest]) -> Iterator[Message]:
    """List a step's results. Those with no id answer the last calls, as one screen does."""
    given = (step.get("observation") or {}).get("results") or ()
    results = [one for one in given if one.get("content") is not None]
    named = {one.get("source_call_id") for one in results}
    unnamed = sum(not one.get("source_call_id") for one in results)
    free = iter([request.id for request in requests if request.id not in named][-unnamed:])
    for result in results:
        id = result.get("source_call_id") or next(free, None)
        yield message_of("tool" if id else "user", result["content"], id)
