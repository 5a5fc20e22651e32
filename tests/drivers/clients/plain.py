"""A client with no library, which starts quickly. Tests' programs import it."""

import json
import os
import time
import urllib.error
import urllib.request


def post(body, path="chat/completions", url=None):
    """The status and the JSON of the response."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    key = {"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}"}
    request = urllib.request.Request(f"{url or os.environ['OPENAI_BASE_URL']}/{path}", data, key)
    try:
        response = urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        response = error
    return response.status, json.load(response)


def ask(said, url=None, **more):
    status, document = post({"model": "gpt-4o-mini", "messages": said, **more}, url=url)
    if status != 200:
        raise SystemExit(f"{status}: {document}")
    return document["choices"][0]["message"]


def loop(question, tool=lambda name: f"{name} ran", url=None, system="Own prompt."):
    said = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    while (reply := ask(said, url)).get("tool_calls"):
        said.append(reply)
        for call in reply["tool_calls"]:
            result = tool(call["function"]["name"])
            said.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return reply["content"]


def span(attributes, start=None, parent=None, error=None):
    """A span in OTLP's JSON, which ends now."""
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    return {
        "traceId": "a1" * 16,
        "spanId": os.urandom(8).hex(),
        "parentSpanId": parent,
        "startTimeUnixNano": start or time.time_ns(),
        "endTimeUnixNano": time.time_ns(),
        "attributes": pairs,
        "status": {"code": 2, "message": error} if error else {},
    }


def ran(name, result="done", **arguments):
    """The attributes of a tool's span."""
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": json.dumps(arguments),
        "gen_ai.tool.call.result": result,
    }


def export(*spans, url=None):
    data = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()
    url = url or os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]
    headers = {"Content-Type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(f"{url}/v1/traces", data, headers)).close()
