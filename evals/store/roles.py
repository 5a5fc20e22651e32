"""What a run's model calls began with, from which their roles are named."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from evals.core.events import AGENT
from evals.core.messages import Message
from evals.core.results import Run
from evals.store.codec import read_message
from evals.store.reader import Reader

# The positions of an attempt that was set aside begin at a multiple of 2**24.
_OPENINGS = """
SELECT t.id, task_id, repeat, role, frame, coalesce(m.message, s.body), json_group_array(c.position)
FROM _trials t JOIN _model_calls c ON c.trial = t.id
LEFT JOIN _messages m ON m.trial = t.id
    AND m.position = (c.position >> 24 << 24) + json_extract(context, '$[0][0]')
LEFT JOIN _shared s ON s.id = m.shared
WHERE run_id = ? AND c.purpose = ? GROUP BY t.id, role, frame, m.position"""


@dataclass(frozen=True, slots=True)
class AlikeCalls:
    """Calls of one trial that have the same first message and tools."""

    trial: int
    task_id: str
    repeat: int
    role: str | None
    first_message: Message
    tools: tuple[str, ...]
    positions: list[int]


def calls_by_opening(reader: Reader, run: Run) -> Iterator[AlikeCalls]:
    for *place, frame, message, positions in reader.query(_OPENINGS, run.id, AGENT):
        trial, task_id, repeat, role = place
        tools = tuple(sorted(tool.name for tool in reader.frame(frame).tools))
        first = read_message(message) if message else Message("system")
        yield AlikeCalls(trial, task_id, repeat, role, first, tools, json.loads(positions))
