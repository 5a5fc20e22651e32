import json

import pytest

from tests.support.provider import call, say


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("raise KeyError('x')", "KeyError: 'x'"),
        ("raise ToolError('No such order.')", "No such order."),
        ("raise TimeoutError('upstream')", "TimeoutError: upstream"),
        ("raise asyncio.CancelledError", "CancelledError"),
        ("sys.exit(7)", "SystemExit: 7"),
        ("time.sleep(600)", "timed out"),
        ("return object()", "not JSON"),
        ("return {'x': float('nan')}", "not JSON"),
        ("state['x'] = {1, 2}", "state that is not JSON"),
    ],
)
def test_a_tool_that_misbehaves_gives_an_error_and_the_run_goes_on(
    project, provider, kind, body, error
):
    project.tools(f"""
        import asyncio, sys, time
        @tool
        {kind} bad(state: State): {body}
        @tool
        {kind} good(): return "fine"
    """)
    project.agent(tool_timeout=1.5)
    provider.script(call("bad"), call("good"), say("5"))
    assert project.run()["passed"] == 1
    bad, good = project.rows("SELECT * FROM tool_calls")
    assert error in bad["error"]
    assert good["result"] == "fine"


def test_what_tools_print_stays_out_of_the_json(project, provider):
    project.tools("""
        import os, subprocess
        print("on import")
        @tool
        def loud():
            print("by print")
            os.write(1, b"by descriptor")
            subprocess.run(["echo", "by child"])
    """)
    provider.script(call("loud"), say("5"))
    done = project.evals("run", "--json")
    assert done.run["passed"] == 1
    assert all(
        noise in done.err for noise in ("on import", "by print", "by descriptor", "by child")
    )


def test_a_huge_result_is_cut_with_a_mark(project, provider):
    project.tools("@tool\ndef dump(): return 'x' * 50_000_000")
    provider.script(call("dump"), say("5"))
    project.run()
    result = project.row("tool_calls")["result"]
    assert result == "x" * 100_000 + "\n[truncated: 100,000 of 50,000,000 characters shown]"
    assert provider.requests[-1].last == result


def test_each_trial_has_its_own_state_which_the_model_never_sees(project, provider):
    project.tools("""
        @tool
        def count(state: State):
            state["log"].append("seen")
            return len(state["log"])
    """)
    state = {"log": [], "hidden": "treasure"}
    project.tasks({"input": "Go.", "state": state, "expected_state": {"log": ["seen", "seen"]}})
    provider.script(call("count"), call("count"), say("Done."))
    assert project.run("--repeats", 3)["passed"] == 3
    change = [{"op": "add", "path": "/log/-", "value": "seen"}]
    assert [json.loads(c) for c in project.column("tool_calls", "state_change")] == [change] * 6
    assert not any(
        word in json.dumps(s.body) for s in provider.requests for word in ("treasure", "state")
    )


def test_a_tool_that_timed_out_cannot_change_the_state_later(project, provider):
    project.tools("""
        import os, time
        @tool
        def slow(state: State):
            while not os.path.exists("given up"): time.sleep(0.01)
            state["late"] = True
            open("changed", "w").close()
    """)
    project.agent(tool_timeout=0.1)

    def respond(seen):
        if not seen.turn:
            return call("slow")
        project.write("given up", "")
        return say("5", until=(project.path / "changed").exists)

    provider.respond = respond
    project.run()
    assert (project.path / "changed").exists()
    assert project.evals("trace", "last", "t1", "--json").json["state"] == {}


def test_an_agent_reaches_the_tools_that_it_lists_and_nothing_else(project, provider):
    project.agent(tools=["tools.py:add"])
    provider.script(call("ping"), call("tool"), call("__import__"), say("5"))
    project.run()
    assert [tool["function"]["name"] for tool in provider.requests[0].body["tools"]] == ["add"]
    assert project.column("tool_calls", "fault") == ["unknown_tool"] * 3


def test_descriptions_can_be_overridden(project, provider):
    project.agent(tool_descriptions={"add": "Sums things."})
    project.run("--set", "tool_descriptions.add.a=First: a number")
    add = provider.requests[0].body["tools"][0]["function"]
    assert add["description"] == "Sums things."
    assert add["parameters"]["properties"]["a"]["description"] == "First: a number"


def test_256_blocking_tools_can_wait_at_once(project, provider):
    project.tools("""
        import threading
        everyone = threading.Barrier(256)
        @tool
        def meet():
            everyone.wait(40)
            return "ok"
    """)
    project.numbered_tasks(256)
    provider.respond = lambda seen: say(seen.last) if seen.turn else call("meet")
    assert project.run("--concurrency", 256)["passed"] == 256
