"""Gating against a baseline whose answers were scored by the first rules of `expected`.

A trial is *disputed* if it fails by today's rules alone. The old agent may have answered the same.
"""

import re

from evals.config.spec import RunSpec
from evals.core.results import Score, TrialRecord
from evals.core.task import Task
from evals.drivers.answers import with_plain_answer
from evals.scoring.answers import Numeric
from evals.scoring.chosen import as_letter
from evals.scoring.markup import unmarked
from evals.scoring.numbers import as_number
from evals.scoring.wording import whole_words


def warning(has_old_agent: bool) -> str:
    effect = "A trial that only today's rules fail is not held against the agent."
    if has_old_agent:
        effect = "Where that matters, the baseline's own agent is scored by today's rules."
    return (
        f'The scoring of "expected" has changed since the baseline was recorded. {effect} '
        "To upgrade, run `evals baseline` on the agent that you trust, and commit the file."
    )


def checks_answers(spec: RunSpec) -> bool:
    has_value = any(scorer.get("expected", {}).get("value") for scorer in spec.fingerprint.scorers)
    return has_value or any(task.answers for task in spec.dataset)


def is_disputed(record: TrialRecord) -> bool:
    """Return whether every score that failed is one of `expected`, and would have passed before."""
    task, answer = record.task, with_plain_answer(record.trace).output or ""
    accepted = {}
    for scorer in record.run.scorers:
        if "expected" in scorer:
            options = scorer["expected"]
            accepted[options.get("name", "expected")] = options.get("value") or task.answers

    def passed_before(score: Score) -> bool:
        return any(_passed_before(task, answer, one) for one in accepted.get(score.name, ()))

    return all(passed_before(score) for score in record.scores if score.passed is False)


def _passed_before(task: Task, answer: str, expected: str) -> bool:
    """Apply the first rules: a number had to be the last, and text had to occur as whole words."""
    if task.choices or as_letter(expected):
        return False  # choices are read as they were
    if as_number(expected):
        return bool(Numeric().check(task, answer, expected).passed)
    phrase, text = (" ".join(unmarked(one).split()) for one in (expected, answer))
    return any(whole_words(phrase, text, re.I))
