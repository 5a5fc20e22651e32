"""One chat request on any transport: streamed if it may be long, and checked for a failure."""

from dataclasses import replace

from evals.models.failures import failure_within
from evals.models.replies import reported_cost
from evals.models.transport import OnProgress, Response, Transport
from evals.traces.usage import read_reply_usage
from evals.util.jsontext import JsonObject

TOKEN_LIMIT_KEYS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# At 60 tokens a second, a longer reply would outlast the default `request_timeout`.
LONGEST_UNSTREAMED = 16_384


async def ask(transport: Transport, body: JsonObject, on_progress: OnProgress) -> Response:
    is_long = (max_tokens_of(body) or 0) > LONGEST_UNSTREAMED
    if body.get("stream", is_long) and "prompt" not in body:
        body = {**body, "stream": True, "stream_options": {"include_usage": True}}
    elif "stream" in body:
        body = {**body, "stream": False}
    response = await transport.send(body, on_progress)
    if failure := failure_within(response.body):
        if usage := response.body.get("usage"):
            failure.usage = read_reply_usage(usage)
        raise failure
    cost = reported_cost(response.body)
    return response if cost is None else replace(response, cost_usd=cost)


def max_tokens_of(body: JsonObject) -> int | None:
    limit = next(filter(None, map(body.get, TOKEN_LIMIT_KEYS)), None)
    return limit if isinstance(limit, int) else None
