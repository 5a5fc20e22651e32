"""Which of a reply's tool calls reach a user's own agent."""

import pytest

from tests.support.canned import run_canned
from tests.support.provider import call, say
from tests.support.wire import Anthropic, OpenAI, Responses

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
ASKED = [{"role": "user", "content": "x"}]
FORMATS = {
    "chat/completions": (OpenAI(), {"model": "m", "stream": True, "messages": ASKED}),
    "responses": (Responses(), {"model": "m", "stream": True, "input": ASKED}),
    "messages": (Anthropic(), {"model": "m", "stream": True, "messages": ASKED}),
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
