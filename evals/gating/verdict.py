"""From the evidence to a verdict, with its reasons."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import fmean
from typing import Literal

from evals.comparison.significance import fall_p_value
from evals.core.results import TaskResult
from evals.gating.evidence import DOUBT_AT, RELIABLE, Evidence
from evals.util.text import count, listed

_STILL_ACCUSED_AT = 0.05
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
    score_fell: Literal["yes", "perhaps", "no"] = "no"
    trials: int = 0
    depth: int = 0
    copies: bool = False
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
    """Accused tasks on which the baseline's own agent does no better now."""
    cleared: list[str] = field(default_factory=list)
    """Those, where `--confirm` lets them pass."""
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
    """The one place where the verdict is reached. With `strict`, a doubt fails the gate too."""
    if evidence.why_incomplete and not evidence.trials:
        return Decision(
            GateVerdict.INCOMPLETE, [evidence.why_incomplete], _EXIT_CODES["incomplete"]
        )
    results = {id: samples.result for id, samples in evidence.new.items()}
    old = {id: samples.result for id, samples in evidence.old.items() if samples.all}
    fresh = {id: old[id] for id in evidence.to_confirm() if id in old and old[id].scored}
    drifted = [id for id, result in fresh.items() if _is_no_better(result, id, evidence)]
    cleared = drifted if evidence.confirm else []
    found = {*evidence.never_passing(), *evidence.pairs.worse()}
    broken = [id for id in evidence.baseline if id in found and id not in cleared]
    allowed = _allowed(broken, evidence)
    p_value = None if evidence.copies else evidence.p_value(fresh if evidence.confirm else None)
    final_p = p_value if p_value is not None and evidence.depth == evidence.repeats else 1
    fell = final_p <= evidence.fail_at

    breaches = evidence.breaches()
    faults = ["the score fell"] if fell else []
    if refused := [id for id in broken if id not in allowed]:
        faults.append(f"{count(len(refused), 'task')} broke: {listed(refused)}")
    faults += [breach.text for breach in breaches if breach.kind == "sure"]
    doubts = ["the score may have fallen"] if final_p <= DOUBT_AT else []
    doubts += [breach.text for breach in breaches if breach.kind == "within noise"]
    if evidence.why_incomplete:
        verdict, reasons = GateVerdict.INCOMPLETE, [evidence.why_incomplete]
    elif gaps := [*_gaps(evidence), *(b.text for b in breaches if b.kind == "unknown")]:
        verdict, reasons = GateVerdict.INCOMPLETE, gaps + faults
    elif faults:
        verdict, reasons = GateVerdict.REGRESSED, faults
    else:
        verdict, reasons = GateVerdict.INCONCLUSIVE if doubts else GateVerdict.PASSED, doubts

    paired = {id: before for id, before in evidence.baseline.items() if evidence.staged(id).scored}
    sound = {id: before for id, before in paired.items() if id not in broken}
    fallen = [id for id in evidence.fallen() if fell and id not in (*broken, *cleared)]
    flaky = [id for id, b in sound.items() if b.rate >= RELIABLE and 0 < results[id].rate < 1]
    losses = {id: before.rate - results[id].rate for id, before in sound.items()}
    lower = [
        id
        for id, loss in losses.items()
        if id not in cleared and (loss >= RELIABLE or (loss > 0 and id in (*flaky, *fallen)))
    ]
    return Decision(
        verdict=verdict,
        reasons=reasons,
        exit_code=_EXIT_CODES.get(verdict, int(strict)),
        score_fell="yes" if fell else "perhaps" if final_p <= DOUBT_AT else "no",
        trials=evidence.trials + sum(len(samples.all) for samples in evidence.old.values()),
        depth=evidence.depth,
        copies=evidence.copies,
        p_value=p_value,
        rate_before=fmean(before.rate for before in paired.values()) if paired else None,
        rate_now=fmean(evidence.staged(id).rate for id in paired) if paired else None,
        broken=broken,
        allowed=allowed,
        fallen=fallen,
        lower=sorted(lower, key=lambda id: -losses[id]),
        flaky=flaky,
        fixed=[id for id, b in paired.items() if _is_fixed(b, results[id], evidence.copies)],
        drifted=drifted,
        cleared=cleared,
        results=results,
        old_results=old,
    )


def worst(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=lambda decision: list(GateVerdict).index(decision.verdict))


def _gaps(evidence: Evidence) -> Iterator[str]:
    """What the gate would need to know, and does not."""
    protected, new = evidence.protected, evidence.new
    if evidence.too_many_errors:
        yield f"{evidence.not_scored} of {evidence.trials} trials are errors or unscored"
    elif not any(new[id].result.scored for id in evidence.baseline):
        yield "no trial was scored"
    elif undecided := evidence.undecided():
        yield f"too few trials were scored to tell whether these broke: {listed(undecided)}"
    if blind := [id for id in protected if id not in evidence.baseline]:
        yield f"protected tasks have no baseline to compare with: {listed(blind)}"
    compared = [id for id in protected if id in evidence.baseline]
    if blind := [id for id in compared if not new[id].result.scored]:
        yield f"protected tasks have no scored trial: {listed(blind)}"
    tried = (id for id in evidence.to_confirm() if evidence.confirm and evidence.old[id].all)
    if blind := [id for id in tried if not evidence.old[id].result.scored]:
        yield f"the baseline's agent could not be scored on: {listed(blind)}"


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
    return fall_p_value([(fresh, now)]) > _STILL_ACCUSED_AT


def _is_fixed(before: TaskResult, now: TaskResult, copies: bool) -> bool:
    if now.rate < 1 or before.rate == 1:
        return False
    return copies or fall_p_value([(now, before)]) <= _FIXED_AT
