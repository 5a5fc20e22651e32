"""The second promise: what a release has written opens whole."""

import csv
import json
import re
import shutil
import signal
from collections import Counter
from dataclasses import replace
from html import unescape
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urljoin, urlsplit
from urllib.request import Request, urlopen

import pytest

import evals
from tests.release import manual
from tests.release.in_process import succeeds
from tests.support.project import wait_until
from tests.support.provider import Provider, call, say

AGENTS = {
    "plain": {},
    "text": {"protocol": "text"},
    "planning": {"plan": True},
    "reflecting": {"reflection": True},
    "summarising": {
        "compaction": {"strategy": "summarise", "context_window": 150, "keep_steps": 1}
    },
}
TOOLS = '''
    @tool
    def note(text: str, state: State, urgent: bool = False):
        """Take a note.

        Args:
            text: What to note.
        """
        state["notes"].append(text)
        return {"notes": len(state["notes"])}

    @tool(read_only=True)
    def photo():
        return Image(b"GIF89a", "image/gif")

    def agent(question, context):
        context.call("note", text=context.ask(question, system="Repeat it."))
        return context.ask("Well?", system="Repeat it.")
'''
NOTING = {"state": {"notes": []}, "expected_state": {"notes": ["größer"]}}
TASKS = [
    {"id": "right", "input": "Note it.", "expected": "ok", "tags": ["a"], **NOTING},
    {
        "id": "wrong",
        "input": "Note 北.",
        "expected_calls": [{"name": "note", "arguments": {"text": "北"}}],
        **NOTING,
    },
    {"id": "talk", "input": "Hi.", "turns": ["And?"], "user": {"goal": "Get a note."}, **NOTING},
    {"id": "judged", "input": "Be kind.", "scorers": [{"judge": "It is kind."}], **NOTING},
]
EXPORTS = ["jsonl", "otlp", "otlp-protobuf", "csv", "dataset"]
OUTCOMES = """
    SELECT name, task_id, trials.status, stop_reason, output, steps FROM trials
    JOIN runs ON runs.id = run_id
    WHERE batch_id = (SELECT batch_id FROM runs ORDER BY started_at DESC) ORDER BY 1, 2"""


def respond(seen):
    for words, reply in {
        "You judge": '{"reason": "It is.", "verdict": "pass"}',
        "You play": "###DONE###",
        "Review": "APPROVED",
        "Summarise": "A note was taken.",
        "numbered plan": "1. Take a note.",
        "Repeat it": "ok" if seen.last == "Well?" else "größer",
    }.items():
        if words in seen.system:
            return say(reply)
    history = json.dumps(seen.messages[1:])
    if "note" not in history.replace("a note", "") and "was taken" not in history:
        written = '<tool_call>{"name": "note", "arguments": {"text": "größer"}}</tool_call>'
        return call("note", {"text": "größer"}) if "tools" in seen.body else say(written)
    if "tools" in seen.body and "photo" not in history:
        return call("photo") + call("nope")
    return say("ok")


def requests_of(provider):
    """Those since the last time of asking. A judge's are only counted, as it now gets images."""
    bodies = Counter(
        "judge" if "You judge" in seen.system else json.dumps(seen.body, sort_keys=True)
        for seen in provider.requests
    )
    provider.requests.clear()
    return bodies


def viewer_of(project):
    server = project.start("view", "--port", 0, "--otlp")
    return wait_until(lambda: re.search(r"http://[\d.:]+", server.output))[0]


def addresses_in(viewer):
    """One of each kind that the viewer's pages lead to, however many clicks away."""
    found, waiting = {}, ["/", "/compare"]
    while waiting:
        parts = urlsplit(address := waiting.pop())
        kind = re.sub(r"^/runs/\w+", "/runs/RUN", parts.path), *sorted(parse_qs(parts.query))
        if kind not in found and not parts.scheme:
            found[kind] = address
            if not parts.path.startswith("/static"):
                page = urlopen(viewer + address).read().decode()
                links = re.findall(r'(?:href|src)="([^"]*)"', page)
                waiting += [urljoin(address, unescape(link)) for link in links]
    return list(found.values())


@pytest.fixture(scope="module")
def written(version, release, tmp_path_factory):
    provider = Provider()
    project = release.project(tmp_path_factory.mktemp("written"), provider)
    made = SimpleNamespace(project=project, provider=provider)
    project.tools(TOOLS)
    project.tasks(*TASKS)
    for name, keys in AGENTS.items():
        project.agent(f"{name}.yaml", price={"input": 1, "output": 2}, vision=True, **keys)
    agents = [f"{name}.yaml" for name in AGENTS]
    suite = {"agents": agents, "models": {"judge": project.endpoint}, "concurrency": 64}
    project.suite(**suite)

    provider.respond = respond
    project.evals("run", "--record", "tapes")
    made.outcomes, made.requests = project.rows(OUTCOMES), requests_of(provider)
    project.agent("entry.yaml", entry="tools.py:agent", prompt=None)
    project.evals("run", "-a", "entry.yaml", "--task", "right", "--record", "tapes")
    project.evals("fork", "plain", "wrong", "--step", 2)
    if version >= 2:
        project.evals("label", "plain", "wrong", "fail", "--note", "Not 北.", "--step", 1)
        project.write("checks.py", "def length(task, trace): return {'size': len(trace.output)}")
        scorers = ["default", "checks.py:length"]
        project.write("measuring.yaml", json.dumps({**suite, "scorers": scorers}))
        project.evals("score", "plain", "--suite", "measuring.yaml")
    else:
        project.evals("score", "plain")
    for format in EXPORTS:
        project.evals("export", "plain", "--format", format, "-o", f"plain.{format}")
    project.evals("baseline", "--db", "baseline.db", "--repeats", 3)
    made.runs = project.evals("runs", "--json").json["runs"]
    made.traces = {
        (name, task, *flags): project.evals("trace", name, task, *flags, "--json").json
        for name, task in (("summarising", "talk"), ("text", "judged"), ("plain/fork", "wrong"))
        for flags in ((), ("--request", 2))
    }
    made.addresses = addresses_in(viewer_of(project))
    project.close()

    made.finished = kill_a_run(project, provider)
    yield made
    provider.close()
    assert not provider.refusals


def kill_a_run(project, provider):
    """When every trial waits for its second reply. Returns the requests that were answered."""

    def is_first(seen):
        return len(seen.messages) == 2 and "Summarise" not in seen.system

    provider.requests.clear()
    provider.respond = lambda seen: replace(respond(seen), until=lambda: is_first(seen))
    command = project.start("run", "--db", "killed.db")
    wait_until(lambda: len(provider.requests) == 2 * len(AGENTS) * len(TASKS))
    command.signal(signal.SIGKILL)
    command.wait()
    provider.settle()
    provider.requests[:] = filter(is_first, provider.requests)
    return requests_of(provider)


@pytest.fixture
def provider(written):
    """The same one, since its address is in what was stored."""
    written.provider.respond = respond
    written.provider.requests.clear()
    return written.provider


@pytest.fixture
def today(written, here):
    """A copy of the folder in which the release worked."""
    shutil.copytree(written.project.path, here.path, dirs_exist_ok=True)
    return here


def cut_to(now, then):
    """Today's document, less the keys that have been added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: cut_to(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(cut_to, now, then))
    return now


def test_a_database_keeps_its_rows_figures_and_traces(source, written, today):
    assert cut_to(succeeds("runs", "--json").json["runs"], written.runs) == written.runs
    for (name, task, *flags), then in written.traces.items():
        assert cut_to(succeeds("trace", name, task, *flags, "--json").json, then) == then
    stages = {"planner", "reflector", "summariser", "user", "judge"}
    assert stages < set(today.column("model_calls", "purpose"))
    for table, columns in manual.columns(source).items():
        query = f"SELECT {', '.join(columns)} FROM {table}"
        assert (then := written.project.rows(query)), table
        assert sorted(map(str, today.rows(query))) == sorted(map(str, then)), table


def test_a_stored_run_is_scored_and_forked_as_before(written, today):
    assert evals.fork("plain", "right", step=2).runs.passed.tolist() == [1]
    assert evals.score("plain").trials.status.tolist().count("passed") == 3


def test_the_viewers_addresses_lead_somewhere(written, today):
    viewer = viewer_of(today)
    assert any("/request?" in address for address in written.addresses)
    for address in written.addresses:
        assert urlopen(viewer + address).read(), address
    spans = Path("plain.otlp-protobuf").read_bytes()
    urlopen(Request(f"{viewer}/v1/traces", spans, {"Content-Type": "application/x-protobuf"}))
    wait_until(lambda: "otlp" in today.column("runs", "name"))


def test_a_killed_run_resumes_and_buys_no_finished_call_again(written, today, provider):
    today.db = today.path / "killed.db"
    assert set(today.column("trials", "status")) == {"running"}
    evals.resume(db=today.db)
    assert today.rows(OUTCOMES) == written.outcomes
    assert requests_of(provider) == written.requests - written.finished


def test_a_baseline_passes_the_same_agents_and_fails_worse_ones(version, today, provider):
    same = succeeds("gate", "--json").json
    assert [run["verdict"] for run in same["runs"]] == ["passed"] * len(AGENTS)
    assert not any(any(run["changes"].values()) for run in same["runs"])

    today.commit()
    today.agent("plain.yaml", prompt="Do nothing.")
    provider.respond = lambda seen: say("No.") if seen.system == "Do nothing." else respond(seen)
    worse = today.evals("gate", "--json", "-a", "plain.yaml", code=1).run
    assert sorted(worse["broken"]) == ["judged", "right", "talk"]
    if version >= 2:  # the first kept too little of an agent to show that a checkout is the old one
        assert "plain/baseline" in today.column("runs", "name")


def test_a_recording_replays_with_no_request(written, today, provider):
    evals.run(replay="tapes")
    assert today.rows(OUTCOMES) == written.outcomes
    assert evals.run(agents="entry.yaml", tasks="right", replay="tapes").runs.passed[0] == 1
    assert not provider.requests


@pytest.mark.parametrize("format", ["jsonl", "otlp", "otlp-protobuf"])
def test_an_export_imports_with_the_same_counts_and_verdicts(version, today, format):
    stored, imported = evals.load("plain"), evals.import_traces(f"plain.{format}", db="new.db")
    for frame, columns in {
        "trials": ["status", "output", "steps", "input_tokens", "output_tokens"],
        "tool_calls": ["step", "name", "arguments", "result", "error"],
        "model_calls": ["step", "purpose", "input_tokens", "cost_usd"],
        "scores": ["name", "passed", "reason"],
    }.items():
        then, now = (getattr(one, frame)[["task_id", *columns]] for one in (stored, imported))
        assert sorted(now.to_csv(index=False).splitlines()) == sorted(
            then.to_csv(index=False).splitlines()
        )
    labels = "SELECT task_id, label, note, step, labelled_at FROM labels"
    stored_labels, today.db = today.rows(labels), today.path / "new.db"
    assert today.rows(labels) == stored_labels
    assert len(stored_labels) == (version >= 2)


def test_an_exported_dataset_runs_with_the_same_verdicts(written, today):
    evals.run(agents="plain.yaml", datasets=shutil.copy("plain.dataset", "again.jsonl"))
    assert today.rows(OUTCOMES) == [row for row in written.outcomes if row["name"] == "plain"]


def test_the_csv_export_keeps_its_columns_and_cells(today):
    then, now = (
        list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))
        for path in ("plain.csv", evals.export("plain", format="csv", output="now.csv"))
    )
    assert len(then) == len(TASKS)
    assert cut_to(now, then) == then
