"""How the CPU time of capture, and of importing spans, grows at ten times the input's size."""

import json
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import evals
from tests.benchmarks.harnesses import served
from tests.benchmarks.large_inputs import GENAI, OPENINFERENCE, chat
from tests.interop.otlp_documents import document, span

MOST_GROWTH = 1.5
"""Of the CPU time for each unit of input."""
SMALL_ROUNDS = 2
"""Before the large input, and again after it."""
PROGRAM = """
import json, os, sys, urllib.request
shots = [{"role": "user", "content": "I love it"}, {"role": "assistant", "content": "0"}]
for number in range(int(sys.argv[1])):
    messages = [*shots * int(sys.argv[2]), {"role": "user", "content": f"review {number}"}]
    body = json.dumps({"model": "m", "messages": messages}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": "application/json"}))
"""


def cpu_of(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def captured(folder, scale, url, shots):
    """Return the number of requests, and the CPU seconds that they took."""
    requests = int(500 * scale)
    program = [sys.executable, "-c", PROGRAM, str(requests), str(shots)]
    cpu = cpu_of(lambda: evals.capture(program, base_url=url, db=folder / "e.db"))
    with closing(sqlite3.connect(folder / "e.db")) as db:
        [(trials,)] = db.execute("SELECT count(*) FROM trials WHERE steps = 1")
    assert trials == requests, trials
    return requests, cpu


def imported(folder, scale, convention, window=None, are_equal=False):
    """Return the bytes of one long trace, and the CPU seconds that they took."""
    # With the whole history in each span, the size grows with the square of the steps.
    steps = int(500 * scale if window else 200 * scale**0.5)
    messages = chat(1, steps, result_words=1)["messages"]
    for message in messages[2:-1] if are_equal else ():  # an agent that polls
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = "{}"
        if message["role"] == "tool":
            message["content"] = "Not yet."
    (of_chat, of_tool), path = convention, folder / "spans.jsonl"
    with open(path, "w") as file:
        for at in range(2, len(messages), 2):
            start = max(at - window, 2) if window else 2
            spans = [span(at, of_chat(messages[:2] + messages[start:at], messages[at]))]
            for call in messages[at].get("tool_calls", ()):
                spans.append(span(at + 1, of_tool(call, messages[at + 1]["content"])))
            file.write(json.dumps(document(*spans)) + "\n")
    work = partial(evals.import_traces, path, db=folder / "e.db", progress=False)
    return path.stat().st_size, cpu_of(work)


def cases(url):
    return {
        "capture, plain requests": partial(captured, url=url, shots=0),
        "capture, with an example": partial(captured, url=url, shots=1),
        "spans, whole history": partial(imported, convention=GENAI),
        "spans, whole history of equal calls": partial(imported, convention=GENAI, are_equal=True),
        "spans, OpenInference": partial(imported, convention=OPENINFERENCE),
        "spans, last 6 messages": partial(imported, convention=GENAI, window=6),
        "spans, last 6 of equal calls": partial(
            imported, convention=GENAI, window=6, are_equal=True
        ),
    }


def measure(case, scale):
    with tempfile.TemporaryDirectory() as folder:
        return case(Path(folder), scale)


def main(scale=1, only=""):
    print("| | CPU | at ten times the size | growth for each unit of input |\n|---|---|---|---|")
    growths = []
    with served("endpoint.py") as endpoint:
        for name, case in cases(f"{endpoint}/0/1/v1").items():
            if only not in name:
                continue
            measure(case, 0.02)  # it loads what the command needs
            # The small one is short enough to fall within one quick or slow spell of the machine.
            small = [measure(case, scale) for _ in range(SMALL_ROUNDS)]
            large_size, large_cpu = measure(case, 10 * scale)
            small += [measure(case, scale) for _ in range(SMALL_ROUNDS)]
            size, cpu = map(statistics.fmean, zip(*small, strict=True))
            growths.append((large_cpu / large_size) / (cpu / size))
            print(f"| {name} | {cpu:.2f} s | {large_cpu:.2f} s | {growths[-1]:.2f} |", flush=True)
    return max(growths) <= MOST_GROWTH
