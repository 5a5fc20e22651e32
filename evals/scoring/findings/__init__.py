"""Rules that point at the step that went wrong. They cost nothing and never vary."""

from collections.abc import Iterable
from dataclasses import replace

from evals.core.results import Finding
from evals.scoring.findings import answers, calls, claims, expectations
from evals.scoring.findings.facts import MAX_PER_KIND, Facts, Suspect

RULES = (
    calls.refused_calls,
    expectations.forbidden_calls,
    expectations.unmet_calls,
    calls.repeated_calls,
    claims.invented_identifiers,
    claims.false_claims,
    claims.negated_matches,
    answers.wrong_answers,
    answers.unsaid_outputs,
    calls.exhausted_steps,
)
"""Within a step, an earlier rule's finding is the likelier cause."""

KINDS = (
    *("wrong_tool", "wrong_argument", "missing_call", "needless_call", "forbidden_tool"),
    *("wrong_order", "answered_without_looking", "negated_match", "wrong_answer"),
    *("user_fault", "task_fault"),
    *("unknown_tool", "malformed_arguments", "invalid_arguments", "repeated_call"),
    *("retried_unchanged", "false_claim", "invented_identifier", "steps_exhausted", "no_answer"),
    *("judge_opinion", "bisected"),
)


def diagnose(
    facts: Facts, failed: bool, from_scorers: Iterable[Finding] = ()
) -> tuple[Finding, ...]:
    """A failed trial's earliest decisive finding is its primary one. There may be none."""
    facts = replace(facts, failed=failed)
    suspects = [suspect for rule in RULES for suspect in rule(facts)]
    seen = {(s.finding.kind, s.finding.step, s.finding.tool) for s in suspects}
    suspects += [Suspect(f, True) for f in from_scorers if (f.kind, f.step, f.tool) not in seen]
    suspects.sort(key=lambda suspect: suspect.finding.step)
    decisive = (suspect for suspect in suspects if suspect.decisive and failed)
    cause = min(decisive, key=lambda suspect: suspect.last_resort, default=None)
    findings: list[Finding] = []
    for suspect in suspects:
        if suspect is cause:
            findings.append(replace(suspect.finding, primary=True))
        elif sum(found.kind == suspect.finding.kind for found in findings) < MAX_PER_KIND:
            findings.append(suspect.finding)
    return tuple(findings)
