import os
import socket
import subprocess
import sys

import pytest

from tests.support.project import wait_until
from tests.support.provider import call, say

# The SDK takes seconds to start, so its server is used here for HTTP, and in an example for stdio.
SDK_SERVER = """
import os, sys
from mcp.server import MCPServer

server = MCPServer("test", log_level="ERROR")

@server.tool()
def count(by: int) -> str:
    return str(by)

@server.tool()
def die(): os._exit(1)

server.run("streamable-http", port=int(sys.argv[1]))
"""
SERVER = """
import json, os, sys

print(os.getpid(), file=open("pids", "a"), flush=True)
total = 0
schema = {"type": "object", "properties": {"by": {"type": "integer"}}, "required": ["by"]}
tools = [
    {"name": "count", "inputSchema": schema, "annotations": {"readOnlyHint": True}},
    *({"name": name, "inputSchema": {"type": "object"}} for name in ("hidden", "die")),
]
for message in map(json.loads, sys.stdin):
    params = message.get("params") or {}
    match message["method"], params.get("name"):
        case "initialize", _:
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
            reply = {"result": {"protocolVersion": "2025-06-18", **about}}
        case "tools/list", _:
            page = int(params.get("cursor") or 0)
            more = {"nextCursor": str(page + 1)} if page < 2 else {}
            reply = {"result": {"tools": [tools[page]], **more}}
        case "tools/call", "count":
            total += params["arguments"]["by"]
            text = f"{total} {os.environ.get('PLANTED')}"
            reply = {"result": {"content": [{"type": "text", "text": text}]}}
        case "tools/call", "die":
            os._exit(1)
        case _:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""


@pytest.fixture
def stdio(project):
    project.write("server.py", SERVER)
    yield lambda **keys: project.agent(tools=[], mcp=[{"command": "python server.py", **keys}])
    for pid in (project.path / "pids").read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


@pytest.mark.parametrize(("scope", "second"), [("run", "4 None"), ("trial", "2 None")])
def test_paged_tools_the_allow_list_and_the_scope(project, provider, stdio, scope, second):
    stdio(allow=["count", "die"], scope=scope)
    provider.script(call("count", {"by": "2"}) + call("hidden") + call("count", {"x": 1}), say("5"))
    project.run("--repeats", 2, "--concurrency", 1, env={"PLANTED": "secret"})
    assert [tool["function"]["name"] for tool in provider.requests[0].body["tools"]] == [
        "count",
        "die",
    ]
    assert project.column("tool_calls", "fault")[:3] == [None, "unknown_tool", "invalid_arguments"]
    assert project.column("tool_calls", "result")[::3] == ["2 None", second]
    assert '"count":"read"' in project.row("runs")["agent"]


def test_a_server_that_dies_is_an_error_and_the_next_trial_gets_another(project, provider, stdio):
    stdio()
    provider.sequence(call("die"), call("count", {"by": 1}), say("5"))
    done = project.evals("run", "--repeats", 2, "--concurrency", 1, code=3)
    assert project.column("trials", "status") == ["error", "passed"]
    assert "MCP server python server.py is gone" in done.err


def test_bad_servers_are_refused_before_any_call(project, stdio):
    stdio(allow=["cont"])
    assert 'Did you mean "count"?' in project.refused("run")
    stdio(command="python -c pass")
    assert "did not start" in project.refused("run")


def test_streamable_http(project, provider):
    project.write("server.py", SDK_SERVER)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, "server.py", str(port)], cwd=project.path) as server:
        try:
            wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            project.agent(tools=[], mcp=[{"url": f"http://127.0.0.1:{port}/mcp"}])
            provider.script(call("count", {"by": 3}), call("die"), say("5"))
            assert project.run(code=3)["errors"] == 1
        finally:
            server.kill()
    assert project.row("tool_calls")["result"] == "3"


def test_a_trials_server_lives_until_the_trial_is_scored(project, stdio):
    stdio(scope="trial")
    check = "os.kill(int(open('pids').read().split()[-1]), 0) is None"
    project.write("check.py", f"import os\ndef alive(task, trace): return {check}")
    project.suite(scorers=["check.py:alive"])
    assert project.run()["passed"] == 1
