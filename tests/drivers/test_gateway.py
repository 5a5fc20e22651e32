import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import evals
from evals.models.wire.stored import request_of
from tests.drivers.clients.plain import ask, post
from tests.support.provider import Failure, call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
KEY = "sk-planted-0123456789abcdef"


def user(text):
    return {"role": "user", "content": text}


def run_entry(project, entry, **keys):
    project.agent(**{"prompt": None, "tools": None, **keys})
    return evals.run(settings={"entry": lambda question, context: entry(context.base_url)})


@pytest.mark.parametrize(
    ("limit", "requests"),
    [
        ({"max_steps": 2}, 2),
        ({"max_tool_calls": 2}, 3),
        ({"max_trial_tokens": 200}, 2),
        ({"max_trial_cost": 1e-4}, 1),
    ],
)
def test_at_a_limit_the_client_is_refused_for_good(here, provider, limit, requests):
    source = """
        try: loop(input())
        except SystemExit as error: open("seen", "w").write(f"{error} {post({'messages': []})[0]}")
        print(5)
    """
    here.program(source, price={"input": 1, "output": 1}, **limit)
    provider.script(call("look"))
    results = evals.run()
    assert results.trials[["status", "stop_reason"]].values.tolist() == [["failed", *limit]]
    assert len(provider.requests) == len(results.tool_calls) == requests
    seen = (here.path / "seen").read_text()
    assert seen.startswith("400") and seen.endswith("400") and next(iter(limit)) in seen


def test_a_resumed_program_starts_again_and_pays_for_no_request_twice(here, provider):
    here.program(price={"input": 1, "output": 0})
    provider.script(*[call("look")] * 4, say("5"))
    assert evals.run(budget_tokens=200).runs.unfinished[0] == 1
    assert evals.resume(budget_tokens=1).runs.unfinished[0] == 1
    resumed = evals.resume()
    assert len(provider.requests) == 5
    totals = resumed.runs[["passed", "steps", "input_tokens", "replayed"]].values.tolist()
    assert (totals, resumed.runs.cost_usd[0]) == ([[1, 5, 500, 0]], pytest.approx(0.0005))
    assert [c.source for c in resumed.trace("t1").model_calls] == ["resume"] * 3 + ["live"] * 2


def test_cache_replay_and_fork_reach_a_command(here, provider):
    here.program()
    provider.respond = lambda s: [call("look"), say("5" if s.system == "New." else "6")][s.turn]
    first = evals.run(record="tapes").runs.id[0]
    assert evals.run(cache=True).runs.replayed[0] == evals.run(replay="tapes").runs.failed[0] == 1
    assert len(provider.requests) == 2
    assert (
        '+   "content": "New."'
        in evals.run(replay="tapes", settings={"prompt": "New."}).trials.error[0]
    )
    fork = evals.fork(first, "t1", step=2, settings={"prompt": "New."})
    assert (fork.runs.passed[0], fork.tool_calls.result.tolist()) == (1, ["look ran"])
    assert [seen.turn for seen in provider.requests] == [0, 1, 1]


def test_a_providers_failure_is_retried_and_then_is_an_error_whatever_the_program_says(
    here, provider
):
    here.program("try: print(loop(input()))\nexcept SystemExit: print('Sorry, 5.')", retries=1)
    provider.sequence(
        Failure(429, headers={"Retry-After": "0"}),
        say("5"),
        Failure(503, headers={"Retry-After": "0"}),
    )
    assert evals.run().model_calls.attempt.tolist() == [1, 2]
    assert evals.run().trials.status.tolist() == ["error"]
    here.program()
    provider.script(Failure(400, "The context length is exceeded."))
    assert evals.run().trials.stop_reason.tolist() == ["context_overflow"]


def test_each_text_is_stored_once_and_each_request_is_rebuilt_exactly(here, provider):
    """With a history that is rewritten, a sub-agent, and calls side by side."""
    texts = {name: f"{name} " + "x" * 60 for name in ("SYSTEM", "BLOCK", "RESULT", "REPLY")}

    def entry(url):
        blocks = [{"type": "text", "text": text} for text in ("Hello", texts["BLOCK"])]
        said = [{"role": "system", "content": texts["SYSTEM"]}, user(blocks)]
        for step in range(6):
            said += [
                ask(said, url),
                {"role": "tool", "tool_call_id": "same", "content": f"{step}{texts['RESULT']}"},
            ]
            said[1]["$evals"] = [step]
            said = [*said[:2], *said[-4:]] if step > 2 else said
            if step == 1:
                with ThreadPoolExecutor() as pool:
                    list(pool.map(lambda n: ask([user(f"sub {n}")], url), range(3)))
        return "5"

    looking = say(texts["REPLY"]) + call("look", id="same")
    provider.respond = lambda s: looking if s.system else say("ok", until=provider.crowd_of(3))
    trace = run_entry(here, entry).trace("t1")
    rebuilt = [request_of(trace, call).raw.body for call in trace.model_calls]
    assert sorted(rebuilt, key=str) == sorted((seen.body for seen in provider.requests), key=str)
    assert sorted(call.step for call in trace.model_calls) == list(range(1, 10))
    assert [(call.result or "-")[0] for call in trace.tool_calls] == [*"01234-"]
    tables = ("_messages", "_model_calls", "_tool_calls", "_shared")
    dump = str([here.rows(f"SELECT * FROM {table}") for table in tables])
    assert [dump.count(text) for text in texts.values()] == [1, 1, 5, 6]


def test_a_stream_goes_out_as_it_comes_and_is_committed_before_its_end(here):
    first_read, stored = threading.Event(), []
    chunk = b'data: {"choices":[{"delta":{"content":"5"}}]}\n\n'

    class Slow(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" + chunk)
            if first_read.wait(20):
                self.wfile.write(b"data: [DONE]\n\n")

    def entry(url):
        client = http.client.HTTPConnection(url.split("/")[2])
        body = json.dumps({"model": "m", "messages": [user("x")], "stream": True})
        client.request("POST", f"/{url.split('/', 3)[3]}/v1/chat/completions", body)
        response = client.getresponse()
        assert response.read(len(chunk)) == chunk
        first_read.set()
        assert response.readline() == b"data: [DONE]\n"
        stored.extend(here.column("model_calls", "step"))
        return "5"

    with HTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.handle_request).start()
        results = run_entry(
            here, entry, model=None, base_url=f"http://127.0.0.1:{server.server_port}"
        )
    assert (results.runs.passed[0], stored) == (1, [1])


def test_it_serves_live_trials_alone_and_no_more_than_clients_need(here, provider):
    urls, statuses = [], []

    def entry(url):
        others = [*urls, url.replace("/v1", "0/v1")]
        urls.append(url)
        statuses.append([post({"messages": []}, url=other)[0] for other in others])
        statuses.append(
            [post({}, path, url)[0] for path in ("files", "models/../files", "chat/completions")]
        )
        statuses.append([post(body, url=url)[0] for body in (b"{", b"[]", b'{"a": NaN}')])
        assert post(None, "models", url)[1]["data"][0]["id"] == "test-model"
        assert (
            post({"messages": [user("x" * 400)]}, "messages/count_tokens", url)[1]["input_tokens"]
            > 100
        )
        return "5"

    here.suite(repeats=2, concurrency=1)
    assert run_entry(here, entry).runs.passed[0] == 2
    assert statuses[3:] == [[404, 404], [404, 404, 400], [400, 400, 400]]
    assert not provider.requests


@pytest.mark.parametrize(
    ("keys", "sent"), [({"api_key_env": "MINE"}, KEY), ({}, "")], ids=["named", "none"]
)
@pytest.mark.parametrize("model", [None, "openai/test-model"])
def test_real_keys_stay_in_the_harness(here, provider, monkeypatch, keys, sent, model):
    monkeypatch.setenv("MINE", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    here.program("open('env', 'w').write(str(os.environ)); print(loop('x'))", model=model, **keys)
    evals.run()
    assert KEY not in (here.path / "env").read_text()
    assert [seen.key for seen in provider.requests] == [sent]


def test_a_model_that_has_its_tools_in_the_prompt_serves_any_client(here, provider):
    tools = [{"name": "look", "input_schema": {"type": "object"}}]
    provider.script(say('<tool_call>{"name": "look", "arguments": {"n": 1}}</tool_call>'))

    def entry(url):
        body = {"model": "m", "max_tokens": 9, "messages": [user("x")], "tools": tools}
        return post(body, "messages", url)[1]["content"][0]["input"]

    results = run_entry(here, entry, protocol="text")
    assert (results.trials.output[0], results.tool_calls.result.isna().tolist()) == (
        '{"n": 1}',
        [True],
    )
    assert "<tools>" in provider.requests[0].system


def test_a_budget_is_refused_where_the_agents_own_model_has_no_price(here, provider):
    here.program("post({'model': 'unheard-of', 'messages': []})", model=None)
    assert "no known price" in evals.run(budget=1).runs.note[0]
    assert not provider.requests


def test_the_prompt_replaces_the_system_prompt_wherever_it_recurs(project, provider):
    project.program("loop('a'); print(loop('c'))", prompt="Ours.")
    project.run()
    assert [seen.system for seen in provider.requests] == ["Ours.", "Ours."]


def test_runs_bear_the_names_of_models_and_prompts_only_if_they_used_them(here, provider):
    for name in "pq":
        here.write(f"{name}.md", f"Prompt {name}.")
    varied = {"models": ["openai/A", "openai/B"], "prompts": ["p.md", "q.md"]}
    here.program()
    used = evals.run(**varied).runs
    assert used.name.tolist() == ["agent/A/p", "agent/A/q", "agent/B/p", "agent/B/q"]
    assert sorted(seen.body["model"] for seen in provider.requests) == [*"AABB"]

    here.program(f"print(loop('x', url='{provider.url}'))")
    with pytest.warns(evals.EvalsWarning, match="no call reached openai/A"):
        unused = evals.run(**varied).runs
    assert sorted(unused.name) == ["agent", "agent-2", "agent-3", "agent-4"]
    assert set(unused.model) == {"unknown"}


@pytest.mark.parametrize(
    "check",
    [
        {"forbidden_tools": "rm"},
        {"expected_calls": []},
        {"expected_calls": ["a"]},
        {"scorers": [{"max_steps": 1}]},
        {"expected_state": {"a": 1}, "state": {"a": 1}},
    ],
)
def test_what_was_not_seen_has_no_verdict(here, check):
    here.program("print(5)")
    here.tasks({"id": "t1", "input": "x", "expected": "5", **check})
    results = evals.run()
    assert (results.trials.status[0], len(results.findings)) == ("unscored", 0)
    assert ("environment" if "state" in check else "$EVALS_BASE_URL") in results.scores.reason[1]
    assert results.trials[["steps", "input_tokens"]].isna().all(axis=None)
    assert results.runs[["steps", "cost_usd"]].isna().all(axis=None)
    assert evals.score().trials.status[0] == "unscored"
    assert evals.import_traces(evals.export(output="x.jsonl")).trials.steps.isna().all()
    assert "no model call was seen" in results.report("r.md").read_text()


def test_an_entrys_call_that_is_both_a_span_and_a_request_counts_once(project, provider):
    project.write(
        "mine.py",
        """
        from pydantic_ai import Agent
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        Agent.instrument_all()

        def look(n: int) -> int:
            return n

        async def agent(question, context):
            endpoint = OpenAIProvider(base_url=context.base_url, api_key="-")
            model = OpenAIChatModel("gpt-4o-mini", provider=endpoint)
            return (await Agent(model, tools=[look]).run(question)).output
        """,
    )
    project.agent(entry="mine.py:agent", prompt=None, tools=None)
    provider.script(call("look", {"n": 1}), call("look", {"n": 1}), say("5"))
    run = project.run("--repeats", 4)
    assert (run["passed"], run["steps"], run["input_tokens"]) == (4, 12, 1200)
    assert project.column("tool_calls", "result") == ["1"] * 8
