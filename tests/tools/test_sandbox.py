import json
import os
import shutil
import subprocess
import time

import pytest

from tests.support.needs import program
from tests.support.provider import call, say


@pytest.fixture
def run_calls(project, provider):
    """Makes the calls in one trial, and returns each one's result or error."""
    program("bwrap")

    def run(*calls, **sandbox):
        project.agent(
            tools=["execute_code", "run_command", "read_file", "write_file"],
            sandbox=sandbox,
            max_steps=20,
        )
        provider.script(*calls, say("5"))
        project.run(env={"PLANTED": "planted-value"})
        return project.column("tool_calls", "coalesce(result, 'error: ' || error)")[-len(calls) :]

    return run


def python(code):
    return call("execute_code", {"code": code})


def shell(command):
    return call("run_command", {"command": command})


def test_files_pass_between_the_tools(run_calls):
    results = run_calls(
        call("write_file", {"path": "src/a.txt", "content": "21"}),
        python("open('b.txt', 'w').write(str(2 * int(open('src/a.txt').read())))"),
        call("read_file", {"path": "b.txt"}),
        shell("ls -A; exit 3"),
    )
    assert results[2:] == ["42", "b.txt\nsrc\n\n[exit code 3]"]


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is absent")
def test_javascript_runs(run_calls):
    assert run_calls(
        call("execute_code", {"code": "console.log(6 * 7)", "language": "javascript"})
    ) == ["42"]


def test_typescript_runs(run_calls):
    probe = ["node", "--experimental-strip-types", "-e", ""]
    if not shutil.which("node") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("Node.js 22.6 or newer is absent")
    code = "const answer: number = 6 * 7; console.log(answer)"
    assert run_calls(call("execute_code", {"code": code, "language": "typescript"})) == ["42"]


def test_a_command_that_cannot_start_is_the_models_mistake(run_calls):
    assert all("too long" in result for result in run_calls(shell("a\0b"), shell("a" * 200_000)))


def test_code_cannot_see_the_host(run_calls, project, provider):
    secret = project.write("secret.txt", "planted-value")
    port = provider.url.rpartition(":")[2]
    file, variables, network, system = run_calls(
        python(f"print(open({str(secret)!r}).read())"),
        shell("env; cat /proc/*/environ"),
        python(f"import socket; socket.create_connection(('127.0.0.1', {port}), 2)"),
        shell("touch /usr/x || touch /x"),
    )
    assert "FileNotFoundError" in file
    assert "PATH=" in variables
    assert "planted" not in variables.lower()
    assert "ConnectionRefusedError" in network
    assert system.count("Read-only") == 2


def test_paths_cannot_leave_the_workspace_even_by_a_link(run_calls, project):
    secret = project.write("secret.txt", "planted-value")
    results = run_calls(
        call("read_file", {"path": str(secret)}),
        call("write_file", {"path": "a/../../x", "content": ""}),
        shell(f"ln -s {secret} link; ln -s {secret.parent} folder; mkfifo pipe"),
        call("read_file", {"path": "link"}),
        call("read_file", {"path": "folder/secret.txt"}),
        call("write_file", {"path": "link", "content": "overwritten"}),
        shell("cat link"),
    )
    assert [result.startswith("error") for result in results[:5]] == [True, True, False, True, True]
    assert secret.read_text() == "planted-value"


def test_code_is_stopped_at_each_limit_and_leaves_no_process(run_calls):
    marker = f"600.{os.getpid()}{time.time_ns()}"
    [slow] = run_calls(shell(f"setsid sleep {marker} & echo begun; sleep 60"), timeout=3)
    loud, greedy, large = run_calls(
        shell("yes"),
        python("x = bytearray(300 * 2**20)"),
        shell("head -c 12000000 /dev/zero > big"),
        memory_mb=100,
        max_output=1000,
    )
    assert "ran for over 3 s.\nbegun" in slow
    assert "printed over 1,000 bytes" in loud
    assert "MemoryError" in greedy
    assert "changes were dropped" in large
    assert subprocess.run(["pgrep", "-f", marker], capture_output=True).returncode == 1


def test_with_no_sandbox_code_is_refused_unless_the_user_wraps_it_or_opts_out(project, provider):
    project.agent(tools=["run_command"])
    nothing = {"PATH": str(project.path)}
    assert "sandbox.unsafe" in project.refused("run", env=nothing)
    provider.script(shell('echo "$IN $PLANTED"'), say("5"))
    project.run("--set", "sandbox.unsafe=true", env={**nothing, "PLANTED": "x"})
    project.run(
        "--set", f"sandbox.wrapper={json.dumps(['env', 'IN={workspace}'])}", env={"PLANTED": "x"}
    )
    bare, wrapped = project.column("tool_calls", "result")
    assert bare == "(no output)"
    assert wrapped.rpartition("/")[2].startswith("evals-")
    assert " " not in wrapped
