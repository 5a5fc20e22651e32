"""Which runs are shown to be within a margin of the best.

The run that came out best may only have been lucky, so each run is held against every other.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from evals.comparison.differences import Numbers

_RISK = 0.05
_MORE_TASKS = np.array([step * 10**power for power in range(1, 5) for step in (1, 2, 3, 5, 7)])


@dataclass(frozen=True, slots=True)
class Standing:
    """Where a run stands against the margin. The question is open if it is on neither side."""

    is_within: bool
    is_outside: bool
    shortfall: float
    """The most by which its true pass rate may lie below another run's. 0 if it cannot."""
    tasks_to_settle: int | None
    """How many more tasks would put it on one side. None if no likely number would."""


@dataclass(frozen=True, slots=True)
class _Leads:
    """A run's lead over each other run, summed up over the tasks that both scored."""

    tasks: Numbers
    mean: Numbers
    mean_square: Numbers

    def bounds(self, risk: float, more_tasks: Numbers | int = 0) -> tuple[Numbers, Numbers]:
        """Return the least and the most that its lead over the strongest other run may be.

        Imaginary tasks are added, half won and half lost, as in Wilson's interval. Without them,
        a few tasks that agree would prove two runs equal.
        """
        tasks = self.tasks + more_tasks
        t = stdtrit(np.maximum(tasks - 1, 1), 1 - risk)
        size = tasks + t**2
        mean = self.mean * tasks / size
        variance = (self.mean_square * tasks + t**2) / size - mean**2
        reach = t * np.sqrt(variance / size)
        return (mean - reach).min(axis=-1, initial=1), (mean + reach).min(axis=-1, initial=1)


def standings(rates: Numbers, margin: float) -> list[Standing]:
    """Place each run, given a row of pass rates for each, with NaN where it has no verdict."""
    leads = [_leads_of(run, rates) for run in range(len(rates))]
    # Every run that is in question could pass by luck, so they share the risk. The best is one.
    in_question = sum(bool(lead.bounds(_RISK)[1] >= -margin) for lead in leads)
    risk = _RISK / max(in_question - 1, 1)
    return [_standing(lead, margin, risk) for lead in leads]


def _leads_of(run: int, rates: Numbers) -> _Leads:
    by_task = rates[run] - np.delete(rates, run, axis=0)
    tasks = np.isfinite(by_task).sum(axis=1)
    divisor = np.maximum(tasks, 1)
    mean = np.nansum(by_task, axis=1) / divisor
    return _Leads(tasks, mean, np.nansum(by_task**2, axis=1) / divisor)


def _standing(leads: _Leads, margin: float, risk: float) -> Standing:
    least, most = leads.bounds(risk)
    later_least, later_most = leads.bounds(risk, _MORE_TASKS[:, np.newaxis])
    enough = _MORE_TASKS[(later_least >= -margin) | (later_most < -margin)]
    return Standing(
        is_within=bool(least >= -margin),
        is_outside=bool(most < -margin),
        shortfall=float(np.clip(-least, 0, 1)),
        tasks_to_settle=int(enough[0]) if enough.size else None,
    )
