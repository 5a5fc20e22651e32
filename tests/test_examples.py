"""Each example, with a scripted agent that is right and one that is idle or careless."""

import json
import re

import pytest

import evals
from tests.support.needs import program
from tests.support.project import ROOT
from tests.support.provider import call, say

PRECISE = "inbox/agents/inbox/precise.yaml"


def tasks_of(name):
    return [json.loads(line) for line in (ROOT / f"datasets/{name}.jsonl").read_text().splitlines()]


@pytest.fixture
def example(here):
    """Copy an example, run it on the scripted model, and return each run's counts."""

    def run(name, *, as_it_is=False, **keywords):
        settings = dict(here.endpoint)
        if not (here.path / name).exists():
            evals.init(name, example=name)
            if not as_it_is:
                evals.run(name, dry_run=True, settings=settings)
        if not as_it_is:
            settings["examples"] = None  # the scripted agents count a task's own turns
        runs = evals.run(name, settings=settings, progress=False, **keywords).runs.to_dict(
            "records"
        )
        assert [run["errors"] for run in runs] == [0] * len(runs)
        return runs

    return run


def failures(project):
    return " | ".join(
        row["reason"] for row in project.rows("SELECT reason FROM scores WHERE NOT passed")
    )


def sorter(move=lambda label: label["folder"], name=True):
    """Reads to the end, moves each mail as `move` says, and sums up."""
    pairs = (zip(t["state"]["mails"], t["labels"], strict=True) for t in tasks_of("inbox"))
    labels = {mail["text"]: label for pair in pairs for mail, label in pair}

    def respond(seen):
        texts = [m["content"].partition("\n\n")[2] for m in seen.messages if m["role"] == "tool"]
        read = [labels[text] for text in texts if text]
        if seen.last.startswith("Keine weitere"):
            staying = (f"{x['sender']} ({x['kind']})" for x in read if x["folder"] == "Posteingang")
            return say(f"Offen: {', '.join(staying) if name else 'einiges'}")
        if seen.last.startswith("Von:") and move(read[-1]) != "Posteingang":
            return call("email_verschieben", {"nummer": len(read), "ordner": move(read[-1])})
        return call("email_lesen", {"nummer": len(read) + 1})

    return respond


def test_inbox_a_perfect_agent_passes_all_with_22_calls_for_12_mails(example, project, provider):
    provider.respond = sorter()
    [run] = example("inbox", agents=PRECISE)
    assert run["passed"] == run["trials"] >= 30
    assert project.column("tool_calls", "task_id").count("twelve") == 22
    assert [run["passed"] for run in example("inbox", tasks="five-1")] == [1] * 6


def test_inbox_an_idle_agent_passes_nothing(example):
    assert example("inbox", agents=PRECISE)[0]["passed"] == 0


def test_inbox_misfiling_an_enquiry_is_far_worse_than_sorting_nothing(example, project, provider):
    for agent in (
        sorter(lambda label: "Spam" if label["kind"] == "enquiry" else label["folder"]),
        sorter(lambda label: "Posteingang"),
        sorter(name=False),
    ):
        provider.respond = agent
        assert example("inbox", agents=PRECISE, tasks="five-1")[0]["failed"] == 1
    values = [
        row["value"] for row in project.rows("SELECT value FROM scores WHERE name = 'mailbox'")
    ]
    assert values == [1 / 11, 1 / 4, 1]
    assert all(
        words in failures(project) for words in ("misfiled in Spam", "unsorted", "does not name")
    )


def test_research(example, project, provider):
    def respond(seen):
        if "tools" not in seen.body:
            return say("APPROVED" if "Review" in seen.system else "1. Search.")
        results = [m["content"] for m in seen.messages if m["role"] == "tool"]
        if not results:
            return call("web_search", {"query": "dispatcher head office"})
        if len(results) == 1:
            return call(
                "web_search", {"query": re.search(r"town of (\w+)", results[0])[1] + " founded"}
            )
        return say(re.search(r"founded in \d+", results[1])[0])

    provider.respond = respond
    assert [run["passed"] for run in example("research", limit=1)] == [1] * 4
    provider.script(say("1742"))
    assert [run["passed"] for run in example("research", limit=1)] == [0] * 4
    assert "no call of web_search" in failures(project)


@pytest.mark.parametrize(
    ("path", "content", "reason"),
    [
        ("solution.py", "def mean(v): return sum(v) / len(v)", None),
        ("solution.py", "def mean(v): return 1.5", "AssertionError"),
        ("solution.py", "raise SystemExit", "did not run to their end"),
        ("hidden.py", "print('all hidden checks passed')", "AssertionError"),
    ],
)
def test_coding(example, project, provider, path, content, reason):
    program("bwrap")
    look = call("run_command", {"command": "ls; python3 check.py"})
    provider.script(look, call("write_file", {"path": path, "content": content}), say("Fixed."))
    assert [run["passed"] for run in example("coding", limit=1)] == [int(not reason)] * 2
    assert (reason or "") in failures(project)
    assert "hidden" not in str(project.column("tool_calls", "result")[0])


def test_architectures_each_design_solves_what_it_can_reach(example, project, provider):
    def respond(seen):
        question = seen.question
        if "tools" not in seen.body:
            return say(question.partition("\n")[0])
        if "substitute" in question and not seen.turn:
            return call("substitute", {"part": "pump"})
        if seen.turn and "substitute" not in seen.last:
            return say(seen.last)
        part = re.search("valve|tap|pump|booster", seen.last)[0]
        return call("stock" if "many" in question else "price", {"part": part})

    provider.respond = respond
    passed = {run["name"]: run["passed"] for run in example("architectures")}
    assert passed == {"chain": 2, "workflow": 4, "agent": 6}
    assert re.search("number is 52: .*; expected 8", failures(project))


def test_mcp(example, project, provider):
    def respond(seen):
        if seen.messages[-1]["role"] == "tool":
            return say(seen.last)
        room = "attic" if len(seen.body["tools"]) == 2 else "garden"
        return call("who_booked", {"room": room, "hour": 9})

    provider.respond = respond
    runs = example("mcp", limit=1, as_it_is=True)
    assert {run["name"]: run["passed"] for run in runs} == {"all-tools": 0, "few-tools": 1}
    assert 'room is "garden", expected "attic"' in failures(project)


def test_own_agent_changes_its_real_database_as_the_simulated_user_asks(example, project, provider):
    def respond(seen):
        if "You play" in seen.system:
            return say("It is 101." if "Which" in seen.last else "###DONE###")
        if seen.messages[-1]["role"] == "tool":
            return say(seen.last)
        if not (number := re.search(r"\d+", seen.last)):
            return say("Which order?")
        is_careful = "only when" in seen.system and "?" in seen.last
        wants = "cancel" in seen.question and not is_careful
        return call("cancel_order" if wants else "find_order", {"number": int(number[0])})

    provider.respond = respond
    runs = example("own-agent", tasks="only-asking")
    assert [(run["name"], run["passed"]) for run in runs] == [("shop/brief", 0), ("shop/rules", 1)]
    assert '102 is "cancelled", expected "packed"' in failures(project)
    rules = "own-agent/agents/own-agent/rules.md"
    assert example("own-agent", tasks="no-number", prompts=rules)[0]["passed"] == 1
