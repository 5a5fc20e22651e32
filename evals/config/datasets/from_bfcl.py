"""BFCL's questions, joined with the answers in the `possible_answer` folder beside them."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from evals.config.datasets.rows import DatasetRow
from evals.core.task import NO_ACTION
from evals.util.errors import describe
from evals.util.jsonfiles import Record, read_records
from evals.util.jsontext import JsonObject

_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def bfcl_rows(path: Path, questions: Iterable[Record]) -> Iterator[DatasetRow]:
    answers_path = path.parent / "possible_answer" / path.name
    answers: dict[str, Any] = {}
    if answers_path.exists():
        for record in read_records(answers_path):
            match record.value:
                case {"id": str(id), "ground_truth": list(truth)}:
                    answers[id] = truth
    for record in questions:
        try:
            answer = answers.get(record.value["id"])
            kind = str(record.value["id"]).rpartition("_")[0]
            if answer is None and not kind.endswith("relevance"):
                raise record.origin.error(f"{answers_path} must hold this question's answer.")
            yield DatasetRow(_task_data(record.value, kind, answer), record.origin)
        except ValueError as error:
            raise record.origin.error(f"{error}.") from error
        except (LookupError, TypeError, AttributeError) as error:
            raise record.origin.error(f"not a BFCL question: {describe(error)}.") from error


def is_question(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and "function" in record
        and isinstance(record.get("question"), list)
    )


def _task_data(question: JsonObject, kind: str, answer: list[JsonObject] | None) -> JsonObject:
    if len(question["question"]) != 1 or kind.endswith(("java", "javascript")):
        raise ValueError(f"the category {kind} is not supported; single-turn Python ones are")
    tools = [
        {
            "name": tool_name(function["name"]),
            "description": function.get("description", ""),
            "parameters": _json_schema(function["parameters"]),
        }
        for function in question["function"]
    ]
    data = {"id": question["id"], "input": question["question"][0], "tools": tools, "tags": [kind]}
    if answer is None:
        expect = "no_call" if kind.endswith("irrelevance") else "any_call"
        if expect == "no_call":
            data["tags"] = [kind, NO_ACTION]
        return {**data, "scorers": [{"bfcl": {"expect": expect}}]}
    if len(answer) == len(tools) == 1:
        # The benchmark ignores the answer's name here, and one of them is wrong.
        answer = [{question["function"][0]["name"]: allowed} for allowed in answer[0].values()]
    return {
        **data,
        "expected_calls": [tool_name(name) for call in answer for name in call],
        "scorers": [{"bfcl": {"functions": question["function"], "answer": answer}}],
    }


def _json_schema(schema: JsonObject) -> JsonObject:
    converted = {key: value for key, value in schema.items() if key != "optional"}
    if "type" in schema:
        converted["type"] = _JSON_TYPES.get(schema["type"], schema["type"])
    if isinstance(schema.get("items"), dict):
        converted["items"] = _json_schema(schema["items"])
    if isinstance(schema.get("properties"), dict):
        converted["properties"] = {
            name: _json_schema(member) if isinstance(member, dict) else member
            for name, member in schema["properties"].items()
        }
    return converted


def tool_name(function: str) -> str:
    """Replace the dots, which providers refuse in a tool's name."""
    return function.replace(".", "_")
