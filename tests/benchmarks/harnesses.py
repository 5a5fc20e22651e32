"""Whole processes, timed on one workload: 5 model calls and 4 tool calls a task."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).parent
EVALS = str(Path(sys.executable).with_name("evals"))
CALLS_A_TASK = 5
ROUNDS, LONGEST_REPEATED = 3, 30  # seconds
QUIET = {
    "PYTHONPATH": str(HERE.parent / "support" / "guard"),  # refuses every host but loopback
    "PYTHONDONTWRITEBYTECODE": "",  # the peers are compiled, and the warm-up compiles us
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "LOGFIRE_IGNORE_NO_CONFIG": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}
TOOL = 'def add(a: int, b: int) -> int:\n    """Add."""\n    return a + b\n'


@dataclass
class Measured:
    seconds: float
    cpu: float
    megabytes: float


def timed(command, folder):
    start = time.perf_counter()
    with open(folder / "output.txt", "w") as output:
        env = {**os.environ, **QUIET, "XDG_DATA_HOME": str(folder)}
        process = subprocess.Popen(
            map(str, command), cwd=folder, env=env, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, (folder / "output.txt").read_text()[-2000:]
    return Measured(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


@contextlib.contextmanager
def served(script):
    """Yields the address of a server that prints its port."""
    with subprocess.Popen([sys.executable, HERE / script], stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.terminate()


@contextlib.contextmanager
def workbench():
    """Yields a function that runs a contender in a new folder and checks the work that it did."""
    with tempfile.TemporaryDirectory() as root, served("endpoint.py") as address:

        def run(contender, tasks, concurrency=64, latency=0, steps=CALLS_A_TASK):
            folder, url = Path(tempfile.mkdtemp(dir=root)), f"{address}/{latency}/{steps}/v1"
            measured = timed(contender(folder, url, tasks, concurrency), folder)
            counts = json.load(urllib.request.urlopen(f"{address}/counts"))
            assert counts == {"calls": steps * tasks, "answers": tasks}, counts
            return measured, folder

        yield run


def ours(folder, url, tasks, concurrency, transport=None, tool=TOOL):
    agent = {"model": "openai/bench", "base_url": url, "transport": transport}
    agent |= {"prompt": "Use the tool.", "tools": ["tools.py:add"], "max_steps": 400}
    (folder / "agent.yaml").write_text(json.dumps(agent))
    (folder / "tools.py").write_text(tool)
    with open(folder / "tasks.jsonl", "w") as file:
        for n in range(tasks):
            print(json.dumps({"input": f"Count to four, task {n}.", "expected": "4"}), file=file)
    return [EVALS, "run", "-a", "agent.yaml", "-d", "tasks.jsonl", "--concurrency", concurrency]


def other(python, name):
    return lambda folder, *workload: [
        os.path.abspath(python),
        HERE / "contenders.py",
        name,
        *workload,
    ]


def beside_peers(peers_python):
    contenders = {
        "evals, direct": ours,
        "evals, through litellm": partial(ours, transport="litellm"),
        "bare aiohttp loop": other(sys.executable, "aiohttp"),
        "bare litellm loop": other(sys.executable, "litellm"),
        "pydantic-evals": other(peers_python, "pydantic_evals"),
        "Inspect AI": other(peers_python, "inspect"),
    }
    workloads = (1, 1000)
    taken = {(name, workload): [] for workload in workloads for name in contenders}
    with workbench() as run:
        for contender in contenders.values():
            run(contender, 1)  # so that no contender pays for compiling its modules
        for _ in range(ROUNDS):  # in turns, so that a slow spell of the machine falls on all
            for (name, workload), samples in taken.items():
                if not samples or samples[0].seconds < LONGEST_REPEATED:
                    samples.append(run(contenders[name], workload)[0])
    print("| | 1 task | 1,000 tasks | CPU a model call |\n|---|---|---|---|")
    for name in contenders:
        one, many = (median_of(taken[name, workload]) for workload in workloads)
        each = (many.cpu - one.cpu) / (999 * CALLS_A_TASK) * 1000
        cells = f"{one.seconds:.2f} s | {many.seconds:.1f} s | {each:.2f} ms"
        print(f"| {name} | {cells} |", flush=True)


def median_of(samples):
    return Measured(*map(statistics.median, zip(*map(astuple, samples), strict=True)))


def megabytes_stored(folder):
    return (folder / ".evals/evals.db").stat().st_size / 2**20


def at_scale():
    print("| trials | time a trial | memory | database |\n|---|---|---|---|")
    with workbench() as run:
        for tasks in (10_000, 100_000):
            measured, folder = run(ours, tasks)
            each, size = measured.seconds / tasks * 1000, megabytes_stored(folder)
            cells = f"{each:.2f} ms | {measured.megabytes:.0f} MB | {size:.0f} MB"
            print(f"| {tasks:,} | {cells} |", flush=True)
        for arguments in (["compare", "last", "last"], ["diagnose", "last"], ["--help"]):
            seconds = timed([EVALS, *arguments], folder).seconds
            print(f"evals {' '.join(arguments)}: {seconds:.2f} s")
        empty, short, long = (megabytes_stored(run(ours, 20, steps=n)[1]) for n in (1, 40, 400))
        print(f"disk for 400 steps over 40: {(long - empty) / (short - empty):.1f} times")
