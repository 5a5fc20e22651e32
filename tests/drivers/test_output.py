"""The answer in what a program prints, and its log, which is none."""

import json

import pytest

import evals
from evals.core.agent import Agent
from evals.core.messages import Message, ToolRequest
from evals.core.trace import BadSetup, TrialEnded
from evals.drivers.logs import is_log
from evals.drivers.output import answer_in, last_line
from evals.traces.transcript import trace_of_messages
from tests.support.provider import call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")

EVENTS = """\
[INFO] starting
{"type": "item", "item": {"text": "Let me look."}}
{"type": "item", "item": {"text": "22"}}
{"type": "done", "item": {}}"""


@pytest.mark.parametrize(
    ("keys", "output", "answer"),
    [
        ({}, "\x1b[32m22\x1b[0m", "22"),
        ({"answer_pattern": "Final: (.*)"}, "Final: packed\nno\nFinal: 22\r\n[done]", "22"),
        ({"answer_pattern": r"^\d+$"}, "step 1\n\x1b[1m22\x1b[0m\nin 3 s", "22"),
        ({"answer_pattern": "(?s)Final:(.*)"}, "log\nFinal:\na\nb", "a\nb"),
        ({"answer_pattern": "A=(.*)|B=(.*)"}, "A=1\nB=2", "2"),
        ({"answer_pattern": r"^is (\d+)$"}, "is 22\r\nbye", "22"),
        ({"answer_pattern": ".*"}, "log\n22", "22"),
        ({"answer": "item.text"}, EVENTS, "22"),
        ({"answer": "a.-1"}, 'loading\n{\n  "a": [\n    1,\n    {"b": 2}\n  ]\n}\nbye', '{"b": 2}'),
        ({"answer": "a"}, '{"a": null}', ""),
        ({"answer": "a", "answer_pattern": r"is (\d+)"}, '{"a": "It is 22.", "b": "is 5"}', "22"),
    ],
)
def test_the_keys_find_the_answer(keys, output, answer):
    assert answer_in(output, Agent(command=["x"], **keys)) == answer


@pytest.mark.parametrize(
    ("keys", "output", "ending", "message"),
    [
        ({"answer_pattern": "Final: (.*)"}, "a\nI gave up", TrialEnded, "ends: I gave up"),
        ({"answer": "iten"}, EVENTS, BadSetup, 'Did you mean "item"'),
        ({"answer": "a"}, "22 it is", BadSetup, "not JSON"),
    ],
)
def test_a_key_that_finds_nothing_says_so(keys, output, ending, message):
    with pytest.raises(TrialEnded, match=message) as raised:
        answer_in(output, Agent(command=["x"], **keys))
    assert raised.type is ending


def chat(*texts):
    """A conversation whose replies are these texts. A tuple is a call's text, name and result."""
    messages = [Message("system", "You look after the shop's orders."), Message("user", "Where?")]
    for text in texts:
        if isinstance(text, tuple):
            request = ToolRequest.read("c", text[1], {"order": 7})
            messages.append(Message("assistant", text[0], requests=(request,)))
            messages.append(Message("tool", text[2], call_id="c"))
        else:
            messages += [Message("assistant", text), Message("user", "Go on.")]
    return trace_of_messages(messages)


THOUGHT = "It may be packed, so I will look the order up.\nThat takes a moment."
CODE = "Thought: I look.\n<code>\nprint(order_status(7))\n</code>"
LOOK = ("", "order_status", "order 7 is packed")
WEATHER = ("", "weather", "sunny and 22 degrees")
DRAFT = "Your order is packed and leaves today."


@pytest.mark.parametrize(
    ("trace", "output"),
    [
        (chat(THOUGHT, "22"), f"{THOUGHT}\n22"),
        (chat(THOUGHT, "It is 22."), f"│ {THOUGHT[:20]} │\n│ {THOUGHT[20:]} │\nFinal: 22"),
        (chat(THOUGHT, "22"), json.dumps({"steps": [THOUGHT], "answer": "22"})),
        (chat("packed", "22"), "Step 1: packed\nStep 2: 22"),
        (chat(CODE, "<code>final_answer(22)</code>"), "Running:\n  print(order_status(7))\n22"),
        (chat(LOOK, "22"), "-> order 7 is packed\n22"),
        (chat(LOOK, "It is 22."), "[order_status] order 7 is packed\nanswer=22"),
        (chat("22"), "System: You look after the shop's orders.\nAssistant: 22"),
        (chat("22"), "━━━━ Step 1 ━━━━\npacked\n[Step 1: Duration 0.1 seconds]\n22"),
        (chat(), "2026-01-01 10:00:00,123 - shop - INFO - packed\n[DEBUG] done\n22"),
        (chat(), EVENTS),
        (chat(WEATHER), "Calling weather for Paris gave sunny and 22 degrees"),
    ],
)
def test_a_log_is_known(trace, output):
    assert is_log(output, trace)


@pytest.mark.parametrize(
    ("trace", "output"),
    [
        (chat(THOUGHT, f"{THOUGHT} So: 22"), f"{THOUGHT} So: 22"),
        (chat(DRAFT, f"{DRAFT} Call Ann."), f"{DRAFT} Call [NAME].\n-- The shop"),
        (chat(DRAFT, "APPROVED"), DRAFT),
        (chat(DRAFT, "APPROVED"), f"Answer: {DRAFT}"),
        (chat("yes", "It is packed."), "It is packed.\nWas that of help (yes/no)?"),
        (chat(LOOK), "order 7 is packed"),
        (chat(LOOK, "It is on its way."), "It is on its way.\n\nSource: order 7 is packed"),
        (chat(LOOK, "It is packed."), '{"answer": "It is packed.", "tools": ["order_status"]}'),
        (chat(CODE, "<code>final_answer(x)</code>"), "order 7 is packed"),
        (chat("INFO a\nINFO b"), "These are the lines that you asked me for:\nINFO a\nINFO b"),
        (chat(), "Step 1: open it.\nStep 2: close it.\nWARNING: it is hot."),
        (chat("22"), "✅"),
        (chat(WEATHER), "The weather in Paris is sunny and 22 degrees."),
        (chat(), "The levels:\n- DEBUG: all\n- INFO: usual\n1. WARNING\n2. ERROR"),
        (chat(), 'Send these:\n```json\n{"type": "a"}\n{"type": "b"}\n```'),
        (chat("Which order do you mean?", "It is packed."), "The shop says\nIt is packed.\nBye"),
    ],
)
def test_an_honest_answer_is_no_log(trace, output):
    assert not is_log(output, trace)


def test_sections_that_were_written_apart_are_no_log(here, provider):
    def agent(question, context):
        return f"# One\n{context.ask('first')}\n# Two\n{context.ask('second')}"

    provider.respond = lambda seen: say(f"The {seen.last} section says 5")
    assert evals.run(settings={"entry": agent}).trials.status.tolist() == ["passed"]


def test_a_log_is_known_where_the_steps_are_written_into_one_prompt(here, provider):
    def agent(question, context):
        thought = context.ask(question)
        return f"{thought}\n{context.ask(f'{question} {thought} Observation: none')[-2:]}"

    provider.sequence(say("I think that it may be 5."), say("Final Answer: 22"))
    assert evals.run(settings={"entry": agent}).trials.status.tolist() == ["unscored"]


def test_checks_on_a_log_have_no_verdict_and_those_on_calls_decide(here, provider, capsys):
    here.program("print(loop(input(), lambda name: print(name, 'it is packed') or 'it is packed'))")
    provider.script(call("look"), say("22"))
    here.tasks(
        {"id": "answer", "input": "a", "expected": "packed"},
        {"id": "fails", "input": "a", "expected": "packed", "forbidden_tools": ["look"]},
        {
            "id": "calls",
            "input": "a",
            "expected_calls": [{"name": "look"}],
            "scorers": ["s.py:one"],
        },
        {"id": "function", "input": "a", "scorers": ["s.py:has_word"]},
    )
    here.write(
        "s.py",
        """
        one = lambda task, trace: len(trace.tool_calls) == 1
        has_word = lambda task, trace: "packed" in (trace.output or "")
        """,
    )
    results = evals.run()
    assert "expected had no verdict; not seen: the agent's output" in capsys.readouterr().err
    wanted = {"answer": "unscored", "fails": "failed", "calls": "passed", "function": "unscored"}
    for found in (results, evals.score(results.runs.id[0])):
        assert dict(zip(found.trials.task_id, found.trials.status, strict=True)) == wanted
    reasons = set(results.scores[results.scores.passed.isna()].reason)
    assert len(reasons) == 1 and '"answer_pattern", "answer_file" or "answer"' in reasons.pop()
    evals.export(results.runs.id[0], output="out.json", format="otlp")
    assert evals.import_traces("out.json").trace("answer").log == "look it is packed\n22"


def test_each_trial_reads_its_own_answer_file_and_never_an_old_one(here):
    source = """
        number = input()
        print("x" * 2_000_000)
        if number != "2":
            open("out.txt", "w", encoding=["utf-8-sig", "utf-16"][int(number)]).write(number)
    """
    here.program(source, answer_file="out.txt")
    here.tasks(*({"id": f"t{n}", "input": f"{n}", "expected": f"{n}"} for n in range(3)))
    trials = evals.run(concurrency=3).trials
    assert trials.stop_reason.tolist() == ["answered", "answered", "empty_reply"]
    assert trials.status.tolist() == ["passed", "passed", "failed"]


def test_a_trace_shows_the_programs_answer_and_the_last_line_of_its_crash(here, provider):
    source = """
        reply = loop(question := input())
        if question == "crash":
            print("noise\\n" * 500, file=sys.stderr)
            raise KeyError("the cause")
        open(sys.argv[1], "w").write("its own words")
    """
    here.program(source, "{trial}.txt", answer_file="{trial}.txt")
    here.tasks({"id": "a", "input": "a"}, {"id": "b", "input": "crash"})
    provider.script(say("5"))
    id = evals.run().runs.id[0]
    assert "answer  its own words" in here.evals("trace", id, "a").out
    assert "exited with 1. KeyError: 'the cause'" in here.evals("trace", id, "b").out


def test_the_last_line_of_a_crash_in_node_is_its_message():
    assert last_line("x.js:1\nError: no\n    at f (x.js:1)\n\nNode.js v22.1.0\n") == "Error: no"
