"""The types of parts, blocks and items that we know, as providers' SDKs and libraries name them.

A type that is on no list here, and has no ending of a call or a result, makes a gap in the trace.
"""

from collections.abc import Mapping
from typing import Any

from evals.traces.values import snake_case

TEXTS = {
    *("text", "input_text", "output_text", "refusal"),
    *("summary_text", "reasoning_text", "text-plain"),
}
THOUGHTS = {"reasoning", "thinking"}
MEDIA = {
    *("image", "image_url", "input_image", "output_image", "computer_screenshot"),
    *("audio", "audio_url", "input_audio", "output_audio", "video", "video_url", "input_video"),
    *("document", "document_url", "file", "input_file", "container_upload", "search_result"),
    *("blob", "uri", "binary", "media", "inline_data", "file_data", "tool_reference"),
    *("image-url", "audio-url", "video-url", "document-url"),
}
MARKS = {
    # Reasoning and summaries that only the provider can read.
    *("redacted_thinking", "redacted-reasoning", "encrypted_content", "thought_signature"),
    *("compaction", "compaction_summary", "compaction_trigger", "context_compaction"),
    # Changes to the request's settings or its tools.
    *("additional_tools", "configuration_update", "tool_addition", "tool_removal", "fallback"),
    *("mcp_list_tools", "mcp_tool_listing", "reasoning_deadline", "current_time_reminder"),
    # Sources, and the bookkeeping of clients.
    *("citation", "reference", "source", "source-url", "source-document", "cache_point"),
    *("item_reference", "ghost_snapshot", "step-start", "agent_message"),
}
"""What is neither said nor done."""
CALLS = {
    *("tool_call", "tool-call", "tool_use", "function_call"),
    *("mcp_approval_request", "program", "executable_code"),
}
RESULTS = {
    *("tool_call_response", "tool-result", "tool-error", "tool_result", "function_call_output"),
    *("function_response", "tool_response", "code_execution_result", "mcp_approval_response"),
    *("program_output", "tool_search_output"),
}
GAP = "evals.gap"
"""In our own export, a part that says what a reply held that could not be read."""

_ABOUT_A_PART = {
    *("thought", "thought_signature", "cache_control", "media_resolution", "media_processing"),
    "audio_transcription",
}


def is_call(kind: str) -> bool:
    return kind in CALLS or kind.endswith(("_call", "_tool_use"))


def is_result(kind: str) -> bool:
    return kind in RESULTS or kind.endswith(("_call_output", "_tool_result", "_call_response"))


def is_part(value: Any) -> bool:
    """Tell a part of a message from other JSON, such as an answer."""
    match value:
        case {"type": str(kind)} if kind in TEXTS:
            return not value.keys().isdisjoint(("text", "content", "refusal"))
        case {"type": "image" | "image_url" | "input_image" | "document" | "redacted_thinking"}:
            return True
        case {"type": str(kind)}:
            is_action = kind in CALLS or kind in RESULTS or "tool_" in kind
            return kind in THOUGHTS or (is_action and kind != "program")
        case {**keys} if len(keys) == 1:
            [key] = map(snake_case, keys)
            return key in ("text", "reasoning_content") or key in CALLS or key in RESULTS
    return False


def typed(part: Any) -> Mapping[str, Any]:
    """Give a part a `type`. Bedrock and Gemini have none, and put the part under its type's key."""
    if not isinstance(part, Mapping):
        return {"type": "text", "text": part}
    if part.get("type"):
        return part
    for key, inner in part.items():
        kind = snake_case(key)
        is_about = kind in _ABOUT_A_PART or kind.endswith("_metadata")
        if is_about or not isinstance(inner, Mapping):
            continue
        if kind == "reasoning_content":
            return {**inner.get("reasoningText", inner), "type": "reasoning"}
        if kind in MEDIA:
            return {**part, "type": kind}
        if kind in ("json", "content"):
            return {"type": "text", "text": inner}
        if is_call(kind) or is_result(kind) or part.get("text") is None:
            return {**inner, "type": kind}
    if "image_url" in part:
        return {**part, "type": "image_url"}
    return {**part, "type": "reasoning" if part.get("thought") else "text"}
