"""What the rules make of an answer."""

from dataclasses import dataclass
from enum import IntEnum


class Fit(IntEnum):
    """From the best to the worst."""

    HOLDS = 0
    NEAR_MISS = 1
    FAILS = 2
    UNCHECKABLE = 3
    """The task is at fault, so no answer could be judged."""


@dataclass(frozen=True, slots=True)
class Outcome:
    fit: Fit
    reason: str
    """What was read in the answer, and how that compares."""
