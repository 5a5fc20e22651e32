"""From the evidence to a verdict, with its reasons."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import fmean
from typing import Literal

from evals.comparison.significance import fall_p_value
from evals.core.task_results import TaskResult
from evals.gating.evidence import DOUBT_AT, RELIABLE, Evidence
from evals.util.text import count, listed

Answer = Literal["yes", "perhaps", "no"]

_STILL_WORSE_AT = 0.05
_FIXED_AT = 0.2
_EXIT_CODES: dict[str, int] = {"passed": 0, "regressed": 1, "incomplete": 3}


class GateVerdict(StrEnum):
    """From the best to the worst."""

    PASSED = "passed"
    INCONCLUSIVE = "inconclusive"
    REGRESSED = "regressed"
    INCOMPLETE = "incomplete"


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: GateVerdict
    reasons: list[str]
    """Why the verdict is not `passed`."""
    exit_code: int
    score_fell: Answer = "no"
    trials: int = 0
    depth: int = 0
    p_value: float | None = None
    rate_before: float | None = None
    rate_now: float | None = None
    broken: list[str] = field(default_factory=list)
    allowed: list[str] = field(default_factory=list)
    """The broken tasks that `allow_broken` accepts."""
    fallen: list[str] = field(default_factory=list)
    """Where the score fell, the other tasks that lost, from the largest loss down."""
    lower: list[str] = field(default_factory=list)
    """The tasks that did clearly worse, or are flaky, and are not proved broken. Worst first."""
    flaky: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    drifted: list[str] = field(default_factory=list)
    """Failing tasks on which the baseline's own agent does no better now."""
    cleared: list[str] = field(default_factory=list)
    """Those, where `--confirm` lets them pass, or where the scoring has changed."""
    results: Mapping[str, TaskResult] = field(default_factory=dict)
    old_results: Mapping[str, TaskResult] = field(default_factory=dict)
    """What the baseline's own agent did today."""

    @property
    def named(self) -> list[str]:
        """The tasks that have got worse, those that fail the gate first."""
        return [*self.refused, *self.allowed, *self.fallen]

    @property
    def refused(self) -> list[str]:
        """The broken tasks that fail the gate."""
        return [id for id in self.broken if id not in self.allowed]


def decide(evidence: Evidence, strict: bool = False) -> Decision:
    """Reach the verdict, which happens nowhere else. With `strict`, an inconclusive gate fails."""
    if evidence.why_incomplete and not evidence.trials:
        reasons = [evidence.why_incomplete]
        return Decision(GateVerdict.INCOMPLETE, reasons, _EXIT_CODES["incomplete"])
    results = {id: samples.result for id, samples in evidence.new.items()}
    old = {id: samples.result for id, samples in evidence.old.items() if samples.all}
    rerun = {id: old[id] for id in evidence.to_confirm() if id in old and old[id].scored}
    drifted = [id for id, result in rerun.items() if _is_no_better(result, id, evidence)]
    rescored = evidence.rescored()
    drifted = [id for id in drifted if id not in rescored]
    cleared = [id for id, result in rescored.items() if _is_no_better(result, id, evidence)]
    cleared += drifted if evidence.confirm else []
    found = {*evidence.never_passing(), *evidence.pairs.worse()}
    broken = [id for id in evidence.baseline if id in found and id not in cleared]
    allowed = _allowed(broken, evidence)
    p_value = None if evidence.copies else evidence.p_value(rerun if evidence.confirm else None)
    score_fell = _score_fell(p_value, evidence)
    verdict, reasons = _verdict(evidence, score_fell, [id for id in broken if id not in allowed])

    baseline = {**evidence.baseline, **rescored}
    compared = {id: was for id, was in baseline.items() if evidence.staged(id).scored}
    fallen = []
    if score_fell == "yes":
        fallen = [id for id in evidence.fallen() if id not in (*broken, *cleared)]
    flaky, losses = [], {}
    for id, before in compared.items():
        if id in broken:
            continue
        loss = before.rate - results[id].rate
        if before.rate >= RELIABLE and 0 < results[id].rate < 1:
            flaky.append(id)
        is_named = id in flaky or id in fallen
        if id not in cleared and (loss >= RELIABLE or (loss > 0 and is_named)):
            losses[id] = loss
    return Decision(
        verdict=verdict,
        reasons=reasons,
        exit_code=_EXIT_CODES.get(verdict, int(strict)),
        score_fell=score_fell,
        trials=evidence.trials + sum(len(samples.all) for samples in evidence.old.values()),
        depth=evidence.depth,
        p_value=p_value,
        rate_before=fmean(before.rate for before in compared.values()) if compared else None,
        rate_now=fmean(evidence.staged(id).rate for id in compared) if compared else None,
        broken=broken,
        allowed=allowed,
        fallen=fallen,
        lower=sorted(losses, key=lambda id: -losses[id]),
        flaky=flaky,
        fixed=[id for id, was in compared.items() if _is_fixed(was, results[id], evidence.copies)],
        drifted=drifted,
        cleared=cleared,
        results=results,
        old_results=old,
    )


def _score_fell(p_value: float | None, evidence: Evidence) -> Answer:
    if p_value is None or evidence.depth < evidence.repeats:  # the check passed early
        return "no"
    if p_value <= evidence.fail_at:
        return "yes"
    return "perhaps" if p_value <= DOUBT_AT else "no"


def _verdict(
    evidence: Evidence, score_fell: Answer, refused: list[str]
) -> tuple[GateVerdict, list[str]]:
    if evidence.why_incomplete:
        return GateVerdict.INCOMPLETE, [evidence.why_incomplete]
    breaches = defaultdict(list)
    for breach in evidence.breaches():
        breaches[breach.kind].append(breach.text)
    failures = ["the score fell"] if score_fell == "yes" else []
    if refused:
        failures.append(f"{count(len(refused), 'task')} broke: {listed(refused)}")
    failures += breaches["sure"]
    unknown = [*_unknowns(evidence), *breaches["unknown"]]
    if unknown:
        return GateVerdict.INCOMPLETE, unknown + failures
    if failures:
        return GateVerdict.REGRESSED, failures
    doubts = ["the score may have fallen"] if score_fell == "perhaps" else []
    doubts += breaches["within noise"]
    if evidence.disputed and not evidence.has_old_agent:
        tasks = listed(list(evidence.disputed))
        doubts.append(f"these fail by today's scoring alone, as the old agent may have: {tasks}")
    return GateVerdict.INCONCLUSIVE if doubts else GateVerdict.PASSED, doubts


def _unknowns(evidence: Evidence) -> Iterator[str]:
    """Say what the gate would need to know, and does not."""
    new, old, baseline = evidence.new, evidence.old, evidence.baseline
    if evidence.too_many_errors:
        yield f"{evidence.not_scored} of {evidence.trials} trials are errors or unscored"
    elif not any(new[id].result.scored for id in baseline):
        yield "no trial was scored"
    elif undecided := evidence.undecided():
        yield f"too few trials were scored to tell whether these broke: {listed(undecided)}"
    unseen = {id: one.unseen for id in new for one in new[id].all if one.unseen}
    if unseen:
        first = next(iter(unseen.values()))
        yield f"checks have no verdict in {listed(list(unseen))} ({first.rstrip('.')})"
    added = [id for id in evidence.protected if id not in baseline]
    if added:
        yield f"protected tasks have no baseline to compare with: {listed(added)}"
    unscored = [id for id in evidence.protected if id in baseline and not new[id].result.scored]
    if unscored:
        yield f"protected tasks have no scored trial: {listed(unscored)}"
    unsettled = [id for id in evidence.disputed if old[id].all and not old[id].result.scored]
    if unsettled:
        yield f"the baseline's agent could not be scored by today's rules on: {listed(unsettled)}"
    unconfirmed = [id for id in evidence.to_confirm() if old[id].all and not old[id].result.scored]
    if unconfirmed and evidence.confirm:
        yield f"the baseline's agent could not be scored on: {listed(unconfirmed)}"


def _allowed(broken: list[str], evidence: Evidence) -> list[str]:
    allowance = evidence.rules.allow_broken
    if isinstance(allowance, int):
        spared = evidence.pairs.spared() if evidence.pairs.has_failed else broken
        allowance = spared if len(broken) <= allowance else []
    return [id for id in broken if id in allowance and id not in evidence.protected]


def _is_no_better(fresh: TaskResult, task_id: str, evidence: Evidence) -> bool:
    now = evidence.new[task_id].result
    if evidence.copies or now.passed or now.scored <= evidence.depth:
        return fresh.rate <= now.rate
    return fall_p_value([(fresh, now)]) > _STILL_WORSE_AT


def _is_fixed(before: TaskResult, now: TaskResult, copies: bool) -> bool:
    if now.rate < 1 or before.rate == 1:
        return False
    return copies or fall_p_value([(now, before)]) <= _FIXED_AT
