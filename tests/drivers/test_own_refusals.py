"""What the gateway serves beside model calls, and that its refusals are never the agent's fault."""

import json

import pytest

from evals.models.wire import WIRES
from tests.support.canned import run_canned
from tests.support.provider import call, say
from tests.support.wire import Responses

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
ASK = {"model": "m", "input": "x"}
WRONG = {"expected": "6"}
WEBSOCKET = {"Upgrade": "websocket"}


def response(reply=None, **fields):
    return Responses().write(reply or say("5"), ASK) | {"id": "resp_1"} | fields


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        (("files", {}), 404, "does not serve POST /v1/files"),
        (("responses", []), 400, "not valid JSON"),
        (("responses/resp_other",), 404, "not one of this trial's"),
        (("responses", None, WEBSOCKET), 426, "no WebSocket"),
        (("v1beta/models/m:streamGenerateContent", {}), 400, "no request in the gemini format"),
    ],
)
def test_a_failure_after_our_refusal_is_an_error(here, request_, status, words):
    seen = []
    results, asked = run_canned(here, [], lambda post: seen.append(post(*request_)[0]), WRONG)
    assert (results.trials.status[0], seen, asked) == ("error", [status], [])
    assert words in results.trials.error[0]


def test_a_client_that_goes_over_to_http_can_still_fail(here):
    def program(post):
        post("responses", None, WEBSOCKET)
        post("responses", ASK)

    assert run_canned(here, [response()], program, WRONG)[0].trials.status[0] == "failed"


def test_a_background_reply_is_traced_before_the_client_has_it(here):
    seen = []

    def program(post):
        seen.append(post("responses", {**ASK, "background": True})[1])
        seen.append(post("responses/resp_1")[1])

    done = response(call("wipe"))
    queued = response(status="queued", output=[], usage=None)
    results, asked = run_canned(here, [queued, done], program, {"forbidden_tools": ["wipe"]})
    assert [path for path, _ in asked] == ["/v1/responses", "/v1/responses/resp_1"]
    assert [json.loads(text) for text in seen] == [done, done]
    assert (results.trials.status[0], results.trials.input_tokens[0]) == ("failed", 100)


def test_conversations_pass_and_a_compaction_is_paid_for(here):
    def program(post):
        id = json.loads(post("conversations", {})[1])["id"]
        post("responses", {**ASK, "conversation": id})
        post("responses/compact", ASK)

    kept = response(call("earlier"), object="response.compaction")
    results, asked = run_canned(
        here, [{"id": "conv_1"}, response(), kept], program, model="openai/m", api="responses"
    )
    assert [path[4:] for path, _ in asked] == ["conversations", "responses", "responses/compact"]
    trial = results.trials.iloc[0]
    assert (trial.status, trial.input_tokens, len(results.tool_calls)) == ("passed", 200, 0)


def test_a_translation_that_would_drop_a_tool_ends_the_trial(here):
    def program(post):
        post("responses", {**ASK, "tools": [{"type": "shell"}]})
        post("responses", ASK)

    results, asked = run_canned(here, [], program, model="openai/other")
    assert (results.trials.status[0], asked) == ("error", [])
    assert 'would drop the tool "shell"' in results.trials.error[0]


FUNCTION = {"type": "function", "name": "f"}
BASH = {"type": "bash_20250124", "name": "bash"}
AUDIO = {"inlineData": {"mimeType": "audio/wav", "data": ""}}


@pytest.mark.parametrize(
    ("wire", "body", "lost"),
    [
        ("responses", {"tools": [FUNCTION, {"type": "namespace", "tools": [FUNCTION]}]}, None),
        ("responses", {"tools": [{"type": "web_search"}]}, "web_search"),
        ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}, "mcp"),
        ("responses", {"conversation": "conv_1"}, "conversation"),
        ("responses", {"previous_response_id": "resp_0"}, "previous_response_id"),
        ("responses", {"input": [{"type": "item_reference", "id": "a"}]}, "item_reference"),
        ("responses", {"input": [{"type": "compaction"}]}, "compaction"),
        ("messages", {"tools": [{"name": "f", "input_schema": {}}]}, None),
        ("messages", {"tools": [BASH]}, "bash"),
        ("messages", {"mcp_servers": [{}]}, "mcp_servers"),
        ("chat", {"functions": [{"name": "f"}]}, "functions"),
        ("chat", {"web_search_options": {}}, "web_search_options"),
        ("gemini", {"contents": "x", "tools": [{"functionDeclarations": [{"name": "f"}]}]}, None),
        ("gemini", {"contents": "x", "tools": [{"googleSearch": {}}]}, "google_search"),
        ("gemini", {"contents": "x", "cached_content": "cachedContents/1"}, "cachedContent"),
        ("gemini", {"contents": [{"parts": [AUDIO]}]}, "inline_data"),
    ],
)
def test_what_a_translation_would_drop_is_named(wire, body, lost):
    names = [text.split('"')[1] for text in WIRES[wire].lost_in_translation(body, "openai/other")]
    assert names == ([lost] if lost else [])
