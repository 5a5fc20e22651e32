"""Requests as earlier releases wrote them, so that their recordings and stored runs still match.

A recording finds a reply by a digest of its request, and holds that request with values hidden.
So the file cannot be brought up to date, and today's request is written the old way instead.
"""

from collections.abc import Iterator
from dataclasses import replace

from evals.config.migration import hide_as_released
from evals.core.events import JUDGE, ModelCall
from evals.core.request import Request
from evals.models.model import Model
from evals.models.protocols import request_body
from evals.util.jsontext import JsonObject

_LEFT_OUT = (
    "metadata",
    "user",
    "prompt_cache_key",
    "safety_identifier",
    "stream",
    "stream_options",
)


def earlier_forms(model: Model, request: Request, blank: ModelCall) -> Iterator[JsonObject]:
    if request.raw:
        body = {key: value for key, value in request.raw.body.items() if key not in _LEFT_OUT}
        yield {"model": blank.model, **body}
        return
    frames = [request.frame]
    if blank.purpose == JUDGE:  # the first release gave a judge no structured output
        frames.append(model.frame())
    for frame in frames:
        marked = replace(frame, params=hide_as_released(frame.params))
        yield {"model": blank.model, **request_body(Request(marked, request.messages))}
