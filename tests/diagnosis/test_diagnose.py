import pytest

from tests.support.provider import call, say

TOOLS = '''
    @tool
    def note(text: str, state: State):
        """Write a note."""
        open("notes.log", "a").write(text)
        state["notes"] = [*state.get("notes", []), text]
    @tool
    def send(to: str):
        """Send something."""
    @tool
    def archive(state: State):
        """Deal with it."""
        return state
    @tool
    def unused(): ...
'''
ARCHIVE = {"expected_calls": ["note", "archive"]}


@pytest.fixture
def confused(project, provider):
    """The model sends where it should archive, until the description is clear."""

    def respond(seen):
        clear = "File the mail" in str(seen.body.get("tools"))
        steps = [
            call("note", {"text": "a"}),
            call("archive") if clear else call("send", {"to": "x"}),
        ]
        return [*steps, say("Done.")][seen.turn]

    project.tools(TOOLS)
    project.agent(price={"input": 1, "output": 0})
    project.tasks(
        {"id": "a", "input": "x", **ARCHIVE},
        {"id": "b", "input": "x", **ARCHIVE},
        {"id": "c", "input": "x", "expected": "else"},
    )
    provider.respond = respond
    project.run()
    provider.requests.clear()
    return project


def test_diagnose_ranks_causes_and_shows_the_confused_descriptions(confused):
    out = " ".join(confused.evals("diagnose", "last").out.split())
    for words in (
        "wrong_tool task a, step 2: called send, expected archive 2 2",
        "No cause was found for 1 failed trial: c",
        "archive 0 2 note 2 ·",
        "Deal with it. Send something.",
        "Never used: archive, unused",
        "evals fork",
    ):
        assert words in out
    document = confused.evals("diagnose", "last", "--json").json
    assert (
        document["findings"][0].items()
        >= {"repeat": 1, "step": 2, "tool": "send", "primary": True}.items()
    )
    assert {"expected": "archive", "chosen": "send", "count": 2} in document["choices"]


def test_a_judge_is_asked_once_about_the_unexplained_and_marked(confused, provider):
    confused.suite(models={"wise": confused.endpoint})
    provider.script(say('{"step": 3, "cause": "It said too little."}'))
    for _ in range(2):
        findings = confused.evals("diagnose", "last", "--judge", "wise", "--json").json["findings"]
    [opinion] = [finding for finding in findings if finding["task_id"] == "c"]
    assert (opinion["kind"], opinion["step"]) == ("judge_opinion", 3)
    assert len(provider.requests) == 1


def test_a_budget_stops_the_judge_of_the_unexplained(project, provider):
    project.numbered_tasks(5)
    provider.script(say("no"))
    project.run()
    project.suite(models={"wise": project.endpoint})
    provider.script(say('{"step": 1, "cause": "It said no."}'))
    stopped = project.evals("diagnose", "--judge", "wise", "--budget-tokens", 1, code=3)
    assert "used up" in stopped.err
    assert project.column("findings", "kind") == ["judge_opinion"]


def test_a_budget_stops_a_fork_which_then_resumes(confused, provider):
    mend = ["--set", "tool_descriptions.archive=File the mail.", "--repeats", 20]
    done = confused.evals("fork", "last", "a", "--step", 2, *mend, "--budget-tokens", 1, code=3)
    assert len(provider.requests) == 1
    run = confused.evals(*done.err.split("To go on: evals ")[1].split(), "--json").run
    assert (run["passed"], run["steps"], len(provider.requests)) == (20, 60, 40)
    assert (confused.path / "notes.log").read_text() == "aaa"


def test_a_fork_whose_parent_is_gone_is_not_resumed(confused):
    parent = confused.row("runs")["id"]
    confused.evals("fork", "last", "a", "--step", 2, "--budget-tokens", 1, code=3)
    confused.evals("delete", parent)
    assert "has been deleted" in confused.refused("resume")


def test_fork_keeps_the_prefix_and_its_state_and_pays_for_the_rest_alone(confused, provider):
    parent = confused.row("runs")["id"]
    mend = "tool_descriptions.archive=File the mail."
    done = confused.evals("fork", "last", "a", "--step", 2, "--set", mend, "--repeats", 3, "--json")
    assert (done.run["passed"], done.run["steps"], len(provider.requests)) == (3, 9, 6)
    assert done.run["cost_usd"] == pytest.approx(6 * 0.0001)
    assert done.run["parent"] == {"run_id": parent, "task_id": "a", "repeat": 1, "step": 2}
    assert (confused.path / "notes.log").read_text() == "aaa"
    assert provider.requests[-1].last == '{"notes": ["a"]}'
    assert "warning" not in done.err
    diff = confused.evals("diff", parent, "last", "a", "--json").json
    assert diff["first_divergence"] == {"a": 2, "b": 2, "differences": ["send → archive"]}
    assert "wrong_tool 100% → 0%" in confused.evals("compare", parent, "last").out


def test_fork_takes_another_prompt_and_model_from_another_folder(confused, provider):
    confused.write("sub/new.md", "Be new.")
    db, confused.path = confused.db, confused.path / "sub"
    arguments = ["--step", 3, "--prompt", "new.md", "-m", "openai/other", "--db", db]
    done = confused.evals("fork", "last", "a", *arguments)
    [seen] = provider.requests
    assert (seen.system, seen.body["model"], seen.turn) == ("Be new.", "other", 2)
    assert "what send did outside the state is not restored" in done.err
    assert "+Be new." in done.out


def test_fork_refuses_a_step_that_never_was(confused):
    assert "its last is 3" in confused.refused("fork", "last", "a", "--step", 4)


def test_diff_sets_a_pass_against_a_failure_and_names_the_argument(project, provider):
    right, wrong = (call("add", {"a": 2, "b": b}) for b in (3, 4))
    provider.sequence(call("ping"), wrong, say("6"), right, say("5"))
    project.run("--repeats", 2, "--concurrency", 1)
    diff = project.evals("diff", "last", "last", "t1", "--json").json
    assert (diff["a"]["status"], diff["b"]["status"]) == ("passed", "failed")
    assert [(row["a"], row["b"]) for row in diff["steps"]] == [(None, 1), (1, 2), (2, 3)]
    out = project.evals("diff", "last", "last", "t1").out
    assert "calls first differ at step 1" in out
    assert "add.b: 3 → 4" in out


def test_a_commands_confused_tools_are_described_as_its_requests_had_them(project, provider):
    project.program("""
        about = {"send": "Send something.", "archive": "Deal with it."}
        schema = {"type": "object", "properties": {}}
        functions = [{"name": n, "description": about[n], "parameters": schema} for n in about]
        tools = [{"type": "function", "function": function} for function in functions]
        said = [{"role": "user", "content": input()}]
        post({"model": "gpt-4o-mini", "messages": said, "tools": tools})
        print("Done.")
    """)
    project.tasks({"input": "x", "expected_calls": ["archive"]})
    provider.script(call("send"))
    project.run()
    out = " ".join(project.evals("diagnose", "last").out.split())
    assert "send is chosen in place of archive" in out
    assert "Deal with it. Send something." in out
