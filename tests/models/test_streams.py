"""What fuzzing the readers of streams has shown, and a few of its cases."""

import itertools
import json
import random

import pytest

from evals.core.events import Cause
from evals.models.wire import WIRES
from evals.models.wire.format import read_event, take_events, write_event
from tests.fuzz.__main__ import PARTS
from tests.fuzz.streams import through_gateway


def chunk(delta, reason=None, index=0, **fields):
    return {"choices": [{"index": index, "delta": delta, "finish_reason": reason}], **fields}


def stream_of(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


@pytest.mark.parametrize("part", PARTS)
def test_the_fuzzers_properties_hold_on_a_few_cases(part):
    untimed = [check for check in PARTS[part] if check.__name__ != "time_is_linear"]
    for check, seed in itertools.product(untimed, range(20)):
        check(random.Random(seed))


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("ending", [b"\n\n", b"\r\n\r\n", b"\r\r", b"\n\r\n", b"\r\n\n"])
def test_events_are_read_in_each_spelling_a_byte_at_a_time(start, ending):
    data, buffer = start + b'data: {"n": 1}' + ending + b'data:{"n": 2}' + ending, bytearray()
    events = [event for byte in data for event in take_events(buffer, bytes([byte]))]
    assert ([read_event(event) for event in events], buffer) == ([{"n": 1}, {"n": 2}], b"")


@pytest.mark.parametrize(
    "events",
    [
        [chunk({"content": "The answer is 1"}, error=None)],
        [chunk({"content": "The answer is 1"}), chunk({"content": "12"}, "stop", index=1)],
    ],
)
def test_a_stream_that_merely_seems_ended_is_cut_off(events):
    assert through_gateway("chat", [stream_of(*events)])[0] is Cause.TRANSIENT


@pytest.mark.parametrize("index", [0, None])
def test_calls_that_share_an_index_are_told_apart_by_their_ids(index):
    parts = [("a", "{"), (None, "}"), ("b", '{"n"'), ("", ":"), ("b", "1}")]
    calls = ({"index": index, "id": id, "function": {"arguments": text}} for id, text in parts)
    data = stream_of(*(chunk({"tool_calls": [call]}) for call in calls), chunk({}, "tool_calls"))
    requests = through_gateway("chat", [data])[0].message.requests
    assert [(r.id, r.arguments) for r in requests] == [("a", {}), ("b", {"n": 1})]


@pytest.mark.parametrize(
    "item",
    [
        {"type": "message"},
        {"type": "message", "content": [{"text": "5"}]},
        {"type": "function_call", "name": "ping"},
        {"role": "assistant", "content": []},
    ],
)
def test_a_response_that_lacks_a_field_can_be_streamed_again(item):
    events = [read_event(event) for event in WIRES["responses"].stream({"output": [item]}, {})]
    assert WIRES["responses"].assemble(events)["output"] == [item]


@pytest.mark.parametrize("kind", ["a\n\nb", "\ud800", None])
def test_an_odd_type_stays_inside_its_event(kind):
    [event] = take_events(bytearray(), write_event({"type": kind}))
    assert read_event(event) == {"type": kind}


def test_a_long_event_in_small_chunks_is_read_in_good_time():
    """Quadratic work would pass the suite's time limit."""
    buffer = bytearray()
    assert not any(take_events(buffer, b"x" * 400) for _ in range(50_000))
    assert [len(event) for event in take_events(buffer, b"\n\n")] == [20_000_002]
