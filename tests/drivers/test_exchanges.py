"""Real providers' recorded exchanges pass through the gateway unchanged, and are read rightly."""

import json
import urllib.error
import urllib.request

import evals
from evals.models.wire import WIRES
from evals.models.wire.stored import request_of
from tests.support.exchanges import check_spend, recordings, serve

PATHS = {
    "openai-chat": "chat/completions",
    "openai-responses": "responses",
    "anthropic-messages": "messages",
}


def path_of(row):
    if row["api"] in PATHS:
        return f"{PATHS[row['api']]}?beta=true"
    method = "streamGenerateContent?alt=sse" if row["streamed"] == "true" else "generateContent"
    return f"models/gemini-2.5-flash:{method}"


def test_every_exchange_passes_unchanged_and_is_recorded(here):
    chosen = list(recordings())
    for exchanges in chosen:
        check(here, exchanges)
    assert sum(map(len, chosen)) == 58


def check(project, exchanges):
    received, answers = [], []

    def entry(question, context):
        for row, request, _ in exchanges:
            try:
                response = urllib.request.urlopen(f"{context.base_url}/{path_of(row)}", request)
            except urllib.error.HTTPError as error:
                response = error
            answers.append((response.status, response.read()))
        return "Done."

    with serve(exchanges, received) as server:
        url = f"http://127.0.0.1:{server.server_port}/v1"
        project.agent(model=None, prompt=None, tools=None, base_url=url, retries=0)
        trace = evals.run(settings={"entry": entry}).trace("t1")
        server.shutdown()
    assert received == [(f"/v1/{path_of(r)}", sent) for r, sent, _ in exchanges]
    assert answers == [(int(row["status"]), content) for row, _, content in exchanges]
    for call, (row, sent, _) in zip(trace.model_calls, exchanges, strict=True):
        in_path = WIRES[call.frame.protocol].read_path(path_of(row).partition("?")[0])
        assert request_of(trace, call).raw.body == json.loads(sent) | in_path, row
        assert bool(call.error) == bool(row["error"]), (row, call.error)
        names = [request.name for request in call.message.requests] if call.message else []
        assert names == row["tool_calls"].split(), row
        check_spend(call, row)
    wanted = [name for row, _, _ in exchanges for name in row["tool_calls"].split()]
    assert [call.name for call in trace.tool_calls] == wanted
    last = max((call.step for call in trace.model_calls if call.message), default=0)
    assert all(
        (call.result is None and not call.error) == (call.step == last) for call in trace.tool_calls
    )
