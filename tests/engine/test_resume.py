import os
import signal
import time

import psutil
import pytest

import evals
from tests.soak.killing import Soak, Tally
from tests.soak.scenarios import PARTS
from tests.support.project import wait_until
from tests.support.provider import Failure, call, say


@pytest.mark.parametrize("part", PARTS)
def test_killed_commands_go_on_to_the_same_results_and_lose_only_calls_in_flight(project, part):
    Soak(project, PARTS[part][0], seed=1, size=1).run(3, tally := Tally())
    assert len(tally.lost) == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_all_and_ends_children_even_with_a_hung_tool(project, provider, number):
    project.tools("""
        import os, subprocess
        @tool
        def once(): open("once.log", "a").write("x")
        @tool
        def hang():
            if not os.path.exists("pid"):
                child = subprocess.Popen(["sleep", "600"], start_new_session=True)
                open("pid", "w").write(str(child.pid))
                child.wait()
    """)
    provider.script(call("once") + call("hang"), say("5"))
    command = project.start("run")
    pid = project.path / "pid"
    child = psutil.Process(int(wait_until(lambda: pid.exists() and pid.read_text())))
    assert "still working" in project.refused("resume")
    assert "still working" in project.refused("delete", "last")
    start = time.monotonic()
    command.signal(number)
    done = command.wait(10)
    assert (done.code, time.monotonic() - start < 5) == (130, True)
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE, 5)
    assert project.row("runs")["status"] == "interrupted"
    assert project.evals(*done.err.split("evals ")[-1].split(), "--json").run["passed"] == 1
    assert ((project.path / "once.log").read_text(), len(provider.requests)) == ("x", 2)


def test_an_error_is_retried_from_its_step_through_every_stage(project, provider):
    project.agent(plan=True, reflection=True)
    project.tasks({"input": "x", "turns": ["more"], "expected": "5"})
    replies = [say("1. Go."), call("ping"), say("4"), say("APPROVED")]
    provider.sequence(*replies, Failure(400), say("5"), say("APPROVED"))
    assert "To go on: evals resume" in project.evals("run", code=3).err
    run = project.evals("resume", "--json").run
    assert (run["passed"], run["status"], run["input_tokens"], len(provider.requests)) == (
        1,
        "complete",
        600,
        7,
    )
    assert provider.requests[4].body == provider.requests[5].body
    assert "Nothing to resume" in project.evals("resume").err


def test_an_own_agent_restarts_says_so_and_keeps_its_spend(project, provider):
    project.write("mine.py", "def agent(q, context): return context.ask(context.ask(q))")
    project.agent(entry="mine.py:agent")
    provider.sequence(say("a"), Failure(400), say("b"), Failure(400), say("c"), say("5"))
    project.run(code=3)
    project.evals("resume", code=3)
    done = project.evals("resume", "--json")
    assert "1 trial started again" in done.err
    assert (done.run["passed"], done.run["steps"], done.run["input_tokens"]) == (1, 2, 400)
    events = project.evals("trace", "last", "t1", "--json").json["events"]
    assert sum(event["type"] == "model_call" for event in events) == 2


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda p: p.agent(prompt="Other."), "the prompt"),
        (lambda p: p.agent(max_steps=3), "max_steps: 10 → 3"),
        (
            lambda p: p.write("tools.py", (p.path / "tools.py").read_text().replace("pong", "x")),
            "code in tools.py",
        ),
        (lambda p: p.tasks({"id": "t1", "input": "Other"}), "tasks edited: t1"),
        (lambda p: p.suite(scorers=["exact"]), "scorer added"),
    ],
)
def test_a_changed_run_is_refused_by_name(project, provider, change, named):
    provider.script(Failure(400))
    project.run(code=3)
    change(project)
    assert named in project.refused("resume")


def test_a_killed_run_is_listed_as_interrupted_and_resumes_from_elsewhere(project, provider):
    provider.sequence(say("5", delay=60), say("5"))
    command = project.start("run")
    wait_until(lambda: provider.requests)
    os.kill(command.process.pid, signal.SIGKILL)
    command.wait()
    assert project.evals("runs", "--json").run["status"] == "interrupted"
    project.agent(retries=9)
    project.path = project.logs
    assert (
        project.evals("resume", "--json", "--db", "../project/.evals/evals.db").run["passed"] == 1
    )


PASS = say('{"verdict": "pass"}')


@pytest.mark.parametrize("failure", [Failure(500), say("")])
@pytest.mark.parametrize("entry", [None, "mine.py:agent"])
def test_a_judge_that_failed_is_asked_again_and_nothing_else_is(here, provider, failure, entry):
    here.write("mine.py", "def agent(q, context): return context.ask(q)")
    here.agent(entry=entry)
    here.numbered_tasks(3)
    judges = [{"judge": "Polite."}, {"judge": "Short."}]
    here.suite(scorers=["default", *judges], models={"judge": {**here.endpoint, "retries": 0}})

    def respond(polite):
        provider.requests.clear()
        replies = {"Polite.": polite, "Short.": PASS, "": say("ok")}
        provider.respond = lambda seen: next(r for k, r in replies.items() if k in seen.system)

    respond(failure)
    assert "To go on: evals resume" in here.evals("run").err
    assert evals.resume().runs.unscored[0] == 3
    respond(PASS)
    assert evals.resume().runs[["passed", "input_tokens"]].values.tolist() == [[3, 300]]
    assert ["Polite." in seen.system for seen in provider.requests] == [True] * 3
    assert here.column("messages", "purpose").count("judge") == 3 * 4


def test_a_simulated_user_that_said_nothing_is_asked_again(here, provider):
    here.tasks({"id": "t1", "input": "x", "expected": "5", "user": {"goal": "Get 5."}})
    provider.sequence(say("4"), say(" "), say("Wrong."), say("5"), say("###DONE###"))
    assert evals.run().runs.errors[0] == 1
    assert evals.resume().runs.passed[0] == 1
    assert [m["content"] for m in provider.requests[-1].messages[1:]] == ["4", "Wrong.", "5"]


def test_an_edit_to_a_module_that_a_tool_imports_is_refused(here, provider):
    here.write("lines.py", "WORD = 'pong'")
    here.tools("@tool\ndef ping():\n    import lines\n    return lines.WORD")
    provider.script(Failure(400))
    evals.run()
    here.write("lines.py", "WORD = 'peng'")
    with pytest.raises(evals.InputError, match=r"the code in lines\.py"):
        evals.resume()


def test_a_run_of_python_objects_resumes_once_its_functions_and_keys_are_given(here, provider):
    def double(n: int):
        return 2 * n

    key = {"params.api_key": "sk-planted-0123456789abcdef"}
    provider.sequence(call("double", {"n": 2}), Failure(400), say("4"))
    agent = evals.Agent(tools=[double], **here.endpoint)
    evals.run(agents=agent, datasets=[{"input": "x", "expected": "4"}], settings=key)
    assert "planted" not in str(here.rows("SELECT * FROM runs"))
    with pytest.raises(evals.InputError, match='"tools" held a Python function'):
        evals.resume(settings=key)
    with pytest.raises(evals.InputError, match='"params" held a key'):
        evals.resume(settings={"tools": [double]})
    assert evals.resume(settings={"tools": [double], **key}).runs.passed[0] == 1
    assert [seen.key for seen in provider.requests] == [*key.values()] * 3


def test_from_elsewhere_tools_run_in_the_runs_folder_and_ours_stays(here, provider, monkeypatch):
    here.write("word.txt", "5")
    here.tools("@tool\ndef read(): return open('word.txt').read()")
    provider.sequence(Failure(400), call("read"), say("5"))
    evals.run()
    monkeypatch.chdir(here.logs)
    assert evals.resume(db=here.db).tool_calls.result.tolist() == ["5"]
    assert os.getcwd() == str(here.logs)
