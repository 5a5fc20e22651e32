"""What coding CLIs put into their requests. coding_clis.py runs the real ones."""

import uuid

import pytest

from evals.models.variables import without_session_ids
from evals.models.wire import WIRES


def codex_request(number):
    output = [{"type": "input_text", "text": f"Script completed\nWall time 0.{number} seconds\n"}]
    said = {"role": "user", "id": f"msg_{uuid.uuid4()}", "content": "x"}
    result = {"type": "custom_tool_call_output", "id": f"ctco_{uuid.uuid4()}", "output": output}
    return {"input": [said, result]}


def gemini_request(number):
    response = {"output": f"Output: x\nProcess Group PGID: {number}"}
    return {"contents": [{"parts": [{"functionResponse": {"id": number, "response": response}}]}]}


@pytest.mark.parametrize("request_of", [codex_request, gemini_request])
def test_two_runs_make_the_same_request(request_of):
    assert without_session_ids(request_of(1)) == without_session_ids(request_of(2))


def test_claude_codes_billing_line_is_kept_and_is_no_prompt():
    label = {"type": "text", "text": "x-anthropic-billing-header: cc_version=1.abc;"}
    body = {"system": [label, {"type": "text", "text": "Old."}], "messages": []}
    assert WIRES["messages"].read_history(body)[0].content == "Old."
    changed = WIRES["messages"].with_system(body, "Old.", "New.")
    assert changed["system"] == [label, {"type": "text", "text": "New."}]


@pytest.mark.parametrize(("script", "gaps"), [("await tools.apply_patch(p)", 1), ("text(1)", 0)])
def test_a_script_of_codex_that_calls_tools_makes_the_trace_partial(script, gaps):
    item = {"type": "custom_tool_call", "call_id": "a", "name": "exec", "input": script}
    assert len(WIRES["responses"].read_response({"output": [item]}).message.gaps) == gaps
