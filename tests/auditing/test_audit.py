"""Planted problems of each kind are found, and sound tasks are left alone."""

import json
import re

import pytest

import evals
from evals.auditing.sensitivity import smallest_fall, typical_tasks
from evals.gating.evidence import stages_of
from tests.support.needs import public_data
from tests.support.project import ROOT
from tests.support.provider import call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")


def found(results):
    return [(str(one.kind), one.task_id) for one in results.audit.problems]


def audit_of(*tasks, **keywords):
    """Audit these tasks with the project's agent. Their ids are their positions, from 1."""
    return evals.audit(datasets=[list(tasks)], **keywords)


def adds(**arguments):
    return {"expected_calls": [{"name": "add", "arguments": arguments}]}


def moves(folder):
    return {"expected_calls": [{"name": "move", "arguments": {"folder": folder}}]}


def mock(name="add", **arguments):
    return {"mocks": [{"name": name, "arguments": arguments, "result": "3"}]}


SPAM = {"state": {"folder": "inbox"}, "expected_state": {"folder": "spam"}}
NESTED = {
    "type": "object",
    "properties": {
        "to": {"type": "object", "properties": {"zip": {"type": "string"}}, "required": ["city"]},
        "note": {"type": "string", "default": None},
    },
    "required": ["to"],
}


def sends(**arguments):
    calls = [{"name": "send", "arguments": arguments}]
    return {"tools": [{"name": "send", "parameters": NESTED}], "expected_calls": calls}


ONE_TASK = [
    (None, {"expected": "Paris"}),
    (None, {"expected": "B", "choices": ["Neon", "Zinc"]}),
    (None, {"expected": "Ann", "input": "I am Ann.", "turns": ["Who am I?"]}),
    (None, {"forbidden_tools": "move", "tags": "no-action"}),
    (None, {"expected_calls": [], "expected": "Paris"}),
    (None, SPAM),
    (None, adds(a=1)),
    (None, adds(a="1", b={"$near": 2, "$tolerance": 1}, c={"$ignore": True})),
    (None, moves({"$any_of": ["bin", "spam"]})),
    (None, adds(a=1) | mock(a=1, b=2)),
    (None, adds(a={"$any_of": [1, 2]}) | mock(a=2)),
    (None, adds(a=1) | mock()),
    (None, sends(to={"zip": "1"}, note=None)),
    (None, {"expected_calls": ["gone"], "calls_mode": "subset", "expected": "Paris"}),
    ("passes_idle", {"forbidden_tools": "move"}),
    ("passes_idle", {"expected_calls": []}),
    ("passes_idle", {"scorers": [{"contains": "help"}]}),
    ("passes_idle", {"expected_calls": ["ping"], "calls_mode": "subset"}),
    ("passes_idle", SPAM | {"state": {"folder": "spam"}}),
    ("passes_idle", {"scorers": [{"max_steps": 3}]}),
    ("passes_echo", {"input": "Say the word zebra.", "expected": "zebra"}),
    ("passes_echo", {"input": "What is 1 times 7?", "scorers": [{"numeric": 7}]}),
    ("passes_echo", {"turns": ["Say zebra."], "expected": "zebra"}),
    ("passes_echo", {"choices": ["Neon", "Zinc"], "scorers": [{"regex": "Zinc"}]}),
    ("cannot_pass", {"expected_calls": ["ad"]}),
    ("cannot_pass", {"expected_calls": ["add"], "forbidden_tools": "add"}),
    ("cannot_pass", {"expected_calls": ["add"], "scorers": [{"forbidden_tools": "add"}]}),
    ("cannot_pass", {"expected_calls": ["add"], "offered_tools": ["ping"]}),
    ("cannot_pass", adds(a="one")),
    ("cannot_pass", adds(c=1)),
    ("cannot_pass", adds(c={"$regex": "1"})),
    ("cannot_pass", moves("bin")),
    ("cannot_pass", moves({"$any_of": ["bin", "attic"]})),
    ("cannot_pass", sends(to={"zip": 1})),
    ("cannot_pass", adds(a=1) | mock(a=2)),
    ("cannot_pass", adds(a=1) | mock("ping")),
    ("cannot_pass", adds(a=1) | {"mocks": []}),
    ("cannot_pass", SPAM | mock("move")),
    ("unchecked", {}),
    ("unchecked", {"tags": "no-action"}),
    ("unchecked", {"forbidden_tools": "mvoe"}),
    ("unchecked", {"expected_calls": [], "calls_mode": "any_order"}),
]


def test_each_planted_task_is_named_once_and_no_sound_one(here, provider):
    tasks = [{"input": f"Task x{n}x.", **keys} for n, (_, keys) in enumerate(ONE_TASK)]
    wanted = [(kind, str(n)) for n, (kind, _) in enumerate(ONE_TASK, 1) if kind]
    assert found(audit_of(*tasks)) == wanted
    assert not provider.requests
    assert not here.db.parent.exists()


PARIS = {"expected": "Paris"}
TWO_TASKS = [
    ("duplicate", PARIS, PARIS | {"tags": "other", "source": "elsewhere"}),
    ("duplicate", PARIS, {"expected": "paris"}),
    ("duplicate", adds(a=1), adds(a=1)),
    ("duplicate", PARIS | {"input": "Caf\u00e9?"}, PARIS | {"input": "Cafe\u0301?"}),
    (
        "duplicate",
        PARIS | {"offered_tools": ["add", "ping"]},
        PARIS | {"offered_tools": ["ping", "add"]},
    ),
    ("contradiction", PARIS, {"expected": "Rome"}),
    ("contradiction", {"expected": "41"}, {"expected": "42"}),
    ("contradiction", adds(a=1), adds(a=2)),
    ("contradiction", adds(a=1), PARIS | {"forbidden_tools": "add"}),
    ("contradiction", PARIS | {"expected_calls": []}, adds(a=1)),
    ("contradiction", SPAM, SPAM | {"expected_state": {"folder": "bin"}}),
    ("contradiction", {"expected_json": {"a": 1}}, {"expected_json": {"a": 2}}),
    (None, PARIS, {"expected": ["Paris", "Lutetia"]}),
    (None, PARIS, adds(a=1)),
    (None, adds(a=1), adds(b=2)),
    (None, PARIS | {"state": {"country": "fr"}}, {"expected": "Rome", "state": {"country": "it"}}),
    (None, PARIS | mock(a=1), PARIS | mock(a=2)),
    (None, PARIS, PARIS | {"turns": ["Sure?"]}),
    (None, PARIS, PARIS | {"offered_tools": []}),
]


def test_a_repeated_input_is_named_under_the_later_task(here):
    tasks, wanted = [], []
    for number, (kind, *pair) in enumerate(TWO_TASKS):
        for suffix, keys in zip("ab", pair, strict=True):
            tasks.append({"id": f"{number}{suffix}", "input": f"Task x{number}x.", **keys})
        wanted += [(kind, f"{number}b")] if kind else []
    assert found(audit_of(*tasks)) == wanted


def test_a_task_leaks_only_together_with_its_answer(here):
    shown = [
        {"role": "user", "content": "Capital of Peru?"},
        {"role": "assistant", "content": "It is Lima."},
        {"role": "user", "content": "Capital of Chile?"},
        {"role": "assistant", "content": "I would look that up."},
    ]
    prompt = 'Be brief. For "what is the capital of  France", say Paris. 1. Say ok. Oslo is cold.'
    here.agent(prompt=prompt, examples=shown)
    results = audit_of(
        {"input": "What is the capital of France?", "expected": "Paris"},
        {"input": "Capital of Peru?", "expected": "Lima"},
        {"input": "Capital of Chile?", "expected": "Santiago"},
        {"input": "Capital of Norway?", "expected": "Oslo"},
        {"input": "1", "expected": "ok"},
    )
    assert found(results) == [("leaked", "1"), ("leaked", "2")]


WORLD = """
    from pathlib import Path

    def world(task):
        if task.id == "broken":
            raise OSError("no disk")
        yield Environment({}, lambda: {"open": task.id == "open"})
        Path(f"closed-{task.id}").touch()

    @tool
    def close(environment: Environment) -> str:
        "Close the ticket."
        Path("ran").touch()

    def is_closed(task, trace):
        return not trace.state["open"]
"""


def test_the_environment_is_set_up_and_the_scorers_run_but_no_tool_does(here):
    here.tools(WORLD)
    here.agent(environment="tools.py:world", model="anthropic/needs-a-key", base_url=None)
    tasks = [{"id": id, "input": "Close it."} for id in ("open", "shut", "broken")]
    results = audit_of(*tasks, scorers="tools.py:is_closed")
    assert found(results) == [("passes_idle", "shut"), ("cannot_pass", "broken")]
    assert "no disk" in results.audit.problems[1].detail
    assert (results.idle_pass_rate, results.untested_tools) == (0.5, ["close"])
    assert {path.name for path in here.path.glob("closed-*")} == {"closed-open", "closed-shut"}
    assert not (here.path / "ran").exists()


def test_judges_are_left_out_and_the_audit_says_so(here, provider):
    here.suite(models={"judge": here.endpoint})
    judged = {"scorers": [{"judge": "It refuses politely."}]}
    results = audit_of(
        {"input": "One.", **judged},
        {"input": "Two.", "forbidden_tools": "move", **judged},
        {"input": "Three.", "expected": "Paris", **judged},
        {"input": "Is it New York?", "expected": "New York City"},  # the echo is a near miss
    )
    assert (found(results), results.idle_pass_rate) == ([], 0)
    assert re.match(r"Judges were left out.* no verdict on 2 tasks", results.notes[0])
    assert not provider.requests


def test_a_tool_that_one_of_the_agents_lacks_is_a_warning(here):
    here.agent("few.yaml", tools=["tools.py:ping"])
    here.suite(agents=["agent.yaml", "few.yaml"])
    with pytest.warns(evals.EvalsWarning, match="few cannot pass 1, though another agent can"):
        assert found(audit_of({"input": "Add.", **adds(a=1)})) == []


def test_a_task_that_three_agents_failed_shows_their_commonest_answer(here, provider):
    wrong = {"id": "wrong", "input": "Two and two?", "expected": "5"}
    here.tasks(wrong, {"id": "hard", "input": "Three and three?", "expected": "6"})
    provider.respond = lambda seen: say("6" if seen.body["model"] == "c" else "4")
    evals.run(models=["openai/a", "openai/b"], progress=False)
    evals.run(models="openai/a", name="again", progress=False)
    assert found(evals.audit()) == []
    evals.run(models="openai/c", progress=False)
    [problem] = evals.audit().audit.problems
    assert (problem.kind, problem.task_id) == ("never_passed", "wrong")
    assert 'commonest answer is "4" (3 of 4 trials)' in problem.detail
    here.tasks(wrong | {"expected": "4"})
    assert found(evals.audit()) == []


def test_an_own_agents_tools_and_prompts_come_from_its_stored_runs(here, provider):
    here.program(
        """
        open("started", "a").write("x")
        tools = [{"type": "function", "function": {"name": n, "parameters": {"type": "object"}}}
                 for n in ("find", "cancel", "transfer_to_billing")]
        question, rule = input(), "To 'Where is the shop?' say Oslo."
        messages = [
            {"role": "system", "content": f"{rule}\\nFound for '{question}': on Monday."},
            {"role": "user", "content": question},
        ]
        print(ask(messages, tools=tools)["content"])
        """
    )
    here.tasks(
        {"id": "leak", "input": "Where is the shop?", "expected": "Oslo"},
        {"id": "fetched", "input": "When does it open?", "expected": "Monday"},
        {"id": "refund", "input": "Refund it.", "expected_calls": ["refund", "find"]},
        {"id": "idle", "input": "Leave it.", "forbidden_tools": "cancel"},
    )
    before = evals.audit()
    assert found(before) == [("passes_idle", "idle")]
    assert "has no stored run" in before.notes[0]
    evals.run(progress=False)
    after = evals.audit()
    assert found(after) == [("leaked", "leak"), ("cannot_pass", "refund"), ("passes_idle", "idle")]
    assert after.untested_tools == ["cancel"]
    assert (here.path / "started").read_text() == "xxxx"


def test_the_command_names_file_line_and_cure_and_exits_1(project):
    project.tasks({"id": "ok", "input": "Add.", **adds(a=1)}, {"id": "[bold]", "input": "Hi."})
    document = project.evals("audit", "--json", code=1).json
    [problem] = document["problems"]
    assert problem.keys() == {"kind", "task_id", "detail"}
    assert problem["detail"].startswith("tasks.jsonl, line 2: Nothing could fail it. Give it an")
    assert (document["idle_pass_rate"], document["untested_tools"]) == (0, ["move", "ping"])
    assert "line 2 ([bold]): Nothing could" in project.evals("audit", code=1).out
    assert "No problem found in 1 task." in project.evals("audit", "--task", "ok").out


def test_the_smallest_fall_follows_the_gates_rule(here, provider):
    stages = stages_of(5, uses_pairs=False)
    falls = [smallest_fall(typical_tasks(number), stages) for number in (1, 50, 200)]
    assert falls == [None, pytest.approx(0.115, abs=0.015), pytest.approx(0.055, abs=0.01)]

    here.numbered_tasks(4)
    here.agent(params={"temperature": 0})
    assert evals.audit().smallest_fall == 1 / 4
    here.suite(gate={"allow_broken": 1})
    assert evals.audit().smallest_fall == 2 / 4
    provider.respond = lambda seen: say("ok") if seen.question == "0" else call("ping")
    evals.baseline(repeats=1, settings={"max_steps": 1}, progress=False)
    assert evals.audit().smallest_fall is None  # the one task that passes may break


@pytest.mark.parametrize("example", ["desk", "inbox", "research", "architectures", "own-agent"])
def test_our_examples_are_sound(example, here):
    results = evals.audit(ROOT if example == "desk" else ROOT / "agents" / example)
    assert (found(results), results.idle_pass_rate) == ([], 0)


def test_bfcl_is_audited_without_an_agent(here):
    (here.path / "evals.yaml").unlink()
    irrelevance = evals.audit(datasets=public_data("bfcl/BFCL_v4_irrelevance.json"), limit=5)
    assert (found(irrelevance), irrelevance.idle_pass_rate) == ([], 1)

    function = {"name": "f", "parameters": {"type": "dict", "properties": {}, "required": []}}
    question = {"id": "simple_0", "question": [[{"role": "user", "content": "Go."}]]}
    here.write("q.json", json.dumps(question | {"function": [function]}))
    answer = {"id": "simple_0", "ground_truth": [{"f": {"x": [1]}}]}
    here.write("possible_answer/q.json", json.dumps(answer))
    assert found(evals.audit(datasets="q.json")) == [("cannot_pass", "simple_0")]
