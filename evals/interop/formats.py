"""The formats that `evals import` reads. A format is one module and one line here."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from evals.core.task import Task
from evals.interop import bfcl, inspect_ai, message_lists, otlp, own, tau_bench
from evals.interop.imported import ImportedRun


class Importer(Protocol):
    def recognises(self, record: Any) -> bool:
        """Whether a file that starts with this record is in the format."""

    def read(self, records: Sequence[Any], dataset: Mapping[str, Task], /) -> ImportedRun:
        """May raise any error that a record of the wrong shape causes."""


IMPORTERS: dict[str, Importer] = {
    "tau-bench": tau_bench,
    "bfcl": bfcl,
    "otlp": otlp,
    "inspect": inspect_ai,
    "evals": own,
    "messages": message_lists,
}
