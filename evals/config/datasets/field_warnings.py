"""Warnings for fields that a task's author probably counted on, and that only reach `metadata`."""

from collections.abc import Collection, Iterator
from functools import lru_cache

from evals.config.datasets.cells import structure
from evals.config.datasets.fields import flattened, is_blank
from evals.config.datasets.layout import Layout, plain_name
from evals.core.task import EXPECTATIONS
from evals.util.errors import closest
from evals.util.jsontext import JsonObject

_TEXTS = (
    *("context", "contexts", "retrieval_context", "retrieved_contexts", "reference_contexts"),
    *("passage", "passages", "paragraph", "article", "document", "documents", "story"),
    *("system", "system_prompt", "systemprompt", "system_message", "instruction", "instructions"),
    *("history", "chat_history", "messages"),
)
_FILES = (
    *("image", "images", "image_url", "image_path", "image_1", "audio", "video", "pdf"),
    *("file_name", "file_path", "files", "attachment", "attachments"),
)
_CHOICES = ("choices", "options", "answer_choices", "endings", "option_a", "option_1", "option1")
_ANSWERS = (
    *("ground_truth", "ground_truths", "reference", "reference_answer", "outputs", "answers"),
    *("correct_answer", "correct_answers", "best_answer"),
)


def unused_field_warnings(
    record: JsonObject, others: JsonObject, task: JsonObject, sent: Collection[str], layout: Layout
) -> Iterator[str]:
    """Warn of those among the `others` of a record that are neither `sent` nor checked."""
    asked = str(task.get("input"))
    has_check = any(task.get(key) not in (None, []) for key in (*EXPECTATIONS, "scorers"))
    for name, value in flattened(others):
        root = name.partition(".")[0]
        if is_blank(value) or root in sent or _is_placed(name, layout):
            continue
        if_a_note = (
            f'If it is only a note, say so in the suite: columns: {{"metadata.{name}": "{name}"}}.'
        )
        last = plain_name(name).rpartition(".")[2]
        advice = _how_to_send(name)
        is_in_input = last in (*_TEXTS, "a") and str(value) in asked
        if advice and not is_in_input:
            yield f'the model is not shown "{name}". {advice} {if_a_note}'
        elif name == root and last in _ANSWERS and not has_check:
            yield (
                f'answers are not checked against "{name}". If they should be, name it, or a '
                f'field in it, in the suite: columns: {{expected: "{name}"}}. {if_a_note}'
            )
        elif name in ("ground_truth", "ground_truths") and _is_answer_a_guess(record, layout):
            yield (
                f'"{name}" is not taken as the expected answer, since "answer" is. If it should '
                f'be, say so in the suite: columns: {{expected: "{name}"}}. {if_a_note}'
            )


def _is_answer_a_guess(record: JsonObject, layout: Layout) -> bool:
    """Tell whether "answer" was guessed to be expected. In Ragas's older files, a model said it."""
    return layout.header_for("expected", record) == "answer" and not layout.reads("answer")


def _is_placed(name: str, layout: Layout) -> bool:
    """Tell whether the suite says what becomes of this field."""
    if f"metadata.{name}" in layout.columns or layout.reads_within(name):
        return True
    root = name.partition(".")[0]
    return name not in ("choices", "attachments") and (layout.reads(name) or layout.reads(root))


@lru_cache(maxsize=4096)
def _how_to_send(name: str) -> str | None:
    root, _, last = plain_name(name).rpartition(".")
    if last in _FILES:
        return (
            "Files are sent when their paths are the task's attachments: "
            f'columns: {{attachments: "{name}"}}.'
        )
    resembles_choices = last != "choice" and closest(last, ["choices"], 0.8)
    if last in _CHOICES or name == "A" or resembles_choices:
        return (
            'Choices are shown when "choices" is a list of 2 to 26 texts, and the expected '
            "answer is one of them or its letter."
        )
    if last in _TEXTS or root in ("input", "inputs"):
        return f'To send it, put {{{name}}} in the dataset\'s "input" template in the suite.'
    return None


def answer_warnings(expected: object) -> Iterator[str]:
    value = structure(expected)
    if isinstance(value, dict) and value:
        yield (
            'an object in "expected" asks for an answer in JSON. If you mean that, make it '
            '"expected_json"; to take one of them, give its dotted name under "columns".'
        )
    elif isinstance(expected, str) and isinstance(value, list) and len(value) > 1:
        yield (
            'a list written as text in "expected" is matched as that text. If any of its items '
            'will do, make it a list of texts; if the answer is the list, use "expected_json".'
        )
