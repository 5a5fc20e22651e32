"""Telling from a tool's result that the call failed, where nothing else says so."""

import re

from evals.core.trace import BadSetup
from evals.util import patterns

_OUR_PREFIX = re.compile(r"Error:\s*")
_OPENINGS = (
    r"Error(?: \d{3})?:",  # LangGraph, AutoGen, smolagents; and a result marked `is_error`
    r"Error (?:executing|invoking|calling|running|while) ",  # LangChain, smolagents, MCP servers
    r"An error occurred while (?:running the tool|parsing tool arguments)",  # OpenAI Agents SDK
    r"Tool execution was not approved\.",
    r"Tool '[^']+' (?:timed out|failed) after \d",  # the Agents SDK, and LangChain's retries
    r"Tool (?:execution|input validation) error$",  # LangChain
    r"\S+ is not a valid tool, try one of",
    r"MCP error -?\d+:|Input validation error: |Unknown tool(?: name)?: ",  # MCP, pydantic-ai
    r'\{\s*"error":\s*"(?:[^"\\]|\\.)++"\s*\}$',  # Gemini's convention
    r"<tool_use_error>",  # Claude Code
    r"I encountered an error while trying to use the tool",  # CrewAI
)
_OPENING = re.compile("|".join(_OPENINGS))
_ENDING = "\n\nFix the errors and try again."  # pydantic-ai
_MCP_RESULT = re.compile(r'\{\s*(?:"(?:_?meta|content)":.*)?"isError":\s*true', re.DOTALL)


def reads_as_failure(result: str, pattern: str | None = None) -> bool:
    """Look for the usual frameworks' wordings of an exception, and for the agent's own."""
    text = result.strip()
    if _OPENING.match(text) or text.endswith(_ENDING) or _MCP_RESULT.match(text):
        return True
    try:
        return bool(pattern and patterns.search(pattern, text))
    except TimeoutError as error:
        raise BadSetup(f'In "tool_error_pattern", {error}.') from None


def as_error(result: str) -> str:
    """Remove the prefix that `ToolCall.message` puts back."""
    prefix = _OUR_PREFIX.match(result)
    return result[prefix.end() :] if prefix else result
