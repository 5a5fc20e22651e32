"""Verdicts hold, and nothing is left running, when the machine or the user's code misbehaves."""

import signal
import subprocess
import sys

import psutil
import pytest

import evals
from evals.secrets import environment_secrets
from tests.support.project import wait_until
from tests.support.provider import call, say

KEY = "9f2c41d07be35a6c88d1e4b0"


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("PARTITION_KEY", "customer_account_id", False),
        ("LOOKUP_KEY", "customerAccountNumber", False),
        ("CACHE_KEY", KEY, False),
        ("SHOP_KEY", KEY, True),
        ("GITHUB_TOKEN", "ghp_AbCdEfGhIjKlMnOpQrStUvWx", True),
        ("SHOP_API_KEY", "correct-horse-battery", True),
        ("DB_PASSWORD", "correct horse battery", True),
    ],
)
def test_credentials_are_told_from_ordinary_values(monkeypatch, name, value, is_secret):
    monkeypatch.setenv(name, value)
    assert (value in environment_secrets()) is is_secret
    monkeypatch.setenv("EVALS_SHOW" if is_secret else "EVALS_HIDE", f"OTHER, {name}")
    assert (value in environment_secrets()) is not is_secret


def test_an_ordinary_value_replays_and_a_hidden_one_is_named(here, provider, monkeypatch):
    monkeypatch.setenv("PARTITION_KEY", "customer_account_id")
    monkeypatch.setenv("SHOP_KEY", KEY)
    here.tasks({"input": "Which column?", "expected": "customer_account_id"})
    provider.script(say(f"It is customer_account_id, says {KEY}."))
    with pytest.warns(evals.EvalsWarning, match="EVALS_SHOW=SHOP_KEY"):
        evals.run(record="recordings")
    assert evals.run(replay="recordings").runs.passed[0] == 1
    assert KEY not in str(here.rows("SELECT * FROM model_calls"))


@pytest.mark.parametrize(("flag", "is_lowered"), [("-Sn", False), ("-n", True)])
def test_a_low_limit_on_files_fails_no_trial(project, provider, flag, is_lowered):
    project.tools("@tool\ndef read(): return open('tools.py').read()[:4]")
    project.numbered_tasks(150)
    provider.script(call("read", delay=0.3), say("ok"))
    script = f'ulimit {flag} 128; exec "$0" -m evals run --concurrency 150'
    command = ["sh", "-c", script, sys.executable]
    done = subprocess.run(command, cwd=project.path, capture_output=True, text=True, timeout=100)
    assert project.column("tool_calls", "result") == ["from"] * 150
    assert (done.returncode, "trials run at once" in done.stderr) == (0, is_lowered)


@pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
@pytest.mark.parametrize("fault", ["OSError(24, 'Too many open files')", "MemoryError()"])
def test_running_short_is_an_error_and_no_failure(here, provider, fault):
    here.tools(f"@tool\ndef read(): raise {fault}")
    provider.script(call("read"), say("5"))
    assert evals.run().trials.status.tolist() == ["error"]


@pytest.mark.parametrize(("fault", "leads"), [("KeyError(n)", True), ("ToolError('None.')", False)])
def test_the_summary_leads_with_a_tool_that_always_raises(project, provider, fault, leads):
    project.tools(f"@tool\ndef read(n: int): raise {fault}")
    project.numbered_tasks(3)
    provider.respond = lambda s: say("no") if s.turn else call("read", {"n": int(s.question)})
    assert project.evals("run").out.startswith("agent: all 3 calls of read failed") is leads


@pytest.mark.parametrize("ending", ["os._exit(0)", "ctypes.CDLL(None).exit(0)"])
def test_a_tool_that_ends_the_process_never_makes_the_gate_green(here, provider, ending):
    here.tools(f"import ctypes, os\n@tool\ndef leave(): {ending}")
    provider.script(say("5"))
    evals.baseline()
    provider.script(call("leave"))
    assert "before its verdict" in here.evals("gate", code=3).err


def test_a_gate_is_interrupted_and_killed_like_any_command(here, provider):
    provider.script(say("5"))
    evals.baseline()
    for number, code in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        provider.script(say("5", until=lambda: False))
        gate = here.start("gate")
        wait_until(lambda: provider.at_once)
        gate.signal(number)
        assert gate.wait().code == code
        wait_until(lambda: not provider.at_once)


def test_a_tool_that_changes_the_folder_moves_no_output(project, provider):
    project.tools("import os\n@tool\ndef go(): os.chdir('..')")
    provider.script(call("go"), say("5"))
    assert "working directory" in project.evals("run", "--junit", "out.xml").err
    assert (project.path / "out.xml").exists()


def test_a_folder_for_recordings_that_cannot_be_made_is_refused_first(project):
    assert "cannot write" in project.refused("run", "--record", "tools.py/recordings")


SERVER = """
    import os, time, threading
    from mcp.server import MCPServer
    server = MCPServer("slow")

    @server.tool()
    def wait() -> str:
        open("pid", "w").write(f"{os.getpid()}.")
        time.sleep(60)

    threading.Thread(target=lambda: os.path.exists("listed") and time.sleep(60)).start()
    open("listed", "w")
    server.run()
"""


@pytest.mark.parametrize("child", ["command", "server"])
def test_a_kill_leaves_no_orphan(project, provider, child):
    if child == "command":
        project.program("open('pid', 'w').write(f'{os.getpid()}.'); time.sleep(60)")
    else:
        project.write("server.py", SERVER)
        project.agent(tools=None, mcp=[{"command": "python server.py"}])
        provider.script(call("wait"))
    run, path = project.start("run"), project.path / "pid"
    written = wait_until(
        lambda: path.exists() and path.read_text().endswith(".") and path.read_text()
    )
    process = psutil.Process(int(written[:-1]))
    run.signal(signal.SIGKILL)
    wait_until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE, 20)


def test_a_number_in_quotes_is_sent_as_a_number_or_refused(here, provider):
    evals.run(settings={"params.temperature": "0.5"})
    assert provider.requests[0].body["temperature"] == 0.5
    with pytest.raises(evals.InputError, match='"temperature" must be a number'):
        evals.run(settings={"params.temperature": "low"})


def test_folders_too_deep_for_the_workspace_are_refused(here, provider):
    deep = "import os\nfor _ in range(1500): os.mkdir('d'); os.chdir('d')"
    here.agent(tools=["write_file", "run_command"], sandbox={"unsafe": True})
    provider.script(
        call("write_file", {"path": "d/" * 1500 + "x", "content": ""}),
        call("write_file", {"path": "deep.py", "content": deep}),
        call("run_command", {"command": f"{sys.executable} deep.py"}),
        say("5"),
    )
    errors = [one.error or "" for one in evals.run().trace("t1").tool_calls]
    assert ["64 deep" in error for error in errors] == [True, False, True]
