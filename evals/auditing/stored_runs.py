"""What stored runs say of a suite: an own agent's tools and prompts, and tasks that never pass."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from evals.auditing.problems import Kind, Problem
from evals.config.code import code_digests
from evals.config.datasets.dataset import Dataset
from evals.config.spec import RunSpec
from evals.core.agent import OWN_AGENT_KEYS, Agent
from evals.core.events import AGENT, Said
from evals.core.messages import Message
from evals.core.request import ToolSchema
from evals.core.results import Run, RunKind, TrialRecord
from evals.store.history import failed_answers, tools_seen
from evals.store.reader import Reader
from evals.store.results import run_results
from evals.util import jsontext
from evals.util.text import clip

FEWEST_AGENTS = 3
_MOST_TRIALS_READ = 50
_MAKE_NO_OTHER_AGENT = (
    *("name", "base_url", "api_key_env", "transport", "price", "retries", "request_timeout"),
    *("requests_per_minute", "tokens_per_minute", "tool_effects"),
)


@dataclass(frozen=True)
class Seen:
    note: str
    tools: dict[str, ToolSchema] = field(default_factory=dict)
    opening: list[Message] = field(default_factory=list)


def seen_of_own_agent(reader: Reader | None, spec: RunSpec, settings: Agent) -> Seen:
    """Gather the tools and prompts that an own agent sent in the runs of its newest version."""
    name = settings.name
    runs = runs_of(reader, spec, settings) if reader else []
    if not (reader and runs):
        return Seen(
            f"{name} has no stored run, so its tools and prompts were not checked. "
            "Run it once, and audit again."
        )
    newest = runs[0]
    tools: dict[str, ToolSchema] = {}
    for run in runs:
        if _agent_key(run) == _agent_key(newest):
            tools = tools_seen(reader, run) | tools
    note = f"The tools and prompts of {name} are those of its run {newest.id}"
    if newest.spec and newest.spec.files != code_digests(settings):
        note += ", and its files have changed since"
    if not tools:
        note += ". That run shows no tool, so the expected calls were not checked against any"
    return Seen(f"{note}.", tools, _shared_messages(reader, newest))


def runs_of(reader: Reader, spec: RunSpec, settings: Agent) -> list[Run]:
    """List an own agent's runs, newest first. Those of the same variant go before any other."""
    runs = []
    for run in reader.runs():
        is_own = any(run.agent.get(key) for key in OWN_AGENT_KEYS)
        is_named_so = run.name == spec.name or run.agent.get("name") == settings.name
        is_old_agent = run.kind is RunKind.GATE and run.name.endswith("/baseline")
        is_other = is_old_agent or run.kind is RunKind.AUDIT
        if is_own and is_named_so and not is_other and reader.summary(run).totals.scored:
            runs.append(run)
    return [run for run in runs if run.name == spec.name] or runs


def _shared_messages(reader: Reader, run: Run) -> list[Message]:
    """Find the lines of prompts and examples that a run's trials of different tasks have in common.

    What one task alone was sent may be that task itself, or a document that was fetched for it.
    """
    first_trials = (trial for trial in reader.trials(run) if trial.repeat == 1)
    given = []
    tasks_with: Counter[str] = Counter()
    for trial in islice(first_trials, _MOST_TRIALS_READ):
        messages = _given_messages(reader.record(run, trial.task_id, trial.repeat))
        given.append(messages)
        tasks_with.update({line for one in messages for line in one.content.splitlines()})

    openings: dict[str, list[Message]] = {}
    for messages in given:
        shared = []
        for message in messages:
            lines = [line for line in message.content.splitlines() if tasks_with[line] > 1]
            shared.append(Message(message.role, "\n".join(lines), requests=message.requests))
        openings[repr(shared)] = shared
    return [message for opening in openings.values() for message in opening]


def _given_messages(record: TrialRecord) -> list[Message]:
    """List the messages that the agent's program wrote, as opposed to the task or the model."""
    of_task = {message.content for message in record.task.messages}.union(record.task.turns)
    messages = []
    for event in record.trace.events:
        is_given = isinstance(event, Said) and event.purpose == AGENT
        if is_given and event.message and event.message.content not in of_task:
            messages.append(event.message)
    return messages


def never_passed(reader: Reader, dataset: Dataset) -> Iterator[Problem]:
    """Find the tasks that several agents have failed, as they are today, and none has passed."""
    runs = reader.runs()
    if len(set(map(_agent_key, runs))) < FEWEST_AGENTS:
        return
    passed: set[str] = set()
    failed_in: defaultdict[str, list[tuple[Run, str]]] = defaultdict(list)
    agent_of = {run.id: _agent_key(run) for run in runs}
    for run in runs:
        # A fork has its parent's mistakes, and a fault or a missing rule makes a task harder.
        is_fair = run.kind not in (RunKind.FORK, RunKind.AUDIT) and not run.fault
        for task_id, result in run_results(reader, run).tasks.items():
            if result.passed:
                passed.add(result.digest)
            elif result.scored and is_fair:
                failed_in[result.digest].append((run, task_id))

    for task in dataset:
        digest = task.digest
        agents = {agent_of[run.id] for run, _ in failed_in.get(digest, ())}
        if digest in passed or len(agents) < FEWEST_AGENTS:
            continue
        answers: Counter[str] = Counter()
        for run, task_id in failed_in[digest]:
            answers.update(failed_answers(reader, run, task_id))
        what = f"{len(agents)} different agents failed it, and none passed. {_commonest(answers)}"
        cure = "Check that the expectation is right, and that the task gives enough to go on."
        yield Problem(Kind.NEVER_PASSED, task.id, what, cure)


def _commonest(answers: Counter[str]) -> str:
    given = [(answer, times) for answer, times in answers.most_common() if answer]
    if not given:
        return "None gave an answer."
    answer, times = given[0]
    share = f"{times:,} of {answers.total():,} trials"
    return f'Their commonest answer is "{clip(answer, 200)}" ({share}).'


def _agent_key(run: Run) -> str:
    """Return what is equal for two runs of the same agent."""
    described = {key: value for key, value in run.agent.items() if key not in _MAKE_NO_OTHER_AGENT}
    files = run.spec.files if run.spec else {}
    return jsontext.digest([run.model, described, files])
