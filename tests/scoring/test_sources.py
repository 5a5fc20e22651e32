"""A cause stands at the step where the mistake began."""

import asyncio

import pytest

from evals import Task
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame, ToolSchema
from evals.drivers.journal import Journal
from evals.scoring.findings import KINDS, apply_rules
from evals.scoring.findings.facts import Facts
from evals.scoring.registry import default_scorers
from evals.scoring.verdict import assess
from evals.traces.transcript import trace_of_messages
from tests.benchmarks import causes
from tests.support.traces import made, trace_of


def user(text):
    return [Message("user", text)]


def say(text):
    return [Message("assistant", text)]


def call(name, result="ok", **arguments):
    request = ToolRequest.read("c", name, arguments)
    return [Message("assistant", requests=(request,)), Message("tool", result, call_id="c")]


def talk(*parts):
    return trace_of_messages(message for part in parts for message in part)


def cause(*parts, **task):
    task = Task(**{"input": "Go.", **task})
    findings = apply_rules(Facts(task, talk(*parts), failed=True))
    assert all(finding.kind in KINDS for finding in findings)
    return next((finding for finding in findings if finding.primary), None)


def wants(name="delete_host", **arguments):
    return {"expected_calls": [{"name": name, "arguments": arguments}]}


GO, YES = user("Go."), user("Yes.")
SEARCH = call("search_hosts", '["web-101", "web-102"]')
WRONG, RIGHT = call("delete_host", host_id="web-102"), wants(host_id="web-101")


def test_a_wrong_value_is_followed_to_its_source_and_to_the_step_that_took_it():
    found = cause(GO, SEARCH, say("Shall I delete WEB-102?"), YES, WRONG, **RIGHT)
    assert (found.kind, found.step, found.tool) == ("wrong_argument", 2, "delete_host")
    assert found.detail == (
        'delete_host: host_id is "web-102", expected "web-101". Step 2 used "web-102", from '
        'search_hosts at step 1, which also listed the expected "web-101". The call is at step 3'
    )


@pytest.mark.parametrize(
    "before",
    [
        [SEARCH, say("There are web-101 and web-102."), YES],
        [SEARCH, call("get_host", host_id="web-101"), call("get_host", host_id="web-102")],
        [SEARCH, say("Is it web-102?"), user("No."), say("Then it is web-101."), YES],
        [SEARCH, say("There are web-1020 and oldweb-102."), YES],
        [SEARCH, say("<think>web-102, perhaps</think>Shall I?"), YES],
        [call("get_host", "web-102"), say("You have web-102."), YES],
        [say("Is it web-102?"), user("No, web-101.")],
    ],
)
def test_a_mention_that_chooses_nothing_leaves_the_cause_at_the_call(before):
    assert cause(GO, *before, WRONG, **RIGHT).step == talk(*before, WRONG).steps


@pytest.mark.parametrize(
    ("asked", "source"),
    [
        ("Delete web-101, not web-102.", "from the user's turn before step 1, which also listed"),
        ("Delete web-101.", "came from the model itself; the user's turn before step 1 had"),
    ],
)
def test_the_source_may_be_the_user_or_the_model(asked, source):
    found = cause(user(asked), call("get_host", host_id="web-102"), WRONG, input=asked, **RIGHT)
    assert (found.kind, found.step) == ("wrong_argument", 1)
    assert source in found.detail


def test_a_member_of_a_list_is_followed_and_one_that_is_right_is_not():
    steps = (SEARCH, say("First db-7000."), YES, say("Then web-102."), YES)
    wrong = call("delete_hosts", ids=["db-7000", "web-102", "db-8000"])
    assert cause(GO, *steps, wrong, **wants("delete_hosts", ids=["db-7000", "web-101"])).step == 3


def test_a_number_is_followed_through_its_spellings_to_the_call_that_worked_it_out():
    steps = (call("calculate", "1250.0"), say("That is $1,250.00."), YES, call("pay", amount=1250))
    assert cause(GO, *steps, **wants("pay", amount=1200)).step == 1


def test_a_small_number_is_not_followed():
    steps = (say("I see 2 hosts."), YES, call("set_replicas", count=2))
    assert cause(GO, *steps, **wants("set_replicas", count=3)).step == 2


def test_a_matcher_is_not_taken_for_the_right_value():
    found = cause(GO, SEARCH, WRONG, **wants(host_id={"$regex": "^db"}))
    assert found.detail.endswith('Step 2 used "web-102", from search_hosts at step 1')


@pytest.mark.parametrize(
    ("brief", "said", "kind"),
    [
        ("You want web-101 gone.", "Delete web-102.", "user_fault"),
        ("Delete web-102.", "Delete web-102.", "task_fault"),
        ("You want web-101 gone.", "Delete web-102. No, web-101.", "wrong_argument"),
        ("Say web-102, and web-101 if asked.", "Delete web-102.", "wrong_argument"),
    ],
)
def test_the_user_or_the_task_is_blamed_only_for_a_value_that_misled(brief, said, kind):
    assert cause(user(said), WRONG, input=brief, **RIGHT).kind == kind


@pytest.mark.parametrize(
    ("asked", "last", "kind"),
    [
        ("Shall I delete web-101?", "Yes, thanks. Bye!", "user_fault"),
        ("Shall I delete web-101?", "No. Bye!", "missing_call"),
        ("I cannot delete it. Shall I ask someone?", "Yes. Bye!", "missing_call"),
    ],
)
def test_a_simulated_user_who_agrees_and_leaves_is_at_fault(asked, last, kind):
    assert cause(GO, SEARCH, say(asked), user(last), **RIGHT).kind == kind


@pytest.mark.parametrize(
    ("steps", "step", "words"),
    [
        ([say("That isn’t possible."), user("Oh.")], 2, "gave up"),
        ([call("escalate_ticket")], 2, "handed over"),
        ([say("I have deleted it."), user("Good.")], 2, "claimed success"),
        ([say("It cannot be deleted."), user("List them."), call("list_all")], 2, "gave up"),
        ([say("I cannot see logs."), GO, call("list_all"), say("I give up."), YES], 4, "gave up"),
        ([say("I cannot delete it."), GO, say("Shall I delete it?"), YES], 4, "had agreed to"),
        ([say("I cannot. Shall I transfer you?"), YES, call("escalate")], 2, "gave up"),
        ([say("If you cannot wait, tell me."), user("Oh.")], 3, "no call of"),
    ],
)
def test_a_missing_call_is_pinned_where_the_agent_turned_away(steps, step, words):
    found = cause(GO, SEARCH, *steps, say("Goodbye."), **RIGHT)
    assert (found.kind, found.step) == ("missing_call", step)
    assert words in found.detail


def test_a_missing_call_says_when_its_tool_was_never_offered():
    trace = trace_of(made("look"), frame=Frame(tools=(ToolSchema("look", "", {}),)))
    [found] = apply_rules(Facts(Task(input="Go.", **RIGHT), trace, failed=True))
    assert "never offered" in found.detail


@pytest.mark.parametrize(
    ("reply", "step"), [("In all $1,300.", 1), ("In all $1,200.", None), ("I cannot say.", 2)]
)
def test_a_required_output_may_stand_in_any_reply(reply, step):
    steps = (call("calculate", "1300.0"), say(reply), user("Thanks."), say("Goodbye."))
    found = cause(GO, *steps, metadata={"outputs": ["1200"]})
    assert (found and (found.kind, found.step)) == (step and ("wrong_answer", step))


def test_a_wrong_answer_names_the_result_that_had_the_right_one():
    task = Task(input="Go.", expected="4100")
    trace = talk(GO, call("get_usage", '{"may": 3900, "june": 4100}'), say("It was 3,900."))
    [found] = asyncio.run(assess(task, trace, default_scorers(), Journal.unsaved(), {})).findings
    assert (found.kind, found.step, found.primary) == ("wrong_answer", 2, True)
    assert 'from get_usage at step 1, which also listed the expected "4100"' in found.detail


def test_the_rules_name_the_step_of_most_planted_faults_and_blame_no_pass():
    records = causes.passing_records()
    hits = [hit for kind in causes.measure(records).values() for hit in kind]
    assert len(hits) > 200
    assert sum(hits) >= 0.7 * len(hits)
    assert [causes.blamed_step(record) for record in records] == [None] * 84
