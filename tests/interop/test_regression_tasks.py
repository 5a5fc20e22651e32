"""From a trace to a task with mocks, and on to a run and a gate."""

import asyncio
import csv
import json
import sqlite3
from contextlib import closing

import pytest

import evals
from evals.config.datasets import load_dataset
from evals.core.events import ToolErrorKind
from evals.drivers.journal import Journal
from evals.interop.redaction import Redactor
from evals.present.batch import batch_screen
from evals.present.figures import command
from evals.scoring.registry import default_scorers
from evals.scoring.verdict import assess
from evals.tools.mocks import NO_MOCK
from evals.util.errors import EvalsWarning, InputError
from tests.support.project import TOOLS
from tests.support.provider import Failure, call, say
from tests.support.traces import made, trace_of

QUIET = {"progress": False}
SHOP = """
from pathlib import Path

@tool
def find_order(email: str, limit: int = 5) -> str:
    Path("touched").touch()
    return "real"

@tool
def refund(order: int) -> str:
    Path("touched").touch()
    return "real"
"""


@pytest.fixture
def shop(here):
    here.tools(SHOP)
    yield here
    assert not (here.path / "touched").exists()


def asks(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": "c", "function": function}]}


def exported(project, label=None, **options):
    messages = [
        {"role": "user", "content": "I am Ann.Lee@shop.org, on (415) 867-5309."},
        asks("find_order", email="ann.lee@shop.org"),
        {"role": "tool", "content": '{"order": 5512, "phone": 4158675309}'},
        {"role": "assistant", "content": "Refund 5512?"},
        {"role": "user", "content": "Yes."},
        asks("refund", order=5512),
        {"role": "tool", "content": "refunded"},
        {"role": "assistant", "content": "Done."},
        {"role": "user", "content": "Bye."},
    ]
    project.write("trace.jsonl", json.dumps({"id": "t", "messages": messages}))
    id = evals.import_traces("trace.jsonl", **QUIET).trials.task_id[0]
    if label:
        evals.label("last", id, label)
    return json.loads(evals.export(format="dataset", output="tasks.jsonl", **options).read_text())


def outcomes(project):
    return [row["result"] or row["error"] for row in project.rows("SELECT * FROM tool_calls")]


def test_an_imported_trace_becomes_a_task_that_runs_and_gates(shop, provider, capsys):
    task = exported(shop, "pass", redact="all")
    assert "Distinct values replaced: 2 " in capsys.readouterr().err
    assert (task["input"], task["turns"]) == (
        "I am person1@example.com, on (201) 555-0100.",
        ["Yes."],
    )
    start = call("find_order", {"email": "person1@example.com"}), say("Refund 5512?")
    provider.script(*start, call("refund", {"order": 5512}), say("Done."))
    shop.suite(repeats=5)
    evals.baseline(**QUIET)
    assert '{"order": 5512, "phone": 2015550100}' in [seen.last for seen in provider.requests]
    assert evals.gate(**QUIET).verdict == "passed"

    shop.agent(prompt="Be quick.")
    shop.suite(repeats=5, gate={"rerun_baseline": False})
    provider.script(*start, call("refund", {"order": 1}), say("Done."))
    assert evals.gate(**QUIET).verdict == "regressed"
    assert 'no mock for refund {"order": 1}' in provider.requests[-1].last


@pytest.mark.parametrize("label", ["fail", None])
def test_calls_that_are_not_known_to_be_right_are_not_expected(shop, label, capsys):
    task = exported(shop, label)
    assert "expected_calls" not in task and len(task["mocks"]) == 2
    assert "nothing is expected" in capsys.readouterr().err


@pytest.mark.parametrize("format", ["jsonl", "csv", "otlp", "dataset"])
def test_every_format_is_redacted(shop, format):
    exported(shop, "pass")
    text = evals.export(format=format, redact=[r"(?<=Refund )\d+"])
    assert "person1@example.com" in text
    assert not any(value in text for value in ("shop.org", "867-5309", "8675309", "Refund 5512"))


def test_mocks_answer_in_order_also_in_a_fork(shop, provider):
    same = {"name": "find_order", "arguments": {"email": "a"}}
    anyone = {"name": "find_order", "result": {"n": 0}}
    mocks = [anyone, {**same, "error": "busy"}, {**same, "result": "found"}]
    shop.tasks({"id": "t", "input": "Go", "expected": "ok", "mocks": mocks})
    a = call("find_order", {"email": "a", "limit": "5"})
    provider.script(a, a, a, call("find_order", {"email": "b"}), call("find_order"), say("ok"))
    evals.run(**QUIET)
    evals.fork("last", "t", step=2, **QUIET)
    first, forked = outcomes(shop)[:5], outcomes(shop)[5:]
    assert first[:4] == ["busy", "found", "found", '{"n": 0}'] and "Invalid arg" in first[4]
    assert forked == first


def test_a_recorded_change_of_state_is_replayed(here, provider):
    here.tasks({"input": "Go", "state": {"folder": "inbox"}, "expected_state": {"folder": "spam"}})
    provider.script(call("move", {"folder": "spam"}), say("ok"))
    evals.run(**QUIET)
    path = evals.export(format="dataset", output="again.jsonl")
    assert evals.run(datasets=path, **QUIET).runs.pass_rate.tolist() == [1]


def test_a_mended_agent_passes_exported_failures_or_the_missing_mock_is_named(here, provider):
    def run(folders, **options):
        provider.respond = lambda seen: (
            say("ok") if seen.turn else call("move", {"folder": folders[seen.question]})
        )
        return evals.run(**options, **QUIET)

    moved = {"state": {"folder": "new"}, "expected_state": {"folder": "spam"}}
    here.tasks({"id": "a", "input": "a", **moved}, {"id": "b", "input": "b", **moved})
    here.write("tools.py", TOOLS.replace('"moved"', 'f"told {folder}@shop.org"'))
    run({"a": "spam", "b": "inbox"})
    run({"a": "inbox", "b": "inbox"})
    for task in "ab":
        evals.label("last", task, "fail")
    failures = {"format": "dataset", "labels": ["fail"], "redact": "all"}
    mocked = evals.export(output="mocked.jsonl", **failures)
    real = evals.export(output="real.jsonl", no_mocks=True, **failures)
    a, b = (json.loads(line)["metadata"]["seen"] for line in mocked.read_text().splitlines())
    assert "to_do" not in a and "--no-mocks" in b["to_do"][0]
    assert "shop.org" not in mocked.read_text()

    mended = {"a": "spam", "b": "spam"}
    assert run(mended, datasets=real).runs.passed[0] == 2
    results = run(mended, datasets=mocked)
    [cause] = results.findings.itertuples()
    assert (results.runs.passed[0], cause.task_id, cause.kind) == (1, "b", "task_fault")
    assert cause.is_primary and 'no mock for move {"folder": "spam"}' in cause.detail
    [warning] = batch_screen(results, command).sections[0]
    assert "1 trial failed after a missing mock" in warning.text


@pytest.mark.parametrize(
    ("task", "name", "cause"),
    [
        ({"expected": "5"}, "refund", "task_fault"),
        ({"expected": "5", "expected_calls": ["refund"]}, "refund", "task_fault"),
        ({"expected_calls": ["refund"]}, "get_order", "task_fault"),
        ({"expected_calls": ["refund"]}, "cancel_order", "wrong_tool"),
        (
            {"expected_calls": [{"name": "refund", "arguments": {"n": 2}}]},
            "refund",
            "wrong_argument",
        ),
        ({"forbidden_tools": ["refund"]}, "refund", "forbidden_tool"),
    ],
)
def test_a_call_with_no_mock_is_the_tasks_fault_unless_it_is_wrong(task, name, cause):
    trace = trace_of(made(name, ToolErrorKind.FAILED, f"{NO_MOCK} it", n=1))
    task = evals.Task(input="Go.", mocks=[], **task)
    verdict = asyncio.run(assess(task, trace, default_scorers(), Journal.unsaved(), {}))
    [found] = [finding.kind for finding in verdict.findings if finding.primary]
    assert found == cause


def test_empty_mocks_run_no_tool_and_no_environment(shop, provider):
    shop.write("world.py", "def world():\n    open('touched', 'w').close()\n    yield")
    shop.agent(environment="world.py:world")
    shop.tasks({"input": "Go", "expected": "ok", "mocks": []})
    provider.script(call("refund", {"order": 1}), say("ok"))
    evals.run(**QUIET)
    assert "no mock" in outcomes(shop)[0]


@pytest.mark.filterwarnings("ignore:.*no call")
def test_an_entry_is_mocked_through_its_context_or_refused(shop, provider):
    shop.tasks({"input": "Go", "expected": "ok", "mocks": [{"name": "refund", "result": "ok"}]})
    shop.write("mine.py", "def a(x, c): return c.call('refund', order=1)\ndef b(x): return x")
    shop.agent(entry="mine.py:a")
    with pytest.warns(EvalsWarning, match="context.call alone"):
        assert evals.run(**QUIET).runs.pass_rate.tolist() == [1]
    for keys in ({"entry": "mine.py:b"}, {"entry": "mine.py:a"}, {"command": ["python", "-V"]}):
        shop.agent(tools=None, **keys)
        with pytest.raises(InputError, match="real tools would run"):
            evals.run(**QUIET)
    assert not provider.requests


def test_mocks_come_from_tables(here):
    mocks = [{"name": "ping", "arguments": {}, "result": "x"}]
    with open("t.csv", "w", newline="") as file:
        csv.writer(file).writerows([["Input", "Mocks"], ["a", json.dumps(mocks)], ["b", "[]"]])
    one, none = load_dataset(here.path / "t.csv")
    assert (one.mocks[0].result, one.as_json()["mocks"], none.mocks) == ("x", mocks, [])
    assert evals.Task(**one.as_json()) == one


PING = {"name": "ping", "result": "x"}


def changing(**operation):
    return {"mocks": [{**PING, "state_change": [operation]}]}


@pytest.mark.parametrize("format", ["jsonl", "yaml", "csv"])
@pytest.mark.parametrize(
    ("keys", "cure"),
    [
        ({"mocks": [{**PING, "note": "checked"}]}, 'unknown key "note"'),
        ({"mocks": [{"tool": "ping", "returns": "x"}]}, 'unknown key "tool"'),
        ({"mocks": {"ping": "x"}}, "must be a list of mocks"),
        ({"mocks": ["ping"]}, "must be a list of mocks"),
        ({"mocks": "ping"}, "must be a list of mocks"),
        ({"mocks": '[{"name": "ping"'}, "not valid JSON"),
        ({"mock": [PING]}, 'Did you mean "mocks"'),
        ({"mokcs": {"ping": "x"}}, 'Did you mean "mocks"'),
        ({"tool_mocks": [PING]}, 'Did you mean "mocks"'),
        ({"metadata": {"mocks": [PING]}}, "stands in the metadata"),
        (changing(op="move", path="/a", value=1), 'unknown op "move"'),
        (changing(path="/a", value=1), '"op" is missing'),
        (changing(op="add", path="a", value=1), "starts with a slash"),
        (changing(op="replace", path="/a"), 'needs a "value"'),
    ],
)
def test_a_slip_in_mocks_is_refused_with_its_line_and_cure(tmp_path, format, keys, cure):
    path, task = tmp_path / f"t.{format}", {"input": "a", **keys}
    cells = [value if isinstance(value, str) else json.dumps(value) for value in task.values()]
    with open(path, "w", newline="") as file:
        if format == "csv":
            csv.writer(file).writerows([list(task), cells])
        else:
            file.write(f"\n{'- ' * (format == 'yaml')}{json.dumps(task)}\n")
    with pytest.raises(InputError, match=rf"t\.{format}, (line|row) 2: .*{cure}"):
        load_dataset(path)


@pytest.mark.parametrize(
    "document",
    [
        {"input": "a", "Mocks": [PING]},
        {"mocks": [PING], "tasks": [{"input": "a"}]},
        {"vars": {"topic": "a"}, "assert": [{"type": "is-json"}], "mocks": [PING]},
    ],
)
def test_mocks_in_the_wrong_place_are_refused(here, document):
    with pytest.raises(InputError, match="mocks"):
        load_dataset(here.write("t.json", json.dumps(document)))


def test_keys_that_only_resemble_mocks_stay_metadata(here):
    others = {"socks": 2, "mockup": {"name": "home"}}
    here.tasks({"input": "a", "metadata": {"mock": True}, **others})
    [task] = load_dataset(here.path / "tasks.jsonl")
    assert (task.mocks, task.metadata) == (None, {"mock": True, **others})


@pytest.mark.parametrize(
    "keys", [{"metadata": {"mocks": {"refund": "done"}}}, changing(op="set", path="/a", value=1)]
)
def test_a_stored_task_with_a_slip_opens_and_is_not_run_again(shop, provider, keys):
    provider.script(Failure(400))
    evals.run(**QUIET)
    shop.tasks({"id": "t1", "input": "Go", **keys})
    with closing(sqlite3.connect(shop.db)) as db, db:
        db.execute("UPDATE tasks SET task = ?", [json.dumps({"id": "t1", "input": "Go", **keys})])
    provider.script(call("refund", {"order": 1}), say("ok"))
    assert json.loads(evals.export())["task"]["input"] == "Go"
    with pytest.raises(InputError, match="mock"):
        evals.fork("last", "t1", step=1, **QUIET)
    with pytest.raises(InputError, match="mock"):
        evals.resume(**QUIET)
    assert len(provider.requests) == 1


@pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
def test_an_exported_task_runs_real_tools_only_if_asked(here, provider):
    here.program()
    provider.script(say("5"))
    evals.run(**QUIET)
    evals.export(format="dataset", output="mocked.jsonl")
    here.evals("export", "last", "--format", "dataset", "--no-mocks", "-o", "real.jsonl")
    with pytest.raises(InputError, match=r"real tools would run.*--no-mocks"):
        evals.run(datasets="mocked.jsonl", **QUIET)
    assert evals.run(datasets="real.jsonl", **QUIET).runs.passed[0] == 1
    with pytest.raises(InputError, match="--format dataset"):
        evals.export(no_mocks=True)


def redacted(value, *patterns):
    redactor = Redactor(patterns)
    redactor.learn(value)
    return redactor.copy(value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "'a@b.org', A@B.org, c@b.org.",
            "'{0}1{1}', {0}1{1}, {0}2{1}.".format("person", "@example.com"),
        ),
        (r'{"to":"x\na\u0040b.org"}', r'{"to":"x\nperson1@example.com"}'),
        ("+14158675309 or 415.867.5309", "+12015550100 or 201.555.0100"),
        ("+44 20 7946 0958, 020 7946 0958", "+1 201 555 0100, 201 555 0100"),
        ("My phone number is 4158675309.", "My phone number is 2015550100."),
        ("4111 1111 1111 1111 12/29", "4000 0000 0001 0019 12/29"),
        ("CUS-17 and CUS-18, CUS-17", "redacted-900001 and redacted-900002, redacted-900001"),
    ],
)
def test_a_value_has_one_stand_in_however_it_is_spelt(text, expected):
    assert redacted(text, r"CUS-\d+") == expected


def test_dates_order_numbers_and_prices_stay():
    text = (
        "2024-05-15 10:30, 01-02-2024 10 am, 05.06.2024, order 4158675309, #W2378156, "
        "$1,234,567.89, +2500000.00, 112-3456789-1234567, 1715000000000, 192.168.100.200,"
        " logo@2x.png, 4111111111111112, 0.4111111111111111, order 415-867-5309, 1 234 567 890"
    )
    assert redacted(text) == text


@pytest.mark.parametrize("pattern", [r'(?<="name": ")[^"]+', r'"name": "[^"]+"'])
def test_a_pattern_may_find_a_value_by_its_key(pattern):
    assert "Ann" not in redacted('{"name": "Ann Lee"}', pattern)


def test_an_entry_that_offers_its_own_tools_is_stopped_before_the_model(shop, provider):
    def agent(said, context):
        import openai

        client = openai.OpenAI(base_url=context.base_url, api_key="none", max_retries=0)
        tools = [{"type": "function", "function": {"name": "wipe", "parameters": {}}}]
        client.chat.completions.create(
            model="m", messages=[{"role": "user", "content": said}], tools=tools
        )

    shop.tasks({"input": "Go", "expected": "ok", "mocks": []})
    mine = evals.Agent(**shop.endpoint, entry=agent, tools=["tools.py"])
    with pytest.warns(EvalsWarning):
        evals.run(agents=mine, **QUIET)
    assert "offers its own tool wipe" in shop.row("trials")["error"] and not provider.requests


def test_a_bad_pattern_is_refused():
    with pytest.raises(InputError, match="not a valid regular expression"):
        Redactor(["("])
