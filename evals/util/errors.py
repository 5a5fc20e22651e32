"""Errors meant for a user's eyes: each says what, where, and how to mend it."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches

MOST_PROBLEMS_SHOWN = 10


class EvalsError(Exception):
    """Base of the errors that the command line prints without a traceback."""

    exit_code = 3


class InputError(EvalsError):
    """Bad usage or a bad file, found before any model call."""

    exit_code = 2

    @classmethod
    def gather(cls, problems: list[str]) -> "InputError":
        shown = problems[:MOST_PROBLEMS_SHOWN]
        hidden = len(problems) - len(shown)
        if hidden:
            shown.append(f"... and {hidden} more.")
        return cls("\n".join(shown))


class StoreError(EvalsError):
    """The database stopped taking writes in the middle of a command."""


class EvalsWarning(UserWarning):
    """Something valid that probably does not measure what was meant."""


class IncompleteWarning(EvalsWarning):
    """A run stopped early, or some of its trials ended in errors."""


def warn(message: str, kind: type[EvalsWarning] = EvalsWarning) -> None:
    warnings.warn(message, kind, stacklevel=5)


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the likeliest choice, or lists them where none is close."""
    choices = list(choices)
    match = closest(word, choices)
    if match:
        return f'Did you mean "{match}"?'
    if not choices:
        return "There are none."
    if len(choices) > 30:
        choices[30:] = ["..."]
    return f"Choose from: {', '.join(choices)}."


def describe(error: BaseException) -> str:
    """Return an exception's type and message, even if its `__str__` is broken."""
    try:
        text = str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
