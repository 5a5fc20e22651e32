"""The same replies give the same trace and verdict: live, replayed, forked or resumed."""

import json
import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

import evals
from evals.core.events import ModelCall, Source, ToolCall
from tests.support.provider import Failure, Tokens, call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
SEEDS = range(8)
TOOLS = """
    @tool
    def note(text: str, state: State):
        state["notes"].append(text)
        return len(state["notes"])

    @tool
    def forget(state: State):
        return state["notes"].pop(0)
"""


def generate(project, seed):
    """An agent, a task and scorers, and a model whose reply depends on the request alone."""
    chance = random.Random(seed)

    def some(**keys):
        return {key: value for key, value in keys.items() if chance.random() < 0.45}

    compaction = {"strategy": chance.choice(["drop", "summarise"]), "keep_steps": 1}
    stages = some(
        plan=True, reflection={"rounds": 2}, compaction=compaction | some(context_window=200)
    )
    limits = [{"max_tool_calls": 3}, {"max_trial_tokens": 700}, {"max_trial_cost": 0.0009}, {}, {}]
    project.tools(TOOLS)
    project.agent(price={"input": 1, "output": 2}, max_steps=8, **stages, **chance.choice(limits))
    talk = some(turns=["And then?"], user={"goal": "Get notes taken.", "max_turns": 2})
    expected = {"expected": "ok", **some(expected_state={"notes": ["a"]})}
    project.tasks({"id": "t", "input": "Take notes.", "state": {"notes": []}, **talk, **expected})
    scorers = some(judge="It is polite.", max_cost=0.0007, max_steps=5)
    judges = [{"judge": "It is short."}] if "judge" in scorers else []
    project.suite(
        scorers=["default", *({kind: value} for kind, value in scorers.items()), *judges],
        models={"judge": project.endpoint},
    )
    project.provider.respond = lambda seen: respond(seen, seed, "compaction" in stages)


def respond(seen, seed, overflows):
    chance = random.Random(json.dumps([seed, seen.messages]))
    replies = {
        "You judge": [say('{"verdict": "pass"}')] * 3 + [say('{"verdict": "fail"}')],
        "You play": [say("One more."), say("Go on."), say("###DONE###")],
        "Review": [say("APPROVED"), say("Say more.")],
        "Summarise": [say("Notes were taken.")],
    }.get(
        next((s for s in ("You judge", "You play", "Review", "Summarise") if s in seen.system), 0)
    )
    if replies is None and "numbered plan" in seen.system:
        replies = [say("1. Take notes.")]
    if replies is None:
        if overflows and len(seen.messages) > 9:
            return Failure(400, "The context length is exceeded.")
        noting = call("note", {"text": "a"})
        replies = [
            noting,
            noting + call("forget"),
            call("forget"),
            call("nope"),
            say("ok"),
            say("ok"),
        ]
    return replace(chance.choice(replies), tokens=Tokens(chance.randint(80, 220), 10))


def outcome(results):
    """All of the one trial but its times, and who paid for it."""

    def timeless(event):
        if isinstance(event, ModelCall):
            cost = event.full_cost_usd
            event = replace(event, source=Source.LIVE, cost_usd=cost, original_cost_usd=None)
        has_times = isinstance(event, ModelCall | ToolCall)
        return replace(event, started_at=None, duration_ms=None) if has_times else event

    trace = results.trace("t")
    rows = [frame.drop(columns=["run", "run_id"]) for frame in (results.scores, results.findings)]
    return (
        replace(trace, events=tuple(map(timeless, trace.events)), duration_ms=None),
        results.trials.status.tolist(),
        [frame.to_json() for frame in rows],
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_an_unchanged_replay_or_fork_gives_the_same_trace_and_verdict(here, provider, seed):
    generate(here, seed)
    live = evals.run(record="tapes")
    expected, run_id = outcome(live), live.runs.id[0]
    assert expected[1] in (["passed"], ["failed"])

    provider.requests.clear()
    assert outcome(evals.run(replay="tapes")) == expected
    assert not provider.requests
    for step in range(1, live.trace("t").steps + 1):
        assert outcome(evals.fork(run_id, "t", step=step)) == expected, step


def refuse_events_from(db, position):
    """The database fails like a full disk at this event, or after the last at the verdict."""
    rules = dict.fromkeys(
        ("_messages", "_model_calls", "_tool_calls"), f"NEW.position >= {position}"
    )
    with closing(sqlite3.connect(db)) as connection:
        for table, rule in {**rules, "_scores": "1"}.items():
            connection.execute(f"DROP TRIGGER IF EXISTS stop{table}")
            if position is not None:
                action = f"WHEN {rule} BEGIN SELECT RAISE(ABORT, 'stopped'); END"
                connection.execute(f"CREATE TRIGGER stop{table} BEFORE INSERT ON {table} {action}")


@pytest.mark.parametrize("seed", SEEDS)
def test_stopping_after_any_event_and_resuming_equals_an_uninterrupted_run(here, seed):
    generate(here, seed)
    whole = evals.run()
    events = len(whole.trace("t").events)
    once = [random.Random(seed).randrange(events)]
    for stops in (range(events + 1), once):
        for position in stops:
            refuse_events_from(here.db, position)
            with pytest.raises(evals.EvalsError, match="stopped"):
                evals.run() if position == stops[0] else evals.resume()
        refuse_events_from(here.db, None)
        resumed = evals.resume()
        assert outcome(resumed) == outcome(whole)
        totals = ["status", "steps", "input_tokens", "cost_usd", "scoring_cost_usd"]
        assert resumed.runs[totals].equals(whole.runs[totals])


def test_a_fork_counts_the_kept_steps_against_the_limit_and_not_in_its_totals(here, provider):
    here.agent(max_trial_tokens=400, price={"input": 1, "output": 0})
    provider.script(*[call("ping")] * 4, say("5"))
    assert evals.run().trials.stop_reason.tolist() == ["max_trial_tokens"]
    fork = evals.fork("last", "t1", step=3)
    assert fork.trials[["status", "stop_reason", "steps", "input_tokens"]].values.tolist() == [
        ["failed", "max_trial_tokens", 4, 200]
    ]
    assert fork.model_calls.input_tokens.tolist() == [0, 0, 100, 100]
    assert (fork.runs.cost_usd[0], fork.trace("t1").cost_usd) == pytest.approx((0.0002, 0.0004))


@pytest.mark.parametrize("reuse", [{"replay": "tapes"}, {"cache": True}])
def test_reused_replies_are_scored_by_what_they_would_cost(here, provider, reuse):
    here.agent(price={"input": 1, "output": 1})
    here.suite(scorers=[{"max_cost": 0.0001}])
    provider.script(say("5"))
    assert evals.run(record="tapes").runs.failed[0] == 1
    assert evals.run(**reuse).runs[["failed", "cost_usd"]].values.tolist() == [[1, 0]]
    assert evals.score().runs.failed[0] == 1
    for format in ("jsonl", "otlp"):
        imported = evals.import_traces(evals.export("agent", format=format, output=f"out.{format}"))
        assert evals.score(imported.runs.id[0]).runs[["failed", "cost_usd"]].values.tolist() == [
            [1, 0]
        ]


def test_a_recording_with_no_costs_is_priced_when_it_is_replayed(here, provider):
    provider.script(say("5"))
    evals.run(record="tapes")
    here.agent(price={"input": 1, "output": 1})
    assert evals.run(replay="tapes").trace("t1").cost_usd == pytest.approx(0.00011)
