"""One trial of a function that posts to the gateway, with a provider of canned responses."""

import json
import urllib.error
import urllib.request

import evals
from tests.support.exchanges import serve


def stream_of(events):
    lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return "".join(f"data: {line}\n\n" for line in lines)


def run_canned(project, responses, program, task=None, **keys):
    """Return the results, and the provider's requests as (path, body).

    A response is a document, a stream's events, or (status, document). `program` gets a function
    that takes a path and a body, and returns the status and the text.
    """
    exchanges, received = [], []
    for response in responses:
        status, content = response if isinstance(response, tuple) else (200, response)
        is_stream = isinstance(content, list)
        text = stream_of(content) if is_stream else json.dumps(content)
        row = {"status": status, "streamed": str(is_stream).lower()}
        exchanges.append((row, None, text.encode()))

    def entry(question, context):
        def post(path, body=None, headers=None, method=None):
            data = None if body is None else json.dumps(body).encode()
            url = f"{context.base_url}/{path}"
            request = urllib.request.Request(url, data, headers or {}, method=method)
            try:
                response = urllib.request.urlopen(request)
            except urllib.error.HTTPError as error:
                response = error
            return response.status, response.read().decode()

        program(post)
        return "5"

    project.tasks({"id": "t1", "input": "x", "expected": "5", **(task or {})})
    with serve(exchanges, received) as server:
        url = f"http://127.0.0.1:{server.server_port}/v1"
        keys = {"model": None, "retries": 0, **keys}
        project.agent(prompt=None, tools=None, base_url=url, **keys)
        results = evals.run(settings={"entry": entry})
        server.shutdown()
    return results, [(path, json.loads(data or "null")) for path, data in received]
