"""Rules that point at the step where a trial went wrong. They call no model."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from evals.core.results import FAULT_FINDINGS, Finding
from evals.scoring.findings import (
    claims,
    coding,
    expected_calls,
    faults,
    retrieval,
    tool_use,
    wrong_answers,
)
from evals.scoring.findings.facts import MAX_PER_KIND, Candidate, Facts
from evals.scoring.findings.missing_mocks import missing_mocks

RULES = (
    faults.responses_to_fault,
    tool_use.refused_calls,
    expected_calls.forbidden_calls,
    missing_mocks,
    expected_calls.unmet_calls,
    tool_use.repeated_calls,
    claims.invented_identifiers,
    coding.coding_mistakes,
    claims.false_claims,
    claims.negated_matches,
    retrieval.missing_context,
    retrieval.answer_in_documents,
    retrieval.ungrounded_answers,
    wrong_answers.wrong_answers,
    wrong_answers.unsaid_outputs,
    tool_use.exhausted_steps,
)
"""Within a step, an earlier rule's finding is the likelier cause."""

KINDS = (
    *("wrong_tool", "wrong_argument", "missing_call", "needless_call", "forbidden_tool"),
    *("wrong_order", "answered_without_looking", "negated_match", "wrong_answer"),
    *("user_fault", "task_fault"),
    *("unknown_tool", "malformed_arguments", "invalid_arguments", "repeated_call"),
    *("retried_unchanged", "false_claim", "invented_identifier", "steps_exhausted", "no_answer"),
    *("missing_context", "unused_context", "ungrounded_answer"),
    *("false_success", "untested_edit", "edited_tests"),
    *FAULT_FINDINGS,
    *("judge_opinion", "bisected"),
)


def apply_rules(facts: Facts, from_scorers: Iterable[Finding] = ()) -> tuple[Finding, ...]:
    """Return a trial's findings by step. If it failed, the earliest decisive one is primary."""
    candidates: list[Candidate] = []
    for rule in RULES:
        candidates += rule(facts)
    seen = {(one.finding.kind, one.finding.step, one.finding.tool) for one in candidates}
    for finding in from_scorers:
        if (finding.kind, finding.step, finding.tool) not in seen:
            candidates.append(Candidate(finding, decisive=True))
    candidates.sort(key=lambda one: one.finding.step)
    decisive = [one for one in candidates if one.decisive and facts.failed]
    cause = min(decisive, key=lambda one: one.last_resort, default=None)
    findings = []
    counts: Counter[str] = Counter()
    for candidate in candidates:
        finding = candidate.finding
        counts[finding.kind] += 1
        if candidate is cause:
            findings.append(replace(finding, primary=True))
        elif counts[finding.kind] <= MAX_PER_KIND:
            findings.append(finding)
    return tuple(findings)
