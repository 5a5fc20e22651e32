"""Files that are read in pieces give what they give when read whole."""

import json

import pytest

from evals.interop import trace_files
from evals.interop.formats import read_traces
from evals.interop.otlp_export import as_protobuf
from evals.interop.trace_files import records_in
from evals.util.errors import InputError
from tests.benchmarks import large_inputs as inputs
from tests.interop.otlp_documents import CHAT, chat, document, logs, said, span


def trials_in(path):
    return [trial for _, run in read_traces([path], None, [], False) for trial in run.trials]


@pytest.fixture
def in_pieces(monkeypatch):
    def from_now_on():
        monkeypatch.setattr(trace_files, "LONG", 200)
        monkeypatch.setattr(trace_files, "SPANS_AT_ONCE", 2)

    return from_now_on


def shop():
    spans = [one for number in range(3) for one in inputs.spans(number, inputs.GENAI)]
    tricky = chat([said("user", 'Is "spans": [ é 😀 ]?')], said("assistant", "]}"))
    return inputs.otlp([*spans[::2], span(1, tricky | {'my "spans': "["}), *spans[1::2]])


def with_resource_last(whole):
    return {"batches": [dict(reversed(entry.items())) for entry in whole["resourceSpans"]]}


def with_log_records():
    events = [("gen_ai.user.message", {"content": "Hi"}), ("gen_ai.choice", {"message": "Hello"})]
    return document(span(1, CHAT)) | logs(1, *events)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(shop()),
        "\ufeff" + json.dumps([shop(), document()], indent=2, ensure_ascii=False),
        json.dumps(with_resource_last(shop())),
        json.dumps(shop()) + "\r\n" + json.dumps(shop()),
        json.dumps(with_log_records()),
    ],
    ids=["one line", "indented list", "resource last", "sent twice", "log records"],
)
def test_a_long_document_gives_the_trials_of_a_short_one(tmp_path, in_pieces, text):
    (path := tmp_path / "spans.json").write_bytes(text.encode())
    trials, records = trials_in(path), len(list(records_in(path)))
    in_pieces()
    assert len(list(records_in(path))) > records
    assert trials_in(path) == trials
    assert all(trial.trace.output for trial in trials)


@pytest.mark.parametrize("damage", [('"kind": 1', '"kind" 1'), ('"resource"', "resource")])
def test_a_fault_in_a_long_document_is_named_by_its_line(tmp_path, in_pieces, damage):
    text = json.dumps(shop(), indent=1)
    (path := tmp_path / "spans.json").write_text(text.replace(*damage))
    in_pieces()
    line = text.count("\n", 0, text.index(damage[0])) + 1
    with pytest.raises(InputError, match=f"not valid JSON at line {line}:"):
        trials_in(path)


def test_protobuf_of_many_spans_gives_the_trials_of_its_json(tmp_path):
    whole = inputs.otlp([one for n in range(8) for one in inputs.spans(n, inputs.OPENINFERENCE)])
    (tmp_path / "spans.json").write_text(json.dumps(whole))
    (tmp_path / "spans.pb").write_bytes(as_protobuf(whole))
    assert len(trials := trials_in(tmp_path / "spans.pb")) == 8
    assert trials == trials_in(tmp_path / "spans.json")


def test_a_request_that_does_not_go_on_from_the_last_is_read_whole(tmp_path):
    one, two, other, reply = *(said("user", text) for text in "12x"), said("assistant", "ok")
    requests = [[one], [one, reply, two], [other], [one, reply], [one, reply, other]]
    spans = [span(n, chat(sent, reply)) for n, sent in enumerate(requests, 1)]
    (tmp_path / "spans.json").write_text(json.dumps(document(*spans)))
    [trial] = trials_in(tmp_path / "spans.json")
    events = trial.trace.events
    sent = [
        " ".join(e.message.content for start, end in call.context for e in events[start:end])
        for call in trial.trace.model_calls
    ]
    assert sent == ["1", "1 ok 2", "x", "1 ok", "1 ok x"]
