"""Running every check that calls no model on a plan's tasks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from evals.auditing.impossible import cannot_pass
from evals.auditing.leaks import leaked_tasks
from evals.auditing.problems import Audit, Kind, Problem, Sensitivity
from evals.auditing.repeats import repeated_tasks
from evals.auditing.sensitivity import sensitivity_of
from evals.auditing.stand_ins import Outcome, try_stand_ins
from evals.auditing.stored_runs import never_passed
from evals.auditing.subject import Subject, load_subject
from evals.config.plan import Plan
from evals.core.results import Status
from evals.core.task import Task
from evals.engine.session import for_each
from evals.engine.task_checks import task_warnings
from evals.gating.baseline import names_in_baseline, read_baseline
from evals.store.reader import Reader
from evals.traces.roles import is_handoff
from evals.util.errors import warn
from evals.util.text import clip, count, listed
from evals.util.threads import wait_for


def audit_plan(plan: Plan, reader: Reader | None) -> Audit:
    """Check each dataset with all of its agents. `reader` is None where no run is stored."""
    subjects = [load_subject(spec, reader) for spec in plan.specs]
    for text in dict.fromkeys(_warnings(plan, subjects)):
        warn(text)
    by_dataset: defaultdict[int, list[Subject]] = defaultdict(list)
    for subject in subjects:
        by_dataset[id(subject.spec.dataset)].append(subject)

    problems: list[Problem] = []
    outcomes: list[Outcome] = []
    for group in by_dataset.values():
        dataset = group[0].spec.dataset
        tried = wait_for(_try_all(group))
        outcomes += map(_most_lenient, tried.values())
        worlds = {id: "".join(one.world for one in its) for id, its in tried.items()}
        found = [*_problems_in(tried), *_impossible(group), *repeated_tasks(group, worlds)]
        for subject in group:
            found += leaked_tasks(subject)
        if reader:
            found += never_passed(reader, dataset)
        problems += _placed(found, plan.whole[group[0].spec.name].places)

    passed = sum(outcome.idle is Status.PASSED for outcome in outcomes)
    failed = sum(outcome.idle is Status.FAILED for outcome in outcomes)
    return Audit(
        tasks=len(outcomes),
        problems=problems,
        idle_passed=passed,
        idle_scored=passed + failed,
        untested_tools=_untested_tools(subjects),
        sensitivities=list(_sensitivities(plan, subjects)),
        notes=list(dict.fromkeys(_notes(subjects, outcomes))),
    )


def _warnings(plan: Plan, subjects: Sequence[Subject]) -> Iterator[str]:
    yield from plan.warnings
    for subject in subjects:
        if subject.tools is not None or subject.agent.is_users_own:
            yield from task_warnings(subject.agent, subject.spec.dataset, subject.scorers.common)


async def _try_all(subjects: Sequence[Subject]) -> dict[str, list[Outcome]]:
    """Try the stand-ins on each task, once for each environment that the agents have."""
    by_world: dict[object, Subject] = {}
    for subject in sorted(subjects, key=lambda one: -len(one.tools or ())):
        by_world.setdefault((subject.agent.environment, subject.agent.is_users_own), subject)
    spec = subjects[0].spec
    tried: dict[str, list[Outcome]] = {}

    async def try_task(task: Task) -> None:
        tried[task.id] = [await try_stand_ins(subject, task) for subject in by_world.values()]

    await for_each(spec.dataset, try_task, spec.concurrency)
    return tried


def _most_lenient(outcomes: Sequence[Outcome]) -> Outcome:
    order = (Status.PASSED, Status.FAILED, Status.UNSCORED, Status.ERROR)
    return min(outcomes, key=lambda outcome: order.index(outcome.idle))


def _problems_in(tried: Mapping[str, Sequence[Outcome]]) -> Iterator[Problem]:
    for outcomes in tried.values():
        yield from (outcome.problem for outcome in outcomes if outcome.problem)


def _impossible(subjects: Sequence[Subject]) -> Iterator[Problem]:
    """Find the tasks that no agent could pass. A suite may well compare one that lacks a tool."""
    barred: defaultdict[str, list[Problem]] = defaultdict(list)
    for task in subjects[0].spec.dataset:
        found = {subject.spec.name: cannot_pass(subject, task) for subject in subjects}
        problems = {name: problem for name, problem in found.items() if problem}
        if len(problems) == len(subjects):
            yield problems[subjects[0].spec.name]
            continue
        for name, problem in problems.items():
            barred[name].append(problem)
    for name, its_problems in barred.items():
        ids = listed([problem.task_id for problem in its_problems])
        warn(f"{name} cannot pass {ids}, though another agent can. {its_problems[0].what}")


def _placed(problems: Iterable[Problem], places: Mapping[str, str]) -> list[Problem]:
    """Keep one problem of each kind for a task, in the tasks' order, with its file and line."""
    by_task: defaultdict[str, dict[Kind, Problem]] = defaultdict(dict)
    for problem in problems:
        by_task[problem.task_id].setdefault(problem.kind, problem)
    placed = []
    for task_id, place in places.items():
        for problem in by_task.get(task_id, {}).values():
            placed.append(replace(problem, place=place))
    return placed


def _untested_tools(subjects: Sequence[Subject]) -> list[str]:
    offered: set[str] = set()
    for subject in subjects:
        for name, schema in (subject.tools or {}).items():
            if not (subject.agent.is_users_own and is_handoff(name, schema.properties)):
                offered.add(name)
    for dataset in {id(one.spec.dataset): one.spec.dataset for one in subjects}.values():
        for task in dataset if offered else ():
            offered.difference_update(call.name for call in task.expected_calls or ())
    return sorted(offered)


def _sensitivities(plan: Plan, subjects: Sequence[Subject]) -> Iterator[Sensitivity]:
    path = plan.suite.baseline_path
    baseline = read_baseline(path) if path.exists() else {}
    names = names_in_baseline([subject.spec.name for subject in subjects], baseline)
    for subject in subjects:
        recorded = baseline.get(names.get(subject.spec.name, ""))
        yield sensitivity_of(subject, recorded.tasks if recorded else {}, plan.suite.settings.gate)


def _notes(subjects: Sequence[Subject], outcomes: Sequence[Outcome]) -> Iterator[str]:
    judged = sum(outcome.needs_judge for outcome in outcomes)
    if judged or any(subject.scorers.models for subject in subjects):
        note = "Judges were left out, as the audit calls no model."
        if judged:
            note += f" So the idle agent has no verdict on {count(judged, 'task')}."
        yield note
    reasons = [outcome.why_unscored for outcome in outcomes if outcome.why_unscored]
    if reasons:
        tasks = count(len(reasons), "task")
        yield f"The idle agent got no verdict on {tasks}. On the first, {clip(reasons[0], 200)}"
    yield from (subject.note for subject in subjects if subject.note)
