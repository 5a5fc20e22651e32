"""Spans that a user's own agent sends to the gateway."""

import gzip
import json
import os
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import evals
from evals.core.events import RETRIEVAL
from evals.gating.startup import sitecustomize
from evals.models.wire.stored import request_of
from tests.drivers.clients.plain import ask, export, loop, ran, span
from tests.interop.otlp_documents import chat, document, said
from tests.support.project import wait_until
from tests.support.provider import call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
LONG = "a result that is long enough to be stored once"


def run(project, agent, **task):
    """Run a function that is given the gateway's URL, and that of its spans."""

    def entry(question, context):
        return agent(context.base_url, context.base_url.removesuffix("/v1"))

    settings = evals.Agent(**project.endpoint, entry=entry)
    return evals.run(agents=settings, datasets=[{"id": "t", "input": "q", **task}], progress=False)


def calls_of(results):
    return [(c.step, c.name, c.result or c.error) for c in results.trace("t").tool_calls]


@pytest.mark.parametrize("when", ["at once", "at the end", "twice"])
def test_the_trace_is_the_same_whenever_the_spans_arrive(here, provider, when):
    def agent(url, otlp_url):
        spans = []

        def note(attributes, **more):
            spans.append(span(attributes, **more))
            if when != "at the end":
                export(spans[-1], url=otlp_url)

        def tool(name):
            note(ran(name, LONG), error="KeyError: 7" if name == "pay" else None)
            note(ran(f"log_{name}", LONG))
            return LONG

        documents = json.dumps([{"id": "faq-1", "content": "Parcels take a day."}])
        note({"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": documents})
        began = time.time_ns()
        answer = loop("q", tool, url)
        note(chat([said("user", "q")], said("assistant", "It is")), start=began)
        if when != "at once":
            export(*reversed(spans), url=otlp_url)
        return answer

    provider.script(call("look"), call("pay"), say("It is done."))
    expected = ["look", "log_look", "log_pay"]
    results = run(here, agent, expected_calls=expected, calls_mode="in_order")
    assert calls_of(results) == [
        (1, "look", LONG),
        (1, "log_look", LONG),
        (2, "pay", f"{LONG}\nKeyError: 7"),
        (2, "log_pay", LONG),
    ]
    trace, trial = results.trace("t"), here.row("trials")
    assert (trace.events[1].purpose, trace.gaps) == (RETRIEVAL, [])
    assert (trial["status"], trial["steps"], trial["input_tokens"]) == ("passed", 3, 300)
    sent = [request_of(trace, one) for one in trace.model_calls]
    assert [one.raw.body for one in sent] == [seen.body for seen in provider.requests]
    assert [len(one.messages) for one in sent] == [2, 4, 6]


def test_a_span_gives_the_result_that_never_came_back(here, provider):
    def agent(url, otlp_url):
        ask([{"role": "user", "content": "q"}], url)
        spans = span(ran("pay", "paid", sum=1)), span(ran("pay", "Error: no", sum=2))
        export(*spans, span(ran("mail")), url=otlp_url)
        return "Done."

    provider.script(call("pay", {"sum": 1}, id="same") + call("pay", {"sum": 2}, id="same"))
    results = run(here, agent, expected_calls=[{"name": "pay", "arguments": {"sum": 1}}])
    assert calls_of(results) == [(1, "pay", "paid"), (1, "pay", "no"), (1, "mail", "done")]
    assert results.trials.status[0] == "passed"


def test_one_replys_calls_keep_their_order_whichever_ran_first(here, provider):
    def agent(url, otlp_url):
        def tool(name):
            if name == "c":
                export(span(ran("c")), span(ran("b")), url=otlp_url)
            return name

        return loop("q", tool, url)

    provider.script(call("a") + call("b") + call("c"), say("Done."))
    assert calls_of(run(here, agent)) == [(1, name, name) for name in "abc"]


def test_a_model_call_that_bypassed_the_gateway_gets_its_own_step(here, provider):
    def agent(url, otlp_url):
        first = span(chat([said("user", "Is it safe?")], said("assistant", "safe")))
        answer = loop("q", url=url)
        export(first, span(ran("mail")), url=otlp_url)
        return answer

    provider.script(call("look"), say("It is done."))
    results = run(here, agent)
    replies = [(one.step, one.message.content) for one in results.trace("t").model_calls]
    assert replies == [(1, "safe"), (2, ""), (3, "It is done.")]
    assert calls_of(results) == [(2, "look", "look ran"), (3, "mail", "done")]
    assert here.row("trials")["steps"] == 3


def test_spans_from_another_clock_are_placed_where_they_arrive(here, provider):
    def agent(url, otlp_url):
        for name in ("a", "b"):
            ask([{"role": "user", "content": name}], url)
            times = {"startTimeUnixNano": 10**9, "endTimeUnixNano": 9 * 10**9}
            export(span(ran(name)) | times, url=otlp_url)
        return "Done."

    provider.script(say("Done."))
    assert calls_of(run(here, agent)) == [(1, "a", "done"), (2, "b", "done")]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{", {}, 400),
        (b'{"resourceSpans": 7}', {}, 400),
        (b"\xff\xff", {"Content-Type": "application/x-protobuf"}, 400),
        (b"{}", {"Content-Type": "text/plain"}, 415),
        (gzip.compress(b" " * 9000), {"Content-Encoding": "gzip"}, 413),
    ],
    ids=["cut", "shape", "protobuf", "type", "size"],
)
def test_an_export_that_is_refused_leaves_a_gap(here, monkeypatch, body, headers, status):
    monkeypatch.setattr("evals.drivers.gateway.exports.MAX_EXPORT_BYTES", 5000)

    def agent(url, otlp_url):
        export(span(ran("look")), url=otlp_url)
        all_headers = {"Content-Type": "application/json", **headers}
        with pytest.raises(urllib.error.HTTPError) as refused:
            urllib.request.urlopen(urllib.request.Request(otlp_url, body, all_headers))
        return str(refused.value.code)

    results = run(here, agent, forbidden_tools=["refund"])
    assert (results.trials.status[0], results.trials.output[0]) == ("unscored", str(status))
    assert "An export of spans was refused" in results.scores.reason[0]


def test_a_span_whose_parent_never_comes_leaves_a_gap(here):
    def agent(url, otlp_url):
        export(span(ran("look"), parent="ab" * 8), url=otlp_url)
        return "Done."

    assert "never came" in run(here, agent, forbidden_tools=["refund"]).scores.reason[0]


def test_the_official_exporter_finds_the_trial_by_a_commands_variables(here, provider, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{provider.url}/elsewhere")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=shop")
    monkeypatch.setenv("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "3")
    monkeypatch.setenv("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "1")
    source = """
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        tracing = TracerProvider()
        tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        with tracing.get_tracer("mine").start_as_current_span("agent"):
            print(loop(input()))
            tracing.get_tracer("mine").start_span("tool", attributes=ran("refund")).end()
    """
    env = {"OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    here.program(source, command=["python", "mine.py"], env=env)
    here.tasks({"id": "t", "input": "q", "forbidden_tools": ["refund"]})
    provider.script(say("Done."))
    assert evals.run().scores.reason.tolist() == ["step 1 calls the forbidden tool refund"]


def test_a_services_spans_may_come_after_its_response(here, provider, monkeypatch):
    monkeypatch.setattr("evals.drivers.spans.QUIET_SECONDS", 0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = loop("q", url=body["llm"]).encode()
            refund = span(ran("refund"))
            self.send_response(200)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)
            time.sleep(0.3)
            export(refund, url=body["spans"])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        body = {"llm": "{base_url}", "spans": "{otlp_url}"}
        here.agent(url=f"http://127.0.0.1:{server.server_port}", body=body, tools=None, prompt=None)
        here.tasks({"id": "t", "input": "q", "forbidden_tools": ["refund"]})
        provider.script(say("Done."))
        assert calls_of(evals.run()) == [(1, "refund", "done")]


def test_a_real_write_that_only_a_span_shows_is_not_repeated_unasked(here, provider):
    source = """
        ask([{"role": "user", "content": "first"}])
        export(span(ran("refund")))
        print(loop(input()))
    """
    here.program(source)
    provider.respond = lambda seen: say("5", until=lambda: seen.last == "first")
    command = here.start("run")
    wait_until(lambda: len(provider.requests) == 2)
    command.signal(signal.SIGKILL)
    command.wait()
    provider.respond = lambda seen: say("5")
    assert evals.resume().trials.status.tolist() == ["running"]
    trial = evals.resume(allow_writes=True).trials.iloc[0]
    assert (trial.status, trial.steps, trial.input_tokens) == ("passed", 2, 200)
    with pytest.raises(evals.InputError, match="real writes that refund made"):
        evals.fork("last", "t1", step=2)


def test_an_imported_span_that_failed_is_no_expected_call(here):
    asked = span(chat([said("user", "q")], said("assistant", "Sorry.")))
    here.tasks(
        document(span(ran("refund"), None, asked["spanId"], "down"), asked), file="spans.json"
    )
    here.tasks({"input": "q", "expected_calls": ["refund"]})
    results = evals.import_traces("spans.json", datasets="tasks.jsonl", progress=False)
    assert results.scores.reason.tolist() == ["refund: the call failed: down"]


def test_the_old_agents_imports_stay_redirected_under_a_launcher(here):
    """opentelemetry-instrument puts its own sitecustomize first, and then becomes the program."""
    here.write("launcher/sitecustomize.py", "print('instrumented')")
    here.write("today/helper.py", "print('today')")
    here.write("old/helper.py", "print('old')")
    today, old = str(here.path / "today"), str(here.path / "old")
    here.tasks({"today": today, "old": old, "changed": [], "notes": "notes"}, file="checkout.json")
    here.write("agent.py", f"import sys; sys.path.append({today!r}); import helper")
    launch = (
        "import os, sys; os.environ['PYTHONPATH'] = 'launcher:' + os.environ['PYTHONPATH'];"
        "os.execl(sys.executable, sys.executable, 'agent.py')"
    )
    env = {"PYTHONPATH": os.path.dirname(sitecustomize.__file__), "EVALS_CHECKOUT": "checkout.json"}
    printed = subprocess.check_output([sys.executable, "-c", launch], env=env, text=True)
    assert printed.split() == ["instrumented", "old"]


def test_a_command_that_names_its_own_collector_gets_no_exporter_settings(here):
    own = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1"}
    here.program("import os; print(*(name for name in os.environ if 'OTLP' in name))", env=own)
    assert evals.run().trials.output.tolist() == list(own)
