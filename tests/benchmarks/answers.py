"""How often the default check `expected` agrees with people. No verdict counts as wrong.

EVALS_TEST_DATA=... python -m tests.benchmarks.answers [--judge MODEL [--base-url URL]]

With --judge, it puts a sample of the near misses to that model, and measures nothing else.
"""

import argparse
import asyncio
import json
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from evals import Task
from evals.config.suite import ScorerConfig
from evals.core.model_settings import ModelSettings
from evals.core.results import NEAR_MISS
from evals.drivers.journal import Journal
from evals.models.model import ModelPool
from evals.scoring.expected.scorer import Expected
from evals.scoring.registry import Scorers
from tests.support.needs import public_data
from tests.support.provider import Provider, say
from tests.support.traces import trace_of

SYSTEMS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")
SOLVERS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")


class Case(NamedTuple):
    task: Task
    answer: str
    label: bool
    half: int = 0
    """The rules were tuned on half 0 of the questions."""

    def by_rule(self):
        return Expected().score(self.task, trace_of(answer=self.answer))


def trivia():
    rows = json.loads(public_data("answers/triviaqa.json").read_text(encoding="utf-8"))
    cases = []
    for number, row in enumerate(row for row in rows if not row["improper"]):
        task = Task(input=row["question"], expected=row["golden_answer"].split("/"))
        for system in SYSTEMS:
            answer, label = str(row[f"answer_{system}"]), bool(row[f"judge_{system}"])
            cases.append(Case(task, answer, label, number % 2))
    return cases


def solutions(solvers):
    lines = public_data("answers/gsm8k-solutions.jsonl").read_text(encoding="utf-8").splitlines()
    for row in map(json.loads, lines):
        task = Task(input=row["question"], expected=row["ground_truth"].rpartition("A: ")[2])
        for solver in solvers:
            yield Case(task, row[solver]["solution"], row[solver]["is_correct"])


def errors(cases, verdicts):
    """Describe the shares of wrong verdicts and of false passes, of all cases and of each half."""
    parts = []
    for name, halves in (("all", (0, 1)), ("tuned half", (0,)), ("other half", (1,))):
        pairs = [(c.label, v) for c, v in zip(cases, verdicts, strict=True) if c.half in halves]
        wrong = sum(verdict is not label for label, verdict in pairs) / len(pairs)
        passed = sum(verdict is True and not label for label, verdict in pairs) / len(pairs)
        parts.append(f"  {name} ({len(pairs):,}): {wrong:.2%} wrong, {passed:.2%} false passes")
    return "\n".join(parts)


@asynccontextmanager
async def judged_by(model, base_url) -> AsyncIterator:
    """Give a function that scores a case as a run with this judge does."""
    settings = ModelSettings(
        model=model, base_url=base_url, params={"temperature": 0, "max_tokens": 120}
    )
    scorer = Scorers(ScorerConfig(models={"judge": settings}), ModelPool()).common[0]
    [judge] = scorer.models
    await judge.open()
    try:
        yield lambda case: scorer.apply(case.task, trace_of(answer=case.answer), Journal.unsaved())
    finally:
        await judge.close()


async def with_scripted_judge(cases, scores):
    provider, verdicts = Provider(), []
    async with judged_by("openai/judge", f"{provider.url}/v1") as score_of:
        for case, score in zip(cases, scores, strict=True):
            if score.reason.startswith(NEAR_MISS):
                reply = {"reason": "The label.", "verdict": "pass" if case.label else "fail"}
                provider.respond = lambda seen, reply=reply: say(json.dumps(reply))
                score = await score_of(case)
            verdicts.append(score.passed)
    provider.close()
    return verdicts, len(provider.requests)


def cpu_ms_for_new_text(times=2000):
    trace = trace_of(answer="The parcel went to the depot in Elmford on Tuesday.")
    names = ["".join(random.Random(n).choices("abcdefghiklmnoprstu", k=8)) for n in range(times)]
    tasks = [Task(input="Where is my parcel?", expected=f"{name} depot") for name in names]
    scorer = Expected()
    scorer.score(tasks[0], trace)  # loads the libraries
    batches = []
    for first in range(0, times, 50):  # the least, as a busy machine slows each instruction too
        start = time.process_time()
        for task in tasks[first : first + 50]:
            scorer.score(task, trace)
        batches.append(time.process_time() - start)
    return min(batches) / 50 * 1000


def measure_rules():
    cases = trivia()
    start = time.process_time()
    scores = [case.by_rule() for case in cases]
    each_ms = (time.process_time() - start) / len(cases) * 1000
    print(f"TriviaQA, no judge:\n{errors(cases, [score.passed for score in scores])}")
    verdicts, asked = asyncio.run(with_scripted_judge(cases, scores))
    print(f"With a scripted judge, asked about {asked / len(cases):.2%}:")
    print(errors(cases, verdicts))
    worked = list(solutions(SOLVERS))
    differing = sum(case.by_rule().passed is not case.label for case in worked)
    print(f"GSM8K: {differing} of {len(worked):,} solutions get another verdict")
    cut = [c._replace(answer=c.answer.rpartition("\n")[0]) for c in solutions(SOLVERS[-1:])]
    pairs = [(case.label, case.by_rule().passed) for case in cut]
    false_passes, false_fails = pairs.count((False, True)), pairs.count((True, False))
    print(f"{SOLVERS[-1]} without its last line: {false_passes / len(cut):.2%} false passes,")
    print(f"  {false_fails / len(cut):.2%} false failures")
    print(f"CPU for a new expected text: {cpu_ms_for_new_text():.2f} ms")
    print(f"CPU for an answer of TriviaQA, against all of its accepted ones: {each_ms:.2f} ms")


async def measure_judge(options):
    cases = trivia()
    random.Random(options.seed).shuffle(cases)
    near_misses = (case for case in cases if case.by_rule().reason.startswith(NEAR_MISS))
    pairs, deadline = [], time.monotonic() + options.seconds
    async with judged_by(options.judge, options.base_url) as score_of:
        for case in near_misses:
            try:
                score = await asyncio.wait_for(score_of(case), deadline - time.monotonic())
            except TimeoutError:
                break
            pairs.append((case.label, score.passed))
            if len(pairs) == options.sample:
                break
    if not pairs:
        raise SystemExit("The judge gave no reply in time.")
    right = sum(label for label, _ in pairs)
    agreed = sum(label is verdict for label, verdict in pairs)
    print(f"{options.judge} on {len(pairs)} near misses agrees with people on {agreed}")
    print(f"  always passing agrees on {right}, and always failing on {len(pairs) - right}")
    print(f"  false passes: {pairs.count((False, True))}")
    print(f"  false failures: {pairs.count((True, False))}")
    print(f"  no verdict: {sum(verdict is None for _, verdict in pairs)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--judge", metavar="MODEL")
    parser.add_argument("--base-url")
    parser.add_argument("--sample", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=720)
    options = parser.parse_args()
    if options.judge:
        asyncio.run(measure_judge(options))
    else:
        measure_rules()


if __name__ == "__main__":
    main()
