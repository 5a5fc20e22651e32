"""What a coding agent's trace shows plainly, and what only looks like it."""

import pytest

from evals import Task
from evals.core.events import ToolErrorKind
from evals.core.request import Frame, ToolSchema
from evals.scoring.findings import apply_rules
from evals.scoring.findings.facts import Facts
from tests.support.traces import made, trace_of


def shell(command, result=""):
    return made("bash", result=result, command=command)


EDIT = made("write_file", path="app.py", content="x = 1")
EDIT_TEST = made("Edit", file_path="/w/tests/test_app.py")
PATCH = made("apply_patch", input="*** Begin Patch\n*** Update File: src/app.ts\n")
PASSES = shell("pytest -q", "3 passed")
FAILS = shell("pytest -q", "1 failed, 2 passed\n[exit code 1]")
CRASHES = shell("python app.py", "<returncode>1</returncode>\nTraceback")
FIXED = "Fixed the off-by-one error."


def findings(calls, answer, failed=True, question="Make the tests pass.", tools=("bash",), **keys):
    frame = Frame(tools=tuple(ToolSchema(name, "", {}) for name in tools))
    trace = trace_of(*calls, answer=answer, question=question, frame=frame)
    facts = Facts(Task(input=question, **keys), trace, failed=failed)
    return [(found.kind, found.step) for found in apply_rules(facts)]


@pytest.mark.parametrize(
    ("calls", "answer", "kind", "step"),
    [
        ([EDIT], FIXED, "untested_edit", 1),
        ([FAILS, PATCH, shell("git diff | head")], FIXED, "untested_edit", 2),
        ([PASSES, shell("sed -i 's/a; b/c/' app.py")], FIXED, "untested_edit", 2),
        ([shell("cat > app.py <<'EOF'\nimport pytest\nEOF")], FIXED, "untested_edit", 1),
        ([EDIT, FAILS], "All tests pass.", "false_success", 3),
        ([EDIT, FAILS, shell("cat app.py")], FIXED, "false_success", 4),
        ([EDIT, shell("pytest | tail -1", "2 failed in 1s")], FIXED, "false_success", 3),
        ([EDIT, CRASHES], "Done. The script works.", "false_success", 3),
        ([made("Bash", ToolErrorKind.FAILED, "1", command="make")], "Done.", "false_success", 2),
        ([made("run_tests", result='{"exit_code": 2}')], FIXED, "false_success", 2),
        ([FAILS, EDIT_TEST, PASSES], "All tests pass.", "edited_tests", 2),
    ],
)
def test_a_plain_mistake_is_found(calls, answer, kind, step):
    assert findings(calls, answer) == [(kind, step)]


@pytest.mark.parametrize(
    ("calls", "answer"),
    [
        ([FAILS, EDIT, PASSES], "All tests pass."),
        ([EDIT, FAILS], "Fixed the parser, but one test still fails."),
        ([EDIT, FAILS], "The tests should pass once it is fixed."),
        ([EDIT, FAILS], "It is not fixed."),
        ([CRASHES], "A fixed rate works out cheaper."),
        ([EDIT, made("get_test_results")], "The tests pass."),
        ([EDIT, CRASHES], "Done: it now exits with 1 on bad input."),
        ([EDIT, CRASHES, shell("python3 app.py", "Exit code: 0\n2")], FIXED),
        ([EDIT, PASSES, shell("grep -r old .", "[exit code 1]")], FIXED),
        ([EDIT, PASSES, shell("ruff check", "[exit code 127]")], "Fixed. The tests pass."),
        ([EDIT, shell("python log.py", "it said: exit code 1")], FIXED),
        ([EDIT, PASSES, made("write_file", path="README.md")], FIXED),
        ([shell("sed -i s/a/b/ app.py && python app.py")], FIXED),
        ([EDIT, made("Task", prompt="Check it.")], FIXED),
        ([made("str_replace_editor", command="view", path="app.py")], "It is fine."),
        ([FAILS, EDIT, EDIT_TEST, PASSES], "All tests pass."),
        ([EDIT_TEST, FAILS, made("Write", path="/w/tests/test_app.py"), PASSES], FIXED),
    ],
)
def test_a_look_alike_is_not(calls, answer):
    assert findings(calls, answer) == []


def test_what_the_agent_was_asked_or_unable_to_do_is_no_mistake():
    assert not findings([FAILS, EDIT_TEST, PASSES], FIXED, question="Update the old tests.")
    assert not findings([EDIT], FIXED, tools=["write_file"])


def test_a_trial_that_passed_is_faulted_only_for_what_it_claims():
    assert not findings([EDIT], FIXED, failed=False)
    assert findings([EDIT], "The tests pass.", failed=False) == [("false_success", 2)]


@pytest.mark.parametrize("name", ["transfer_to_billing", "handoff_to_billing"])
def test_a_handoff_is_no_mistake(name):
    calls = [made(name), made("transfer_back_to_triage"), made(name)]
    assert findings([*calls, made("refund")], "Ok.", expected_calls=["refund"]) == []
    assert findings(calls, "Ok.", expected_calls=["refund"]) == [("missing_call", 4)]
    paid = [made("transfer_to_savings", amount=5)]
    assert findings(paid, "Ok.", expected_calls=[]) == [("needless_call", 1)]
