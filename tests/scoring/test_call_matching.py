import pytest

from evals.core.events import Finish, ModelCall, ToolCall
from evals.core.messages import Message
from evals.core.request import Frame, ToolSchema
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.scoring.calls import ExpectedCalls, ToolRecall
from evals.scoring.findings import apply_rules
from evals.scoring.findings.facts import Facts
from evals.util import patterns


def having(**properties):
    return {"type": "object", "properties": properties}


def closed(**properties):
    return {**having(**properties), "additionalProperties": False}


def set_of(items):
    return {"type": "array", "items": items, "uniqueItems": True}


def trace_of(*steps):
    events = []
    for step, (schema, arguments) in enumerate(steps, 1):
        frame = Frame(tools=() if schema is None else (ToolSchema("get", "", schema),))
        events.append(ModelCall(step, "m", frame, (), Message("assistant"), Finish.COMPLETE))
        events.append(ToolCall(step, "1", "get", arguments, "", "ok"))
    return Trace(tuple(events), StopReason.ANSWERED, "Done.")


def expecting(arguments, **keys):
    return Task(id="t", input="?", expected_calls=[{"name": "get", "arguments": arguments}], **keys)


def findings(task, trace):
    return apply_rules(Facts(task, trace, failed_mode="any_order", failed=True))


NULL, UNIT, SET = {"type": "null"}, {"type": "string", "default": "c"}, set_of({})
DEFINED = {"definitions": {"U": UNIT, "O": closed(u=UNIT), "S": SET}}
U, O_, S = ({"$ref": f"#/definitions/{name}"} for name in "UOS")
PETS = {
    "oneOf": [
        closed(kind={"const": "cat"}, legs={"default": 4}, toys=SET),
        closed(kind={"const": "hen"}, legs={"default": 2}, eggs={}, toys={"type": "array"}),
    ]
}
NODE = having(n={"default": 1}, child={"$ref": "#", "default": {"child": {}}})

DEFAULTS = [
    (having(u=UNIT), {"u": "c"}, {}, True),
    (having(u=UNIT), {"u": "f"}, {}, False),
    (having(u=UNIT), {"u": "c"}, {"u": None}, False),
    (having(u=UNIT), {"u": {"$any_of": ["k", "c"]}}, {}, True),
    (having(u=UNIT), {"u": {"$regex": "^f"}}, {}, False),
    ({**having(u=UNIT), "required": ["u"]}, {"u": "c"}, {}, False),
    (having(u={"default": 5}), {"u": {"$near": 5.1, "$tolerance": 0.2}}, {}, True),
    (having(u={"default": None}), {"u": None}, {}, True),
    (having(u={"default": 0}), {"u": False}, {}, False),
    (having(u={}), {"u": None}, {}, False),
    (having(u=U), {"u": "c"}, {}, True),
    (having(u={**U, "default": "k"}), {"u": "c"}, {}, False),
    (having(u={"anyOf": [U, NULL]}), {"u": "c"}, {}, True),
    ({"allOf": [having(a={}), O_]}, {"u": "c"}, {}, True),
    (having(o={"anyOf": [O_, NULL]}), {"o": {"u": "c"}}, {"o": {}}, True),
    (having(o={"anyOf": [O_, NULL], "default": None}), {"o": {"u": "c"}}, {}, False),
    (having(o={"allOf": [O_], "default": {}}), {"o": {"u": "c"}}, {}, True),
    (having(o=O_), {"o": {}}, {"o": {"u": "c"}}, True),
    (having(o=O_), {"o": {}}, {"o": {"u": "f"}}, False),
    (having(o={"items": O_}), {"o": [{"u": "c"}]}, {"o": [{}]}, True),
    (having(o={"additionalProperties": O_}), {"o": {"x": {"u": "c"}}}, {"o": {"x": {}}}, True),
    (having(p=PETS), {"p": {"legs": 2}}, {"p": {"kind": "hen"}}, True),
    (having(p=PETS), {"p": {"legs": 4}}, {"p": {"kind": "hen"}}, False),
    (having(p=PETS), {"p": {"legs": 4}}, {"p": {}}, False),
    (NODE, {"child": {"child": {"n": 1}}}, {"child": {}}, True),
]
SETS = [
    (having(s=SET), {"s": [1, 2]}, {"s": [2, 1]}, True),
    (having(s=SET), {"s": [1, 2]}, {"s": [2, 1, 2]}, True),
    (having(s=SET), {"s": [1, 2]}, {"s": [1, 1]}, False),
    (having(s=SET), {"s": [1, 2]}, {"s": [2, 1, 3]}, False),
    (having(s=SET), {"s": [1, 2]}, {"s": [2, True]}, False),
    (having(s={"type": "array"}), {"s": [1, 2]}, {"s": [2, 1]}, False),
    (having(s={**SET, "prefixItems": [{}, {}]}), {"s": [1, 2]}, {"s": [2, 1]}, False),
    (having(s={"anyOf": [S, NULL]}), {"s": [1, 2]}, {"s": [2, 1]}, True),
    (having(s={"anyOf": [S, {"type": "array"}]}), {"s": [1, 2]}, {"s": [2, 1]}, False),
    (having(s={**SET, "default": [1, 2]}), {"s": [2, 1]}, {}, True),
    (having(s=SET), {"s": [[1, 2], [3]]}, {"s": [[3], [2, 1]]}, False),
    (having(s=set_of(S)), {"s": [[1, 2], [3]]}, {"s": [[3], [2, 1]]}, True),
    (having(s=set_of(O_)), {"s": [{"u": "c"}, {"u": "f"}]}, {"s": [{"u": "f"}, {}]}, True),
    (having(s=SET), {"s": [{"$regex": "a"}, "ab"]}, {"s": ["ab", "ac"]}, True),
    (having(s=SET), {"s": [{"$regex": "a"}, "ab"]}, {"s": ["ab", "x"]}, False),
    (having(s=SET), {"s": {"$any_of": [[1, 2], [3]]}}, {"s": [2, 1]}, True),
    (having(p=PETS), {"p": {"toys": [1, 2]}}, {"p": {"kind": "cat", "toys": [2, 1]}}, True),
    (having(p=PETS), {"p": {"toys": [1, 2]}}, {"p": {"kind": "hen", "toys": [2, 1]}}, False),
]
EXTRAS = [
    (closed(a={}), {"a": 1}, {"a": 1, "x": 1}, False),
    (closed(a={}), {}, {"x": 1}, False),
    (closed(a={}, x={}), {"a": 1}, {"a": 1, "x": 1}, True),
    (having(a={}), {"a": 1}, {"a": 1, "x": 1}, True),
    (closed(a={}), {}, {"a": {"x": 1}}, True),
    (having(o={"anyOf": [{"items": O_}, NULL]}), {}, {"o": [{"x": 1}]}, False),
    ({**closed(), "patternProperties": {r"^\p{L}$": {}}}, {}, {"é": 1}, True),
    ({**closed(), "patternProperties": {r"^\p{L}$": {}}}, {}, {"7": 1}, False),
    ({"allOf": [having(a={})], "unevaluatedProperties": False}, {}, {"a": 1}, True),
    ({"allOf": [having(a={})], "unevaluatedProperties": False}, {}, {"x": 1}, False),
    (having(p=PETS), {}, {"p": {"kind": "hen", "eggs": 1}}, True),
    (having(p=PETS), {}, {"p": {"kind": "cat", "eggs": 1}}, False),
    ({"anyOf": [closed(a={}), closed(b={})]}, {}, {"a": 1, "b": 1}, False),
]
UNREADABLE = [
    ({"properties": [], "required": True, "anyOf": 3, "$ref": 1}, {"a": [1]}, {"a": [1]}, True),
    ({"$ref": "#", "allOf": [{"$ref": "#/nowhere"}]}, {"a": 1}, {"a": 1, "x": 1}, True),
    ({**closed(), "patternProperties": {"(": {}}}, {}, {"x": 1}, True),
    ({"allOf": [{"anyOf": [{}, {}]} for _ in range(40)]}, {"a": 1}, {"a": 1}, True),
]


@pytest.mark.parametrize(
    ("schema", "expected", "actual", "fits"), [*DEFAULTS, *SETS, *EXTRAS, *UNREADABLE]
)
def test_scores_and_findings_go_by_the_schema(schema, expected, actual, fits):
    task, trace = expecting(expected), trace_of(({**schema, **DEFINED}, actual))
    assert ExpectedCalls().score(task, trace).passed is fits
    assert ToolRecall().score(task, trace).passed is fits
    assert [found.kind for found in findings(task, trace)] == ([] if fits else ["wrong_argument"])


def test_the_reason_names_the_default_and_the_forbidden_key():
    [found] = findings(expecting({"u": "f"}), trace_of((closed(u=UNIT), {"x": 1})))
    assert found.detail == (
        'get: u is missing (its default is "c"), expected "f"; '
        "x is not allowed by the tool's schema"
    )


def test_a_call_goes_by_the_schema_of_its_own_step():
    trace = trace_of((having(u={"default": "f"}), {}), (having(u=UNIT), {"u": "k"}))
    assert ExpectedCalls().score(expecting({"u": "f"}), trace).passed
    assert not ExpectedCalls().score(expecting({"u": "c"}), trace).passed


def test_a_trace_without_schemas_goes_by_the_tasks_tools():
    tools, trace = [{"name": "get", "parameters": having(u=UNIT)}], trace_of((None, {}))
    assert ExpectedCalls().score(expecting({"u": "c"}, tools=tools), trace).passed
    assert not ExpectedCalls().score(expecting({"u": "c"}), trace).passed


@pytest.mark.parametrize(
    ("again", "kinds"),
    [({"s": [2, 1], "u": "c"}, ["repeated_call"]), ({"s": [1, 2], "u": "f"}, [])],
)
def test_spelling_a_call_otherwise_repeats_it(again, kinds):
    schema = having(s=SET, u=UNIT)
    trace = trace_of((schema, {"s": [1, 2]}), (schema, again))
    assert [found.kind for found in findings(Task(id="t", input="?"), trace)] == kinds


def test_a_pattern_that_never_ends_gives_no_verdict_and_no_finding(monkeypatch):
    monkeypatch.setattr(patterns, "MAX_SECONDS", 0.02)
    schema = {**closed(), "patternProperties": {"^(a|a)*$": {}}}
    task, trace = expecting({}), trace_of((schema, {"a" * 60 + "!": 1}))
    with pytest.raises(TimeoutError):
        ExpectedCalls().score(task, trace)
    assert findings(task, trace) == ()
