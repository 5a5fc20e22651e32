"""Which rules of a prompt are tested: as text, as JSON, and as a page with each rule marked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from evals.auditing.prompts import Mutation, Prompt, RuleResult
from evals.core.prompt_rules import rules_of
from evals.present.blocks import Cells, Heading, Line, Section, Table
from evals.traces.roles import ONLY_ROLE
from evals.util.files import save
from evals.util.jsontext import JsonObject
from evals.util.text import count, listed

MARKS = {
    True: Line("tested", "good"),
    False: Line("untested", "bad"),
    None: Line("unknown", "warn"),
}


def rule_entries(mutations: Sequence[Mutation]) -> list[JsonObject]:
    entries = []
    for mutation in mutations:
        for prompt in mutation.prompts:
            for rule in prompt.rules:
                result = mutation.results[rule]
                found = {"text": result.text, "tested": result.tested, "task_ids": result.task_ids}
                entries.append({**found, "agent": prompt.agent, "role": prompt.role})
    return entries


def mutation_sections(mutation: Mutation) -> list[Section]:
    sections: list[Section] = []
    for prompt in mutation.prompts:
        rows: list[Cells] = []
        for rule in prompt.rules:
            result = mutation.results[rule]
            rows.append([MARKS[result.tested], result.text, evidence_of(result)])
        sections.append([Heading(title_of(prompt)), Table(["", "rule", "noticed by"], [], rows)])
    return [*sections, summary_of(mutation)]


def title_of(prompt: Prompt) -> str:
    if prompt.role == ONLY_ROLE:
        return f"The prompt of {prompt.agent}"
    return f"The prompt of {prompt.role}, in {prompt.agent}"


def evidence_of(result: RuleResult) -> str:
    return listed(result.task_ids, 3) or result.why_unknown


def summary_of(mutation: Mutation) -> Section:
    counts = Counter(result.tested for result in mutation.results.values())
    lines = []
    if mutation.trials and mutation.results:
        rules, trials = count(counts.total(), "rule"), count(mutation.trials, "trial")
        lines.append(Line(f"Tasks test {counts[True]:,} of {rules}, by {trials}.", "strong"))
    if counts[False]:
        lines.append(
            Line(
                "An untested rule could be deleted without the gate seeing it. "
                "Add a task that needs it, or delete it if the model does well without."
            )
        )
    lines += [Line(note, "warn") for note in mutation.notes]
    if mutation.is_cut_short:
        lines.append(Line("Repeat the command to go on.", "warn"))
    return lines


def write_mutations(mutations: Sequence[Mutation], path: Path) -> None:
    from evals.present.html.templating import render  # Jinja is slow to import

    functions = {one.__name__: one for one in (title_of, evidence_of, summary_of, marked_pieces)}
    save(path, render("mutation.html", mutations=mutations, MARKS=MARKS, **functions))


def marked_pieces(prompt: Prompt, mutation: Mutation) -> Iterator[tuple[str, RuleResult | None]]:
    """Yield the prompt's whole text in pieces, each with its result if it is a rule."""
    done = 0
    for rule in rules_of(prompt.text):
        if rule.text in prompt.rules:
            yield prompt.text[done : rule.start], None
            yield prompt.text[rule.start : rule.end], mutation.results[rule.text]
            done = rule.end
    yield prompt.text[done:], None
