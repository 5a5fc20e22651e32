"""The suite's own rules: on the pass rate, on spend and on metrics."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, variance
from typing import Literal, NamedTuple

import numpy as np

from evals.config.suite import GateRules, MetricRule
from evals.core.results import DURATION, DURATION_P95, MEASURES
from evals.core.task_results import TaskResult
from evals.gating.samples import Sample, reduce

_STANDARD_ERRORS = 2
_RESAMPLES = 400

Trials = Mapping[str, Sequence[Sample]]
"""The same number of trials of each task."""


class Breach(NamedTuple):
    text: str
    kind: Literal["sure", "within noise", "unknown"] = "sure"


class _Change(NamedTuple):
    before: float
    now: float
    error: float
    """The standard error of their difference, on these very tasks."""


def breaches(rules: GateRules, baseline: Mapping[str, TaskResult], now: Trials) -> Iterator[Breach]:
    if rules.min_pass_rate:
        lowest = rules.min_pass_rate
        rates = [result.rate for result in map(reduce, now.values()) if result.scored]
        if rates and round(fmean(rates), 9) < lowest:
            yield Breach(f"the pass rate is {fmean(rates):.1%}, below the minimum of {lowest:.1%}")
    for measure, name in MEASURES.items():
        limit = getattr(rules, f"max_{measure}_increase")
        if limit is None:
            continue
        change = _change(name, baseline, now)
        if change is None:
            problem = f"max_{measure}_increase cannot be checked, as the figure is unknown"
            yield Breach(problem, "unknown")
        elif _rise(change) > limit:
            yield Breach(f"{measure} a trial rose by {_rise(change):.1%}; {limit:.1%} is allowed")
    for name, rule in rules.metrics.items():
        yield from _of_metric(name, rule, baseline, now)


def _of_metric(
    name: str, rule: MetricRule, baseline: Mapping[str, TaskResult], now: Trials
) -> Iterator[Breach]:
    change = _change_of_p95(baseline, now) if name == DURATION_P95 else _change(name, baseline, now)
    if change is None:
        yield Breach(_why_unknown(name, baseline), "unknown")
        return
    for verb, sign, limit in (("fell", -1, rule.max_drop), ("rose", 1, rule.max_increase)):
        if limit is None:
            continue
        allowed = float(limit[:-1]) / 100 * abs(change.before) if isinstance(limit, str) else limit
        # The baseline's figures are rounded to six digits.
        excess = sign * (change.now - change.before) - allowed - 1e-5 * abs(change.before)
        if excess > 0:
            text = f"{name} {verb} from {change.before:.4g} to {change.now:.4g}; {limit} is allowed"
            if excess >= _STANDARD_ERRORS * change.error:
                yield Breach(text)
            else:
                yield Breach(f"{text}, and noise may explain the rest", "within noise")


def _rise(change: _Change) -> float:
    if not change.before:
        return math.inf if change.now else 0.0
    return round(change.now / change.before - 1, 4)


def _change(name: str, baseline: Mapping[str, TaskResult], now: Trials) -> _Change | None:
    """Measure a metric's change. A task's noise is taken from its new trials, for both sides.

    Spend must be known for every trial. A scorer's metric counts where both sides have it.
    """
    is_spend = name in MEASURES.values()
    olds, news, spreads = [], [], []
    for id, before in baseline.items():
        old = getattr(before, name) if is_spend else before.metrics.get(name)
        scored = [sample for sample in now[id] if sample.scored]
        values = [sample.values[name] for sample in scored if name in sample.values]
        if is_spend and (old is None or len(values) < len(scored)):
            return None
        if old is not None and values:
            olds.append(old)
            news.append(fmean(values))
            if len(values) > 1:
                spreads.append(variance(values) * (1 / len(values) + 1 / before.scored))
    if not olds:
        return None
    if not spreads and name == DURATION and len(olds) > 1:  # the same reply, at another speed
        spreads = [variance(new - old for new, old in zip(news, olds, strict=True))]
    error = math.sqrt(fmean(spreads) / len(olds)) if spreads else 0
    return _Change(fmean(olds), fmean(news), error)


def _change_of_p95(baseline: Mapping[str, TaskResult], now: Trials) -> _Change | None:
    before: list[float] = []
    after: list[float] = []
    for id, recorded in baseline.items():
        before += recorded.durations_ms
        after += [s.values[DURATION] for s in now[id] if s.scored and DURATION in s.values]
    if not before or not after:
        return None
    random = np.random.default_rng(0)

    def standard_error(durations: list[float]) -> float:
        resamples = random.choice(durations, (_RESAMPLES, len(durations)))
        return float(np.percentile(resamples, 95, axis=1).std())

    error = math.hypot(standard_error(before), standard_error(after))
    return _Change(float(np.percentile(before, 95)), float(np.percentile(after, 95)), error)


def _why_unknown(name: str, baseline: Mapping[str, TaskResult]) -> str:
    known = {name for before in baseline.values() for name in before.metrics}
    if name in known or name in MEASURES.values():
        return f"{name} cannot be checked, as the figure is unknown"
    others = f" (it has {', '.join(sorted(known))})" if known else ""
    return f"the baseline has no metric {name}{others}; mend the name, or record a new baseline"
