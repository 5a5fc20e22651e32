"""Real providers' recorded replies, served to our own loop on each transport that applies."""

import json

import pytest

import evals
from tests.support.exchanges import check_spend, recordings, serve

MAKERS = {"anthropic-messages": "anthropic", "gemini": "gemini"}
COMPATIBLE = ("deepseek", "groq", "mistral", "openrouter", "xai")


def settings_for(row, request, route):
    name = json.loads(request).get("model", "gemini-2.5-flash")
    maker = row["file"].partition("-")[0]
    if row["api"] == "openai-chat":
        return {
            "direct": {"model": f"openai/{name}"},
            "litellm": row["file"] != "mistral-thinking.yaml"  # not in OpenAI's format
            and {"model": f"openai/{name}", "transport": "litellm"},
            "by its maker": maker in COMPATIBLE and {"model": f"{maker}/{name}"},
        }[route]
    if row["api"] == "openai-responses":
        responses = {"model": f"openai/{name}", "api": "responses"}
        return {"direct": responses, "litellm": responses | {"transport": "litellm"}}.get(route)
    if route != "by its maker":
        return None
    return {"model": f"{MAKERS[row['api']]}/{name}"}


@pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
@pytest.mark.parametrize(
    ("route", "number"), [("direct", 42), ("litellm", 41), ("by its maker", 35)]
)
def test_each_gives_its_calls_tokens_cost_and_status(here, route, number):
    checked, faults = 0, []
    for row, request, response in (one for exchanges in recordings() for one in exchanges):
        if settings := settings_for(row, request, route):
            checked += 1
            with serve([(row, request, response)], []) as server:
                url = f"http://127.0.0.1:{server.server_port}/v1"
                params = {"stream": row["streamed"] == "true"}
                here.agent(**settings, base_url=url, retries=0, max_steps=1, params=params)
                results = evals.run(progress=False)
                server.shutdown()
            try:
                check(results, row, route)
            except AssertionError as error:
                faults.append(f"{row['file']} {row['exchange']}: {error}")
    assert not faults, "\n".join(faults)
    assert checked == number


def check(results, row, route):
    trace = results.trace("t1")
    assert len(trace.model_calls) == 1, trace.error
    [call] = trace.model_calls
    if row["error"] == "tool_use_failed":
        assert [one.fault for one in trace.tool_calls] == ["malformed_arguments"], call.error
    else:
        assert bool(call.error) == bool(row["error"]), call.error
        assert [one.name for one in trace.tool_calls] == row["tool_calls"].split()
    is_error = row["error"] not in ("", "tool_use_failed")
    assert (results.trials.status[0] == "error") == is_error
    assert bool(trace.output) == (not row["tool_calls"] and not row["error"])
    if row["file"] == "openrouter-stream-error.yaml" and route != "direct":
        row = {**row, "input_tokens": ""}  # litellm drops the counts that come with the error
    check_spend(call, row)
