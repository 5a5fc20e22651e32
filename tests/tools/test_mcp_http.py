import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evals import InputError
from evals.core.agent_sections import McpServer
from evals.core.messages import ToolRequest
from evals.core.trace import BadSetup, TrialEnded
from evals.models import failures
from evals.tools.json_schema import check_schema, violations
from evals.tools.mcp_servers import Server
from evals.tools.toolbox import Toolbox
from evals.util import patterns

DROP, ENDLESS = "drop", "^(a|a)*$"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, reply = message["method"], {"jsonrpc": "2.0", "id": message.get("id")}
        server.seen.append(method)
        tool = {"name": "book", "inputSchema": server.schema, "annotations": server.hints}
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "test", "version": "1"},
            },
            "tools/list": {"tools": [tool]},
            "tools/call": {"content": [{"type": "text", "text": server.text}]},
        }
        match (server.faults.get(method) or [None]).pop(0):
            case "drop":
                return
            case int(status):
                self.answer(status, "No.")
            case (status, str(wait)):
                self.answer(status, "Later.", wait)
            case (status, error):
                self.answer(status, {**reply, "error": error})
            case _ if method in results:
                self.answer(200, {**reply, "result": results[method]})
            case _:
                self.answer(400 if "id" in message else 202, "")

    def answer(self, status, body, wait=""):
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if body == "No." else "application/json")
        self.send_header("Retry-After", wait)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_): ...


@pytest.fixture
def remote(monkeypatch):
    monkeypatch.setattr(failures, "FIRST_BACKOFF", 0.001)
    monkeypatch.setattr(patterns, "MAX_SECONDS", 0.05)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.faults, server.hints = [], {}, {}
        server.schema, server.text = {"type": "object"}, "Booked."
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def use(remote, *arguments, timeout=10):
    server = Server(McpServer(url=f"http://127.0.0.1:{remote.server_port}/mcp"))
    toolbox = Toolbox(server.list_tools(), {}, 1000)

    async def trial():
        try:
            async with server.for_trial():
                requests = [ToolRequest.read("1", "book", one) for one in arguments or [{}]]
                return [await toolbox.call(request, 1, {}, timeout) for request in requests]
        finally:
            await server.close()

    return asyncio.run(trial())


@pytest.mark.parametrize(
    ("method", "faults", "hints"),
    [
        ("tools/call", [429, (503, "0")], {}),
        ("tools/call", [503, 408], {"readOnlyHint": True}),
        ("tools/call", [500, DROP, 502], {"readOnlyHint": True}),
        ("tools/call", [504], {"idempotentHint": True}),
        ("initialize", [503, DROP], {}),
        ("notifications/initialized", [429], {}),
        ("tools/list", [502], {}),
    ],
)
def test_what_passes_is_retried_where_that_is_safe(remote, method, faults, hints):
    remote.faults, remote.hints = {method: list(faults)}, hints
    assert use(remote)[0].result == "Booked."
    assert remote.faults[method] == []


def test_a_wait_does_not_use_up_the_tools_time(remote):
    remote.faults = {"tools/call": [(429, "1.1")]}
    assert use(remote, timeout=1)[0].result == "Booked."


@pytest.mark.parametrize(
    "faults",
    [[500], [502], [504], [DROP], [400], [404], [200], [(429, "3600")], [503], [408], [429] * 5],
)
def test_the_rest_ends_the_trial_in_error(remote, faults):
    remote.faults = {"tools/call": list(faults)}
    with pytest.raises(TrialEnded, match="The MCP server") as ended:
        use(remote)
    assert (ended.type, ended.value.stop_reason) == (TrialEnded, "error")
    assert remote.seen.count("tools/call") == len(faults)


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize(
    ("method", "kind"),
    [("tools/call", BadSetup), ("initialize", InputError), ("tools/list", InputError)],
)
def test_a_rejected_token_is_a_fault_of_the_settings(remote, status, method, kind):
    remote.faults = {method: [status]}
    with pytest.raises(kind, match=f"HTTP {status}.*token_env"):
        use(remote)


@pytest.mark.parametrize("status", [200, 400, 500])
def test_a_tools_own_error_stays_the_agents_to_handle(remote, status):
    remote.faults = {"tools/call": [(status, {"code": -32603, "message": "No such room."})]}
    [call] = use(remote)
    assert (call.fault, call.error) == ("failed", "No such room.")


def test_empty_text_stays_empty(remote):
    remote.text = ""
    assert use(remote)[0].result == ""


A, B = {"properties": {"a": {"type": "string"}}}, {"properties": {"b": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"properties": {"a": {"pattern": r"^\p{L}+$"}}}, {"a": "Zoë"}, {"a": "7"}),
        ({"properties": {"a": {"pattern": ENDLESS}}}, {"a": "aa"}, {"a": "a" * 60 + "!"}),
        ({**A, "allOf": [B]}, {"a": "x", "b": 1}, {"a": "x", "c": 1}),
        ({**A, "$ref": "#/$defs/B", "$defs": {"B": B}}, {"a": "x", "b": 1}, {"b": "x"}),
        ({**A, "if": {"required": ["a"]}, "then": B}, {"a": "x", "b": 1}, {"c": 1}),
        ({**A, "additionalProperties": {"type": "integer"}}, {"c": 1}, {"c": "x"}),
        ({"allOf": [A, B]}, {"a": "x", "b": 1}, {"a": 1}),
    ],
)
def test_arguments_are_checked_by_the_whole_schema(remote, schema, good, bad):
    remote.schema = {"type": "object", **schema}
    assert [call.fault for call in use(remote, good, bad)] == [None, "invalid_arguments"]


@pytest.mark.parametrize("member", [{"pattern": "("}, {"type": "text"}, {"$ref": "#/nowhere"}])
def test_a_schema_that_cannot_be_read_is_left_to_its_server(remote, member):
    remote.schema = {"type": "object", "properties": {"a": member}}
    assert use(remote, {"a": "x"})[0].result == "Booked."


@pytest.mark.parametrize(
    "draft", ["draft/2020-12/schema", "draft/2019-09/schema", "draft-07/schema#"]
)
@pytest.mark.parametrize("first", ["title", "additionalProperties", "unevaluatedProperties"])
def test_every_pattern_of_a_schema_has_the_time_limit(monkeypatch, draft, first):
    monkeypatch.setattr(patterns, "MAX_SECONDS", 0.02)
    schema = {
        "$schema": f"http{'' if '07' in draft else 's'}://json-schema.org/{draft}",
        first: "" if first == "title" else False,
        "patternProperties": {ENDLESS: {"$ref": "#"}, r"^\p{Lu}$": {"pattern": ENDLESS}},
    }
    check_schema(schema)
    assert violations({"a": {"É": "aa"}}, schema) == []
    for value in ({"a" * 60 + "!": 1}, {"a": {"É": "a" * 60 + "!"}}):
        with pytest.raises(TimeoutError, match="ran for over"):
            violations(value, schema)


def test_key_patterns_keep_their_meaning_and_their_words():
    schema = {
        "properties": {"patternProperties": {"type": "string"}, "c": {"const": {"$schema": "x"}}},
        "patternProperties": {"^a": {"type": "integer"}, "b$": {"minimum": 5}},
        "additionalProperties": False,
    }
    assert violations({"a.b": 7, "c": {"$schema": "x"}}, schema) == []
    assert violations({"ab": 1.5, "patternProperties": 1, "x": 1}, schema) == [
        "\"patternProperties\": 1 is not of type 'string'.",
        "\"ab\": 1.5 is not of type 'integer'.",
        '"ab": 1.5 is less than the minimum of 5.',
        "'x' does not match any of the regexes: '^a', 'b$'.",
    ]
