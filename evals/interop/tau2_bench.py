"""tau2-bench's results, with their rewards and what was expected of the agent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evals.core.chat_format import read_chat_message
from evals.core.messages import Message
from evals.core.request import ToolSchema
from evals.core.results import Score
from evals.core.task import Task
from evals.core.trace import StopReason
from evals.interop.imported import NOT_RECORDED, ImportedRun, ImportedTrial
from evals.interop.tau_bench import reward_score
from evals.traces.builder import UNKNOWN_MODEL
from evals.traces.messages.chat import message_of
from evals.traces.transcript import Transcript
from evals.traces.usage import CHAT, read_usage
from evals.util.jsontext import JsonObject

_STOP_REASONS = {
    "max_steps": StopReason.MAX_STEPS,
    "timeout": StopReason.TIMEOUT,
    "context_window_exceeded": StopReason.CONTEXT_OVERFLOW,
    "too_many_errors": StopReason.CRASHED,
    "agent_error": StopReason.CRASHED,
    "user_error": StopReason.ERROR,
    "infrastructure_error": StopReason.ERROR,
    "unexpected_error": StopReason.ERROR,
}


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("simulations"), list)


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    model, environment = _setting(records[0])
    return ImportedRun(
        (trial for record in records for trial in _trials(record)),
        model=model,
        agent={"prompt": environment.get("policy") or ""},
        dataset=environment.get("domain_name"),
    )


def _setting(record: JsonObject) -> tuple[str, JsonObject]:
    """Return the agent's model and its environment."""
    info = record.get("info") or {}
    model = (info.get("agent_info") or {}).get("llm") or UNKNOWN_MODEL
    return model, info.get("environment_info") or {}


def _trials(record: JsonObject) -> Iterator[ImportedTrial]:
    model, environment = _setting(record)
    tasks = {str(task["id"]): _task(task) for task in record.get("tasks") or ()}
    tools = tuple(
        ToolSchema(name, tool.get("doc") or "", tool.get("params") or {})
        for name, tool in (environment.get("tool_defs") or {}).items()
    )
    repeats: dict[str, int] = {}
    for simulation in record["simulations"]:
        id, number = str(simulation["task_id"]), simulation.get("trial")
        repeats[id] = repeats.get(id, 0) + 1 if number is None else int(number) + 1
        transcript = Transcript(tools)
        policy = simulation.get("policy") or environment.get("policy")
        if policy:
            transcript.say(Message("system", policy))
        for position, entry in enumerate(simulation.get("messages") or ()):
            for message in entry.get("tool_messages") or [entry]:
                _add(transcript, message, model, is_first=position == 0)
        ending = str(simulation.get("termination_reason"))
        trace = transcript.trace(_STOP_REASONS.get(ending, StopReason.ANSWERED))
        if trace.stop_reason is StopReason.ERROR:
            trace = replace(trace, error=f"tau2-bench ended the simulation with {ending}.")
        task = tasks.get(id) or Task(id=id, input=NOT_RECORDED)
        yield ImportedTrial(task, repeats[id], trace, [_score(simulation)])


def _add(transcript: Transcript, data: JsonObject, model: str, is_first: bool) -> None:
    """Add a message, but not the user's own tool calls and results, which the agent never sees."""
    role, used, calls = data["role"], data.get("usage") or {}, data.get("tool_calls")
    if data.get("requestor") == "user" or (role == "user" and calls):
        return
    if role == "tool":
        transcript.result(message_of(role, data.get("content"), data.get("id")), data.get("error"))
    elif role != "assistant" or (is_first and not used and not calls):  # the fixed greeting
        transcript.say(read_chat_message(data))
    else:
        usage = read_usage(used, CHAT)
        cost = data.get("cost") or None  # it writes 0 for a model that has no price
        transcript.reply(read_chat_message(data), model, usage, cost_usd=cost)


def _score(simulation: JsonObject) -> Score:
    reward = (simulation.get("reward_info") or {}).get("reward")
    if reward is None:
        return Score(None, "tau2-bench gave no reward", name="reward")
    return reward_score(reward, "tau2-bench")


def _task(given: JsonObject) -> Task:
    criteria = given.get("evaluation_criteria") or {}
    calls = [_call(one) for one in criteria.get("actions") or () if one.get("requestor") != "user"]
    # An empty list says that nothing may be changed, which only these rewards ask.
    expects_calls = calls or {"DB", "ACTION"} & {*(criteria.get("reward_basis") or ["DB"])}
    metadata = {
        "outputs": criteria.get("communicate_info"),
        "assertions": criteria.get("nl_assertions"),
    }
    return Task.model_validate(
        {
            "id": str(given["id"]),
            "input": _scenario(given) or given.get("ticket") or NOT_RECORDED,
            "expected_calls": calls if criteria and expects_calls else None,
            "metadata": {key: value for key, value in metadata.items() if value},
        }
    )


def _call(action: JsonObject) -> JsonObject:
    arguments, compared = action.get("arguments") or {}, action.get("compare_args")
    kept = {key: value for key, value in arguments.items() if compared is None or key in compared}
    return {"name": action["name"], "arguments": kept}


def _scenario(task: JsonObject) -> str:
    """Return what the simulated user was told."""
    told = (task.get("user_scenario") or {}).get("instructions") or ""
    if isinstance(told, dict):
        parts = ("reason_for_call", "known_info", "unknown_info", "task_instructions")
        told = "\n\n".join(told[part] for part in parts if told.get(part))
    return str(told).strip()
