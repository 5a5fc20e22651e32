"""The prompts that `--mutate` takes apart, and what it finds of each rule."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from evals.core.prompt_rules import rules_of
from evals.core.results import Run
from evals.store.reader import Reader
from evals.store.roles import calls_by_opening
from evals.traces.roles import ONLY_ROLE


@dataclass
class RuleResult:
    text: str
    tested: bool | None = None
    """None where the trials could not tell."""
    task_ids: list[str] = field(default_factory=list)
    """The tasks that were shown to notice when it is gone. Others may notice too."""
    why_unknown: str = ""


@dataclass(frozen=True)
class Prompt:
    agent: str
    role: str
    text: str
    rules: Sequence[str]
    """Those of the text's rules that each trial of the role is sent."""


@dataclass
class Mutation:
    """One agent's prompts. A rule that several of them have is one rule."""

    prompts: list[Prompt] = field(default_factory=list)
    results: dict[str, RuleResult] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    trials: int = 0
    is_cut_short: bool = False

    def add(self, prompts: Sequence[Prompt]) -> None:
        for prompt in prompts:
            if not any(prompt.rules == known.rules for known in self.prompts):
                self.prompts.append(prompt)
            for text in prompt.rules:
                self.results.setdefault(text, RuleResult(text))


def prompt_of_loop(agent: str, text: str) -> list[Prompt]:
    rules = _rule_texts(text)
    return [Prompt(agent, ONLY_ROLE, text, rules)] if rules else []


def prompts_sent(agent: str, reader: Reader, run: Run) -> list[Prompt]:
    """Find each role's system prompt in a run. What its trials do not share is no rule."""
    sent: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for calls in calls_by_opening(reader, run):
        if calls.first_message.role == "system":
            sent[calls.role or ONLY_ROLE][calls.first_message.content] += 1
    prompts = []
    for role, texts in sorted(sent.items()):
        [(text, _)] = texts.most_common(1)
        shared = set.intersection(*(set(_rule_texts(other)) for other in texts))
        rules = [rule for rule in _rule_texts(text) if rule in shared]
        if rules:
            prompts.append(Prompt(agent, role, text, rules))
    return prompts


def _rule_texts(prompt: str) -> list[str]:
    return list(dict.fromkeys(rule.text for rule in rules_of(prompt)))
