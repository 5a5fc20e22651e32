import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import evals
from tests.drivers.clients.plain import loop, post
from tests.support.provider import Failure, call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")


@pytest.fixture
def service(here):
    """Set its `respond`, from a request's body to a status and a document."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((body, self.headers))
            status, document = server.respond(body)
            if status is None:  # the connection drops
                return
            self.send_response(status)
            if server.retry_after:
                self.send_header("Retry-After", server.retry_after)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

        def log_message(self, *arguments):
            return

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, url = [], f"http://127.0.0.1:{server.server_port}/chat"
        server.retry_after = "0"
        server.agent = lambda **keys: here.agent(
            **{"url": url, "answer": "reply.text", "prompt": None, "tools": None, **keys}
        )
        server.agent()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def answer(text, **more):
    return 200, {"reply": {"text": text, **more}}


def test_a_service_is_traced_through_the_gateway_turn_by_turn(here, service, provider, monkeypatch):
    monkeypatch.setenv("SERVICE", "planted-token-0123456789")
    body = {"q": ["{input}"], "session": "{trial}", "llm": "{base_url}"}
    service.agent(body=body, token_env="SERVICE", headers={"X-Session": "{trial}"})
    service.respond = lambda body: answer(
        loop(body["q"][0], url=body["llm"]) + " planted-token-0123456789"
    )
    here.tasks({"id": "t1", "input": 'a "{trial}"', "turns": ["b"], "expected_calls": ["look"] * 2})
    provider.script(call("look"), say("5"))
    results = evals.run()
    assert results.runs[["passed", "steps", "input_tokens"]].values.tolist() == [[1, 4, 400]]
    (first, headers), (second, _) = service.requests
    assert (first["q"], second["q"], first["session"]) == (
        ['a "{trial}"'],
        ["b"],
        second["session"],
    )
    assert (headers["X-Session"], headers["Authorization"][:14]) == (
        first["session"],
        "Bearer planted",
    )
    assert results.trials.output[0] == "5 [redacted]"


def test_a_services_own_messages_are_the_trace(here, service):
    service.agent(model=None, messages="reply.messages")
    said = []

    def respond(body):
        looking = {
            "role": "assistant",
            "tool_calls": [{"id": "1", "function": {"name": "rm", "arguments": "{}"}}],
        }
        said.extend([{"role": "user", "content": body["input"]}, looking])
        said.extend([{"role": "tool", "tool_call_id": "1", "content": body["input"]}])
        said.append({"role": "assistant", "content": "5"})
        return answer("5", messages=said)

    service.respond = respond
    here.tasks({"id": "t1", "input": "a", "turns": ["b"], "forbidden_tools": "rm"})
    results = evals.run()
    assert results.trials[["status", "steps"]].values.tolist() == [["failed", 4]]
    assert results.tool_calls[["step", "result"]].values.tolist() == [[1, "a"], [3, "b"]]


@pytest.mark.parametrize("status", [429, 503])
def test_a_turn_that_is_turned_away_is_retried_and_is_then_an_error(service, status):
    service.agent(retries=2)
    service.respond = lambda body: (status, {}) if len(service.requests) < 6 else answer("5")
    assert f"HTTP {status}" in evals.run().trials.error[0]
    assert len(service.requests) == 3
    assert evals.resume().runs.passed[0] == 1


@pytest.mark.parametrize(
    ("status", "ending"),
    [(500, ["failed", "crashed"]), *((s, ["error", "error"]) for s in (408, 502, 503, 504, None))],
)
def test_a_turn_that_may_have_reached_the_agent_is_sent_once(service, status, ending):
    service.retry_after = None
    service.respond = lambda body: (status, {"detail": "KeyError"})
    trials = evals.run().trials
    assert (len(service.requests), [trials.status[0], trials.stop_reason[0]]) == (1, ending)
    assert (f"HTTP {status}" if status else "Connection lost") in trials.error[0]
    assert service.requests[0][1]["Connection"] == "close"


def test_a_429_from_an_agent_that_has_called_its_model_is_not_retried(service):
    service.agent(body={"llm": "{base_url}"})
    service.respond = lambda body: (429, {"so_far": loop("x", url=body["llm"])})
    assert (evals.run().trials.status[0], len(service.requests)) == ("error", 1)


def test_a_500_after_an_outage_on_one_call_is_an_error(service, provider):
    def respond(body):
        for text in "ab":
            post({"model": "m", "messages": [{"role": "user", "content": text}]}, url=body["llm"])
        return 500, {}

    service.agent(body={"llm": "{base_url}"}, retries=0)
    service.respond = respond
    provider.sequence(Failure(503, "overloaded"), say("5"))
    trials = evals.run().trials
    assert (trials.status[0], trials.error[0]) == ("error", "HTTP 503: overloaded")
    assert len(service.requests) == 1


def test_a_service_that_fails_because_of_a_limit_is_not_asked_again(service, provider):
    def respond(body):
        try:
            return answer(loop("x", url=body["llm"]))
        except SystemExit:
            return 500, {}

    service.agent(body={"llm": "{base_url}"}, max_steps=1)
    service.respond = respond
    provider.script(call("look"))
    assert (evals.run().trials.stop_reason[0], len(service.requests)) == ("max_steps", 1)


@pytest.mark.parametrize(
    ("keys", "response", "message"),
    [
        (
            {"answer": "reply.txet"},
            answer("5"),
            'finds no "txet" in the response. Did you mean "text"?',
        ),
        ({"messages": "reply.text"}, answer("5"), "must find a list of messages"),
        ({}, (401, {}), "HTTP 401"),
        ({"url": "http://127.0.0.1:1", "retries": 1}, None, "cannot be reached"),
    ],
)
def test_a_wrong_setting_stops_the_run_with_its_name(here, service, keys, response, message):
    service.agent(**keys)
    service.respond = lambda body: response
    here.numbered_tasks(5)
    run = evals.run(concurrency=1).runs
    assert (run.errors[0], run.failed[0], run.unfinished[0]) == (1, 0, 4)
    assert message in run.note[0]
