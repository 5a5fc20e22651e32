import json
import signal

import psutil
import pytest

import evals
from tests.support.project import wait_until
from tests.support.provider import Failure, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
WITH_A_CHILD = """
    import subprocess
    child = subprocess.Popen(["sleep", "600"])
    open("pid.part", "w").write(str(child.pid)); os.rename("pid.part", "pid")
"""


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_values_are_put_in_once_and_never_reach_a_shell(here):
    said = "$(touch x); {trial} '{prompt}'"
    source = """
        variables = [os.environ["MY"], os.environ["EVALS_BASE_URL"]]
        print(json.dumps([*sys.argv[1:], sys.stdin.read(), *variables]))
    """
    here.program(
        source, "{input}", "p={prompt} {other}", prompt="{input}", env={"MY": "{base_url}"}
    )
    here.tasks({"id": "t1", "input": said})
    *given, mine, url = json.loads(evals.run().trials.output[0])
    assert (given, mine, url[-3:]) == ([said, "p={input} {other}", ""], url, "/v1")


@pytest.mark.parametrize(
    ("source", "stop_reason", "error"),
    [
        ("print('x' * 9999, 'the end', file=sys.stderr); sys.exit(3)", "crashed", "the end"),
        ("print(5); os.abort()", "crashed", "signal 6"),
        ("while True: print('x' * 9999)", "crashed", "over 1 MB"),
        ("pass", "empty_reply", ""),
    ],
)
def test_a_program_that_gives_no_answer_fails(here, source, stop_reason, error):
    here.program(source)
    trace = evals.run().trace("t1")
    assert (trace.stop_reason, here.row("trials")["status"]) == (stop_reason, "failed")
    assert error in (trace.error or "") and len(trace.error or "") < 5000


def test_a_crash_that_the_provider_caused_is_an_error(here, provider):
    here.program(retries=0)
    provider.script(Failure(500))
    assert evals.run().trials.status.tolist() == ["error"]


@pytest.mark.parametrize(
    ("ending", "reason"), [("time.sleep(600)", "timeout"), ("print(5)", "answered")]
)
def test_its_whole_process_group_ends_with_it(here, ending, reason):
    here.program(WITH_A_CHILD + f"    {ending}", timeout=3)
    assert evals.run().trials.stop_reason.tolist() == [reason]
    wait_until(lambda: has_ended(int((here.path / "pid").read_text())), 5)


def test_ctrl_c_ends_the_group_and_tears_the_environment_down(project):
    project.write(
        "world.py",
        "import evals\ndef world():\n    yield evals.Environment()\n    open('down', 'w')",
    )
    project.program(WITH_A_CHILD + "    time.sleep(600)", environment="world.py:world")
    command = project.start("run")
    wait_until((project.path / "pid").exists)
    command.signal(signal.SIGINT)
    assert command.wait(10).code == 130
    wait_until(lambda: has_ended(int((project.path / "pid").read_text())), 5)
    assert (project.path / "down").exists()


def test_a_wait_for_the_provider_is_not_the_programs_time(here, provider):
    here.program(timeout=2)
    provider.sequence(Failure(429, headers={"Retry-After": "2.5"}), say("5"))
    assert evals.run().runs.passed[0] == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": "nodde agent.js"}, 'the program "nodde" is not on the PATH'),
        ({"command": "python mien.py"}, 'Did you mean "mine.py"'),
        ({"url": "http://127.0.0.1:1"}, 'give "command" or "url", not both'),
        ({"messages": "a.b"}, '"messages" belongs to an agent with a "url"'),
        ({"answer_pattern": "(a"}, "not a valid regular expression"),
        ({"command": None, "answer_pattern": "a"}, 'belongs to an agent with a "command", a "url"'),
        ({"plan": True}, "a part of our loop"),
        ({"environment": "plain.py:ask"}, "must take the task, and `yield`"),
    ],
)
def test_bad_settings_are_refused(here, keys, message):
    here.program(**keys)
    with pytest.raises(evals.InputError, match=message):
        evals.run()


@pytest.mark.parametrize("driver", ["command", "entry"])
def test_each_turn_reaches_the_agent_under_one_trial_id(here, provider, driver):
    here.tasks({"id": "t1", "input": "a", "turns": ["b"], "user": {"goal": "Go on."}})
    here.program("print(os.environ['EVALS_TRIAL'], input())", model=None, user_model=here.endpoint)
    provider.sequence(say("c"), say("###DONE###"))
    entry = {
        "command": None,
        "folder": None,
        "entry": lambda said, context: f"{context.trial} {said}",
    }
    trace = evals.run(settings=entry if driver == "entry" else {}).trace("t1")
    id = trace.output.split()[0]
    assert [m.content for m in trace.messages] == ["a", f"{id} a", "b", f"{id} b", "c"]
    assert (trace.output, provider.requests[1].last) == (f"{id} c", f"{id} c")
    with pytest.raises(evals.InputError, match="user_model"):
        evals.run(settings={"user_model": None})


def test_the_gate_reruns_the_old_program(here, provider):
    here.program("print(loop(input()))", params={"temperature": 0})
    provider.script(say("5"))
    evals.baseline(repeats=1)
    here.commit()
    here.write("plain.py", "def loop(question): return 6")
    gate = evals.gate(confirm=True)
    assert (gate.verdict, gate.warnings, len(provider.requests)) == ("regressed", [], 2)
