"""Each format's traps, on small files, and the counts of the public ones."""

import json

import pytest

from evals.interop import atif, claude_code, codex, jaeger, langfuse, tau2_bench
from evals.interop.formats import read_traces
from tests.support.needs import public_data


def only(importer, *records):
    assert importer.recognises(records[0])
    [trial] = importer.read(records, {}).trials
    return trial


def calls(trial):
    return [(c.step, c.name, c.result, c.error) for c in trial.trace.tool_calls]


@pytest.mark.parametrize(
    ("file", "model_calls", "tool_calls"),
    [
        ("atif/terminus-2.json", 9, 23),
        ("atif/mini-swe-agent.json", 9, 9),
        ("atif/openhands.json", 2, 2),
        ("atif/continued/trajectory.json", 3, 0),
        ("atif/continued/trajectory.cont-1.json", 4, 0),
        ("claude-code/claude_session.jsonl", 6, 4),
        ("claude-code/agent_session.jsonl", 2, 1),
        ("claude-code/agent-atest01.jsonl", 2, 1),
        ("claude-code/compaction_session.jsonl", 2, 0),
        ("codex/codex_session.jsonl", 7, 5),
        ("codex/compacted.jsonl", 2, 0),
        ("langfuse/google-adk.json", 2, 1),
        ("langfuse/langgraph-python.json", 2, 1),
        ("langfuse/openai-agents.json", 2, 1),
        ("langfuse/vercel-ai.json", 2, 1),
        ("jaeger/helm.json", 2, 1),
        ("jaeger/helm_2.json", 1, 0),
        ("tau2-bench/airline-gemini-2.5-flash.json", 171, 79),
        ("tau2-bench/telecom-gpt-4.1-mini.json", 9, 4),
    ],
)
def test_public_files_are_detected_and_counted(file, model_calls, tool_calls):
    [(_, run)] = read_traces([public_data(file)], None, [], together=False)
    assert sum(len(trial.trace.model_calls) for trial in run.trials) == model_calls
    assert sum(len(trial.trace.tool_calls) for trial in run.trials) == tool_calls


def test_tau2_expects_the_agents_actions_alone_and_hides_the_users_calls():
    look = {"name": "look", "arguments": {"id": 1, "why": "x"}}
    actions = [look | {"compare_args": ["id"]}, {"name": "reboot", "requestor": "user"}]
    messages = [
        {"role": "assistant", "content": "Hello."},
        {"role": "user", "tool_calls": [{"id": "u", "name": "reboot"}]},
        {"role": "tool", "id": "u", "content": "done", "requestor": "user"},
        {"role": "user", "content": "Still broken."},
        {"role": "assistant", "tool_calls": [look | {"id": "a"}]},
        {"role": "tool", "id": "a", "content": "no such id", "error": True},
    ]
    criteria = {"actions": actions, "communicate_info": ["4"]}
    trial = only(
        tau2_bench,
        {
            "tasks": [{"id": "t", "evaluation_criteria": criteria}],
            "simulations": [{"task_id": "t", "messages": messages, "reward_info": None}],
        },
    )
    assert [(c.name, c.arguments) for c in trial.task.expected_calls] == [("look", {"id": 1})]
    assert trial.task.metadata == {"outputs": ["4"]}
    assert calls(trial) == [(1, "look", None, "no such id")]
    assert [score.passed for score in trial.scores] == [None]


def test_atif_counts_no_copied_step_and_gives_a_shared_result_to_the_last_call():
    typed = [{"tool_call_id": n, "function_name": n, "arguments": {}} for n in "ab"]
    steps = [
        {"source": "user", "message": [{"type": "text", "text": "Go."}]},
        {"source": "agent", "message": "Earlier.", "is_copied_context": True},
        {"source": "agent", "tool_calls": typed, "observation": {"results": [{"content": "$"}]}},
        {"source": "agent", "message": "ls", "observation": {"results": [{"content": "a.txt"}]}},
    ]
    agent = {
        "model_name": "m",
        "tool_definitions": [{"type": "function", "function": {"name": "a"}}],
    }
    trial = only(atif, {"agent": agent, "steps": steps})
    assert calls(trial) == [(1, "b", "$", None), (1, "a", None, None)]
    assert [(c.model, c.frame.tools[0].name) for c in trial.trace.model_calls] == [("m", "a")] * 2
    assert (trial.task.input, trial.task.turns) == ("Go.", [])


def line(kind, content, id=None, tokens=0, **more):
    message = {"content": content, "id": id, "usage": {"input_tokens": 1, "output_tokens": tokens}}
    return {"type": kind, "sessionId": "s", "message": message, **more}


def test_claude_codes_lines_are_one_reply_even_with_a_result_between():
    def use(id):
        return [{"type": "tool_use", "id": id, "name": id, "input": {}}]

    def result(id, **more):
        return [{"type": "tool_result", "tool_use_id": id, "content": "Error log", **more}]

    trial = only(
        claude_code,
        line("user", "<command-name>/clear</command-name>"),
        line("user", "Go."),
        line("assistant", use("a"), "m1", 1),
        line("user", result("a")),
        line("assistant", use("b"), "m1", 9),
        line("user", result("b", is_error=True)),
    )
    assert (trial.task.input, trial.trace.steps, trial.trace.output_tokens) == ("Go.", 1, 9)
    assert calls(trial) == [(1, "a", "Error log", None), (1, "b", None, "Error log")]
    assert trial.trace.stop_reason is None


def test_claude_codes_sub_agents_and_failed_requests_are_told_apart():
    lines = [
        line("user", "Go."),
        line("user", "Search.", isSidechain=True, uuid="1"),
        line("assistant", "Found.", "m", isSidechain=True, uuid="2", parentUuid="1"),
        line("assistant", "Overloaded", "e", isApiErrorMessage=True),
    ]
    trials = claude_code.read(lines, {}).trials
    assert [(t.task.id, t.trace.stop_reason) for t in trials] == [
        ("s", "error"),
        ("s/agent-1", "answered"),
    ]


@pytest.mark.parametrize("order", ["u c 1 o 1 a 2", "u c o 1 a 2 2", "u 1 c o 2 a"])
def test_codex_counts_each_call_once_wherever_its_tokens_stand(order):
    def tokens(total):
        info = {"total_token_usage": {"input_tokens": total, "output_tokens": total}}
        return {"type": "token_count", "info": info}

    payloads = {
        "u": {"type": "message", "role": "user", "content": [{"text": "Go."}]},
        "c": {"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": "+x"},
        "o": {"type": "custom_tool_call_output", "call_id": "c", "output": "ok"},
        "a": {"type": "message", "role": "assistant", "content": [{"text": "Done."}]},
        "1": tokens(10),
        "2": tokens(25),
    }
    lines = [
        {"type": "event_msg" if key.isdigit() else "response_item", "payload": payloads[key]}
        for key in order.split()
    ]
    trial = only(codex, *lines)
    assert [call.usage.input_tokens for call in trial.trace.model_calls] == [10, 15]
    assert calls(trial) == [(1, "patch", "ok", None)]
    assert trial.trace.tool_calls[0].arguments == {"input": "+x"}


def observed(id, kind, start, end, **more):
    times = {"startTime": f"2026-01-01T00:00:0{start}Z", "endTime": f"2026-01-01T00:00:0{end}Z"}
    return {"id": id, "type": kind, "name": id, **times, **more}


def test_langfuse_skips_a_wrapper_and_finds_a_tool_that_ran_while_the_reply_streamed():
    asks = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "look"}}]}
    inner = {"parentObservationId": "outer", "model": "m"}
    result = {"type": "tool", "content": "found", "tool_call_id": "c"}
    used = {"input": 5, "input_cached_tokens": 3, "output": 2, "total": 10}
    observations = [
        observed("last", "GENERATION", 5, 6, **inner),
        observed("look", "SPAN", 2, 3, input="{'q': 1}", output=json.dumps(result)),
        observed("outer", "GENERATION", 0, 7, output="1.50"),
        observed("first", "GENERATION", 1, 4, input="Go.", output=asks, usageDetails=used, **inner),
    ]
    trace = {"id": "t", "scores": [{"name": "toxic", "value": 1}]}
    trial = only(langfuse, {"trace": trace, "observations": observations})
    assert [call.usage.input_tokens for call in trial.trace.model_calls] == [8, None]
    assert (calls(trial), trial.trace.output) == ([(1, "look", "found", None)], "1.50")
    assert [(score.passed, score.value) for score in trial.scores] == [(None, 1.0)]


def test_a_sessions_traces_are_one_conversation_and_other_traces_stay_apart():
    def trace(id, start, session, said):
        request = {"contents": [{"role": "user", "parts": [{"text": said}]}]}
        tags = {
            "gen_ai.operation.name": "chat",
            "session.id": session,
            "gcp.vertex.agent.llm_request": json.dumps(request),
            "gcp.vertex.agent.llm_response": json.dumps({"content": {"parts": [{"text": id}]}}),
        }
        listed = [{"key": key, "value": value} for key, value in tags.items()]
        span = {"spanID": "01", "startTime": start, "duration": 1, "tags": listed}
        return {"traceID": id, "spans": [span]}

    traces = [trace("b", 9, "s", "More."), trace("c", 5, None, "Hi."), trace("a", 1, "s", "Go.")]
    trials = jaeger.read([{"data": traces}], {}).trials
    assert [(t.task.id, t.task.input, t.task.turns, t.trace.output) for t in trials] == [
        ("s", "Go.", ["More."], "b"),
        ("c", "Hi.", [], "c"),
    ]
