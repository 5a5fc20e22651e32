"""The formats in which users' own agents talk to models. A format is a module and a line here."""

from evals.models.wire import chat, gemini, messages, responses
from evals.models.wire.format import Wire

WIRES: dict[str, Wire] = {
    "chat": chat.WIRE,
    "responses": responses.WIRE,
    "messages": messages.WIRE,
    "gemini": gemini.WIRE,
    "responses/compact": responses.COMPACTION,
}
MAKERS = {wire.maker.name: wire.maker for wire in WIRES.values()}
