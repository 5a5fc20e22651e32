"""Where earlier releases put their marks, which their baselines, runs and recordings still hold."""

import re
from typing import Any

from evals.secrets import HIDDEN

_NAME = re.compile(
    r"(?i:(^|[-_])(api_?key|key|token|secret|password|credentials?|authorization|cookie|sig))$"
    r"|headers$"
)
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+(?=@)")
_URL_VALUE = re.compile(r"([?&](?!api-version=)[^=&\s]+=)[^&\s]+")


def with_old_marks(settings: Any, is_secret: bool = False) -> Any:
    """Copy settings as those releases stored them. It is for comparing, and hides too little."""
    if isinstance(settings, dict):
        return {
            name: with_old_marks(value, is_secret or bool(_NAME.search(name)))
            for name, value in settings.items()
        }
    if not isinstance(settings, str):
        return settings
    if is_secret:
        return HIDDEN
    if settings.startswith(("http://", "https://")) and " " not in settings:
        return _URL_VALUE.sub(rf"\1{HIDDEN}", _URL_LOGIN.sub(HIDDEN, settings))
    return settings


def without_old_marks(stored: Any, current: Any) -> Any:
    """Copy a stored description, with today's harmless values where those releases hid them."""
    return _restored(stored, current, with_old_marks(current))


def _restored(stored: Any, current: Any, marked: Any) -> Any:
    if isinstance(stored, dict) and isinstance(current, dict):
        return {
            key: _restored(value, current[key], marked[key]) if key in current else value
            for key, value in stored.items()
        }
    return current if stored == marked else stored
