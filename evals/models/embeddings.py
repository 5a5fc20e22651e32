"""Embeddings that a user's own agent asks for: their formats, where they go, and their replies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from evals.core.agent import Agent
from evals.core.events import Finish
from evals.core.messages import Message
from evals.core.model_settings import CREDENTIAL_PARAMS, NO_MODEL, ModelSettings
from evals.core.request import RawRequest
from evals.models.failures import failure_within, http_failure
from evals.models.replies import Reply, reported_cost
from evals.traces.messages.gemini import contents_of, read_said
from evals.traces.usage import UsageNames, read_reply_usage
from evals.traces.values import first_of
from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.text import clip, count, encodable

if TYPE_CHECKING:
    from evals.models.forwarding import Forwarder

VECTORS = "vectors"
"""The key of a reply's document that holds the provider's response, as one text."""
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True, kw_only=True)
class EmbeddingFormat:
    path: str
    """What follows the gateway's URL, as a regular expression. It may have the group `model`."""
    maker: str
    write_path: Callable[[JsonObject], str]
    """Return the provider's path for a request."""
    read_inputs: Callable[[JsonObject], list[Any]]
    """List what a request wants a vector of. An input may be tokens or an image, and not text."""


def _openai_inputs(body: JsonObject) -> list[Any]:
    given = body["input"]
    if isinstance(given, list) and not all(isinstance(item, int) for item in given):
        return given
    return [given]


def _gemini_inputs(body: JsonObject) -> list[Any]:
    requests = body.get("requests") or [body]
    return [read_said("user", contents_of(request["content"])).content for request in requests]


def _gemini_path(body: JsonObject) -> str:
    method = "batchEmbedContents" if "requests" in body else "embedContent"
    return f"models/{body['model']}:{method}"


FORMATS = {
    "embeddings": EmbeddingFormat(
        path="embeddings",
        maker="openai",
        write_path=lambda body: "embeddings",
        read_inputs=_openai_inputs,
    ),
    "gemini-embeddings": EmbeddingFormat(
        path=r"models/(?P<model>\w[\w.@-]*):(?:embedContent|batchEmbedContents)",
        maker="gemini",
        write_path=_gemini_path,
        read_inputs=_gemini_inputs,
    ),
}
"""By the name that a call's frame has as its protocol."""

_USAGE = UsageNames(input=["prompt_tokens", "total_tokens", "promptTokenCount"])


def embedding_settings(agent: Agent, maker: str) -> ModelSettings:
    """Return the settings for embeddings in this maker's format. They keep their own model."""
    keys: JsonObject = {"retries": agent.retries, "request_timeout": agent.request_timeout}
    own = agent.embeddings
    if own and (own.base_url or own.api_key_env) and own.format in (None, maker):
        keys |= {"base_url": own.base_url, "api_key_env": own.api_key_env}
    elif agent.model == NO_MODEL or agent.provider == maker:
        params = {name: agent.params[name] for name in CREDENTIAL_PARAMS if name in agent.params}
        keys |= {"base_url": agent.base_url, "api_key_env": agent.api_key_env, "params": params}
    return ModelSettings(model=NO_MODEL, price=own.price if own else None, **keys)


async def embed(forwarder: "Forwarder", name: str, raw: RawRequest) -> tuple[Reply, float | None]:
    """Return the reply, and the cost that the provider reports. Raises ModelError."""
    from evals.models.direct import readable  # brings aiohttp with it

    format = FORMATS[name]
    path = format.write_path(raw.body)
    status, headers, content = await forwarder.side_request(format.maker, "POST", path, raw)
    if status != 200:
        raise http_failure(status, content.decode(errors="replace"), headers.get("retry-after"))
    document = readable(lambda: jsontext.parse_unchanged(content))
    failure = failure_within(document)
    if failure:
        raise failure
    usage = read_reply_usage(first_of(document, "usage", "usageMetadata"), _USAGE)
    summary = _summary(format.read_inputs(raw.body))
    # As one text, the numbers take no line each in a recording, and no time to walk through.
    message = Message("assistant", summary, document={VECTORS: jsontext.compact(document)})
    reply = Reply(message, Finish.COMPLETE, replace(usage, output_tokens=0))
    return reply, reported_cost(document)


def _summary(inputs: list[Any]) -> str:
    """Say what was embedded. This is all of the call that is shown and searched."""
    if len(inputs) == 1 and isinstance(inputs[0], str):
        return f'"{encodable(clip(inputs[0], _SHOWN_CHARACTERS))}"'
    return count(len(inputs), "text")
