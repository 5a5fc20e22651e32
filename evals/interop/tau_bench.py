"""tau-bench's trajectories, with their rewards and expected calls."""

from collections.abc import Mapping, Sequence
from typing import Any

from evals.core.chat_format import read_chat_message
from evals.core.results import Score
from evals.core.task import Task
from evals.core.trace import StopReason
from evals.interop.imported import NOT_RECORDED, ImportedRun, ImportedTrial
from evals.traces.transcript import trace_of_messages

_FULL_REWARD = 1 - 1e-6


def recognises(record: Any) -> bool:
    return isinstance(record, dict) and {"task_id", "traj", "info"} <= record.keys()


def read(records: Sequence[Any], dataset: Mapping[str, Task]) -> ImportedRun:
    # A trial that crashed has no task in its record, so the task comes from any trial that has.
    with_tasks_last = sorted(records, key=lambda record: "task" in record["info"])
    tasks = {str(record["task_id"]): _task(record) for record in with_tasks_last}
    trials = [_trial(record, tasks[str(record["task_id"])]) for record in records]
    prompts = (one.content for one in trials[0].trace.messages if one.role == "system")
    return ImportedRun(trials, agent={"prompt": next(prompts, "")})


def reward_score(reward: float, benchmark: str) -> Score:
    reason = f"{benchmark}'s reward is {reward:g}"
    return Score(reward >= _FULL_REWARD, reason, float(reward), "reward")


def _task(record: Any) -> Task:
    id, given = str(record["task_id"]), record["info"].get("task")
    if given is None:
        return Task(id=id, input=NOT_RECORDED)
    calls = [{"name": action["name"], "arguments": action["kwargs"]} for action in given["actions"]]
    metadata = {"outputs": given["outputs"]} if given.get("outputs") else {}
    return Task.model_validate(
        {"id": id, "input": given["instruction"], "expected_calls": calls, "metadata": metadata}
    )


def _trial(record: Any, task: Task) -> ImportedTrial:
    info, reward = record["info"], record.get("reward")
    stop_reason = StopReason.ANSWERED
    if "error" in info:
        stop_reason = StopReason.ERROR
    elif info.get("reward_info", {}) is None:  # the benchmark cut the conversation off
        stop_reason = StopReason.MAX_STEPS
    trace = trace_of_messages(map(read_chat_message, record["traj"]), stop_reason=stop_reason)
    scores = [] if reward is None else [reward_score(reward, "tau-bench")]
    return ImportedTrial(task, int(record.get("trial", 0)) + 1, trace, scores)
