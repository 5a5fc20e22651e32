"""Reading OTLP over HTTP, for the gateway and for the viewer's receiver."""

import json

from aiohttp import web

from evals.drivers.gateway.caller import read_body
from evals.drivers.spans import TrialSpans
from evals.models.wire.format import BAD_SHAPE
from evals.traces.spans.otlp import RawSpan, from_protobuf, received_in

EXPORT_PATHS = ("", "traces", "logs", "metrics")
"""After a trial's URL. Not every exporter adds `/v1/traces` to the URL that it is given."""
MAX_EXPORT_BYTES = 64 * 2**20

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"


async def serve_export(request: web.BaseRequest, path: str, spans: TrialSpans) -> web.Response:
    """Take in a trial's spans. If they cannot be read, its trace is partial."""
    if path == "metrics":
        return acknowledgement(request)
    try:
        received = await read_export(request, is_logs=path == "logs")
    except web.HTTPException as refusal:
        if path != "logs":
            spans.note_loss(f"An export of spans was refused. {refusal.text}")
        raise
    await spans.take_export(received, request.content.total_bytes)
    return acknowledgement(request)


async def read_export(request: web.BaseRequest, is_logs: bool) -> list[RawSpan]:
    """Read the spans or log records of a request. Raises the HTTPException that refuses it."""
    # A web page cannot send either type to another site without asking, and we never agree.
    if request.content_type not in (_PROTOBUF, _JSON):
        raise web.HTTPUnsupportedMediaType(text=f"Its type must be {_PROTOBUF} or {_JSON}.")
    try:
        body = await read_body(request, MAX_EXPORT_BYTES)
        is_json = request.content_type == _JSON
        documents = [json.loads(body)] if is_json else from_protobuf(body, is_logs)
        return [span for document in documents for span in received_in(document)]
    except (*BAD_SHAPE, web.RequestPayloadError, ConnectionError) as error:
        raise web.HTTPBadRequest(text=f"This is not an OTLP export: {error}") from error


def acknowledgement(request: web.BaseRequest) -> web.Response:
    if request.content_type == _JSON:
        return web.Response(body=b"{}", content_type=_JSON)
    return web.Response(body=b"", content_type=_PROTOBUF)
