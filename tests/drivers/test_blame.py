"""Whose failure it is when a user's own agent meets one of its provider's, or raises."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import trace

import evals
from tests.drivers.clients.plain import post
from tests.support.project import wait_until
from tests.support.provider import Failure, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
OUTAGE = Failure(503, "overloaded")
OVERFLOW = Failure(400, "The context length is exceeded.")


def ending(project, entry, **keys):
    agent = evals.Agent(**project.endpoint, entry=entry, retries=0, **keys)
    trials = evals.run(agents=agent, progress=False).trials
    return trials.status[0], trials.stop_reason[0]


def ask(context, text):
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    return post(body, url=context.base_url)[0]


@pytest.mark.parametrize("other", ["a", "b"])
@pytest.mark.parametrize("crashes", [True, False])
def test_an_outage_beside_a_call_that_ends_later_is_an_error(here, provider, other, crashes):
    failed = []

    def agent(said, context):
        with ThreadPoolExecutor() as pool:
            pool.submit(ask, context, other)
            wait_until(lambda: provider.requests)
            failed.append(ask(context, "a"))
        return 1 / 0 if crashes else "5"

    provider.sequence(say("5", until=lambda: failed), OUTAGE)
    assert ending(here, agent) == ("error", "error")


@pytest.mark.parametrize(
    ("texts", "replies", "status"),
    [
        ("aaa", [OUTAGE, OUTAGE, say("5")], "passed"),
        ("aba", [OUTAGE, say("5")], "passed"),
        ("ab", [OUTAGE, say("5")], "error"),
        ("ab", [OUTAGE, OVERFLOW], "error"),
        ("ab", [OVERFLOW, say("5")], "passed"),
        ("ab", [Failure(400), say("5")], "passed"),
    ],
)
def test_an_outage_stands_until_the_same_is_asked_again(here, provider, texts, replies, status):
    def agent(said, context):
        for text in texts:
            ask(context, text)
        return "5"

    provider.sequence(*replies)
    assert ending(here, agent)[0] == status


def test_a_limit_that_is_reached_after_an_outage_is_an_error(here, provider):
    provider.sequence(OUTAGE, say("5"))
    ended = ending(here, lambda said, context: [ask(context, text) for text in "abc"], max_steps=1)
    assert ended == ("error", "error")


def test_a_command_that_exits_after_an_outage_on_an_earlier_call_is_an_error(here, provider):
    source = """
    for text in "ab":
        post({"model": "m", "messages": [{"role": "user", "content": text}]})
    sys.exit(1)
    """
    here.program(source, retries=0)
    provider.sequence(OUTAGE, say("5"))
    assert evals.run(progress=False).trials.error[0] == "HTTP 503: overloaded"


def test_a_client_that_times_out_during_our_retries_is_not_to_blame(here, provider):
    def agent(said, context):
        ThreadPoolExecutor().submit(ask, context, "a")
        wait_until(lambda: provider.requests)
        raise TimeoutError

    provider.sequence(Failure(503, headers={"Retry-After": "0.3"}), say("5"))
    mine = evals.Agent(**here.endpoint, entry=agent)
    assert evals.run(agents=mine, progress=False).trials.status[0] == "error"


def test_an_outage_of_embeddings_is_an_error(here):
    def agent(said, context):
        return post({"input": said}, "embeddings", context.base_url)[1]["data"]

    here.endpoint["base_url"] = "http://127.0.0.1:1/v1"
    assert ending(here, agent) == ("error", "error")


class NoConnectingFlight(Exception):
    pass


class APIError(Exception):
    status_code = 503


@pytest.mark.parametrize("kind", [NoConnectingFlight, APIError, ConnectionError])
def test_an_agents_own_exception_is_its_failure_whatever_its_name(here, kind):
    def agent(said):
        raise kind("no")

    assert ending(here, agent) == ("failed", "crashed")


@pytest.mark.parametrize(("status", "expected"), [(503, "error"), (400, "failed")])
def test_an_sdks_error_is_known_by_its_class_also_in_a_group(here, provider, status, expected):
    import openai  # here, so that only the worker that runs this test waits for it

    def agent(said):
        client = openai.OpenAI(base_url=here.endpoint["base_url"], api_key="none", max_retries=0)
        try:
            client.chat.completions.create(model="m", messages=[{"role": "user", "content": said}])
        except openai.APIError as error:
            errors = [ValueError(), error]
        raise ExceptionGroup("parallel calls", errors)

    provider.script(Failure(status))
    assert ending(here, agent)[0] == expected


@pytest.mark.parametrize(("second", "expected"), [("a", "passed"), ("b", "error")])
def test_an_outage_that_only_a_span_saw_counts_alike(here, second, expected):
    def agent(said):
        for text, fails in (("a", True), (second, False)):
            sent = [{"role": "user", "parts": [{"type": "text", "content": text}]}]
            attributes = {
                "gen_ai.operation.name": "chat",
                "gen_ai.input.messages": json.dumps(sent),
            }
            with trace.get_tracer("mine").start_as_current_span(
                "chat", attributes=attributes
            ) as it:
                if fails:
                    it.set_status(trace.StatusCode.ERROR, "overloaded")
        return "5"

    assert ending(here, agent)[0] == expected
