"""An `openai/` model with no `base_url`, which OPENAI_BASE_URL points at the scripted provider."""

import subprocess
import sys

import pytest

import evals
from evals.core.model_settings import ModelSettings
from evals.models.openai_api import OpenAITransport
from evals.models.responses_api import responses_request
from evals.models.transport import Endpoint
from evals.util.errors import EvalsWarning, InputError
from tests.support.project import ROOT
from tests.support.provider import Failure, Tokens, call, say

KEY = "sk-planted-0123456789abcdef"
CODEX = "openai/gpt-5.3-codex"
THOUGHT = {
    "id": "rs_1",
    "type": "reasoning",
    "summary": [{"type": "summary_text", "text": "Let me look."}],
    "encrypted_content": "c2lnbmVk",
}

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")


@pytest.fixture(autouse=True)
def variables(here, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    del here.endpoint["base_url"]


def thinking(document):
    document["output"].insert(0, THOUGHT)
    document["output"][1]["phase"] = "commentary"


def test_litellm_is_not_imported(here, provider):
    here.agent(model=CODEX)
    provider.script(say("5"))
    code = "import evals, sys; evals.run(); print('litellm' in sys.modules)"
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r}); {code}"]
    assert subprocess.check_output(command, text=True).split()[-1] == "False"
    assert here.row("trials")["status"] == "passed"


def test_the_usual_variables_are_read(here, provider, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_BASE", f"{provider.url}/v1")
    monkeypatch.setenv("OPENAI_ORGANIZATION", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-1")
    here.agent()
    evals.run()
    [seen] = provider.requests
    assert seen.key == KEY
    assert (seen.headers["OpenAI-Organization"], seen.headers["OpenAI-Project"]) == (
        "org-1",
        "proj-1",
    )


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("OPENAI_API_KEY", "", "Set OPENAI_API_KEY"),
        ("OPENAI_BASE_URL", "127.0.0.1", "must be a URL"),
    ],
)
def test_a_bad_variable_is_refused(here, monkeypatch, name, value, words):
    monkeypatch.setenv(name, value)
    here.agent()
    with pytest.raises(InputError, match=words):
        evals.run()


def test_a_key_that_the_provider_echoes_is_not_stored(here, provider):
    here.agent()
    provider.script(Failure(400, f"Bad request from {KEY}"))
    evals.run()
    assert "Bad request" in here.row("model_calls")["error"]
    assert KEY not in str(here.rows("SELECT * FROM model_calls"))


@pytest.mark.parametrize(
    ("model", "request_keys", "api", "expected"),
    [
        ("gpt-4o-mini", {"tools": [1]}, None, False),
        ("gpt-4o-mini", {}, "responses", True),
        ("gpt-5.3-codex", {}, None, True),
        ("gpt-5.3-codex", {}, "chat", False),
        ("computer-use-preview", {}, None, True),
        ("gpt-5", {"tools": [1], "reasoning_effort": "low"}, None, False),
        ("gpt-5.4", {"tools": [1]}, None, False),
        ("gpt-5.4", {"tools": [1], "reasoning_effort": "low"}, None, True),
        ("gpt-6-luna", {}, None, False),
        ("gpt-6-luna", {"tools": [1]}, None, True),
        ("gpt-6-luna", {"tools": [1], "reasoning_effort": "none"}, None, False),
    ],
)
def test_the_api_is_the_one_that_openai_needs(monkeypatch, model, request_keys, api, expected):
    monkeypatch.delenv("OPENAI_BASE_URL")  # the transport is never opened
    settings = ModelSettings(model=f"openai/{model}", api=api)
    transport = OpenAITransport(settings, Endpoint.of(settings))
    assert transport.uses_responses(request_keys) == expected


@pytest.mark.parametrize(
    ("model", "key"),
    [
        ("openai/gpt-4o-mini", "max_tokens"),
        ("openai/o3", "max_completion_tokens"),
        (CODEX, "max_output_tokens"),
    ],
)
def test_max_tokens_has_the_name_that_the_model_takes(here, provider, model, key):
    here.agent(model=model, params={"max_tokens": 99})
    evals.run()
    assert {k: v for k, v in provider.requests[0].body.items() if "max_" in k} == {key: 99}


@pytest.mark.parametrize("stream", [False, True])
def test_responses_gets_the_request_that_litellm_would_send(here, provider, stream):
    provider.script(call("add", {"a": 2, "b": 3}, text="Adding.", change=thinking), say("5"))
    params = {"stream": stream, "reasoning_effort": "low"}
    for path in ({}, {"transport": "litellm"}):
        here.agent(model=CODEX, params=params, **path)
        trace = evals.run().trace("t1")
        assert (trace.output, trace.tool_calls[0].result) == ("5", "5")
        assert path or trace.model_calls[0].message.reasoning == "Let me look."
    ours, litellms = provider.requests[1].body, provider.requests[3].body
    assert THOUGHT in ours["input"]
    assert ours == litellms


def test_a_schema_an_image_and_a_pdf_take_the_form_of_responses():
    image, pdf = {"url": "data:image/png;base64,AA=="}, {"filename": "a.pdf", "file_data": "AA=="}
    parts = [{"type": "image_url", "image_url": image}, {"type": "file", "file": pdf}]
    schema = {"name": "answer", "schema": {"type": "object"}, "strict": False}
    body = responses_request(
        {
            "messages": [{"role": "user", "content": parts}],
            "response_format": {"type": "json_schema", "json_schema": schema},
            "verbosity": "low",
        }
    )
    assert body["text"] == {"format": {"type": "json_schema", **schema}, "verbosity": "low"}
    assert body["input"][0]["content"] == [
        {"type": "input_image", "image_url": image["url"], "detail": "auto"},
        {"type": "input_file", **pdf},
    ]


def test_no_param_is_dropped_silently():
    with pytest.warns(EvalsWarning, match='no "seed"'):
        assert responses_request({"seed": 1, "stop": ["x"]}) == {"stop": ["x"]}


@pytest.mark.parametrize(
    ("ending", "stop_reason"),
    [
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "length"),
        ({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, "refusal"),
        ({"status": "failed", "error": {"code": "server_error"}}, "error"),
        ({"status": "failed", "error": {"code": "context_length_exceeded"}}, "context_overflow"),
    ],
)
def test_the_endings_of_responses_are_understood(here, provider, ending, stop_reason):
    here.agent(model=CODEX, retries=0)
    provider.script(say("5", change=lambda document: document.update(ending)))
    evals.run()
    assert here.row("trials")["stop_reason"] == stop_reason


@pytest.mark.parametrize(
    ("settings", "tier", "input_tokens"),
    [
        ({"model": "openai/gpt-5.4"}, "default", 1000),
        ({"model": "openai/gpt-5.4"}, "priority", 1000),
        ({"model": "openai/gpt-5.4", "api": "responses"}, "flex", 300_000),
        ({"model": "openai/ft:gpt-4o-mini-2024-07-18:acme::a1"}, "default", 1000),
    ],
)
def test_a_call_costs_what_litellm_says(here, provider, settings, tier, input_tokens):
    tokens = Tokens(input_tokens, 200, cached=400, reasoning=50)
    provider.script(say("5", tokens=tokens, change=lambda reply: reply.update(service_tier=tier)))
    for path in ({}, {"transport": "litellm"}):
        here.agent(**settings, **path)
        evals.run()
    ours, litellms = here.column("model_calls", "cost_usd")
    assert ours > 0
    assert ours == pytest.approx(litellms)


def test_params_that_are_meant_for_litellm_still_reach_it(here, provider):
    here.agent(model="openai/o3", params={"temperature": 0, "drop_params": True})
    evals.run()
    assert provider.requests[0].body.keys().isdisjoint({"temperature", "drop_params"})


@pytest.mark.parametrize("model", ["openai/gpt-4o-mini", CODEX])
def test_what_was_recorded_through_litellm_replays(here, provider, model):
    change = thinking if model == CODEX else lambda document: None
    provider.script(call("ping", text="Checking.", change=change), say("5"))
    here.agent(model=model, transport="litellm")
    evals.run(record="tape")
    here.agent(model=model)
    assert evals.run(replay="tape").trace("t1").output == "5"
    assert len(provider.requests) == 2
