"""What Gemini's clients do in their own way: a key and a version in the URL."""

import re
from dataclasses import replace

from aiohttp import web

from evals.core.request import RawRequest
from evals.models.wire.gemini import MAKER

_VERSION = re.compile(r"/[\w-]+(?:/v1)?/(v1beta|v1alpha)/|/[\w-]+/v1/(v1)/")
_METHOD = re.compile(r"models/[^/]+:[a-z]+[A-Z][A-Za-z]+")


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


def as_list_of_chunks(response: web.StreamResponse) -> web.StreamResponse:
    """Write a whole reply as a stream without `alt=sse`, which is a JSON list."""
    if isinstance(response, web.Response) and response.status == 200:
        response.text = f"[{response.text}]"
    return response
