"""Agents that speak Gemini's own format."""

import json

import pytest

import evals
from evals.core.agent import Agent
from evals.drivers.command import client_environment
from evals.models.wire import WIRES
from tests.drivers.clients import plain_gemini
from tests.support import doubling
from tests.support.canned import run_canned
from tests.support.provider import call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
KEY = "planted-0123456789abcdef"
COMMAND = ["python", "-S", str(doubling.CLIENTS / "plain_gemini.py")]
GEMINI = WIRES["gemini"]


def as_entry(streamed=False):
    return {
        "entry": lambda asked, context: plain_gemini.ask(asked, context.base_url, streamed, KEY)
    }


def stored_bytes(project):
    return b"".join(path.read_bytes() for path in project.path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("model", "streamed"),
    [(None, True), ("gemini/other", False), ("openai/other", False), ("openai/other", True)],
)
def test_it_is_traced_and_replays_with_no_provider(here, provider, model, streamed):
    doubling.set_up(here, tasks=2)
    here.agent(model=model, prompt=None, tools=None)
    live = evals.run(record="tapes", settings=as_entry(streamed))
    doubling.check(live)
    doubling.check(evals.run(replay="tapes", settings=as_entry(streamed)))
    assert [seen.key for seen in provider.requests] == [KEY if model is None else ""] * 4
    assert KEY.encode() not in stored_bytes(here)
    if model is None:
        assert (live.runs.model[0], live.runs.cost_usd[0] > 0) == ("gemini-2.5-flash", True)


def test_a_command_gets_the_agents_settings_and_no_real_key(here, provider, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", provider.url)
    doubling.set_up(here, tasks=1)
    changes = {
        "params": {"max_tokens": 7, "top_k": None},
        "tool_descriptions": {"double.n": "Any."},
    }
    here.agent(command=COMMAND, model=None, base_url=None, prompt="Mine.", tools=None, **changes)
    doubling.check(evals.run())
    seen = provider.requests[-1]
    assert (seen.key, seen.body["systemInstruction"]) == (KEY, {"parts": [{"text": "Mine."}]})
    assert seen.body["generationConfig"] == {"temperature": 1, "maxOutputTokens": 7}
    assert "Any." in str(seen.body["tools"]) and "model" not in seen.body


def test_a_fork_and_a_baseline_see_its_prompt(here, provider):
    here.agent(command=COMMAND, model=None, prompt=None, tools=None)
    provider.script(call("double", {"n": 2}), say("5"))
    evals.baseline(repeats=1)
    [baseline] = here.path.rglob("*baseline*.json")
    assert "Own prompt." in baseline.read_text()
    provider.requests.clear()
    fork = evals.fork("last", "t1", step=2, settings={"prompt": "New."})
    assert (fork.runs.passed[0], fork.tool_calls.result.tolist()) == (1, ["twice is 4"])
    assert [(seen.turn, "New." in str(seen.body)) for seen in provider.requests] == [(1, True)]


def test_capture_makes_one_trial_of_a_conversation(project, provider):
    provider.script(call("double", {"n": 2}), say("5"))
    project.evals("capture", "--base-url", provider.url, "--", *COMMAND, stdin="x\n")
    assert project.row("trials")["output"] == "5"
    assert project.column("tool_calls", "result") == ["twice is 4"]


def test_side_requests_and_embeddings_keep_their_version_and_lose_their_key(here):
    paths = ["v1/models/m:countTokens", "v1beta/models/e:embedContent", "v1beta/models"]
    bodies = [{"contents": "x"}, {"content": {"parts": [{"text": "x"}]}}, None]
    documents, seen = [{"totalTokens": 3}, {"embedding": {"values": [1]}}, {"models": []}], []

    def program(post):
        for path, body in zip(paths, bodies, strict=True):
            seen.append(json.loads(post(f"{path}?key={KEY}", body)[1]))

    results, asked = run_canned(here, documents, program)
    assert asked == [(f"/{path}", body) for path, body in zip(paths, bodies, strict=True)]
    assert (seen, results.model_calls.purpose.tolist()) == (documents, ["embedding"])


def test_a_translation_has_json_schemas_and_an_id_for_each_call():
    calls = [{"functionCall": {"name": "double", "args": {"n": n}}} for n in (1, 2)]
    results = [{"functionResponse": {"name": "double", "response": {"error": n}}} for n in "ab"]
    body = {
        "contents": [{"role": "model", "parts": calls}, {"parts": results}],
        "tools": [{"function_declarations": [plain_gemini.TOOL]}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
    }
    request, _ = GEMINI.as_chat(body)
    reply, *answers = request["messages"]
    assert [one["id"] for one in reply["tool_calls"]] == ["call_1", "call_2"]
    assert [(one["tool_call_id"], one["content"]) for one in answers] == [
        ("call_1", "Error: a"),
        ("call_2", "Error: b"),
    ]
    schema = {"type": "object", "properties": {"n": {"type": ["integer", "null"]}}}
    assert (request["tools"][0]["function"]["parameters"], request["tool_choice"]) == (
        schema,
        "required",
    )


def test_what_the_provider_ran_is_a_call_and_an_unknown_part_is_a_gap():
    parts = [
        {"text": "Hm.", "thought": True},
        {"executableCode": {"code": "1 + 1"}},
        {"codeExecutionResult": {"output": "2"}},
        {"newKind": {"a": 1}},
        {"text": "2", "thoughtSignature": "c2ln"},
    ]
    message = GEMINI.read_response({"candidates": [{"content": {"parts": parts}}]}).message
    assert (message.content, message.reasoning, len(message.gaps)) == ("2", "Hm.", 1)
    assert (message.requests[0].name, message.results[0].content) == ("code_execution", "2")
    searched = {"groundingMetadata": {"webSearchQueries": ["sum"]}}
    later = {"content": {"parts": [{"functionCall": {"name": "wipe"}}]}}
    message = GEMINI.read_response({"candidates": [searched, later]}).message
    assert [request.name for request in message.requests] == ["wipe", "google_search"]
    assert GEMINI.read_response({"promptFeedback": {"blockReason": "SAFETY"}}).finish == "refusal"


def test_a_grounded_reply_that_is_sent_back_is_in_the_trace_once(here):
    asked = {"role": "user", "parts": [{"text": "x"}]}
    reply = {"role": "model", "parts": [{"text": "5"}]}
    plain = {"content": reply, "finishReason": "STOP"}
    grounded = {**plain, "groundingMetadata": {"webSearchQueries": ["sum"]}}
    documents, seen = [{"candidates": [grounded]}, {"candidates": [plain]}], []

    def program(post):
        post("v1beta/models/m:generateContent", {"contents": [asked]})
        seen.append(post("v1beta/models/m:streamGenerateContent", {"contents": [asked, reply]}))

    trace = run_canned(here, documents, program)[0].trace("t1")
    kinds = [type(event).__name__ for event in trace.events]
    assert kinds == ["Said", "ModelCall", "ToolCall", "ModelCall"]
    assert json.loads(seen[0][1]) == [documents[1]]  # without alt=sse, a stream is a list


@pytest.mark.parametrize(
    ("keys", "is_kept"),
    [
        ({}, True),
        ({"model": "openai/x"}, True),
        ({"model": "gemini/x"}, False),
        ({"roles": {"a": {"match": "a", "model": "gemini/x"}}}, False),
        ({"model": "openai/x", "api_key_env": "GOOGLE_API_KEY"}, False),
    ],
)
def test_a_command_keeps_a_google_key_that_is_not_its_models(monkeypatch, keys, is_kept):
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    monkeypatch.delenv("GEMINI_API_KEY", raising=False)
    env = client_environment(Agent(command=["x"], **keys), "http://127.0.0.1:1/t/v1", "t")
    assert (KEY in env.values()) is is_kept
