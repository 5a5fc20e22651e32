import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from evals import Task
from evals.core.diagnosis import NO_CALL
from evals.core.events import JUDGE, Said
from evals.core.messages import Message
from evals.core.results import Finding, Run, RunStatus, Status, Verdict
from evals.store.cleanup import delete_runs
from evals.store.reader import Reader
from evals.store.reductions import Reduction
from evals.store.search import Filters, count, search
from evals.store.writer import Writer
from tests.support.traces import made, trace_of

TRACES = {
    "order": trace_of(question="Cancel order #W123, placed on 2024-05-20."),
    "parts": trace_of(question="W123 is order 20 of 05/2024. Cancel it.", answer="100% off"),
    "chinese": trace_of(answer="我想取消我的订单"),
    "thai": trace_of(question="ฉันต้องการยกเลิกคำสั่งซื้อ"),
    "german": trace_of(answer="Große Straße in MÜNCHEN, nicht İzmir"),
    "quoted": trace_of(made("save", path="C:\\new\\x", note='say "hi" now')),
    "broken": trace_of(made("read", result="first\nsecond\0third")),
    "escaped": trace_of(made("read", result=json.dumps({"note": "one\nzebra 北京 😀"}))),
    "shown": trace_of(
        made("find_seat", result='{"seats":[{"row":7}]}', id="XEWRD9", n=2), answer="**Booked** it"
    ),
    "long": trace_of(question="ß " * 5000 + "Needle" + " x" * 500),
}


def write(path, change):
    async def commit():
        async with Writer(path) as writer:
            await writer.commit(change)

    asyncio.run(commit())


def store(path, traces, *, ended=True, findings=None):
    def change(db):
        db.add_run(Run("r", "b", "r", "m", "d", "now"), [Task(id=id, input="x") for id in traces])
        for id, trace in traces.items():
            db.add_events(key := db.add_trial("r", id, 1), 0, trace.events)
            if ended:
                db.end_trial(key, trace, Verdict(Status.FAILED, (), (findings or {}).get(id, ())))
        if ended:
            db.end_run("r", RunStatus.COMPLETE, "now", None)

    write(path, change)
    return path


def hits(path, **filters):
    with Reader(path) as reader:
        run = reader.find_run("last")
        found = search(reader, run, Filters(**filters), 0, 100)
        assert count(reader, run, Filters(**filters), 100) == len(found)
    return {hit.trial.task_id: hit.excerpt for hit in found}


@pytest.fixture(scope="module", params=["finished", "running"])
def db(request, tmp_path_factory):
    return store(tmp_path_factory.mktemp("db") / "x.db", TRACES, ended=request.param == "finished")


@pytest.mark.parametrize(
    ("phrase", "marked"),
    [
        ("#w123", {"order": "#W123"}),
        ("W123", {"order": "W123", "parts": "W123"}),
        ("2024-05-20", {"order": "2024-05-20"}),
        (" cancel  ORDER ", {"order": "Cancel order"}),
        ("order cancel", {}),
        ("Go. Done.", {}),
        ("#", {"order": "#"}),
        ("%", {"parts": "%"}),
        ("W_23", {}),
        ("订单", {"chinese": "订单"}),
        ("ยกเลิก", {"thai": "ยกเลิก"}),
        ("STRASSE", {"german": "Straße"}),
        ("mu\u0308nchen", {"german": "MÜNCHEN"}),
        ("munchen", {}),
        ("izmir", {"german": "İzmir"}),
        ('say "hi"', {"quoted": 'say "hi"'}),
        ("c:\\new\\x", {"quoted": "C:\\new\\x"}),
        ('"path": "C:\\\\new', {"quoted": '"path": "C:\\\\new'}),
        ("first second", {"broken": "first second"}),
        ("third", {"broken": "third"}),
        ("one zebra 北京 😀", {"escaped": "one zebra 北京 😀"}),
        ('id="xewrd9"', {"shown": 'id="XEWRD9"'}),
        ('find_seat(\n  id="XEWRD9",\n  n=2\n)', {"shown": 'find_seat(id="XEWRD9", n=2)'}),
        ('"seats": [\n  {\n    "row": 7\n  }', {"shown": '"seats":[{"row":7}'}),
        ("Booked it", {"shown": "Booked it"}),
        ("needle", {"long": "Needle"}),
        ("thai", {"thai": "thai"}),
        ("assistant", {}),
        ("\ud800", {}),
    ],
)
def test_search_finds_the_very_characters_in_any_case(db, phrase, marked):
    assert {task: excerpt[1] for task, excerpt in hits(db, q=phrase).items()} == marked


def test_an_excerpt_shows_what_surrounds_the_match(db):
    assert hits(db, q="#W123")["order"] == ("Cancel order ", "#W123", ", placed on 2024-05-20.")
    assert hits(db, q="needle")["long"] == ("…" + "ß " * 30, "Needle", " x" * 60 + "…")
    assert hits(db, q=" ") == dict.fromkeys(TRACES)


def test_a_part_of_a_name_finds_a_tool_unless_another_has_that_very_name(tmp_path):
    names = ("cancel_order", "cancel_order_line", "refund")
    db = store(tmp_path / "x.db", {name: trace_of(made(name)) for name in names})
    assert list(hits(db, tool="Cancel")) == ["cancel_order", "cancel_order_line"]
    assert list(hits(db, tool="cancel_order")) == ["cancel_order"]
    assert hits(db, tool="%") == {}


def test_counting_stops_at_the_most_that_is_asked_for(db):
    with Reader(db) as reader:
        assert count(reader, reader.find_run("r"), Filters(), 3) == 3


def test_neither_the_system_prompt_nor_the_judge_makes_a_hit(tmp_path):
    trace = trace_of()
    others = (Said(0, Message("system", "policy")), Said(1, Message("user", "rubric"), JUDGE))
    db = store(tmp_path / "x.db", {"t": replace(trace, events=trace.events + others)})
    assert hits(db, q="policy") == hits(db, q="rubric") == {}


def test_a_trial_that_starts_again_is_found_by_its_new_text_alone(tmp_path):
    db = store(tmp_path / "x.db", {"t": trace_of(question="early")})
    write(db, lambda db: db.reopen_trial(1, restart=True))
    write(db, lambda db: db.add_events(1, 0, trace_of(question="late").events))
    assert (list(hits(db, q="early")), list(hits(db, q="late"))) == ([], ["t"])


def test_a_deleted_run_leaves_no_text_behind(tmp_path):
    db = store(tmp_path / "x.db", {"t": trace_of(question="private")})
    delete_runs(db, ["r"])
    assert b"private" not in db.read_bytes()


def test_a_cause_and_a_confused_pair_lead_to_the_trials_that_diagnose_counts(tmp_path):
    wrong = Finding("wrong_tool", 1, "", "cancel", "refund")
    missing = Finding("missing_call", 1, "", "refund", "refund", primary=True)
    findings = {"a": (replace(wrong, primary=True),), "b": (wrong, missing), "c": ()}
    db = store(tmp_path / "x.db", dict.fromkeys(findings, trace_of()), findings=findings)
    assert list(hits(db, cause="wrong_tool")) == ["a"]
    assert list(hits(db, expected="refund", chosen=NO_CALL)) == ["b"]
    assert hits(db, expected="cancel", chosen="refund") == {}
    with Reader(db) as reader:
        pairs = reader.reduce(reader.find_run("r"), Reduction.CHOSEN_WRONGLY)
    assert sorted(len(hits(db, expected=e, chosen=c)) - n for e, c, n in pairs) == [0, 0]


def test_a_database_of_the_released_format_is_searched(tmp_path):
    db = Path(shutil.copy(Path(__file__).parent / "formats/1/evals.sqlite", tmp_path))
    assert set(hits(db, q='"folder": "SPAM"')) == {"right", "wrong"}
    with closing(sqlite3.connect(db)) as connection:
        assert connection.execute("SELECT count(*) FROM _texts").fetchone() == (10,)
