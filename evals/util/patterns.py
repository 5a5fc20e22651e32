"""Users' regular expressions, with a time limit: one can backtrack for years."""

import regex

MAX_SECONDS = 1.0


def checked(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"is not a valid regular expression: {error}") from None
    return pattern


def is_valid(pattern: str) -> bool:
    try:
        checked(pattern)
    except ValueError:
        return False
    return True


def search(pattern: str, text: str) -> regex.Match[str] | None:
    try:
        return regex.search(pattern, text, timeout=MAX_SECONDS)
    except TimeoutError:
        raise _too_slow(pattern) from None


def last_match(pattern: str, text: str) -> regex.Match[str] | None:
    """Find the last match that is not empty. `^` and `$` match at each line."""
    last = None
    try:
        for match in regex.finditer(pattern, text, regex.MULTILINE, timeout=MAX_SECONDS):
            if match[0]:
                last = match
    except TimeoutError:
        raise _too_slow(pattern) from None
    return last


def _too_slow(pattern: str) -> TimeoutError:
    return TimeoutError(f"the pattern {pattern} ran for over {MAX_SECONDS:g} s")
