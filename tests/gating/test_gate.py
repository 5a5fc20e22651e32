import json
import subprocess
import sys
from collections import Counter
from contextlib import closing
from xml.etree import ElementTree

import pytest

import evals
from tests.support.project import Project
from tests.support.provider import Failure, Provider, Tokens, say

BASELINE = "reports/baseline.json"


def fails(provider, condition):
    """Answer wrongly where `condition(task number, nth request for it, prompt)` holds."""
    asked = Counter()

    def respond(seen):
        asked[seen.question] += 1
        return say(
            "no" if condition(int(seen.question), asked[seen.question], seen.system) else "ok"
        )

    provider.respond = respond
    provider.requests.clear()


def set_up_twelve(project):
    project.numbered_tasks(12, tags=["core"])
    project.agent(price={"input": 1, "output": 1})
    fails(project.provider, lambda task, *_: task >= 10)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The project in which the baseline was recorded, once for all tests."""
    with closing(Provider()) as provider:
        project = Project(tmp_path_factory.mktemp("recorded"), provider)
        set_up_twelve(project)
        project.evals("baseline", "--db", "elsewhere.db")
    return project


@pytest.fixture
def gated(project, provider, recorded):
    """Twelve tasks, of which the last two always failed. CI has the baseline and no database."""
    set_up_twelve(project)
    text = (recorded.path / BASELINE).read_text()
    project.write(BASELINE, text.replace(recorded.provider.url, provider.url))
    return project


def gate(project, *arguments, code=0):
    return project.evals("gate", "--json", *arguments, code=code).run


def test_the_baseline_is_sorted_with_a_line_a_task_and_repeats_exactly(recorded):
    text = (recorded.path / BASELINE).read_text()
    tasks = json.loads(text)["runs"]["agent"]["tasks"]
    assert list(tasks) == sorted(tasks)
    assert (
        '"t10": {"passed": 0, "scored": 5, "steps": 1.0, "tokens": 110.0, "cost_usd": 0.00011'
        in text
    )
    recorded.evals("baseline", "last", "--db", "elsewhere.db", "-o", "again.json")
    assert (recorded.path / "again.json").read_text() == text
    assert str(recorded.path) not in text


def test_an_unchanged_agent_passes_on_one_trial_a_task(gated, provider):
    run = gate(gated)
    assert (run["verdict"], run["trials"], len(provider.requests)) == ("passed", 12, 12)
    assert not any(run["changes"].values())
    assert gate(gated, "--thorough")["trials"] == 60


def test_a_broken_task_fails_the_gate_even_if_the_score_rose(gated, provider):
    gated.agent(prompt="Be rude.", max_steps=3)
    fails(provider, lambda task, nth, _: task == 0 or (task == 1 and nth == 1))
    summary = gated.write("summary.md", "Before.\n")
    options = ["--junit", "out/j.xml", "--markdown", "out/m.md"]
    done = gated.evals("gate", *options, code=1, env={"GITHUB_STEP_SUMMARY": str(summary)})
    for words in (
        "1 task broke: t0",
        "-Be brief.",
        "+Be rude.",
        "max_steps: 10 → 3",
        "evals trace",
    ):
        assert words in done.out
    assert "Did the score fall? No" in done.out
    assert summary.read_text() == "Before.\n" + (gated.path / "out/m.md").read_text()
    failures = {
        case.get("name"): case.find("failure").text
        for case in ElementTree.parse(gated.path / "out/j.xml").findall(".//testcase[failure]")
    }
    assert failures.keys() == {"t0", "(gate)"}
    assert "Step 1" in failures["t0"]
    fails(provider, lambda task, nth, _: task == 0 or (task == 1 and nth == 1))
    gated.suite(gate={"rerun_baseline": False})
    run = gate(gated, code=1)
    assert (run["broken"], run["flaky"], run["fixed"]) == (["t0"], ["t1"], ["t10", "t11"])
    assert Counter(seen.question for seen in provider.requests).most_common(2) == [
        ("0", 7),
        ("1", 2),
    ]


def test_an_even_loss_fails_the_first_check_with_no_task_broken(gated, provider):
    fails(provider, lambda task, nth, _: task >= 10 or (task + nth) % 3 == 0)
    run = gate(gated, code=1)
    assert (run["reasons"], run["broken"], run["trials"]) == (["the score fell"], [], 60)
    assert run["p_value"] < 0.001


def test_a_doubtful_loss_is_inconclusive_and_fails_only_with_strict(gated, provider):
    for arguments, code in (([], 0), (["--strict"], 1)):
        fails(provider, lambda task, nth, _: task >= 10 or (task < 3 and nth == 1))
        run = gate(gated, *arguments, code=code)
        assert (run["verdict"], run["p_value"]) == ("inconclusive", 0.125)


@pytest.mark.parametrize(
    ("rules", "code"),
    [
        ({"allow_broken": 1}, 0),
        ({"allow_broken": ["t0"]}, 0),
        ({"allow_broken": ["t1"]}, 1),
        ({"allow_broken": 1, "protected_tags": "core"}, 1),
        ({"allow_broken": 1, "min_pass_rate": "95%"}, 1),
    ],
)
def test_rules_on_broken_tasks(gated, provider, rules, code):
    gated.suite(gate=rules)
    fails(provider, lambda task, *_: task == 0)
    assert gate(gated, code=code)["broken"] == ["t0"]


@pytest.mark.parametrize(
    ("rules", "code"),
    [
        ({"max_cost_increase": 0.2}, 1),
        ({"max_tokens_increase": "20%"}, 1),
        ({"max_tokens_increase": "50%"}, 0),
        ({"max_steps_increase": 0}, 0),
    ],
)
def test_rules_on_spend(gated, provider, rules, code):
    gated.suite(gate=rules)
    provider.script(say("ok", tokens=Tokens(155, 10)))
    assert ("rose by 50.0%" in str(gate(gated, code=code)["reasons"])) == bool(code)


def test_a_cost_rule_that_cannot_be_checked_is_never_green(gated):
    gated.suite(gate={"max_cost_increase": 0.2})
    assert gate(gated, "--set", "price=null", code=3)["verdict"] == "incomplete"


def test_one_pass_and_many_errors_is_incomplete(gated, provider):
    provider.respond = lambda seen: say("ok") if seen.question == "0" else Failure(400)
    assert gate(gated, code=3)["reasons"] == ["11 of 12 trials are errors or unscored"]


def test_a_protected_task_without_a_scored_trial_is_incomplete(gated, provider):
    gated.suite(gate={"protected_tags": ["core"], "max_error_rate": 0.5})
    provider.respond = lambda seen: Failure(400) if seen.question == "11" else say("ok")
    assert gate(gated, code=3)["reasons"] == ["protected tasks have no scored trial: t11"]


def test_a_misspelt_protected_tag_is_refused(gated):
    gated.suite(gate={"protected_tags": ["cor"]})
    assert 'Did you mean "core"?' in gated.refused("gate")


def test_changed_tasks_are_reported_and_not_compared(gated, provider):
    kept = [{"id": f"t{n}", "input": f"{n}", "expected": "ok"} for n in range(2, 12)]
    gated.tasks({"id": "t0", "input": "0", "expected": "other"}, {"id": "new", "input": "1"}, *kept)
    run = gate(gated)
    assert [run["changes"][key] for key in ("edited", "added", "removed")] == [
        ["t0"],
        ["new"],
        ["t1"],
    ]
    assert run["trials"] == 10


def test_changed_scorers_are_never_compared(gated, provider):
    gated.suite(scorers=["exact"])
    assert 'Scorer added {"exact"' in gated.evals("gate", code=3).out
    assert not provider.requests


def test_confirm_tells_a_drifting_provider_from_a_bad_prompt(gated, provider):
    gated.agent(prompt="Be rude.", tool_descriptions={"ping": "New words."})
    fails(provider, lambda task, *_: task in (0, 10, 11))
    run = gate(gated, "--confirm")
    assert (run["verdict"], run["broken"], run["cleared"]) == ("passed", [], ["t0"])
    old = [seen for seen in provider.requests if seen.system == "Be brief."]
    assert [seen.question for seen in old] == ["0"] * 5
    assert "Check the line." in str(old[0].body["tools"])
    fails(provider, lambda task, _, prompt: task >= 10 or (task == 0 and "rude" in prompt))
    assert "Confirmed" in gated.evals("gate", "--confirm", code=1).out


@pytest.mark.parametrize("agents", [1, 2])
def test_a_gate_goes_on_through_budget_after_budget_and_buys_no_call_twice(
    project, provider, agents
):
    project.numbered_tasks(6)
    project.suite(matrix={"params.seed": list(range(agents))})
    fails(provider, lambda *_: False)
    project.evals("baseline")
    project.agent(prompt="Be rude.")
    fails(provider, lambda task, _, prompt: task == 0 and "rude" in prompt)
    command = ["gate", "--confirm", "--json"]
    whole = project.evals(*command, code=1).json
    calls = len(provider.requests)
    assert "not cut short" in project.refused(*command, "--resume")

    provider.requests.clear()
    budget = ["--budget-tokens", 110 * (calls // 2 - 1)]
    assert "--resume" in project.evals(*command, *budget, code=3).err
    assert "--resume" in project.refused("resume")
    assert "max_steps" in project.refused(*command, "--resume", "--set", "max_steps=3")
    project.evals(*command, *budget, "--resume", code=3)
    resumed = project.evals(*command, "--resume", code=1).json
    assert len(provider.requests) == calls
    for a, b in zip(whole["runs"], resumed["runs"], strict=True):
        assert (b["broken"], b["trials"], b["p_value"]) == (["t0"], a["trials"], a["p_value"])


def test_a_gate_that_ends_between_its_last_trial_and_its_verdict_resumes(
    here, provider, monkeypatch
):
    here.numbered_tasks(2)
    here.agent(params={"temperature": 0})
    fails(provider, lambda *_: False)
    evals.baseline(repeats=1)
    fails(provider, lambda task, *_: task == 0)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(here.logs))
    with pytest.raises(IsADirectoryError):
        evals.gate()
    monkeypatch.delenv("GITHUB_STEP_SUMMARY")
    assert (evals.gate(resume=True).runs.broken[0], len(provider.requests)) == (["t0"], 2)
    with pytest.raises(evals.InputError, match="not cut short"):
        evals.gate(resume=True)


def test_at_temperature_zero_flips_count_and_nothing_is_rerun(project, provider):
    project.numbered_tasks(4)
    project.agent(params={"temperature": 0})
    fails(provider, lambda task, *_: task == 3)
    project.evals("baseline", "--repeats", 1)
    fails(provider, lambda task, *_: task == 0)
    run = gate(project, code=1)
    assert (run["broken"], run["fixed"], run["trials"], run["p_value"]) == (["t0"], ["t3"], 4, None)


def test_a_provider_that_varies_at_temperature_zero_gets_the_statistics(project, provider):
    project.numbered_tasks(4)
    project.agent(params={"temperature": 0})
    fails(provider, lambda task, nth, _: task == 3 and nth == 1)
    project.evals("baseline")
    fails(provider, lambda task, nth, _: task == 0 and nth == 1)
    assert gate(project)["flaky"] == ["t0"]


def test_a_baseline_that_can_never_fail_gets_a_warning(project, provider):
    provider.script(say("5"))
    project.evals("baseline", "--repeats", 1)
    assert "too small" in gate(project)["warnings"][0]


def test_runs_pair_by_name_or_one_with_one(gated):
    assert gate(gated, "--set", "name=renamed")["verdict"] == "passed"
    assert 'has no run "agent/a"' in gated.refused("gate", "-m", "openai/a", "-m", "openai/b")


def test_a_run_with_errors_or_a_gates_run_makes_no_baseline(gated, provider):
    before = (gated.path / BASELINE).read_text()
    gate(gated)
    assert "no fair sample" in gated.refused("baseline", "last")
    provider.script(Failure(400))
    assert "no baseline was written" in gated.evals("baseline", code=3).err
    assert (gated.path / BASELINE).read_text() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Record one with `evals baseline`"),
        ('{\n<<<<<<< HEAD\n"version": 1}', "line 2: not valid JSON"),
        ('{"version": 99, "runs": {}}', "newer version"),
        ("[]", "is not a baseline"),
    ],
)
def test_a_bad_baseline_is_refused(project, content, message):
    if content:
        project.write(BASELINE, content)
    assert message in project.refused("gate")


def run_pytest(project, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *arguments]
    return subprocess.run(command, cwd=project.path, capture_output=True, text=True).stdout


def test_pytest_calls_no_model_unless_asked_and_leaves_the_users_package_alone(gated, provider):
    gated.write("evals/__init__.py", "MINE = True")
    gated.write("test_mine.py", "import evals\ndef test_mine(): assert evals.MINE")
    assert "1 passed" in run_pytest(gated)
    assert not provider.requests
    fails(provider, lambda task, *_: task in (0, 10, 11))
    out = run_pytest(gated, "--evals")
    assert "2 failed, 10 passed, 2 skipped" in out
    assert 'the answer lacks "ok"' in out


def test_pytest_without_a_baseline_runs_the_chosen_tasks(project, provider):
    project.numbered_tasks(5)
    fails(provider, lambda task, *_: task == 1)
    assert "1 failed, 1 passed, 1 skipped" in run_pytest(
        project, "--evals", "-k", "t1 or t2 or gate"
    )
    assert len(provider.requests) == 2


def test_the_words_agree_with_the_table(here, provider):
    here.numbered_tasks(6, tags=["core"])
    here.suite(gate={"rerun_baseline": False, "protected_tags": ["core"]})
    fails(provider, lambda *_: False)
    evals.baseline()
    fails(provider, lambda task, nth, _: task == 0 and nth < 5)
    evals.gate(markdown="comment.md")
    comment = (here.path / "comment.md").read_text().replace("\\", "")
    assert "Did a task break? Not proved" in comment
    assert "t0 from 5/5 to 1/5" in comment

    evals.baseline(repeats=2)
    warnings = " ".join(evals.gate().warnings)
    assert ("too few trials" in warnings, "rarely" in warnings) == (True, False)
