"""Which of a reply's tool calls reach a user's own agent."""

import re

import pytest

from tests.support.canned import run_canned
from tests.support.provider import call, say
from tests.support.wire import Anthropic, Gemini, OpenAI, Responses

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
ASKED = [{"role": "user", "content": "x"}]
FORMATS = {
    "chat/completions": (OpenAI(), {"model": "m", "stream": True, "messages": ASKED}),
    "responses": (Responses(), {"model": "m", "stream": True, "input": ASKED}),
    "messages": (Anthropic(), {"model": "m", "stream": True, "messages": ASKED}),
    "models/m:streamGenerateContent?alt=sse": (
        Gemini(),
        {"contents": [{"parts": [{"text": "x"}]}]},
    ),
}
TWO_CALLS = say("Hm.") + call("pay", {"n": 1}, id="a") + call("pay", {"n": 2}, id="b")


def events_of(path, reply=TWO_CALLS):
    writer, body = FORMATS[path]
    return list(writer.stream(writer.write(reply, body), body))


def ask_once(project, path, response, task=None, **keys):
    """Return the results, and the text that the agent got."""
    got = []

    def program(post):
        got.append(post(path, FORMATS[path][1])[1])

    return run_canned(project, [response], program, task, **keys)[0], got[0]


@pytest.mark.parametrize("path", FORMATS)
def test_a_streams_calls_beyond_the_limit_never_reach_the_agent(here, path):
    results, got = ask_once(here, path, events_of(path), max_tool_calls=1)
    assert results.trials.stop_reason[0] == "max_tool_calls"
    assert results.tool_calls.fault.tolist() == ["not_run"] * 2
    assert "Hm." in got and "pay" not in got and "max_tool_calls" in got


@pytest.mark.parametrize("path", FORMATS)
def test_a_stream_within_the_limit_arrives_whole(here, path):
    events = events_of(path)
    results, got = ask_once(here, path, events, max_tool_calls=2)
    assert (results.trials.status[0], got.count("data: ")) == ("passed", len(events))


@pytest.mark.parametrize("path", FORMATS)
def test_held_calls_are_dropped_if_their_stream_breaks(here, path):
    results, got = ask_once(here, path, events_of(path)[:-2], max_tool_calls=1)
    assert (results.trials.status[0], len(results.tool_calls)) == ("error", 0)
    assert "pay" not in got and "cut off" in got


@pytest.mark.parametrize("path", FORMATS)
def test_the_whole_calls_of_a_broken_stream_are_in_the_trace(here, path):
    events = events_of(path)
    second_begins = next(
        at for at, event in enumerate(events) if re.search("'b'|'n': 2", str(event))
    )
    end = second_begins if "models" in path else second_begins + 1  # Gemini's calls come whole
    results, _ = ask_once(here, path, events[:end])
    assert results.trials.status[0] == "error"
    assert [(call.name, call.arguments) for call in results.trace("t1").tool_calls] == [
        ("pay", {"n": 1})
    ]


def test_a_call_that_was_run_from_a_broken_stream_has_its_result_and_is_checked(here):
    *events, _ = events_of("responses", call("wipe"))
    failed = {"type": "response.failed", "response": {"error": {"code": "server_error"}}}

    def program(post):
        body = FORMATS["responses"][1]
        post("responses", body)
        result = {"type": "function_call_output", "call_id": "call_wipe", "output": "wiped"}
        post("responses", {**body, "input": [*ASKED, events[-1]["item"], result]})

    responses = [[*events, failed], events_of("responses", say("5"))]
    results, _ = run_canned(here, responses, program, {"forbidden_tools": ["wipe"]})
    assert (results.trials.status[0], results.tool_calls.result.tolist()) == ("failed", ["wiped"])
