"""Anthropic's and Gemini's wire formats, keys, and costs worked out by hand."""

import pytest

from tests.support.provider import Failure, Tokens, call, say

KEY = {"MY_KEY": "planted-key-0123456789"}
PRICE = {"input": 3, "output": 15, "cached_input": 0.3}
MODELS = ["anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-flash"]


def use(project, model, **keys):
    project.agent(model=model, base_url=project.provider.url, api_key_env="MY_KEY", **keys)


@pytest.mark.parametrize("model", MODELS)
def test_a_signed_conversation_with_parallel_and_bad_calls_goes_through(project, provider, model):
    use(project, model, params={"reasoning_effort": "low"})
    provider.script(
        call("add", {"a": 2, "b": 3}, text="Adding.") + call("ping"),
        call("move", {"folder": "trash"}),
        say("It is 5."),
    )
    run = project.run(env=KEY)
    assert (run["passed"], run["steps"], run["input_tokens"]) == (1, 3, 300)
    assert project.column("tool_calls", "result") == ["5", "pong", None]
    assert {seen.key for seen in provider.requests} == {KEY["MY_KEY"]}


@pytest.mark.parametrize(
    ("model", "finish", "stop_reason"),
    [
        (MODELS[0], "max_tokens", "length"),
        (MODELS[0], "refusal", "refusal"),
        (MODELS[1], "MAX_TOKENS", "length"),
        (MODELS[1], "SAFETY", "refusal"),
    ],
)
def test_each_providers_endings_are_understood(project, provider, model, finish, stop_reason):
    use(project, model)
    provider.script(say("5", finish=finish))
    project.run(env=KEY)
    assert project.row("trials")["stop_reason"] == stop_reason


@pytest.mark.parametrize("model", MODELS)
def test_each_providers_errors_are_retried_once_each_or_stop_the_run(project, provider, model):
    use(project, model)
    at_once = {"Retry-After": "0"}
    provider.sequence(Failure(429, headers=at_once), Failure(503, headers=at_once), say("5"))
    assert project.run(env=KEY)["passed"] == 1
    assert len(provider.requests) == len(project.column("model_calls", "error")) == 3
    provider.script(Failure(401, "invalid x-api-key"))
    assert "key was rejected" in project.evals("run", env=KEY, code=3).err


def test_cached_and_reasoning_tokens_are_each_priced_once(either, provider):
    either.agent(price=PRICE)
    provider.script(
        call("ping", tokens=Tokens(1000, 200, cached=400, reasoning=150)),
        say("5", tokens=Tokens(2000, 50)),
    )
    run = either.run()
    # 600 * 3 + 400 * 0.3 + 200 * 15 = 4920, and 2000 * 3 + 50 * 15 = 6750
    assert either.column("model_calls", "cost_usd") == pytest.approx([0.00492, 0.00675])
    assert run["cost_usd"] == pytest.approx(0.01167)
    assert (run["input_tokens"], run["output_tokens"]) == (3000, 250)
    first = either.rows("SELECT * FROM model_calls")[0]
    assert (first["cached_tokens"], first["reasoning_tokens"]) == (400, 150)


def test_a_listed_model_costs_the_same_on_both_paths(either, provider):
    either.agent(model="openai/gpt-4o-mini")
    provider.script(say("5", tokens=Tokens(1000, 200, cached=400)))
    # 600 * 0.15 + 400 * 0.075 + 200 * 0.60 = 240
    assert either.run()["cost_usd"] == pytest.approx(0.00024)


@pytest.mark.parametrize(
    ("model", "tokens", "cost"),
    [
        # 500 * 3 + 400 * 0.30 + 100 * 3.75 + 200 * 15 = 4995
        (MODELS[0], Tokens(1000, 200, cached=400, cache_write=100), 0.004995),
        # 600 * 0.30 + 400 * 0.03 + 200 * 2.50 = 692
        (MODELS[1], Tokens(1000, 200, cached=400, reasoning=150), 0.000692),
    ],
)
def test_providers_own_usage_fields_are_priced(project, provider, model, tokens, cost):
    use(project, model)
    provider.script(say("5", tokens=tokens))
    run = project.run(env=KEY)
    assert (run["input_tokens"], run["output_tokens"]) == (1000, 200)
    assert run["cost_usd"] == pytest.approx(cost)


def test_a_model_without_a_price_costs_null_and_the_table_says_so(either):
    assert "Cost is unknown" in either.evals("run").out
    assert either.row("model_calls")["cost_usd"] is None
    assert either.evals("runs", "--json").run["cost_usd"] is None


def test_one_reply_without_usage_makes_the_totals_unknown(either, provider):
    either.agent(price=PRICE)
    provider.script(call("ping"), call("ping", tokens=None), say("5"))
    run = either.run()
    assert (run["input_tokens"], run["output_tokens"], run["cost_usd"]) == (None, None, None)
    assert either.column("model_calls", "input_tokens") == [100, None, 100]


def test_with_a_base_url_no_other_key_is_sent(either, provider):
    either.run(env={"OPENAI_API_KEY": "sk-the-real-one"})
    assert "sk-the-real-one" not in str(provider.requests[0].headers)


def test_the_key_comes_from_the_projects_env_file(either, provider):
    either.agent(api_key_env="MY_KEY")
    either.write(".env", "MY_KEY=from-the-file\r\n".encode("utf-16"))
    either.run()
    assert provider.requests[0].key == "from-the-file"


def test_headers_and_params_reach_the_endpoint(either, provider):
    either.agent(
        params={"seed": 7, "extra_headers": {"X-Team": "blue"}, "extra_body": {"top_p": 1}}
    )
    either.run()
    seen = provider.requests[0]
    assert (seen.body["seed"], seen.body["top_p"], seen.headers["X-Team"]) == (7, 1, "blue")


def test_a_login_in_the_url_is_sent_as_basic_authentication(either, provider):
    either.agent(base_url=provider.url.replace("//", "//me:p%40ss@") + "/v1")
    either.run()
    assert provider.requests[0].headers["Authorization"] == "Basic bWU6cEBzcw=="


def test_a_key_in_params_is_sent_as_the_key_and_not_stored(either, provider):
    either.agent(params={"api_key": "from-params"})
    either.run()
    assert provider.requests[0].key == "from-params"
    assert b"from-params" not in either.db.read_bytes()
