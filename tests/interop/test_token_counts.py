"""Counts and times in other tools' logs, however they are written."""

import json

import pytest

from evals.interop.formats import read_traces
from evals.util.errors import InputError


def codex(count):
    used = {"input_tokens": count, "output_tokens": 5}
    totals = {"input_tokens": "900", "output_tokens": "n/a"}
    info = {"total_token_usage": totals, "last_token_usage": used}
    return [
        {"type": "response_item", "payload": {"role": "assistant", "content": "Done."}},
        {"type": "event_msg", "payload": {"type": "token_count", "info": info}},
    ]


def claude_code(count):
    used = {"input_tokens": count, "output_tokens": 5, "cache_read_input_tokens": "0"}
    message = {"id": "m", "role": "assistant", "content": "Done.", "usage": used}
    return [{"type": "assistant", "sessionId": "s", "message": message}]


def atif(count):
    metrics = {"prompt_tokens": count, "completion_tokens": 5}
    steps = [{"source": "agent", "message": "Done.", "metrics": metrics}]
    return [{"schema_version": "ATIF-v1.6", "agent": {}, "steps": steps}]


def inspect(count):
    output = {"usage": {"input_tokens": count, "output_tokens": 5}}
    sample = {"id": 1, "messages": [{"role": "assistant", "content": "Done."}]}
    sample["events"] = [{"event": "model", "model": "m", "output": output}]
    return [{"eval": {"task": "t", "model": "m"}, "samples": [sample]}]


def calls_in(tmp_path, records):
    (path := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, records)))
    [(_, run)] = read_traces([path], None, [], False)
    return [call for trial in run.trials for call in trial.trace.model_calls]


@pytest.mark.parametrize("log", [codex, claude_code, atif, inspect])
def test_a_count_is_a_whole_number_or_unknown(tmp_path, log):
    for written, read in [(12, 12), (12.0, 12), ("12", 12), ("n/a", None), (None, None)]:
        [call] = calls_in(tmp_path, log(written))
        assert repr((call.usage.input_tokens, call.usage.output_tokens)) == repr((read, 5))


def test_a_jaeger_span_needs_its_times(tmp_path):
    def trace(start):
        tags = [{"key": "gen_ai.operation.name", "value": "chat"}]
        span = {"spanID": "a1", "startTime": start, "duration": "2000", "tags": tags}
        return [{"traceID": "b2", "spans": [span]}]

    [call] = calls_in(tmp_path, trace("3000000"))
    assert (call.started_at, call.duration_ms) == (3, 2)
    with pytest.raises(InputError, match='the span a1 needs a "startTime"'):
        calls_in(tmp_path, trace("n/a"))
