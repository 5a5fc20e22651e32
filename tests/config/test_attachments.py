"""Attachments, choices and structured output, from a file to the request."""

import base64

import pytest

import evals
from tests.support.provider import call, say

PNG, PDF = b"\x89PNG\r\n\x1a\n" + b"pixels" * 20, b"%PDF-1.7 " + b"pages" * 20
SCHEMA = {"type": "object", "properties": {"total": {"type": "number"}}}


@pytest.fixture
def files(here):
    for name, content in {"a.png": PNG, "b.pdf": PDF, "c.txt": "Größe".encode("utf-16")}.items():
        here.write(f"data/{name}", content)
    task = {"input": "Total?", "attachments": ["a.png", "b.pdf", "c.txt"], "expected": "5"}
    here.tasks(task, {**task, "input": "And now?"}, file="data/tasks.jsonl")
    here.suite(datasets=["data/tasks.jsonl"], repeats=2)
    here.agent(vision=True)
    return here


def test_files_go_with_the_input_and_are_stored_once(files, provider):
    provider.script(say("5"))
    assert evals.run().runs.passed[0] == 4
    [_, asked] = provider.requests[0].messages
    text, image, document = asked["content"]
    assert text["text"].startswith('<file name="c.txt">\nGröße\n</file>\n\n')
    assert image["image_url"]["url"] == f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    assert document["file"]["file_data"].startswith("data:application/pdf;base64,")
    stored = str(
        [files.rows(f"SELECT * FROM {name}") for name in ("_messages", "_shared", "tasks")]
    )
    assert stored.count(base64.b64encode(PDF).decode()) == 1


def test_anthropic_gets_an_image_and_a_document(files, provider):
    files.agent(model="anthropic/claude-sonnet-5-5", base_url=provider.url)
    evals.run(limit=1, repeats=1)
    [asked] = provider.requests[0].messages
    assert [part["type"] for part in asked["content"]] == ["text", "image", "document"]


def test_an_own_agent_gets_them_as_chat_messages(files):
    kinds = evals.run(settings={"entry": lambda said: str(len(said[0]["content"]))})
    assert set(kinds.trials.output) == {"3"}


def test_another_content_is_another_task(files, provider):
    provider.script(say("5"))
    evals.baseline(repeats=1)
    files.write("data/a.png", PNG + b"more")
    assert files.evals("gate", "--json", code=3).run["changes"]["edited"] == ["1", "2"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("gone.png", None, "gone.png"),
        ("large.pdf", PDF + bytes(20 * 2**20), "over 20 MB"),
        ("wrong.png", PDF, "is no image"),
        ("sheet.xlsx", b"PK\x03\x04\x14\0\0\0\x08\0\xff\x81" * 9, "is not text"),
    ],
    ids=["missing", "large", "misnamed", "binary"],
)
def test_a_file_that_cannot_be_sent_is_refused_with_its_line(here, provider, name, content, words):
    if content:
        here.write(name, content)
    here.tasks({"input": "Hi"}, {"input": "Total?", "attachments": name})
    with pytest.raises(evals.InputError, match=f"line 2.*{words}"):
        evals.run()
    assert not provider.requests


@pytest.mark.parametrize("keys", [{"vision": False}, {"model": "openai/gpt-3.5-turbo"}])
def test_a_model_that_takes_no_images_is_refused(files, provider, keys):
    files.agent(**keys)
    with pytest.raises(evals.InputError, match=r"takes no images, such as a\.png"):
        evals.run()
    assert not provider.requests


def test_a_value_of_another_shape_stays_metadata():
    given = {"choices": "many", "attachments": [{"url": "x"}]}
    task = evals.Task(input="Hi", **given)
    assert (task.choices, task.attachments, task.metadata) == ([], [], given)
    task = evals.Task(input="Hi", choices=["x", "y"], attachments=["a.png"])
    assert task.metadata == {"attachments": ["a.png"]}
    assert evals.Task(**task.as_json()) == task


@pytest.mark.parametrize(("given", "strict"), [(SCHEMA, False), ("answers.py:Bill", True)])
def test_an_output_schema_is_sent_as_structured_output(here, provider, given, strict):
    model = "class Bill(BaseModel, extra='forbid'):\n    total: float"
    here.write("answers.py", f"from pydantic import BaseModel\n{model}")
    here.agent(output_schema=given)
    here.tasks({"input": "Total?", "expected_json": {"total": 5}})
    provider.script(call("ping"), say('{"total": 5}'))
    assert evals.run().runs.passed[0] == 1
    sent = provider.requests[1].body["response_format"]["json_schema"]
    assert (list(sent["schema"]["properties"]), sent["strict"]) == (["total"], strict)


def test_with_tools_in_the_prompt_the_schema_stands_there_too(here, provider):
    here.agent(output_schema=SCHEMA, protocol="text")
    evals.run()
    assert '"total"' in provider.requests[0].system
    assert "response_format" not in provider.requests[0].body


@pytest.mark.parametrize("given", [{"type": "thing"}, "tools.py:add", "tools.py:Nothing"])
def test_what_is_no_schema_is_refused(here, given):
    here.agent(output_schema=given)
    with pytest.raises(evals.InputError, match=r"agent\.yaml, line"):
        evals.run()
