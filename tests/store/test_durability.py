import asyncio
import re
import shutil
import sqlite3
import threading
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evals
from evals import Task
from evals.core.events import Finish, ModelCall, Said, ToolCall, Usage
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame
from evals.core.results import Run, Status, Verdict
from evals.core.trace import StopReason, Trace
from evals.store.reader import Reader
from evals.store.writer import Writer
from evals.util.jsondiff import patch_between
from tests.support.project import wait_until
from tests.support.provider import call, say
from tests.support.strategies import json_objects

FORMATS = Path(__file__).parent / "formats"


def test_four_processes_write_one_new_database_while_the_viewer_reads(project, provider):
    project.numbered_tasks(32)
    viewing = threading.Event()
    provider.script(call("ping"), say("ok", until=viewing.is_set))
    writers = [project.start("run", "--concurrency", 16) for _ in range(4)]
    wait_until(lambda: provider.requests)
    viewer = project.start("view", "--port", 0)
    url = wait_until(lambda: re.search(r"http://[\d.:]+", viewer.output))[0]
    viewing.set()
    for _ in range(2000):
        for path in ("/", "/runs/last?q=pong"):
            assert urllib.request.urlopen(url + path).status == 200
        if not any(writer.process.is_alive() for writer in writers):
            break
    assert [writer.wait().code for writer in writers] == [0] * 4
    assert project.column("trials", "status") == ["passed"] * 128
    assert len(project.column("model_calls", "step")) == len(provider.requests) == 256


def sql(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(statement)

    return change


def overwrite(offset, data):
    def change(path):
        with path.open("r+b") as file:
            file.seek(offset)
            file.write(data)

    return change


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("Dear diary, " * 20), "is not a SQLite database"),
        (sql("PRAGMA application_id = 0; PRAGMA user_version = 0"), "another program's database"),
        (sql("PRAGMA user_version = 99"), "newer version"),
        (overwrite(100, b"\xff" * 3000), "is damaged"),
        (overwrite(18, b"\x03"), "is read-only"),  # a header that forbids writing, even to root
    ],
)
def test_a_database_that_cannot_be_used_is_named_and_left_as_it_is(project, spoil, message):
    project.run()
    spoil(project.db)
    before = project.db.read_bytes()
    assert message in project.refused("run")
    assert project.db.read_bytes() == before


def test_a_full_disk_stops_the_run_and_it_resumes_with_room(project, provider):
    project.tools("""
        import os, resource
        if "FULL" in os.environ: resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))
        @tool
        def big(): return "x" * 20_000
    """)
    project.numbered_tasks(60)
    provider.script(call("big"), say("ok"))
    assert "free space" in project.evals("run", env={"FULL": "1"}, code=3).err
    assert len(provider.requests) < 100
    assert project.column("pragma_integrity_check", "integrity_check") == ["ok"]
    assert project.evals("resume", "--json").run["passed"] == 60


def test_delete_and_prune_give_the_space_back(project, provider):
    project.suite(scorers=["contains"])  # the default check would read every word
    provider.script(say("5 " + "long " * 50_000))
    ids = [project.run()["id"] for _ in range(4)]
    size = project.db.stat().st_size
    assert project.evals("delete", ids[2], "--json").json["freed_bytes"] > 250_000
    assert "say what to keep" in project.refused("prune")
    assert project.evals("prune", "--older-than", 1, "--json").json["deleted"] == []
    assert "Would delete 2 runs" in project.evals("prune", "--keep", 1, "--dry-run").out
    project.evals("prune", "--keep", 1)
    assert project.column("runs", "id") == project.column("model_calls", "run_id") == ids[3:]
    assert project.db.stat().st_size < size / 3
    assert project.rows("PRAGMA foreign_key_check") == []
    assert len(project.rows("SELECT trial FROM _texts")) == 1


def test_a_huge_file_or_reply_is_refused(project, provider):
    provider.script(say("x" * 33 * 2**20))
    assert "over 32 MB" in project.evals("run", code=3).err
    with (project.path / "tasks.jsonl").open("wb") as file:
        file.truncate(2**31)
    assert "over 1 GB" in project.refused("run")


@pytest.mark.parametrize("version", sorted(path.name for path in FORMATS.iterdir()))
def test_what_an_earlier_version_stored_still_opens(project, provider, version):
    """The files under formats/ are never regenerated. A new format adds a folder."""
    shutil.copytree(FORMATS / version, project.path, dirs_exist_ok=True)
    db = ["--db", "evals.sqlite"]
    run = project.evals("runs", "--json", *db).run
    assert (run["passed"], run["failed"], run["steps"], run["input_tokens"]) == (5, 5, 20, 2000)
    trial = project.evals("trace", "last", "wrong", "--json", *db).json
    assert (trial["state"], trial["findings"][0]["kind"]) == ({"folder": "spam"}, "wrong_argument")
    request = project.evals("trace", "last", "right", "--request", 2, *db).json
    assert request["messages"][-1] == {
        "role": "tool",
        "tool_call_id": "call_move",
        "content": "moved",
    }
    assert project.run("--replay", "recordings", *db)["passed"] == 1
    provider.script(call("move", {"folder": "spam"}), say("Done."))
    gate = project.evals(
        "gate", "--json", "--baseline", "baseline.json", "--set", f"base_url={provider.url}", *db
    )
    assert (gate.run["verdict"], gate.run["trials"], gate.run["changes"]["edited"]) == (
        "passed",
        2,
        [],
    )


@settings(max_examples=25)
@given(st.text(), st.text(), json_objects, st.none() | st.integers(0, 10**9))
def test_any_trace_comes_back_as_it_went_in(tmp_path_factory, text, raw, state, tokens):
    request, frame = (
        ToolRequest.read(text, text, raw, {"extra_content": state}),
        Frame(instructions=text),
    )
    reply = Message("assistant", text, requests=(request,), written=raw, extra={"reasoning": state})
    events = (
        Said(0, Message("system", text)),
        Said(0, Message("user", raw, images=(text,))),
        ModelCall(1, "m", frame, ((0, 2),), error=text),
        ModelCall(1, "m", frame, ((0, 2),), reply, Finish.COMPLETE, Usage(tokens, 0), attempt=2),
        ToolCall(1, text, text, state, raw, raw, state_change=tuple(patch_between({}, state))),
    )
    trace, path = (
        Trace(events, StopReason.ANSWERED, text, state),
        tmp_path_factory.mktemp("db") / "x.db",
    )
    run = Run("r", "b", "name", "m", "tasks", "now")

    def store(db):
        db.add_run(run, [Task(id="t", input="x")])
        db.add_events(key := db.add_trial("r", "t", 1), 0, events)
        db.end_trial(key, trace, Verdict(Status.PASSED))

    async def write():
        async with Writer(path) as writer:
            await writer.commit(store)

    asyncio.run(write())
    with Reader(path) as reader:
        assert reader.record(run, "t").trace == trace


@pytest.mark.parametrize("version", sorted(path.name for path in FORMATS.iterdir()))
def test_what_an_earlier_version_left_unfinished_still_resumes(here, provider, version):
    shutil.copytree(FORMATS / version, here.path, dirs_exist_ok=True)
    db = here.path / "evals.sqlite"
    sql(f"""
        UPDATE runs SET status = 'interrupted', repeats = 6,
            agent = json_set(agent, '$.base_url', '{provider.url}');
        DELETE FROM _reductions""")(db)
    provider.script(call("move", {"folder": "spam"}), say("Done."))
    options = {"db": db, "settings": {"base_url": provider.url}}
    tools = (here.path / "tools.py").read_bytes()
    here.write("tools.py", tools + b"# edited")
    with pytest.raises(evals.InputError, match=r"the code in tools\.py"):
        evals.resume(**options)
    here.write("tools.py", tools)
    assert evals.resume(**options).runs[["passed", "failed"]].values.tolist() == [[6, 6]]
    assert evals.fork("last", "right", step=2, **options).runs.passed[0] == 1
