"""However a command ends, it leaves nothing behind, and exits 0 only if it has finished."""

import os
import pty
import signal
import subprocess
import sys

import psutil
import pytest

import evals
from evals.util.processes import temporary_folder
from tests.support.project import ROOT, wait_until
from tests.support.provider import call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")

# An orphan in a session of its own, with no environment, that ignores SIGTERM.
DETACH = """
import os, subprocess, time
def detach(name):
    script = f"trap '' TERM; sleep 600 >/dev/null 2>&1 & echo $! > {name}; mv {name} {name}.pid"
    subprocess.run(["sh", "-c", script], env={"PATH": os.defpath}, start_new_session=True)
"""
WORLD = f"""{DETACH}
import evals
def world():
    detach("server")
    yield evals.Environment()
    open("down", "w")
def hang():
    detach("child")
    time.sleep(600)
"""


def detached(project):
    return [int(path.read_text()) for path in project.path.glob("*.pid")]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def start_hanging(project, driver):
    project.write("world.py", WORLD)
    if driver == "command":
        project.program(f"{DETACH}detach('child'); time.sleep(600)", environment="world.py:world")
    else:
        project.agent(tools=["world.py:hang"], environment="world.py:world")
        project.provider.script(call("hang"))
    command = project.start("run")
    wait_until(lambda: len(detached(project)) == 2)
    return command


@pytest.mark.parametrize(
    ("driver", "name"),
    [("loop", "SIGHUP"), ("loop", "SIGKILL"), ("command", "SIGQUIT"), ("command", "SIGKILL")],
)
def test_a_signal_leaves_no_process_and_only_a_kill_skips_the_tear_down(project, driver, name):
    command = start_hanging(project, driver)
    command.signal(signal.Signals[name])
    is_killed = name == "SIGKILL"
    assert command.wait(20).code == (-9 if is_killed else 130)
    assert not any(map(is_running, detached(project)))
    assert (project.path / "down").exists() is not is_killed


def test_a_worker_process_tears_its_environments_down(project):
    command = start_hanging(project, "command")
    command.signal(signal.SIGKILL)
    command.wait()
    for path in project.path.glob("*.pid"):
        path.unlink()
    resume = [sys.executable, ROOT / "evals_harness.py", "resume", "--db", project.db]
    with subprocess.Popen(resume, cwd=project.logs, start_new_session=True) as process:
        try:
            wait_until(lambda: len(detached(project)) == 2, 60)
        finally:
            os.killpg(process.pid, signal.SIGINT)  # to every process at once, as Ctrl-C is
        assert process.wait(30) == 130
    assert (project.path / "down").exists()
    assert not any(map(is_running, detached(project)))


def test_an_interruption_waits_for_a_tear_down_and_outlasts_its_failure(project, provider):
    source = """
        import evals, signal, time
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # as a library may
        def world():
            yield evals.Environment()
            open("begun", "w"); time.sleep(1.5); open("down", "w")
            raise OSError("stuck")
    """
    project.write("world.py", source)
    project.agent(environment="world.py:world")
    project.numbered_tasks(2)
    provider.script(say("ok"))
    command = project.start("run", "--concurrency", "1")
    wait_until((project.path / "begun").exists)
    command.signal(signal.SIGTERM)
    assert command.wait(20).code == 130
    assert ((project.path / "down").exists(), len(provider.requests)) == (True, 1)


@pytest.mark.parametrize("ending", ["time.sleep(600)", "print(5)"])
def test_a_trial_ends_what_its_command_detached_and_nothing_of_the_callers(here, ending):
    here.program(f"{DETACH}detach('child'); {ending}", timeout=2)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as callers:
        evals.run()
        assert callers.poll() is None
    assert [is_running(pid) for pid in detached(here)] == [False]


def test_what_a_command_detached_lasts_for_its_next_turn(here):
    second = "os.kill(int(open('child.pid').read()), 0)"
    here.program(f"{DETACH}detach('child') if input() == 'a' else {second}; print(5)")
    here.tasks({"id": "t1", "input": "a", "turns": ["b"], "expected": "5"})
    assert evals.run().trials.status.tolist() == ["passed"]


def test_a_program_that_cannot_start_is_an_error(here):
    here.write("broken", "#!/no/such/interpreter\n").chmod(0o755)
    here.program(command=["./broken"])
    [trial] = evals.run().trials.itertuples()
    assert (trial.status, "did not start" in trial.error) == ("error", True)


@pytest.mark.parametrize(
    ("verb", "source", "code"),
    [
        ("run", "def agent(q): os._exit(0)", 3),
        ("baseline", "def agent(q): os.execlp('true', 'true')", 3),
        ("run", "def agent(q): os.kill(os.getpid(), 9)", 3),
        ("run", "os._exit(0)", 3),
        ("run", "sys.exit(0)", 2),
        ("run", "def __getattr__(name): sys.exit(0)", 3),
    ],
)
def test_code_that_ends_python_never_earns_the_exit_code_0(project, verb, source, code):
    project.write("mine.py", f"import os, sys\n{source}")
    project.agent(entry="mine.py:agent", tools=None, prompt=None)
    assert "error: " in project.evals(verb, code=code).err


def test_threads_and_children_left_behind_do_not_block_the_exit(project):
    source = f"""{DETACH}
import atexit, concurrent.futures
atexit.register(open, "handled", "w")
def agent(q):
    detach("child")
    concurrent.futures.ThreadPoolExecutor().submit(time.sleep, 600)
    return "5"
"""
    project.write("mine.py", source)
    project.agent(entry="mine.py:agent", tools=None, prompt=None)
    command = [sys.executable, ROOT / "evals_harness.py", "run"]
    subprocess.run(command, cwd=project.path, check=True, capture_output=True, timeout=60)
    assert (project.path / "handled").exists()
    assert [is_running(pid) for pid in detached(project)] == [False]


def test_a_tools_child_may_set_the_terminal_during_a_gate(here, provider):
    here.tools("import os\n@tool\ndef ask(): return os.system('stty echo < /dev/tty')")
    provider.script(say("5"))
    evals.baseline()
    provider.script(call("ask"), say("5"))
    ours, theirs = pty.openpty()
    start = "import os, sys; os.login_tty(0); os.execv(sys.executable, sys.argv[1:])"
    gate = [sys.executable, "-c", start, sys.executable, ROOT / "evals_harness.py", "gate"]
    with subprocess.Popen(gate, stdin=theirs) as process, open(ours, "rb", buffering=0) as screen:
        os.set_blocking(ours, False)
        wait_until(lambda: not screen.read() and process.poll() is not None, 60)
    os.close(theirs)
    assert (process.returncode, here.column("tool_calls", "result")) == (0, ["0"])


def test_a_temporary_folder_goes_without_what_its_links_point_to(tmp_path):
    (kept := tmp_path / "kept").write_text("mine")
    kept.chmod(0o400)
    with temporary_folder() as folder:
        (folder / "locked").mkdir()
        (folder / "locked" / "folder").symlink_to(tmp_path)
        (folder / "locked" / "file").symlink_to(kept)
        (folder / "locked").chmod(0o500)
    assert not folder.exists()
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == ("mine", 0o400)


@pytest.mark.parametrize("start", ["pass", "continue_under_keeper('')"])
def test_a_temporary_folder_goes_after_a_kill_of_the_whole_process_group(tmp_path, start):
    source = f"""from evals.util.processes import *\n{start}
with temporary_folder() as folder:
    print(folder, flush=True)
    input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", source]
    with subprocess.Popen(command, cwd=ROOT, env=env, start_new_session=True, **pipes) as process:
        folder = process.stdout.readline().strip()
        assert os.path.isdir(folder)
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not os.path.exists(folder), 10)
