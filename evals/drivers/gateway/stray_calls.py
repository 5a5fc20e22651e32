"""Tool calls that reached the agent though their model call failed. It may have run them."""

import contextlib
from collections.abc import Sequence

from evals.core.events import ModelCall, gap
from evals.core.messages import ToolRequest
from evals.drivers.supervisor import Supervisor
from evals.models.forwarding import outlet
from evals.models.wire import WIRES
from evals.models.wire.format import BAD_SHAPE, Wire, read_event, take_events
from evals.util import jsontext


async def add_stray_calls(supervisor: Supervisor, failed: ModelCall) -> None:
    """Have the trace wait for the results of the calls that went out, as before a stream broke."""
    out = outlet.get()
    if out is None:
        return
    try:
        requests = _calls_in(WIRES[failed.frame.protocol], out.despite_failure())
    except BAD_SHAPE:
        reason = "A reply that could not be read reached the agent."
        await supervisor.trial.journal.add(gap(failed.step, reason))
    else:
        supervisor.history.expect(failed.step, requests)


def _calls_in(wire: Wire, data: bytes) -> Sequence[ToolRequest]:
    if not data.lstrip().startswith(b"{"):
        events = take_events(bytearray(), data + b"\n\n")
        return wire.finished_calls([read_event(event) for event in events])
    with contextlib.suppress(*BAD_SHAPE):  # most are errors, or were cut off
        message = wire.read_response(jsontext.parse_unchanged(data)).message
        if message:
            return message.requests
    return ()
