"""Real providers' recorded exchanges, served on loopback."""

import base64
import csv
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import yaml

from tests.support.needs import public_data


class Cassettes(yaml.CSafeLoader):
    yaml_constructors = {
        **yaml.SafeLoader.yaml_constructors,
        "!binary": lambda loader, node: base64.b64decode(node.value),
    }


def content_of(side):
    if "parsed_body" in side:
        return json.dumps(side["parsed_body"], indent=1).encode()
    body = side["body"]["string"] if isinstance(side["body"], dict) else side["body"]
    body = body if isinstance(body, bytes) else body.encode()
    return gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body


def serve(exchanges, received):
    class Upstream(BaseHTTPRequestHandler):
        def do_POST(self):
            row, _, content = exchanges[len(received)]
            received.append((self.path, self.rfile.read(int(self.headers["Content-Length"] or 0))))
            self.send_response(int(row["status"]))
            is_stream = row["streamed"] == "true"
            self.send_header(
                "Content-Type", "text/event-stream" if is_stream else "application/json"
            )
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *arguments):
            return

    server = HTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    return server


def recordings():
    """For each file, its exchanges as (row of the index, request, response)."""
    folder = public_data("exchanges")
    rows = list(csv.DictReader((folder / "index.csv").read_text().splitlines()))
    for name in dict.fromkeys(row["file"] for row in rows):
        cassette = yaml.load((folder / name).read_text(), Cassettes)
        recorded = cassette.get("interactions") or cassette["http_interactions"]
        pairs = ((row, recorded[int(row["exchange"]) - 1]) for row in rows if row["file"] == name)
        yield [(row, content_of(x["request"]), content_of(x["response"])) for row, x in pairs]


def check_spend(call, row):
    """Ours count the cache in the input, and reasoning in the output."""
    usage, given = call.usage, {key: int(row[key] or 0) for key in row if key.endswith("_tokens")}
    if not given["input_tokens"]:
        assert (usage.input_tokens, usage.output_tokens, call.cost_usd) == (None, None, None), row
        return
    if row["api"] == "anthropic-messages":
        given["input_tokens"] += given["cached_tokens"] + (usage.cache_write_tokens or 0)
    if row["file"].startswith("xai") or row["api"] == "gemini":
        given["output_tokens"] += given["reasoning_tokens"]
    if row["file"].startswith("gemini-compatible"):  # the total alone shows the reasoning
        given["output_tokens"] = {"1": 109, "2": 100}[row["exchange"]] - given["input_tokens"]
    if row["file"] == "mistral-tool.yaml":  # the index leaves out its `num_cached_tokens`
        given["cached_tokens"] = {"1": 76, "2": 99}[row["exchange"]]
    assert {key: getattr(usage, key) or 0 for key in given} == given, row
    assert not float(row["cost"] or 0) or call.cost_usd == float(row["cost"])
