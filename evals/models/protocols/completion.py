"""The `completion` protocol, for base models: the whole conversation is one text with role tags."""

import re
from collections.abc import Sequence
from dataclasses import replace

from evals.core.messages import Message
from evals.core.request import Request, ToolSchema
from evals.models.protocols import text
from evals.models.protocols.call_forms import CLOSE
from evals.util.jsontext import JsonObject

instructions = text.instructions

# OpenAI takes four at most. They keep the model from writing the user's turn or a tool's result.
STOPS = ["</assistant>", "<user>", CLOSE, "<tool_call_result>"]
# Completions endpoints stop after 16 tokens unless told otherwise.
DEFAULT_MAX_TOKENS = 512

_ROLE_TAG = re.compile(r"<(?=\s*+/?\s*+(?:system|user|assistant)\s*>)", re.I)
_END_OF_TURN = re.compile(r"</?(?:system|user|assistant)>|<tool_call_result>")


def encode(request: Request) -> JsonObject:
    messages = [replace(m, images=()) if m.role != "tool" else m for m in request.messages]
    chat = text.encode(Request(replace(request.frame, vision=False), messages))
    turns = [
        f"<{m['role']}>\n{_ROLE_TAG.sub('&lt;', m['content'])}\n</{m['role']}>\n"
        for m in chat["messages"]
    ]
    prompt = "".join(turns) + "<assistant>\n"
    defaults = {"max_tokens": DEFAULT_MAX_TOKENS, "stop": STOPS}
    return {"prompt": prompt, **defaults, **request.frame.params}


def decode(reply: Message, tools: Sequence[ToolSchema]) -> Message:
    """Read the reply up to the end of its turn, as a server may ignore stop sequences."""
    turn = _END_OF_TURN.split(reply.content)[0].strip()
    return text.decode(replace(reply, content=turn), tools)
