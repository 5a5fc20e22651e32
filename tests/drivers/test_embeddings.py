"""Embeddings at the gateway are model calls like any other, and no steps."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import evals
from tests.drivers.clients.plain import post
from tests.support.provider import Failure, Provider, say, vector_of

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")

AGENT = """
    import os
    from concurrent.futures import ThreadPoolExecutor
    from plain import ask, post

    def agent(question, context):
        def embed(text):
            body = {"model": MODEL, "input": text}
            return post(body, "embeddings", context.base_url)[1]["data"][0]["embedding"]

        notes = ["a", "aa", ["aaa", "b"]]
        step = -1 if os.path.exists("reversed") else 1
        with ThreadPoolExecutor(1 if step < 0 else 3) as pool:
            found = list(pool.map(embed, notes[::step]))[::step]
        said = " ".join(str(int(vector[0])) for vector in found)
        ask([{"role": "user", "content": said}], context.base_url)
        said += f" {int(embed(question)[0])}"
        return ask([{"role": "user", "content": said}], context.base_url)["content"]
"""
TOKENS = 5 * 1000 + 2 * 100


def retriever(project, embedding_model="text-embedding-3-small", **keys):
    project.program()
    project.write("mine.py", AGENT.replace("MODEL", repr(embedding_model)))
    project.agent(**{"entry": "mine.py:agent", "prompt": None, "tools": None, **keys})
    project.tasks({"id": "t", "input": "banana pasta", "expected": "1 2 3 5"})
    project.provider.respond = lambda seen: say(seen.question)


@pytest.fixture
def other():
    server = Provider()
    yield server
    server.close()


def test_they_count_in_tokens_and_cost_but_are_no_steps(here, provider):
    retriever(here, max_steps=2, price={"input": 1, "output": 0}, params={"temperature": 0})
    results = evals.run()
    [trial] = results.trials.itertuples()
    assert (trial.status, trial.steps, trial.input_tokens) == ("passed", 2, TOKENS)
    assert trial.cost_usd == pytest.approx((5000 * 0.02 + 200) / 1e6)
    calls = results.model_calls.query("purpose == 'embedding'")
    assert calls.step.tolist() == [0, 0, 0, 1]
    assert provider.embedded[-1].body == {
        "model": "text-embedding-3-small",
        "input": "banana pasta",
    }
    shown = here.evals("trace", "last", "t", "--full").out
    assert '"banana pasta" · text-embedding-3-small · 1,000 tokens' in shown
    assert "015625" not in shown + str(here.rows("SELECT text FROM _texts"))


def test_a_replay_the_cache_and_a_fork_pay_for_none_again_in_any_order(here, provider):
    retriever(here)
    first = evals.run(record="tapes")
    here.write("reversed", "")
    provider.embedded.clear()
    for again in evals.run(replay="tapes"), evals.run(cache=True):
        assert again.trials[["status", "input_tokens"]].values.tolist() == [["passed", TOKENS]]
    assert evals.fork(first.runs.id[0], "t", step=2).trials.status[0] == "passed"
    assert not provider.embedded
    [tape] = here.path.glob("tapes/*/*.json")
    assert len(tape.read_text().splitlines()) < 300


def test_one_that_was_not_recorded_is_an_error(here):
    retriever(here)
    evals.run(record="tapes")
    here.tasks({"id": "t", "input": "kiwi", "expected": "1 2 3 0"})
    [trial] = evals.run(replay="tapes").trials.itertuples()
    assert trial.status == "error" and '+ "input": "kiwi"' in trial.error


def test_a_budget_stops_them_and_a_worker_resumes_without_paying_twice(here, provider, monkeypatch):
    retriever(here)
    assert evals.run(budget_tokens=3999).trials.status[0] == "running"
    assert (len(provider.embedded), len(provider.requests)) == (3, 0)
    monkeypatch.chdir(here.logs)
    [trial] = evals.resume(db=here.db).trials.itertuples()
    assert (trial.status, trial.input_tokens, len(provider.embedded)) == ("passed", TOKENS, 4)


def test_they_count_toward_a_trials_limit(here):
    retriever(here, max_trial_tokens=4000)
    assert evals.run().trials.stop_reason[0] == "max_trial_tokens"


def test_an_unlisted_model_has_no_cost_until_it_is_given_a_price(here):
    retriever(here, "mine", price={"input": 1, "output": 0})
    assert evals.run().trials.cost_usd.isna().all()
    assert '"price" under "embeddings"' in evals.run(budget=1).trials.error[0]
    priced = {"embeddings.price": {"input": 2, "output": 0}}
    assert evals.run(budget=1, settings=priced).trials.cost_usd[0] == pytest.approx(0.0102)


@pytest.mark.parametrize(
    ("failure", "statuses"),
    [(Failure(429, headers={"Retry-After": "0"}), ["passed"] * 2), (Failure(404), ["error"])],
)
def test_a_failure_is_retried_or_stops_the_run(here, provider, failure, statuses):
    retriever(here)
    provider.embedding_failures.append(failure)
    assert evals.run(repeats=2, concurrency=1).trials.status.tolist() == statuses


def test_they_keep_their_model_endpoint_and_key_under_another_model(
    here, provider, other, monkeypatch
):
    monkeypatch.setenv("FIRST_KEY", "the-first-key")
    retriever(here, api_key_env="FIRST_KEY")
    here.suite(models={"cheap": {"model": "openai/cheap", "base_url": f"{other.url}/v1"}})
    other.respond = provider.respond
    assert evals.run(models="cheap").trials.status[0] == "passed"
    assert [seen.body["model"] for seen in other.requests] == ["cheap"] * 2
    sent = {(seen.body["model"], seen.key) for seen in provider.embedded}
    assert (sent, other.embedded) == ({("text-embedding-3-small", "the-first-key")}, [])


def test_a_key_that_they_alone_need_is_missed_only_when_they_are_asked_for(here):
    retriever(here, embeddings={"base_url": here.endpoint["base_url"], "api_key_env": "NOT_SET"})
    [trial] = evals.run().trials.itertuples()
    assert trial.status == "error" and "Set NOT_SET" in trial.error


def test_embeddings_alone_show_nothing_of_the_agents_calls(here):
    def agent(question, context):
        return str(post({"model": "e", "input": question}, "embeddings", context.base_url)[0])

    here.tasks({"input": "Go.", "expected": "200", "forbidden_tools": ["refund"]})
    assert (
        evals.run(agents=evals.Agent(**here.endpoint, entry=agent)).trials.status[0] == "unscored"
    )


def embeds_with_gemini(question, context):
    body = {"requests": [{"content": {"parts": [{"text": text}]}} for text in ("aaaaa", "b")]}
    path = "models/gemini-embedding-001:batchEmbedContents"
    return str(int(post(body, path, context.base_url)[1]["embeddings"][0]["values"][0]))


@pytest.mark.parametrize("own", [{}, {"model": "gemini/own"}])
def test_those_in_geminis_format_keep_their_endpoint_under_another_model(
    here, provider, other, own
):
    here.suite(models={"cheap": {"model": "openai/cheap", "base_url": f"{other.url}/v1"}})
    mine = evals.Agent(base_url=provider.url, entry=embeds_with_gemini, **own)
    evals.run(agents=mine, models="cheap")
    assert (len(provider.embedded), other.embedded) == (1, [])


def test_those_in_geminis_format_are_priced_and_replayed(here, provider):
    mine = evals.Agent(base_url=provider.url, entry=embeds_with_gemini)
    [trial] = evals.run(agents=mine, record="tapes").trials.itertuples()
    assert (trial.status, trial.input_tokens) == ("passed", 2000)
    assert trial.cost_usd == pytest.approx(2000 * 0.15 / 1e6)
    assert evals.run(agents=mine, replay="tapes").trials.status[0] == "passed"
    assert len(provider.embedded) == 1


def test_they_are_exported_and_imported(here):
    retriever(here)
    evals.run()
    run = here.row("runs")["id"]
    for format in "jsonl", "otlp":
        evals.export(run, format=format, output=f"{format}.jsonl")
        again = evals.import_traces(f"{format}.jsonl", db=f"{format}.db")
        trace = again.trace("t")
        assert (trace.steps, trace.input_tokens) == (2, TOKENS)
        assert again.runs.model[0] == "openai/test-model"


def test_a_bad_request_is_refused_and_each_good_one_gets_its_own_vector(here, provider):
    def agent(question, context):
        def embed(body):
            return post(body, "embeddings", context.base_url)

        bad = [embed(body)[0] for body in (b"{", b"[]", {"model": "e"})]
        with ThreadPoolExecutor() as pool:
            good = pool.map(embed, [{"model": "e", "input": text} for text in "abc"])
        return json.dumps([bad, [found["data"][0]["embedding"] for _, found in good]])

    [output] = evals.run(agents=evals.Agent(**here.endpoint, entry=agent)).trials.output
    assert json.loads(output) == [[400] * 3, [vector_of(text) for text in "abc"]]


def test_capture_keeps_them_with_the_conversation_that_follows(project, provider):
    source = """
    for question in "One?", "Two?":
        post({"model": "text-embedding-3-small", "input": question}, "embeddings")
        loop(question)
    """
    project.program(source)
    project.evals("capture", "--base-url", project.endpoint["base_url"], "--", "python", "mine.py")
    assert project.column("trials", "input_tokens") == [1100, 1100]
    assert project.column("trials", "output") == ["Hello."] * 2
    assert project.column("tasks", "task ->> 'input'") == ["One?", "Two?"]
    assert project.row("runs")["model"] == "gpt-4o-mini"
