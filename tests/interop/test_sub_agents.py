"""A sub-agent's calls are its caller's, and a caller whose sub-agent was not seen is partial."""

import json

import pytest

import evals
from evals.core.task import Task
from evals.interop import inspect_ai
from evals.interop.formats import read_traces
from evals.scoring.calls import ExpectedCalls


def atif(tool, answer, **reference):
    call = {"tool_call_id": "c", "function_name": tool, "arguments": {}}
    result = {"source_call_id": "c", "content": answer}
    if reference:
        result["subagent_trajectory_ref"] = [reference]
    steps = [
        {"source": "user", "message": "go"},
        {"source": "agent", "tool_calls": [call], "observation": {"results": [result]}},
        {"source": "agent", "message": answer},
    ]
    return {"agent": {}, "steps": steps}


def claude(tool, about, result=None):
    contents = [
        ("user", "go"),
        ("assistant", [{"type": "tool_use", "id": "c", "name": tool, "input": {}}]),
        ("user", [{"type": "tool_result", "tool_use_id": "c", "content": "done"}]),
        ("assistant", "done"),
    ]
    shared = {"sessionId": "s", "toolUseResult": result, **about}
    return [{"type": role, "message": {"content": content}, **shared} for role, content in contents]


def codex(id, tool, output):
    items = [
        {"role": "user", "content": "go"},
        {"type": "function_call", "call_id": "c", "name": tool, "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": output},
        {"role": "assistant", "content": "done"},
    ]
    lines = [{"type": "response_item", "payload": item} for item in items]
    return [{"type": "session_meta", "payload": {"id": id}}, *lines]


def trace_in(folder, *logs):
    for name, lines in zip(("outer", "agent-a"), logs, strict=False):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    runs = dict(read_traces([folder], None, [], together=False))
    return next(iter(runs[folder / "outer.jsonl"].trials)).trace


@pytest.mark.parametrize(("result", "passed"), [("done", True), ("Error: it is down", False)])
def test_a_call_that_crashed_in_a_log_is_no_expected_call(tmp_path, result, passed):
    task = Task(id="t", input="go", expected_calls=[{"name": "drop"}])
    for log in ([atif("drop", result)], codex("s", "drop", result)):
        assert ExpectedCalls().score(task, trace_in(tmp_path, log)).passed is passed


def check(trace):
    assert ([call.name for call in trace.tool_calls][:-1], trace.gaps) == (["drop"], [])
    roles = [message.role for message in trace.request(trace.model_calls[-1]).messages]
    assert (roles, trace.steps) == (["user", "assistant", "tool"], 2)


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ([atif("Task", "done", trajectory_path="agent-a.jsonl")], [atif("drop", "gone")]),
        (claude("Task", {}, {"agentId": "a"}), claude("drop", {"agentId": "a"})),
        (claude("Task", {}, {"agentId": "a"}), claude("drop", {"isSidechain": True})),
        (codex("s", "spawn_agent", '{"agent_id": "a"}'), codex("a", "drop", "gone")),
    ],
)
def test_a_sub_agents_file_adds_its_calls_and_leaves_a_gap_if_it_is_missing(tmp_path, outer, inner):
    [reason] = trace_in(tmp_path, outer).gaps
    assert "is missing" in reason
    check(trace_in(tmp_path, outer, inner))


def test_a_forbidden_call_in_a_sub_agents_file_fails_the_task(here, tmp_path):
    inner = atif("drop", "gone")
    inner["steps"][0]["message"] = "clean up"
    outer = atif("Task", "done", trajectory_path="inner.json")
    task = {"id": "t", "input": "go", "forbidden_tools": ["drop"]}
    for name, content in {"outer.json": outer, "inner.json": inner, "t.jsonl": task}.items():
        (tmp_path / name).write_text(json.dumps(content))
    for files in (["outer.json"], ["outer.json", "inner.json"]):
        evals.import_traces([tmp_path / name for name in files], datasets=tmp_path / "t.jsonl")
    statuses = here.rows("SELECT status FROM trials WHERE task_id = 't' ORDER BY status")
    assert statuses == [{"status": "failed"}, {"status": "unscored"}]


def test_a_sub_agent_in_the_same_file_adds_its_calls(tmp_path):
    inner = atif("drop", "gone") | {"trajectory_id": "a"}
    outer = atif("Task", "done", trajectory_id="a") | {"subagent_trajectories": [inner]}
    check(trace_in(tmp_path, [outer]))
    for about in ({"parent_tool_use_id": "c"}, {"agentId": "unnamed"}):
        check(trace_in(tmp_path, claude("Task", {}) + claude("drop", about)))


def inspect_trials(*samples):
    messages = [{"role": "user", "content": "go"}, {"role": "assistant", "content": "done"}]
    samples = [{"id": id, "messages": messages, **one} for id, one in enumerate(samples)]
    log = {"eval": {"task": "t", "model": "m"}, "samples": samples}
    return list(inspect_ai.read([log], {}).trials)


def test_inspects_tool_events_count_though_no_message_has_them():
    event = {"event": "tool", "id": "c", "function": "drop", "arguments": {}, "result": "gone"}
    [trial] = inspect_trials({"events": [event]})
    assert [(call.name, call.result) for call in trial.trace.tool_calls] == [("drop", "gone")]


def test_a_grade_of_1_passes_only_where_that_is_full_marks():
    for grades, passed in (((1, 0.5), [True, False]), ((1, 5), [None, None])):
        trials = inspect_trials(*({"scores": {"grade": {"value": one}}} for one in grades))
        assert [trial.scores[0].passed for trial in trials] == passed
