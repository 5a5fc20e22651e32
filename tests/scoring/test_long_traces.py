from evals import Task
from evals.scoring.findings import apply_rules, claims
from evals.scoring.findings.facts import MAX_PER_KIND, Facts
from tests.support.traces import made, trace_of


def test_past_the_findings_that_are_kept_only_the_cause_is_looked_for():
    lookups = [made("get_order", id=1000 + number) for number in range(50)]
    facts = Facts(Task(input="Hi"), trace_of(*lookups, made("cancel_order", id=7777)), failed=True)
    assert len(list(claims.invented_identifiers(facts))) == MAX_PER_KIND + 1
    *others, cause = apply_rules(facts)
    assert [found.step for found in others] == list(range(1, MAX_PER_KIND + 1))
    assert (cause.step, cause.primary) == (50, True)
