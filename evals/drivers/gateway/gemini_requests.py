"""What Gemini's clients do in their own way: a key and a version in the URL, and side requests."""

import re
from dataclasses import replace

from aiohttp import web

from evals.core.model_settings import NO_MODEL
from evals.core.request import RawRequest
from evals.drivers.gateway.caller import Caller
from evals.models.wire.gemini import MAKER
from evals.util.jsontext import JsonObject

GEMINI_SIDE_PATH = re.compile(r"models(/\w[\w.@-]*(:countTokens)?)?")
_VERSION = re.compile(r"/[\w-]+(?:/v1)?/(v1beta|v1alpha)/|/[\w-]+/v1/(v1)/")
_METHOD = re.compile(r"models/[^/]+:[a-z]+[A-Z][A-Za-z]+")
_CHARACTERS_A_TOKEN = 4


def is_for_gemini(request: web.BaseRequest, path: str) -> bool:
    if not path.startswith("models"):
        return False
    has_key = MAKER.key_header in request.headers or "key" in request.query
    return has_key or "/v1beta/" in request.path or bool(_METHOD.fullmatch(path))


def with_url_read(request: web.BaseRequest, raw: RawRequest) -> RawRequest:
    """Note the API's version, and move a key from the query to its header."""
    headers = dict(raw.headers)
    if "key" in request.query:
        headers[MAKER.key_header] = request.query["key"]
    query = request.rel_url.without_query_params("key").raw_query_string
    match = _VERSION.match(request.path)
    version = (match[1] or match[2]) if match else ""
    return replace(raw, query=query, headers=headers, api_version=version)


async def gemini_side_request(
    method: str, caller: Caller, path: str, raw: RawRequest
) -> web.Response:
    """Have the provider answer if the agent names no model. Else answer for that model."""
    model = caller.model
    if model.name == NO_MODEL:
        response = await caller.access.side_request(model, MAKER.name, method, path, raw)
        if response is not None:
            status, headers, body = response
            return web.Response(status=status, headers=headers, body=body)
    if path.endswith(":countTokens"):
        return web.json_response({"totalTokens": len(raw.data or b"") // _CHARACTERS_A_TOKEN})
    name = path.partition("/")[2] or model.name.partition("/")[2] or model.name
    entry: JsonObject = {"name": f"models/{name}", "displayName": name}
    entry["supportedGenerationMethods"] = ["generateContent", "countTokens"]
    return web.json_response({"models": [entry]} if path == "models" else entry)
