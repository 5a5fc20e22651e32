"""What an agent sends to its model: the record that a baseline keeps, and changes since."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import reduce

from evals.core.results import Run
from evals.drivers.registry import driver_of
from evals.gating.prompts import SentPrompt, TrialPrompts, prompts_of
from evals.store.reader import Reader
from evals.traces.roles import ONLY_ROLE
from evals.util import jsontext
from evals.util.jsontext import JsonObject

VARIES = "{…}"
"""Stands for any text, such as the documents that an agent puts into its prompt."""
MOST_PROMPTS = 100

_MOST_VARIANTS = 6
_FEWEST_SHARED_WORDS = 4
_ALIKE = 0.5
_WORD = re.compile(r"\{…\}|\w+\s*|\W\s*")


@dataclass(frozen=True)
class PromptRecord:
    prompts: Mapping[SentPrompt, str]
    """Each with a task in which it was sent."""
    openings: Mapping[str, SentPrompt] = field(default_factory=dict)
    """For each task, the prompt that is sent first. Empty unless the order is fixed."""


@dataclass(frozen=True)
class PromptChange:
    role: str
    before: str | None
    """None for a prompt that is like none of the baseline's."""
    after: str


def read_prompts(reader: Reader, run: Run) -> list[TrialPrompts]:
    task_ids = sorted({trial.task_id for trial in reader.trials(run)})
    return [prompts_of(record) for id in task_ids for record in reader.records(run, id)]


def prompt_of_loop(description: JsonObject) -> SentPrompt:
    """Take the prompt that our loop sends from its agent's description."""
    tools = sorted(jsontext.canonical(tool) for tool in description.get("tools", ()))
    return SentPrompt(description.get("prompt", ""), tuple(tools))


def summarise(trials: Sequence[TrialPrompts]) -> PromptRecord:
    """List the distinct prompts. Those that hold a trial's own data become one, with gaps."""
    uses: dict[SentPrompt, list[str]] = defaultdict(list)
    for trial in trials:
        for prompt in trial.prompts:
            uses[prompt].append(trial.task_id)
    families: dict[object, list[SentPrompt]] = defaultdict(list)
    for prompt in sorted(uses):
        families[prompt.is_template, prompt.tools, *prompt.text.split()[:2]].append(prompt)

    repeats = Counter(trial.task_id for trial in trials)
    kept_as = {prompt: prompt for prompt in uses}
    for family in families.values():
        if _holds_data([uses[prompt] for prompt in family], repeats):
            shared = reduce(_shared_text, (prompt.text for prompt in family))
            kept_as |= dict.fromkeys(family, replace(family[0], text=shared))

    counts: Counter[SentPrompt] = Counter()
    tasks: dict[SentPrompt, str] = {}
    for prompt in sorted(uses):
        counts[kept_as[prompt]] += len(uses[prompt])
        tasks.setdefault(kept_as[prompt], min(uses[prompt]))
    commonest = sorted(prompt for prompt, _ in counts.most_common(MOST_PROMPTS))
    openings = _openings(trials, kept_as) if 1 < len(counts) <= MOST_PROMPTS else {}
    return PromptRecord({prompt: tasks[prompt] for prompt in commonest}, openings)


def prompt_changes(recorded: PromptRecord, trials: Sequence[TrialPrompts]) -> list[PromptChange]:
    """Find the prompts that the record lacks, each beside the one that it seems to replace."""
    still_sent: set[SentPrompt] = set()
    unknown: list[TrialPrompts] = []
    for trial in trials:
        matches = {prompt: _recorded_as(prompt, trial, recorded) for prompt in trial.prompts}
        still_sent.update(filter(None, matches.values()))
        lacking = [prompt for prompt, match in matches.items() if match is None]
        unknown.append(replace(trial, prompts=lacking))
    missing = [prompt for prompt in recorded.prompts if prompt not in still_sent]

    pairs: list[tuple[SentPrompt | None, SentPrompt]] = []
    for after in summarise(unknown).prompts:
        before = _nearest(after, missing, 0) or _nearest(after, recorded.prompts, _ALIKE)
        pairs.append((before, after))
    pairs = pairs or list(_swaps(recorded, trials))
    return [_describe_change(_role_of(after, trials), before, after) for before, after in pairs]


def changes_in_run(recorded: PromptRecord, reader: Reader, run: Run) -> list[PromptChange]:
    if driver_of(run.agent).is_users_own:
        return prompt_changes(recorded, read_prompts(reader, run))
    before, now = next(iter(recorded.prompts), None), prompt_of_loop(run.agent)
    return [] if now in recorded.prompts else [_describe_change(ONLY_ROLE, before, now)]


def _role_of(prompt: SentPrompt, trials: Sequence[TrialPrompts]) -> str:
    """Name the role that sent a prompt, which may have gaps."""
    for trial in trials:
        for sent, role in trial.roles.items():
            if role and sent.tools == prompt.tools and _fits(sent.text, prompt.text):
                return role
    return ONLY_ROLE


def _describe_change(role: str, before: SentPrompt | None, after: SentPrompt) -> PromptChange:
    """Give the two texts, each with the tools that the other lacks."""
    if before is None:
        return PromptChange(role, None, after.text)
    differing = set(before.tools) ^ set(after.tools)

    def with_tools(prompt: SentPrompt) -> str:
        tools = [f"Tool: {tool}" for tool in prompt.tools if tool in differing]
        return "\n".join([prompt.text, *tools])

    return PromptChange(role, with_tools(before), with_tools(after))


def _holds_data(uses: Sequence[Sequence[str]], repeats: Mapping[str, int]) -> bool:
    """Whether prompts that begin alike are one prompt that is filled in, and not several roles.

    `uses` has, for each of them, the task of each trial that sent it.
    """
    of_one_task = sum(len(set(tasks)) == 1 for tasks in uses)
    of_one_trial = sum(len(tasks) == 1 < repeats[tasks[0]] for tasks in uses)
    half = len(uses) / 2
    if len(uses) > _MOST_VARIANTS:
        return of_one_task > half
    return len(uses) > 2 and of_one_trial > half


def _shared_text(first: str, second: str) -> str:
    """Keep the start, the end and the longer passages that two texts share, with gaps between."""
    if _fits(second, first):
        return first
    a, b = _WORD.findall(first), _WORD.findall(second)
    shared, reached = "", (0, 0)
    for in_a, in_b, size in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks():
        ends = (in_a + size, in_b + size)
        is_at_edge = (in_a, in_b) == (0, 0) or ends == (len(a), len(b))
        if is_at_edge or size >= _FEWEST_SHARED_WORDS:
            if (in_a, in_b) != reached:
                shared += VARIES
            shared += "".join(a[in_a : in_a + size])
            reached = ends
    return re.sub(f"(?:{re.escape(VARIES)})+", VARIES, shared)


def _fits(text: str, pattern: str) -> bool:
    if VARIES not in pattern:
        return text == pattern
    start, *middle, end = pattern.split(VARIES)
    if not text.startswith(start):
        return False
    rest = text[len(start) :]
    for part in middle:
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return rest.endswith(end)


def _recorded_as(
    prompt: SentPrompt, trial: TrialPrompts, recorded: PromptRecord
) -> SentPrompt | None:
    if prompt in recorded.prompts:
        return prompt
    kind = (prompt.tools, prompt.is_template)
    alike = [old for old in recorded.prompts if (old.tools, old.is_template) == kind]
    for old in alike:
        if _fits(prompt.text, old.text) or _differs_by_own_text(prompt.text, old.text, trial):
            return old
    return None


def _differs_by_own_text(text: str, old: str, trial: TrialPrompts) -> bool:
    """Whether the text is the old one with a short reply or input of its trial filled in."""
    if not any(own and own in text for own in trial.own_texts):
        return False
    words = _WORD.findall(text)
    for edit, _, _, start, end in SequenceMatcher(None, _WORD.findall(old), words).get_opcodes():
        filled_in = "".join(words[start:end]).strip()
        if edit != "equal" and (edit != "replace" or filled_in not in trial.own_texts):
            return False
    return True


def _nearest(prompt: SentPrompt, among: Iterable[SentPrompt], least: float) -> SentPrompt | None:
    def words(of: SentPrompt) -> set[str]:
        return set(" ".join([of.text, *of.tools]).split())

    def likeness(other: SentPrompt) -> float:
        return len(words(prompt) & words(other)) / max(len(words(prompt) | words(other)), 1)

    alike = [old for old in among if old.is_template == prompt.is_template]
    return max((old for old in alike if likeness(old) >= least), key=likeness, default=None)


def _openings(
    trials: Iterable[TrialPrompts], kept_as: Mapping[SentPrompt, SentPrompt]
) -> dict[str, SentPrompt]:
    openings: dict[str, SentPrompt] = {}
    for trial in trials:
        if not trial.prompts:
            continue
        first = kept_as[trial.prompts[0]]
        if trial.overlaps or openings.setdefault(trial.task_id, first) != first:
            return {}
    return openings


def _swaps(
    recorded: PromptRecord, trials: Sequence[TrialPrompts]
) -> Iterator[tuple[SentPrompt, SentPrompt]]:
    """Find known prompts in each other's place: all trials of a task start with another now."""
    firsts: dict[str, set[SentPrompt | None]] = defaultdict(set)
    for trial in trials:
        if trial.overlaps:
            return
        if trial.prompts and trial.task_id in recorded.openings:
            firsts[trial.task_id].add(_recorded_as(trial.prompts[0], trial, recorded))
    swaps = set()
    for task_id, now in firsts.items():
        if recorded.openings[task_id] not in now:
            swaps |= {(recorded.openings[task_id], prompt) for prompt in now if prompt}
    yield from sorted(swaps)
