import socket
import time
from email.utils import formatdate

import pytest

from evals.core.events import Cause
from evals.models.failures import http_failure
from tests.support.provider import Failure, say

AT_ONCE = {"Retry-After": "0"}


@pytest.mark.parametrize("status", [408, 429, 500, 503, "reset", "cut", "garbage"])
def test_a_passing_fault_is_retried_visibly(either, provider, status):
    provider.sequence(Failure(status, headers=AT_ONCE), say("5"))
    run = either.run()
    assert (run["passed"], run["steps"], run["input_tokens"]) == (1, 1, 100)
    calls = either.rows("SELECT step, attempt, error IS NULL AS ok FROM model_calls")
    assert [tuple(row.values()) for row in calls] == [(1, 1, 0), (1, 2, 1)]
    assert len(provider.requests) == 2


def test_a_request_that_hangs_is_retried(either, provider):
    either.agent(request_timeout=2)
    provider.sequence(say("5", delay=30), say("5"))
    assert either.run()["passed"] == 1
    assert "attempt 1" in either.evals("trace", "last", "t1").out


def test_retry_after_is_obeyed(either, provider):
    provider.sequence(Failure(429, headers={"Retry-After": "1"}), say("5"))
    assert either.run()["passed"] == 1
    first, second = either.column("model_calls", "started_at")
    assert second - first >= 1


def test_the_wait_for_a_retry_does_not_count_toward_the_time_out(project, provider):
    project.agent(timeout=1)
    provider.sequence(Failure(429, headers={"Retry-After": "1.2"}), say("5"))
    assert project.run()["passed"] == 1


def test_retry_after_may_be_a_date():
    failure = http_failure(503, "", formatdate(time.time() + 60, usegmt=True))
    assert failure.retry_after == pytest.approx(60, abs=2)


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (Failure(401, "Incorrect API key provided"), "The API key was rejected"),
        (Failure(404, "The model `x` does not exist"), "No such model"),
        (Failure(429, "insufficient_quota"), "no quota or credit"),
    ],
)
def test_a_permanent_error_stops_the_run_at_once(either, provider, failure, words):
    either.numbered_tasks(50)
    provider.script(failure)
    done = either.evals("run", "--concurrency", 2, code=3)
    assert len(provider.requests) <= 2
    assert done.err.count(words) == 1
    assert len(done.err.splitlines()) <= 4
    assert done.out == ""


def test_one_runs_rejected_key_leaves_the_other_run_going(project, provider):
    project.numbered_tasks(10)
    provider.respond = lambda seen: Failure(401) if seen.body["model"] == "bad" else say("ok")
    bad, good = project.evals(
        "run", "--json", "-m", "openai/bad", "-m", "openai/good", code=3
    ).json["runs"]
    assert (bad["passed"], bad["status"], bad["errors"] + bad["unfinished"]) == (
        0,
        "incomplete",
        10,
    )
    assert (good["passed"], good["status"]) == (10, "complete")


def test_one_pass_and_nine_errors_is_no_bare_hundred_percent(project, provider):
    project.agent(retries=1)
    project.numbered_tasks(10)
    provider.respond = lambda s: say("ok") if s.question == "0" else Failure(500, headers=AT_ONCE)
    done = project.evals("run", code=3)
    assert "100% (1/1)" in done.out
    assert "leaves out 9 errors" in done.out
    assert "HTTP 500" in done.err


def test_a_provider_that_stays_down_stops_the_run_early(either, provider):
    either.agent(retries=1)
    either.numbered_tasks(200)
    provider.script(Failure(503, headers=AT_ONCE))
    assert "keeps failing" in either.evals("run", code=3).err
    assert len(provider.requests) < 50


def test_an_endpoint_that_is_not_there_is_named(either):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        either.agent(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1", retries=0)
        assert "cannot be reached" in either.evals("run", code=3).err


def test_a_full_context_is_the_agents_failure(either, provider):
    provider.script(Failure(400, "This model's maximum context length is 8192 tokens."))
    run = either.run()
    assert (run["failed"], run["errors"], run["limit_hits"]) == (1, 0, 1)
    assert either.row("trials")["stop_reason"] == "context_overflow"


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (400, "API key not valid. Please pass a valid API key.", Cause.FATAL),
        (400, "Your credit balance is too low to access the API", Cause.FATAL),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", Cause.CONTEXT_OVERFLOW),
        (400, "messages.1: empty text block", Cause.REJECTED),
        (429, "You exceeded your current quota. Please retry in 20s.", Cause.RATE_LIMIT),
        (400, "smol:latest does not support tools", Cause.FATAL),
        (500, "tools param requires --jinja flag", Cause.FATAL),
        (529, "Overloaded", Cause.TRANSIENT),
    ],
)
def test_providers_words_decide_what_a_failure_is(status, body, cause):
    assert http_failure(status, body).cause is cause


def test_a_model_without_tool_calls_stops_the_run_and_names_the_mend(either, provider):
    either.numbered_tasks(5)
    provider.script(Failure(400, "smol:latest does not support tools"))
    assert "protocol: text" in either.evals("run", "--concurrency", 1, code=3).err
    assert len(provider.requests) == 1


def test_keys_appear_in_no_file_and_no_output(either, provider):
    secrets = ["planted-key", "header-secret", "url-password"]
    either.agent(
        api_key_env="MY_KEY",
        base_url=provider.url.replace("//", "//me:url-password@") + "/v1",
        params={"extra_headers": {"X-Auth": "header-secret"}},
    )
    provider.script(Failure(401, f"Not accepted: {' '.join(secrets)}"))
    done = either.evals("run", "--json", env={"MY_KEY": "planted-key"}, code=3)
    written = b"".join(path.read_bytes() for path in either.db.parent.iterdir())
    assert b"Not accepted" in written
    for secret in secrets:
        assert secret.encode() not in written
        assert secret not in done.out + done.err
