"""The names of OpenTelemetry's GenAI conventions, old and new, and of the libraries near them."""

from collections.abc import Mapping
from typing import Any

from evals.traces.usage import UsageNames
from evals.traces.values import first_of
from evals.util.jsontext import JsonObject

MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")
TOOL_OPERATION = "execute_tool"
AGENT_OPERATION = "invoke_agent"
EMBEDDING_OPERATION = "embeddings"
RETRIEVAL_OPERATION = "retrieval"

# Today's name comes first. `llm.` and `traceloop.` are OpenLLMetry's, and `ai.` is Vercel's.
NAMES = {
    "operation": (
        "gen_ai.operation.name",
        "llm.request.type",
        "traceloop.span.kind",
        "ai.operationId",
    ),
    "provider": ("gen_ai.provider.name", "gen_ai.system"),
    "model": ("gen_ai.request.model", "gen_ai.response.model", "ai.model.id"),
    "response_id": ("gen_ai.response.id", "ai.response.id"),
    "instructions": ("gen_ai.system_instructions",),
    "input": ("gen_ai.input.messages", "ai.prompt.messages"),
    "output": ("gen_ai.output.messages",),
    # Messages or plain text; and the start of numbered attributes.
    "prompt": ("gen_ai.prompt",),
    "completion": ("gen_ai.completion",),
    "reply_text": ("ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object"),
    "reply_calls": ("ai.response.toolCalls", "ai.result.toolCalls"),
    "reply_reasoning": ("ai.response.reasoning",),
    "events": ("events",),  # Logfire's
    "event_name": ("event.name",),
    "event_body": ("gen_ai.event.content",),
    "finish": (
        "gen_ai.response.finish_reasons",
        "gen_ai.response.finish_reason",
        "gen_ai.response.stop_reason",
        "llm.response.finish_reason",
        "llm.response.stop_reason",
        "ai.response.finishReason",
        "ai.finishReason",
    ),
    "tools": ("gen_ai.tool.definitions", "ai.prompt.tools"),
    "functions": ("llm.request.functions",),
    "tool": ("gen_ai.tool.name", "ai.toolCall.name", "traceloop.entity.name"),
    "call_id": ("gen_ai.tool.call.id", "ai.toolCall.id"),
    "arguments": (
        "gen_ai.tool.call.arguments",
        "ai.toolCall.args",
        "ai.toolCall.input",
        "tool_arguments",
        "gcp.vertex.agent.tool_call_args",
    ),
    "signature": ("traceloop.entity.input",),
    "result": (
        "gen_ai.tool.call.result",
        "ai.toolCall.result",
        "ai.toolCall.output",
        "tool_response",
        "gcp.vertex.agent.tool_response",
        "traceloop.entity.output",
    ),
    "error": ("error.type",),
    "documents": ("gen_ai.retrieval.documents",),
    "retriever_output": ("gen_ai.task.output", "traceloop.entity.output", "output.value"),
    "input_tokens": (
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.prompt_tokens",
        "gen_ai.response.prompt_tokens",
        "llm.usage.prompt_tokens",
        "ai.usage.inputTokens",
        "ai.usage.promptTokens",
        "ai.usage.tokens",
    ),
    "output_tokens": (
        "gen_ai.usage.output_tokens",
        "gen_ai.usage.completion_tokens",
        "gen_ai.response.completion_tokens",
        "llm.usage.completion_tokens",
        "ai.usage.outputTokens",
        "ai.usage.completionTokens",
    ),
    "cached_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.details.cache_read_tokens",
        "gen_ai.usage.details.cache_read_input_tokens",
        "gen_ai.usage.input_tokens.cached",
        "ai.usage.cachedInputTokens",
        "ai.usage.inputTokenDetails.cacheReadTokens",
    ),
    "cache_write_tokens": (
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
        "gen_ai.usage.details.cache_write_tokens",
        "gen_ai.usage.details.cache_creation_input_tokens",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
    ),
    "reasoning_tokens": (
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "llm.usage.reasoning_tokens",
        "gen_ai.usage.details.reasoning_tokens",
        "gen_ai.usage.details.thoughts_tokens",
        "ai.usage.reasoningTokens",
    ),
    "total_tokens": ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "ai.usage.totalTokens"),
    "agent": ("gen_ai.agent.name",),
    "session": (
        "gen_ai.conversation.id",
        "session.id",
        "langfuse.session.id",
        "ai.telemetry.metadata.sessionId",
        "traceloop.association.properties.session_id",
        "gcp.vertex.agent.session_id",
    ),
    "user": ("user.id", "enduser.id"),
    "metadata": ("metadata",),  # OpenInference's
    "request": ("gcp.vertex.agent.llm_request",),
    "response": ("gcp.vertex.agent.llm_response",),
    # Our own, for what the conventions have no name for.
    "step": ("evals.step",),
    "purpose": ("evals.purpose",),
    "role": ("evals.role",),
    "gap": ("evals.gap",),
    "cost": ("evals.cost_usd",),
    "charges": ("evals.charges",),
    "source": ("evals.source",),
    "original_cost": ("evals.original_cost_usd",),
    "fault": ("evals.fault",),
    "strike": ("evals.strike",),
    "told": ("evals.told",),
    "input_first": ("evals.input.first",),
    "input_ranges": ("evals.input.ranges",),
    "input_positions": ("evals.input.positions",),
    "tools_at": ("evals.tools.position",),
}

USAGE_NAMES = UsageNames(
    input=NAMES["input_tokens"],
    output=NAMES["output_tokens"],
    cached=NAMES["cached_tokens"],
    cache_write=NAMES["cache_write_tokens"],
    reasoning=NAMES["reasoning_tokens"],
    total=NAMES["total_tokens"],
)

OPERATIONS = {
    "completion": "text_completion",
    "acompletion": "chat",
    "chat.completions": "chat",
    "chat.streaming_completions": "chat",
    "ai.generateText.doGenerate": "chat",
    "ai.generateObject.doGenerate": "chat",
    "ai.streamText.doStream": "chat",
    "ai.streamObject.doStream": "chat",
    "ai.toolCall": TOOL_OPERATION,
    "tool": TOOL_OPERATION,
    "embedding": EMBEDDING_OPERATION,
    "aembedding": EMBEDDING_OPERATION,
    "ai.embed.doEmbed": EMBEDDING_OPERATION,
    "ai.embedMany.doEmbed": EMBEDDING_OPERATION,
    "retrieve": RETRIEVAL_OPERATION,
    "retriever": RETRIEVAL_OPERATION,
    "vector_db_retrieve": RETRIEVAL_OPERATION,
}
"""Other words for an operation."""

ATTRIBUTE_EVENTS = (
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
)
"""Events whose attributes are read as the span's own."""
MESSAGE_EVENTS = {
    f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")
}
CHOICE_EVENT = "gen_ai.choice"
RESULT_EVENTS = ("db.query.result", "db.search.result")
"""OpenLLMetry's, one for each document that a vector store returned."""

PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}
"""By a model's prefix, where the conventions have another word."""


def attributes(**values: Any) -> JsonObject:
    """Write values under today's names, leaving out those that are None."""
    return {NAMES[what][0]: value for what, value in values.items() if value is not None}


def lookup(given: Mapping[str, Any], what: str) -> Any:
    """Find a value under any of its names."""
    return first_of(given, *NAMES[what])
