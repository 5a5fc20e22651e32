"""Large and odd inputs, each at its size and at a tenth of it, under caps on time and memory."""

import argparse
import base64
import gzip
import json
import multiprocessing
import re
import sqlite3
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.benchmarks import large_inputs as inputs
from tests.benchmarks.harnesses import EVALS, ours, timed, workbench

MOST_GROWTH = 11
"""Of CPU time, memory and output, from a tenth of the size to the size."""
STOPPED = 'ulimit -d 3000000; timeout --signal KILL 150 "$@"'
"""Far past every cap, so that a miss is measured and still leaves the machine usable."""
DATABASE = ".evals/evals.db"
POP = '''
def add(a: int, b: int, state: dict) -> int:
    """Add."""
    state["queue"].pop({})
    return a + b
'''


@dataclass
class Project:
    evals: str
    folder: Path

    def command(self, *arguments, code=0, pipe=""):
        return ["sh", "-c", f"{pipe} ({STOPPED}); test $? = {code}", "sh", self.evals, *arguments]

    def run(self, *arguments, **options):
        return timed(self.command(*arguments, **options), self.folder)

    def printed(self):
        return (self.folder / "output.txt").read_text()

    def size(self, name=DATABASE):
        return (self.folder / name).stat().st_size

    def query(self, sql, database=DATABASE):
        with closing(sqlite3.connect(self.folder / database)) as db:
            return db.execute(sql).fetchall()

    def counts(self):
        """Of trials, model calls and tool calls with a result."""
        views = ("trials", "model_calls", "tool_calls WHERE result != ''")
        return [self.query(f"SELECT count(*) FROM {view}")[0][0] for view in views]

    def plan(self, *arguments):
        agent = {"model": "openai/bench", "base_url": "http://127.0.0.1:9/v1"}
        (self.folder / "agent.yaml").write_text(json.dumps(agent))
        measured = self.run("run", "--dry-run", "--json", "-a", "agent.yaml", *arguments)
        plan, _ = json.JSONDecoder().raw_decode(text := self.printed(), text.index("{"))
        return measured, plan["runs"][0]


def expect(found, wanted):
    assert found == wanted, f"{found!r:.100} in place of {wanted!r:.100}"


def otlp_export(project, steps):
    chats = (inputs.chat(number, steps, result_words=2000) for number in range(2))
    inputs.write_lines(project.folder / "chats.jsonl", chats)
    project.run("import", "chats.jsonl")
    measured = project.run("export", "last", "--format", "otlp", "-o", "spans.json")
    if project.size("spans.json") < 100e6:  # a larger one has missed its cap, and takes minutes
        project.run("import", "spans.json", "--db", "again.db")
        for view, columns in {"tool_calls": "arguments, result", "model_calls": "finish"}.items():
            sql = f"SELECT task_id, step, {columns} FROM {view} ORDER BY task_id, position"
            expect(project.query(sql, "again.db"), project.query(sql))
    return measured, project.size("spans.json")


def far_cell(project, row):
    inputs.write_workbook(project.folder / "tasks.xlsx", 3, row)
    measured, plan = project.plan("-d", "tasks.xlsx")
    expect(plan["tasks"], 3)
    return measured, None


def first_of_list(project, items):
    def popping(index, folder, *workload):
        _, *arguments = ours(folder, *workload, tool=POP.format(index))
        queue = [f"ticket {number} of the queue" for number in range(items)]
        task = {"input": "Count.", "expected": "199", "state": {"queue": queue}}
        inputs.write_lines(folder / "tasks.jsonl", [task])
        return project.command(*arguments)

    sizes = []
    with workbench() as run:
        for index in (-1, 0):
            measured, folder = run(partial(popping, index), tasks=1, steps=200)
            sizes.append((folder / DATABASE).stat().st_size)
            sql = "SELECT count(state_change) FROM tool_calls"
            expect(project.query(sql, folder / DATABASE), [(199,)])
    last, first = sizes
    assert first < 1.5 * last, f"{first:,} bytes, against {last:,} for popping the last"
    return measured, first


def long_chat(project, steps):
    inputs.write_lines(project.folder / "chat.jsonl", [inputs.chat(1, steps)])
    measured = project.run("import", "chat.jsonl")
    expect(project.counts(), [1, steps, steps - 1])
    return measured, project.size()


def otlp_import(convention, one_document, project, megabytes):
    write = (project.folder / "spans.json", megabytes, convention, one_document)
    traces = apart(inputs.write_otlp, *write)
    measured = project.run("import", "spans.json")
    calls = traces * inputs.STEPS_A_TRACE
    expect(project.counts(), [traces, calls, calls - traces])
    sql = "SELECT sum(input_tokens), sum(output_tokens) FROM trials"
    expect(project.query(sql), [(100 * calls, 10 * calls)])
    return measured, project.size()


def report(project, trials):
    inputs.write_lines(project.folder / "tasks.jsonl", map(inputs.task, range(trials)))
    inputs.write_lines(project.folder / "chats.jsonl", (inputs.chat(n, 2) for n in range(trials)))
    project.run("import", "chats.jsonl", "-d", "tasks.jsonl")
    measured = project.run("report", "-o", "report.html")
    expect(apart(orders_in, project.folder / "report.html"), trials)
    return measured, project.size("report.html")


def orders_in(report):
    """How many of the trials' answers it holds, packed as they are."""
    packed = re.findall(r'"(H4sI[\w+/=]+)"', report.read_text())
    texts = (gzip.decompress(base64.b64decode(one)).decode() for one in packed)
    return len({order for text in texts for order in re.findall(r"Order (\d+) has", text)})


def dry_run(project, tasks):
    inputs.write_lines(project.folder / "tasks.jsonl", map(inputs.task, range(tasks)))
    measured, plan = project.plan("-d", "tasks.jsonl", "--limit", 1)
    expect(plan["task_ids"], ["t0"])
    return measured, None


def packed_log(project, megabytes):
    """A tenth of it is within the limit."""
    apart(inputs.write_inspect_log, project.folder / "log.eval", samples := megabytes // 10)
    if megabytes < 1000:
        measured = project.run("import", "log.eval")
        expect(project.counts(), [samples, samples, 0])
        return measured, project.size()
    measured = project.run("import", "log.eval", code=2)
    assert "unpacks to over 1 GB" in project.printed(), project.printed()
    return measured, None


def endless_pipe(project, _):
    line = json.dumps(inputs.chat(1, 1)["messages"][1:])
    measured = project.run("import", "/dev/stdin", code=2, pipe=f"yes '{line}' |")
    assert "is over 1 GB" in project.printed(), project.printed()
    return measured, None


@dataclass
class Row:
    measure: Callable
    size: int | None
    unit: str
    seconds: float
    memory: float
    output: float = 0
    """The caps, of which the last two are in MB."""


otlp_lines = partial(otlp_import, inputs.GENAI, False)
otlp_document = partial(otlp_import, inputs.OPENINFERENCE, True)
ROWS = {
    "otlp-export": Row(otlp_export, 200, "2 trials of {:,} steps", 5, 200, 25),
    "xlsx-cell": Row(far_cell, 1_048_576, "a cell in row {:,}", 5, 150),
    "list-pop": Row(first_of_list, 10_000, "{:,} items", 20, 200, 2),
    "long-chat": Row(long_chat, 20_000, "{:,} steps", 20, 300, 30),
    "otlp-lines": Row(otlp_lines, 77, "{} MB", 25, 150, 25),
    "otlp-document": Row(otlp_document, 77, "{} MB", 25, 150, 25),
    "report": Row(report, 20_000, "{:,} trials", 15, 250, 10),
    "dry-run": Row(dry_run, 200_000, "{:,} tasks", 8, 200),
    "eval-log": Row(packed_log, 5000, "{:,} MB unpacked", 8, 150, 1),
    "endless-pipe": Row(endless_pipe, None, "endless", 10, 100),
}


def apart(function, *arguments):
    """In another process, since a command's peak memory counts that of the one that starts it."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def misses_of(name, evals):
    """Prints the row at each of its sizes."""
    row, costs = ROWS[name], []
    for size in (round(row.size / 10), row.size) if row.size else (None,):
        start = f"| {name} | {row.unit.format(size)} |"
        try:
            with tempfile.TemporaryDirectory() as folder:
                measured, written = row.measure(Project(evals, Path(folder)), size)
        except AssertionError as error:
            print(f"{start} failed | | |", flush=True)
            yield f"failed: {str(error).strip()[-300:] or 'it was stopped'}"
            return
        seconds, memory, output = measured.seconds, measured.megabytes, (written or 0) / 2**20
        shown = f"{output:.1f} MB" if written else ""
        print(f"{start} {seconds:.1f} | {memory:,.0f} MB | {shown} |", flush=True)
        for what, cost in {"seconds": seconds, "memory": memory, "output": output}.items():
            if cost > getattr(row, what):
                yield f"{what}: {cost:,.1f}, over the cap of {getattr(row, what)}"
        costs.append({"CPU time": measured.cpu, "memory": memory, "output": output})
    for what, cost in costs[-1].items():
        if cost > MOST_GROWTH * costs[0][what]:
            yield f"{what} grew {cost / costs[0][what]:.0f} times"


def main(names=(), evals=EVALS):
    """The misses of another `evals` command are only reported."""
    print("| row | size | seconds | peak memory | output |\n|---|---|---|---|---|")
    misses = [f"{name}: {miss}" for name in names or ROWS for miss in misses_of(name, evals)]
    print("", *misses, sep="\n")
    return not misses or evals != EVALS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evals", default=EVALS, help="the path of another evals command")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    given = parser.parse_args()
    for unknown in set(given.rows) - set(ROWS):
        parser.error(f"there is no row {unknown}. Choose from: {', '.join(ROWS)}.")
    sys.exit(not main(given.rows, str(Path(given.evals).absolute())))
