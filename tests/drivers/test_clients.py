"""Unchanged agents on the real `openai` and `anthropic` SDKs."""

import pytest

import evals
from tests.drivers.clients import sdks
from tests.support import doubling

FORMATS = ["chat", "responses", "messages"]
MODELS = {
    "chat": {"model": "openai/other"},
    "responses": {"model": "openai/other", "api": "responses"},
    "messages": {"model": "anthropic/other"},
}


def as_entry(format, streamed):
    def entry(question, context):
        return getattr(sdks, format)(question, streamed, base_url=context.base_url, api_key="-")

    return {"entry": entry}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_traced_trial_by_trial_and_replays_with_no_provider(
    here, provider, format, streamed
):
    doubling.set_up(here)
    here.agent(model=None, prompt=None, tools=None)
    options = {"settings": as_entry(format, streamed)}
    with pytest.warns(evals.EvalsWarning, match="skip the gateway"):
        live = evals.run(record="tapes", **options)
        replayed = evals.run(replay="tapes", **options)
    for results in (live, replayed):
        doubling.check(results)
    assert (provider.most_at_once, len(provider.requests)) == (8, 16)
    assert live.runs.model[0] == provider.requests[0].body["model"]
    assert live.runs.cost_usd[0] > replayed.runs.cost_usd[0] == 0


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("format", "spoken"),
    [
        *((format, spoken) for format in FORMATS for spoken in ("chat", format)),
        ("chat", "responses"),
        ("chat", "messages"),
        ("messages", "responses"),
        ("responses", "messages"),
    ][1:],
)
def test_with_a_model_every_request_goes_to_it_in_its_format(
    here, provider, format, spoken, streamed
):
    doubling.set_up(here, tasks=2)
    base_url = provider.url + ("" if spoken == "messages" else "/v1")
    here.agent(
        **MODELS[spoken], base_url=base_url, prompt=None, tools=None, params={"max_tokens": 77}
    )
    doubling.check(evals.run(settings=as_entry(format, streamed)))
    limit = "max_output_tokens" if spoken == "responses" else "max_tokens"
    assert {(seen.body["model"], seen.body[limit]) for seen in provider.requests} == {("other", 77)}


@pytest.mark.parametrize("format", FORMATS)
def test_a_command_finds_the_gateway_through_the_usual_variables(
    here, provider, monkeypatch, format
):
    doubling.set_up(here, tasks=1)
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    monkeypatch.delenv("no_proxy")
    command = ["python", str(doubling.CLIENTS / "sdks.py"), format, "streamed"]
    here.agent(
        command=command,
        model=None,
        prompt="Mine.",
        tools=None,
        tool_descriptions={"double.n": "Any."},
    )
    monkeypatch.setattr("evals.models.direct.getproxies", dict)  # the provider is ours
    doubling.check(evals.run())
    for seen in provider.requests:
        assert sdks.PROMPT not in str(seen.body)
        assert "Mine." in str(seen.body) and "'description': 'Any.'" in str(seen.body)
