"""Which driver an agent has. A driver is one module and one line here."""

from collections.abc import Mapping
from typing import Any

from evals.drivers.command import CommandDriver
from evals.drivers.driver import Driver
from evals.drivers.entry import EntryDriver
from evals.drivers.loop import LoopDriver
from evals.drivers.url import UrlDriver

DRIVERS: dict[str, type[Driver]] = {
    "entry": EntryDriver,
    "command": CommandDriver,
    "url": UrlDriver,
}
"""By the agent's key that chooses each. With none of them, our loop runs."""


def driver_of(keys: Mapping[str, Any]) -> type[Driver]:
    """Choose the driver for an agent's settings, or for its stored description."""
    return next((driver for key, driver in DRIVERS.items() if keys.get(key)), LoopDriver)
