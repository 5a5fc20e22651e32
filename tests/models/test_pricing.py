import pytest

import evals
from evals.core.events import Usage
from evals.core.model_settings import Price
from evals.models.catalog import Listing
from evals.models.pricing import cost_of
from evals.traces.usage import ANTHROPIC, CHAT, GEMINI, RESPONSES, usage_in
from tests.support.provider import say

ENTRY = {
    "input_cost_per_token": 1e-6,
    "output_cost_per_token": 10e-6,
    "input_cost_per_token_above_2k_tokens": 2e-6,
    "input_cost_per_token_priority": 3e-6,
    "output_cost_per_token_priority": 30e-6,
    "input_cost_per_audio_token": 5e-6,
    "cache_creation_input_token_cost": 1.25e-6,
    "cache_creation_input_token_cost_above_1hr": 2e-6,
    "search_context_cost_per_query": {"low": 0.01, "high": 0.01},
    "provider_specific_entry": {"us": 1.1},
}
COUNTS = {"input_tokens": 1000, "output_tokens": 100}
CHAT_COUNTS = {"prompt_tokens": 1000, "completion_tokens": 100}
HOUR = {"cache_creation_input_tokens": 500, "cache_creation": {"ephemeral_1h_input_tokens": 400}}
SEARCHES = {"server_tool_use": {"web_search_requests": 2, "web_fetch_requests": 1}}
COMPACTION = {"type": "compaction", "input_tokens": 1500, "output_tokens": 50}


@pytest.fixture
def listing(monkeypatch):
    monkeypatch.setattr("evals.models.catalog._entry", lambda model: ENTRY)
    return Listing("m")


@pytest.mark.parametrize(
    ("names", "counts", "expected"),
    [
        (CHAT, CHAT_COUNTS | {"prompt_cache_hit_tokens": 900}, Usage(1000, 100, 900)),
        (CHAT, CHAT_COUNTS | {"cached_tokens": 900}, Usage(1000, 100, 900)),
        (CHAT, CHAT_COUNTS | {"total_tokens": 1400}, Usage(1000, 400)),
        (
            CHAT,
            CHAT_COUNTS | {"cache_read_input_tokens": 300, "total_tokens": 1400},
            Usage(1300, 100, 300),
        ),
        (
            ANTHROPIC,
            COUNTS
            | {"cache_read_input_tokens": 5, "output_tokens_details": {"thinking_tokens": 6}},
            Usage(1005, 100, 5, None, 6),
        ),
        (
            GEMINI,
            {"promptTokenCount": 9, "cachedContentTokenCount": 4, "toolUsePromptTokenCount": 1}
            | {"candidatesTokenCount": 2, "thoughtsTokenCount": 3, "trafficType": "ON_DEMAND"},
            Usage(10, 5, 4, None, 3),
        ),
    ],
)
def test_counts_are_read_under_each_providers_names(names, counts, expected):
    assert usage_in({"usage": counts}, names) == expected


@pytest.mark.parametrize(
    ("names", "more", "beside", "millionths"),
    [
        (ANTHROPIC, {"service_tier": "standard", "inference_geo": "global"}, {}, 2000),
        (ANTHROPIC, HOUR, {}, 2000 + 100 * 1.25 + 400 * 2),
        (ANTHROPIC, SEARCHES, {}, 22_000),
        (ANTHROPIC, {"iterations": [COMPACTION, {"type": "message", **COUNTS}]}, {}, 4000),
        (ANTHROPIC, {"inference_geo": "us"}, {}, 2200),
        (ANTHROPIC, {"speed": "fast"}, {}, None),
        (ANTHROPIC, {"iterations": [{"type": "advisor_message", **COUNTS}]}, {}, None),
        (RESPONSES, {}, {"service_tier": "priority"}, 6000),
        (RESPONSES, {}, {"service_tier": "flex"}, None),
        (RESPONSES, {}, {"output": [{"type": "web_search_call"}]}, 12_000),
        (RESPONSES, {}, {"output": [{"type": "code_interpreter_call"}]}, None),
        (CHAT, CHAT_COUNTS | {"prompt_tokens_details": {"audio_tokens": 100}}, {}, 2400),
    ],
)
def test_each_charge_is_priced_or_makes_the_cost_unknown(listing, names, more, beside, millionths):
    cost = cost_of(usage_in({"usage": COUNTS | more, **beside}, names), listing)
    assert cost == (millionths and pytest.approx(millionths / 1e6))


def test_an_agents_own_price_is_for_tokens_alone(listing):
    def cost(more, listing):
        usage = usage_in({"usage": COUNTS | more}, ANTHROPIC)
        return cost_of(usage, listing, Price(input=2, output=0))

    assert cost({"service_tier": "batch"}, listing) == pytest.approx(0.002)
    assert cost(HOUR, listing) == pytest.approx((1100 * 2 + 400 * 4) / 1e6)
    assert cost(SEARCHES, listing) == pytest.approx(0.022)
    listing.search_fee = None
    assert cost(SEARCHES, listing) is None


def test_an_unknown_cost_stays_unknown_when_replayed_or_cached(here, provider):
    here.agent(price={"input": 1, "output": 1})
    provider.script(say("5", change=lambda document: document["usage"].update(SEARCHES)))
    for options in ({"record": "calls"}, {"replay": "calls"}, {"cache": True}):
        results = evals.run(progress=False, **options)
        trace = results.trace(here.column("trials", "task_id")[0])
        assert (trace.input_tokens, trace.cost_usd) == (100, None)
    assert len(provider.requests) == 1
