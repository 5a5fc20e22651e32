"""What reached the model, and the findings that follow from it."""

import asyncio
import json
from dataclasses import replace

import pytest

import evals
from evals import Task
from evals.config.datasets import load_dataset
from evals.core.events import RETRIEVAL, Finish, ModelCall, Said, Strike, ToolErrorKind, gap
from evals.core.messages import Message
from evals.core.request import Frame
from evals.drivers.journal import Journal
from evals.scoring.evidence import trial_json
from evals.scoring.registry import default_scorers
from evals.scoring.verdict import assess
from tests.support.provider import call, say
from tests.support.traces import made, trace_of

POLICY = "[doc-1] Returns are free within 30 days."


def verdict(trace, question="Go.", **keys):
    task = Task(input=question, **keys)
    return asyncio.run(assess(task, trace, default_scorers(), Journal.unsaved(), {}))


def search(result, query="returns", **options):
    return trace_of(made("search", result=result, query=query), **options)


def after(*events, **options):
    """A trace in which these events come before the answer."""
    trace = trace_of(**options)
    return replace(trace, events=(trace.events[0], *events, trace.events[1]))


def told(text, role="user", purpose="agent"):
    return Said(0, Message(role, text), purpose)


def replied(text, purpose="agent"):
    message = Message("assistant", text)
    return ModelCall(1, "m", Frame(), ((0, 1),), message, Finish.COMPLETE, purpose=purpose)


def hidden_by_a_fault(trace):
    *earlier, result, answer = trace.events
    struck = replace(result, told="It is down.", strike=Strike.ERROR)
    return replace(trace, events=(*earlier, struck, answer))


def without_requests(trace):
    return replace(trace, events=(trace.events[0], replace(trace.events[1], context=())))


@pytest.mark.parametrize(
    ("trace", "sought", "passed"),
    [
        (search(POLICY), ["doc-1", "WITHIN  30 days"], True),
        (search(json.dumps([json.dumps('Zoë\'s "café"\nmenu')])), "Zoë’s “café” menu", True),
        (search("退货期限是30天。"), "期限是30天", True),
        (search("Valid for 30 days.", query="30 days"), "30 days", True),
        (trace_of(made("read", result=POLICY, name_of="doc-1")), "doc-1", True),
        (after(told(POLICY, "tool", RETRIEVAL)), "doc-1", True),
        (after(told(f"Answer from this: {POLICY}", "system")), "doc-1", True),
        (after(gap(0, "unread"), told(POLICY)), "doc-1", True),
        (search("[doc-12] Within 130 days. [doc-1.2]"), "doc-1", False),
        (search("[doc-12] Within 130 days."), "30 days", False),
        (search("No results for doc-1.", query="doc-1"), "doc-1", False),
        (search('{"query": "find doc-1", "results": ["a"]}', query="find doc-1"), "doc-1", False),
        (trace_of(made("read", ToolErrorKind.FAILED, "No doc-1.", id="doc-1")), "doc-1", False),
        (hidden_by_a_fault(search(POLICY)), "doc-1", False),
        (trace_of(answer="See doc-1."), "doc-1", False),
        (after(replied("Try doc-1."), told("Check this: Try doc-1.")), "doc-1", False),
        (after(replied('{"query": "see doc-1"}'), told("Query: see doc-1")), "doc-1", False),
        (after(replied("It is in doc-1.", "user"), told("It is in doc-1.")), "doc-1", False),
        (after(Said(0, Message("user", POLICY, attachment="a.txt"))), "doc-1", False),
        (after(gap(0, "unread")), "doc-1", None),
        (search(None), "doc-1", None),
        (without_requests(trace_of()), "doc-1", None),
        (replace(trace_of(), events=(told("Go."),)), "doc-1", None),
        (after(Said(0, Message("user", images=("data:image/png;base64,AA",)))), "doc-1", None),
    ],
)
def test_a_text_counts_where_it_came_from_outside(trace, sought, passed):
    found = verdict(trace, expected_context=sought)
    assert [score.passed for score in found.scores] == [passed]
    assert found.metrics == ({} if passed is None else {"context_recall": float(passed)})
    assert bool(found.findings) is (passed is False)


def test_the_tasks_own_input_does_not_count_inside_a_template():
    question = "What is in doc-1?"
    for prompt, status in (f"Q: {question}", "failed"), (f"{POLICY}\nQ: {question}", "passed"):
        trace = after(told(prompt), question=question)
        assert verdict(trace, question, expected_context="doc-1").status == status


@pytest.mark.parametrize(
    ("trace", "keys", "findings"),
    [
        (search("Shipping."), {"expected_context": "doc-1"}, [("missing_context", 1)]),
        (search("[doc-1] A month."), {"expected_context": "doc-1"}, [("unused_context", 2)]),
        (search("Shipping."), {}, [("missing_context", 1)]),
        (after(told(POLICY, "tool", RETRIEVAL)), {}, [("unused_context", 1)]),
        (search("[]"), {"expected": "30"}, [("ungrounded_answer", 2)]),
        (search("No documents found.", answer="I found nothing."), {"expected": "30"}, []),
        (search("Days: 30"), {}, []),
        (search("Two weeks and two more."), {"expected": "28"}, []),
        (search(POLICY, answer="30 days"), {"expected_context": "doc-1"}, []),
        (trace_of(made("search", result="An order."), made("refund")), {}, []),
        (trace_of(made("get_order", result="An order.")), {}, []),
    ],
)
def test_an_answer_that_never_came_is_told_from_one_that_was_not_used(trace, keys, findings):
    found = verdict(trace, **{"expected": "30 days", **keys}).findings
    assert [(one.kind, one.step) for one in found] == findings
    assert all(one.primary for one in found)


def test_a_judge_sees_the_documents_of_a_span_or_else_of_a_prompt():
    task = Task(input="Go.", expected_context="doc-1")
    assert trial_json(task, after(told(POLICY, "tool", RETRIEVAL)))["retrieved"] == [POLICY]
    assert trial_json(task, after(told(POLICY)))["prompts"] == [POLICY]
    assert trial_json(Task(input="Go."), after(told(POLICY))) == {"input": "Go.", "answer": "Done."}


@pytest.mark.parametrize(
    ("name", "text", "texts"),
    [
        ("t.yaml", "- {input: a, expected_context: [007, 1.10]}", ["007", "1.10"]),
        ("t.jsonl", '{"input": "a", "expected_context": 1.10}', ["1.10"]),
        ("t.jsonl", '{"input": "a", "expected_context": [" ", 12]}', ["12"]),
        ("t.jsonl", '{"input": "a", "selected_context": "note"}', []),
        ("t.csv", 'input,Expected Context\na,"doc-1, faq/2.md"', ["doc-1", "faq/2.md"]),
        ("t.csv", 'input,expected_context\na,"Paris, Texas | $1,200"', ["Paris, Texas", "$1,200"]),
        ("t.csv", 'input,expected_context\na,"1,200"', ["1,200"]),
        ("t.tsv", "input\texpected_context\na\t['a, b', 'c']", ["a, b", "c"]),
    ],
)
def test_it_is_read_from_each_format(tmp_path, name, text, texts):
    (tmp_path / name).write_text(text)
    [task] = load_dataset(tmp_path / name)
    assert task.expected_context == texts


@pytest.mark.parametrize(
    "row",
    [
        "a,not-icontains-any: file://banned.txt",
        'a,"not-contains-any: sadly, file://more.txt"',
        "a,llm-rubric:file://rubric.md",
        "a,file://check.py",
        "file://question.txt,contains: a",
    ],
)
def test_a_file_that_promptfoo_would_load_is_refused(tmp_path, row):
    (tmp_path / "t.csv").write_text(f"question,__expected\n{row}\n")
    with pytest.raises(evals.InputError, match="would load a file"):
        load_dataset(tmp_path / "t.csv")


def test_a_run_reports_the_share_and_keeps_it_when_scored_again(here, provider):
    here.tasks({"input": "Ping.", "expected_context": ["pong", "doc-1"]})
    provider.script(call("ping"), say("Done."))
    evals.run()
    evals.score("last")
    assert here.rows("SELECT name, value FROM metrics") == [
        {"name": "context_recall", "value": 0.5}
    ]
    assert here.row("findings")["kind"] == "missing_context"
