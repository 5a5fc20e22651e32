"""Which of a captured program's requests make one trial."""

import pytest

from evals.core.messages import Message, ToolRequest
from evals.interop.conversations import Sorter

QUESTION, OTHER = "Where is parcel 41?", "Where is parcel 412?"
DRAFT = "It has left the depot, and comes today."
SHOTS = ("Classify.", "I love it", "positive")
CALL = Message("assistant", requests=(ToolRequest.read("c", "track", {}),))
RESULT = Message("tool", "left", call_id="c")
FAILS = None

# Each request is its system prompt, its turns, and last its reply.
PROGRAMS = {
    "few-shot": ([(*SHOTS, f"review {n}", "positive") for n in range(3)], [0, 1, 2]),
    "an example is asked": ([(*SHOTS, text, "positive") for text in SHOTS[1:2] * 3], [0, 1, 2]),
    "branches": (
        [SHOTS, (*SHOTS, "a", "positive"), (*SHOTS, "b", "positive"), (*SHOTS, "c", "no")],
        [0, 0, 1, 2],
    ),
    "repeats": ([("Answer.", QUESTION, DRAFT)] * 2, [0, 1]),
    "a document each": ([(f"Text: {text}", "Sum it up.", "ok") for text in "ab"], [0, 1]),
    "a team, twice": ([("Route.", "Hi", "desk"), ("Answer.", "Hi", DRAFT)] * 2, [0, 0, 1, 1]),
    "a team in stages": (
        [
            *(("Route.", question, "desk") for question in (QUESTION, OTHER)),
            *(("Answer.", f"Be brief. {question}", "ok") for question in (QUESTION, OTHER)),
        ],
        [0, 1, 0, 1],
    ),
    "a chain": ([("Draft.", QUESTION, DRAFT), ("Translate.", f"Text: {DRAFT}", "ok")], [0, 0]),
    "turns with equal replies": (
        [("S", "a", "ok"), ("S", "b", "ok"), ("S", "a", "ok", "more", "ok")],
        [0, 1, 0],
    ),
    "a cut history": ([("S", "a", CALL), ("S", CALL, RESULT, "ok")], [0, 0]),
    "a question without its context": (
        [("S", f"Context.\n{QUESTION}", "ok"), ("S", QUESTION, "ok", "Thanks", "bye")],
        [0, 0],
    ),
    "a rewritten reply": ([("S", "a", "x = 1"), ("S", "a", "x = 1\n#", "Done.", "ok")], [0, 0]),
    "a result sent twice": ([("S", "a", CALL), *[("S", "a", CALL, RESULT, "ok")] * 2], [0, 0, 0]),
    "a retry": ([("S", "a", FAILS), ("S", "a", "ok")], [0, 0]),
    "a later retry": (
        [("S", "a", "ok"), ("S", "a", "ok", "b", FAILS), ("S", "a", "ok", "b", "ok")],
        [0, 0, 0],
    ),
}


@pytest.mark.parametrize(("requests", "expected"), PROGRAMS.values(), ids=PROGRAMS)
def test_independent_requests_stay_apart_and_a_run_stays_together(requests, expected):
    sorter, found = Sorter(), []
    for system, *turns, reply in requests:
        messages = [Message("system", system)]
        for position, turn in enumerate(turns):
            role = "assistant" if position % 2 else "user"
            messages.append(Message(role, turn) if isinstance(turn, str) else turn)
        exchange = sorter.place(messages)
        sorter.answer(exchange, Message("assistant", reply) if isinstance(reply, str) else reply)
        found.append(exchange.conversation)
    assert found == expected
