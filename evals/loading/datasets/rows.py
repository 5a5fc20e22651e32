"""What a dataset's reader yields."""

from dataclasses import dataclass
from typing import Any

from evals.loading.origin import Origin

TEXT_KEYS = ("id", "task_id", "input", "expected")
"""These keep the text that was typed: `1.10` is not `1.1`."""


@dataclass(frozen=True, slots=True)
class Row:
    data: Any
    origin: Origin
