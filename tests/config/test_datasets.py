import pytest

from evals import Task
from evals.config.datasets import load_dataset


def load(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(load_dataset(path))


@pytest.mark.parametrize(
    "typed", ["007", "no", "1.10", "2026-01-31", "True", "1e3", "12:30", "0x1F"]
)
def test_yaml_keeps_the_text_that_was_typed(tmp_path, typed):
    [task] = load(tmp_path, "t.yaml", f"- id: {typed}\n  input: {typed}\n  expected: {typed}")
    assert (task.id, task.input, task.expected) == (typed, typed, typed)


@pytest.mark.parametrize("typed", ["7", "1.10", "1e3"])
def test_json_keeps_the_text_that_was_typed(tmp_path, typed):
    [task] = load(tmp_path, "t.jsonl", f'{{"id": {typed}, "input": {typed}, "expected": {typed}}}')
    assert (task.id, task.input, task.expected) == (typed, typed, typed)


def test_other_values_keep_their_types_and_other_keys_become_metadata(tmp_path):
    first, second = load(
        tmp_path,
        "t.yaml",
        """
        tasks:
          - &base {input: a, state: {n: 1, open: true, country: no}, author: me, tags: x}
          - {<<: *base, input: b}
        """,
    )
    assert first.state == {"n": 1, "open": True, "country": "no"}
    assert (first.id, first.metadata, first.tags) == ("1", {"author": "me"}, ["x"])
    assert (second.id, second.input, second.state) == ("2", "b", first.state)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    ("name", "line"), [("t.jsonl", '{"input": "%s"}'), ("t.yaml", "- input: %s")]
)
def test_encodings_and_line_endings_do_not_matter(tmp_path, encoding, name, line):
    content = f"{line % 'Grüße €'}\r\n\r\n{line % 'b'}\r\n".encode(encoding)
    assert [task.input for task in load(tmp_path, name, content)] == ["Grüße €", "b"]


def test_a_line_separator_inside_a_string_does_not_end_the_line(tmp_path):
    [task] = load(tmp_path, "t.jsonl", '{"input": "a\u2028b"}')
    assert task.input == "a\u2028b"


@pytest.mark.parametrize(
    "form", ["[%s,\n%s]", "```jsonl\n%s\n%s\n```", "# tasks\n%s\n// more\n%s,"]
)
def test_json_records_are_found_in_their_usual_wrappings(tmp_path, form):
    tasks = load(tmp_path, "t.jsonl", form % ('{"input": "a"}', '{\n  "input": "b"\n}'))
    assert [task.input for task in tasks] == ["a", "b"]


@pytest.mark.parametrize(
    ("keys", "digest"),
    [
        ('"choices": [1, 2.50], "expected": "B"', "b76b736f79c1a29a"),
        ('"choices": null, "mocks": null, "attachments": [], "user": "ann"', "c69398045084f6c5"),
        ('"attachments": "a.txt", "note": 1', "fd1a9df41f246b6f"),
        ('"attachments": [{"path": "a.txt"}], "expected_json": {"a": 1}', "347f2572710e1a27"),
        ('"mocks": [{"name": "ping", "arguments": {}, "result": "x"}]', "054823a874032fa5"),
        ('"mocks": [], "metadata": {"imported": {"user": "ann"}}', "b4c9ff767c515315"),
        ('"mocks": [{"name": "ping", "error": 404}]', "2abfb200a5350811"),
    ],
)
@pytest.mark.filterwarnings("ignore::evals.util.errors.EvalsWarning")
def test_a_task_has_the_digest_that_a_released_baseline_holds(tmp_path, keys, digest):
    (tmp_path / "a.txt").write_text("hi\n")
    [task] = load(tmp_path, "t.jsonl", f'{{"input": "q", {keys}}}')
    assert task.digest == Task(**task.as_json()).digest == digest


def test_none_in_a_cell_names_no_tool(tmp_path):
    [task] = load(tmp_path, "t.csv", "input,forbidden_tools,expected_calls,tags\nq,None,None,None")
    assert (task.forbidden_tools, task.expected_calls, task.tags) == ([], None, ["None"])


def test_names_in_a_cell_may_stand_on_lines_of_their_own(tmp_path):
    [task] = load(tmp_path, "t.csv", 'input,forbidden_tools,offered_tools\nq,"pay\r\nsend",nan')
    assert (task.forbidden_tools, task.offered_tools) == (["pay", "send"], None)
