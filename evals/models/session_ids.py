"""The ids that a client makes up for each session. They change no reply."""

import re
from typing import Any

from evals.util import jsontext
from evals.util.jsontext import JsonObject

_LABELS = (
    "metadata",
    "client_metadata",
    "user",
    "user_id",
    "prompt_cache_key",
    "safety_identifier",
    "session_id",
    "litellm_session_id",
    "litellm_trace_id",
)
_MESSAGE_LABELS = ("internal_chat_message_metadata_passthrough",)  # Codex's id of the turn
HISTORIES = ("messages", "input")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Codex puts these before a command's output.
_RUN_DETAILS = re.compile(r"^(?:Chunk ID: \w+|Wall time: [\d.]+ seconds)\n", re.MULTILINE)


def session_ids_in(body: JsonObject) -> dict[str, str]:
    """Find the ids in a request's labels, each under a name that is the same in every session."""
    found = {}
    for label in _LABELS:
        value = body.get(label)
        if isinstance(value, str):
            found[f"{label} of the request"] = value
        for number, uuid in enumerate(_UUID.findall(jsontext.canonical(value)), 1):
            found[f"{label} of the request, id {number}"] = uuid
    return found


def without_session_ids(body: JsonObject) -> JsonObject:
    plain = {key: value for key, value in body.items() if key not in _LABELS}
    for key in HISTORIES:
        if isinstance(plain.get(key), list):
            plain[key] = [_plain_item(item) for item in plain[key]]
    return plain


def without_run_details(result: str) -> str:
    """Remove the lines in which a client says how long a tool took, and under which id."""
    return _RUN_DETAILS.sub("", result)


def _plain_item(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    plain = {key: value for key, value in item.items() if key not in _MESSAGE_LABELS}
    if isinstance(plain.get("output"), str):
        plain["output"] = without_run_details(plain["output"])
    return plain
