import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

import evals
from evals.interop.receiver import Receiver
from evals.store.cleanup import delete_runs
from evals.store.locks import claim_run, release_run
from evals.store.writer import Writer
from evals.traces.spans.otlp import received_in
from evals.util.errors import EvalsError, EvalsWarning
from tests.interop.otlp_documents import ANSWER, ASKED, CHAT, chat, document, logs, said, span


def receive(project, *documents):
    """None stands for a long silence."""

    async def work():
        async with Writer(project.db) as writer:
            receiver = Receiver(writer)
            for one in documents:
                await (receiver.take(received_in(one)) if one else receiver.flush(0))
            await receiver.close()

    asyncio.run(work())


ROOT = document(span(9, {}, during=(0, 99)))
FIRST = document(span(1, chat([ASKED], said("assistant", "Looking.")), parent=9))
LAST = document(span(2, chat([ASKED], said("assistant", ANSWER)), parent=9))


@pytest.mark.parametrize(
    "order", [(FIRST, ROOT, LAST), (ROOT, LAST, FIRST, LAST), (FIRST, None, LAST, None, ROOT)]
)
def test_a_late_span_joins_its_trial(here, order):
    receive(here, *order)
    trial = here.row("trials")
    assert (trial["repeat"], trial["steps"], trial["output"]) == (1, 2, ANSWER)
    assert len(here.column("model_calls", "step")) == 2


def test_a_late_log_record_replaces_the_task_and_the_words_that_are_searched(here):
    def exchange(role, text):
        return logs(1, (f"gen_ai.{role}.message", {"content": text}))

    reply = logs(1, ("gen_ai.choice", {"message": {"content": "lost"}}))
    agent = document(span(9, chat([], said("assistant", "draft")), during=(0, 1)))
    receive(
        here, agent, document(span(1, CHAT, parent=8)), exchange("user", "Where?"), reply, reply
    )
    assert here.row("trials")["output"] == "lost"
    assert json.loads(here.row("tasks")["task"])["input"] == "Where?"
    for word in ("draft", "lost"):
        assert len(here.rows("SELECT trial FROM _texts WHERE instr(text, ?)", word.encode())) == 1


@pytest.fixture
def collector(here):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", server.answer[0])
            self.end_headers()
            self.wfile.write(server.answer[1])

    def send(*answer):
        server.answer = answer
        threading.Thread(target=server.handle_request, daemon=True).start()
        return evals.export(endpoint=f"http://127.0.0.1:{server.server_port}")

    receive(here, LAST)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        yield send


def partly(**fields):
    answer = ExportTraceServiceResponse(partial_success=fields)
    return "application/x-protobuf", answer.SerializeToString()


def test_spans_that_a_collector_rejects_are_not_reported_as_sent(collector):
    with pytest.raises(EvalsError, match="rejected 2 spans of the next trial: too old"):
        collector(*partly(rejected_spans=2, error_message="too old"))
    with pytest.raises(EvalsError, match="rejected 1 spans"):
        collector("application/json", b'{"partialSuccess": {"rejectedSpans": "1"}}')
    with pytest.warns(EvalsWarning, match="slow down"):
        assert collector(*partly(error_message="slow down")) == 1
    assert collector(*partly()) == collector("text/plain", b"OK") == 1


@pytest.mark.parametrize(
    ("model", "name"), [("openai/m", "openai"), ("bedrock/m", "aws.bedrock"), ("m", "unknown")]
)
def test_an_export_names_the_provider(here, model, name):
    receive(here, document(span(1, CHAT | {"gen_ai.request.model": model})))
    spans = received_in(json.loads(evals.export(format="otlp")))
    assert [one.attributes["gen_ai.provider.name"] for one in spans] == [name, name]


def test_a_late_span_leaves_the_run_that_took_over_its_trials_key(here):
    other_trace = json.loads(json.dumps([FIRST, ROOT]))
    for one in other_trace:
        one["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"] = "e" * 32
    here.write("mine.jsonl", json.dumps([{"role": "user", "content": "Mine."}]))

    async def work():
        async with Writer(here.db) as writer:
            receiver = Receiver(writer)
            for one in (FIRST, ROOT):
                await receiver.take(received_in(one))
            delete_runs(here.db, here.column("runs", "id"))
            evals.import_traces("mine.jsonl")
            for one in (*other_trace, LAST):
                await receiver.take(received_in(one))
            await receiver.close()

    asyncio.run(work())
    assert len(evals.load("mine").trials) == 1
    assert sorted(evals.load("otlp").trials.steps) == [1, 2]


@pytest.mark.parametrize(("is_freed", "steps"), [(True, [2]), (False, [1, 2])])
def test_spans_wait_while_another_command_holds_the_run(project, is_freed, steps):
    async def work():
        async with Writer(project.db) as writer:
            receiver = Receiver(writer)
            for one in (FIRST, ROOT):
                await receiver.take(received_in(one))
            lock = claim_run(project.db, project.row("runs")["id"])
            await receiver.take(received_in(LAST))
            assert project.column("trials", "steps") == [1]
            if is_freed:
                release_run(lock)
            await receiver.close()
            release_run(lock)

    asyncio.run(work())
    assert sorted(project.column("trials", "steps")) == steps
