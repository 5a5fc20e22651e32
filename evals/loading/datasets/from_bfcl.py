"""BFCL's questions, joined with the answers in the `possible_answer` folder beside them."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from evals.core.errors import describe
from evals.interop import bfcl
from evals.loading.datasets.rows import Row
from evals.loading.jsonfiles import Record, read_records


def bfcl_rows(path: Path, questions: Iterable[Record]) -> Iterator[Row]:
    answers_path = path.parent / "possible_answer" / path.name
    answers: dict[str, Any] = {}
    for record in read_records(answers_path) if answers_path.exists() else ():
        match record.value:
            case {"id": str(id), "ground_truth": list(truth)}:
                answers[id] = truth
    for record in questions:
        try:
            answer = answers.get(record.value["id"])
            if answer is None and bfcl.needs_answer(record.value):
                raise record.origin.error(f"{answers_path} must hold this question's answer.")
            yield Row(bfcl.task_data(record.value, answer), record.origin)
        except ValueError as error:
            raise record.origin.error(f"{error}.") from error
        except (LookupError, TypeError, AttributeError) as error:
            raise record.origin.error(f"not a BFCL question: {describe(error)}.") from error
