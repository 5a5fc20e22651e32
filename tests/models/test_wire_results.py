"""Replacing the text of tools' results in a request."""

import copy

import pytest

from evals.models.wire import WIRES

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}
CACHED = {"cache_control": {"type": "ephemeral"}}
OUTCOME = {"outcome": {"type": "exit", "exit_code": 0}}


def chat(first, second):
    call = {"id": "same", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    messages = [{"role": "system", "content": "Be brief."}]
    for content in (first, [{"type": "text", "text": second}]):
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": "same", "content": content})
    return {"messages": messages}


def messages(first, second):
    uses = [{"type": "tool_use", "id": id, "name": "f", "input": {}} for id in "ab"]
    parts = [{"type": "text", "text": second, **CACHED}, IMAGE]
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": first, **CACHED},
        {"type": "tool_result", "tool_use_id": "b", "content": parts},
        {"type": "text", "text": "Go on."},
    ]
    said = [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]
    return {"system": "Be brief.", "messages": said}


def responses(first, second):
    parts = [{"type": "input_text", "text": second}]
    items = [
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "b", "name": "g", "input": "x"},
        {"type": "function_call_output", "id": "out", "call_id": "a", "output": first},
        {"type": "custom_tool_call_output", "call_id": "b", "output": parts},
    ]
    return {"instructions": "Be brief.", "input": items}


def built_in(first, second):
    output = [{"stdout": second, "stderr": "", **OUTCOME}]
    items = [
        {"type": "apply_patch_call_output", "call_id": "a", "status": "completed", "output": first},
        {"type": "shell_call_output", "call_id": "b", "output": output},
    ]
    return {"input": items}


def gemini(first, second):
    calls = [{"functionCall": {"name": name, "args": {}}} for name in "fg"]
    results = [
        {"functionResponse": {"id": "mine", "name": "g", "response": {"output": first}}},
        {"function_response": {"name": "f", "response": {"result": second}}},
    ]
    contents = [{"role": "model", "parts": calls}, {"role": "user", "parts": results}]
    return {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": contents}


@pytest.mark.parametrize(
    ("name", "request_with"),
    [
        ("chat", chat),
        ("messages", messages),
        ("responses", responses),
        ("responses", built_in),
        ("gemini", gemini),
    ],
)
def test_only_the_chosen_result_changes(name, request_with):
    wire, body = WIRES[name], request_with("one", "two")
    before = copy.deepcopy(body)
    first, second = [at for at, one in enumerate(wire.read_history(body)) if one.role == "tool"]
    assert wire.with_results(body, {first: "new"}) == request_with("new", "two")
    assert wire.with_results(body, {second: "new"}) == request_with("one", "new")
    assert wire.with_results(body, {first: "1", second: "2"}) == request_with("1", "2")
    assert body == before
