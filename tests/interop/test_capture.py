import signal

from tests.support.project import wait_until
from tests.support.provider import Failure, call, say

KEY = "sk-planted-0123456789abcdef"


def capture(project, source, *options, **more):
    project.program(source)
    where = ["--base-url", project.endpoint["base_url"]]
    return project.evals("capture", *where, *options, "--", "python", "mine.py", "--db", **more)


def test_each_conversation_is_a_trial_and_the_program_keeps_its_streams(project, provider):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        print(input(), sys.argv[1], os.environ["OPENAI_API_KEY"])
        print(*ThreadPoolExecutor(3).map(loop, ["a", "a", "b"]))
        sys.exit(7)
    """
    provider.script(call("look", until=provider.crowd_of(3)), say("5"))
    done = capture(
        project, source, "--name", "mine", code=7, stdin="hi", env={"OPENAI_API_KEY": KEY}
    )
    assert done.out == "hi --db evals-stand-in-key\n5 5 5\n"
    assert "3 conversations" in done.err
    assert {seen.key for seen in provider.requests} == {KEY}
    run = project.evals("runs", "--json").run
    assert (run["name"], run["model"], run["unscored"], run["status"]) == (
        "mine",
        "gpt-4o-mini",
        3,
        "complete",
    )
    assert project.rows("SELECT DISTINCT steps, output FROM trials") == [
        {"steps": 2, "output": "5"}
    ]
    assert project.column("tool_calls", "result") == ["look ran"] * 3
    assert "look ran" in project.evals(*done.err.split(": evals ")[1].split()).out


def test_a_failure_is_the_programs_to_retry_and_stops_nothing(project, provider):
    body = {"model": "m", "messages": [{"role": "user", "content": "x"}]}
    source = f"print([post({body})[0] for _ in 'abc'])"
    provider.sequence(Failure(401), Failure(500), say("5"))
    assert capture(project, source).out == "[401, 500, 200]\n"
    assert (project.row("trials")["steps"], len(project.column("model_calls", "step"))) == (1, 3)


def test_a_program_that_calls_no_model_leaves_no_run(project):
    assert "No model call reached" in capture(project, "pass").err
    assert project.column("runs", "id") == []
    assert "is not on the PATH" in project.refused("capture", "--", "nowhere")


def test_a_kill_leaves_finished_conversations_ended_and_no_others(project, provider):
    source = """
        def user(text): return {"role": "user", "content": text}
        for opening in "ab":
            post({"model": "m", "messages": [user(opening)]})
        history = [user("b"), {"role": "assistant", "content": "two"}, user("more")]
        post({"model": "m", "messages": history})
    """
    project.program(source)
    provider.sequence(say("one"), say("two"), say("three", until=lambda: False))
    where = ["--base-url", project.endpoint["base_url"]]
    command = project.start("capture", *where, "--", "python", "mine.py")
    wait_until(lambda: len(provider.requests) == 3)
    command.signal(signal.SIGKILL)
    command.wait()
    assert project.column("trials", "status") == ["unscored", "running"]
    assert project.column("trials", "output")[0] == "one"
    project.evals("label", "last", "1", "pass")
