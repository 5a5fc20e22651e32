"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import inspect
import json
import re
import runpy

import jsonschema
import pytest
import yaml

import evals
from evals import Agent, Task
from evals.config.suite import SuiteSettings
from tests.support.project import ROOT
from tests.support.provider import call, say
from tests.support.reference import generated

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def examples(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.S | re.M)
    found = [
        pytest.param(code, id=page.stem)
        for page in PAGES
        for code in pattern.findall(page.read_text())
    ]
    assert found, f"the manual has no example in {language}"
    return found


def test_the_generated_files_are_current():
    assert [
        name for name, content in generated().items() if (ROOT / name).read_text() != content
    ] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"\W+", "-", h.lower()).strip("-") for h in headings], (
                    page.name,
                    anchor,
                )


def is_suite(data):
    return bool(data.keys() & SuiteSettings.model_fields.keys())


@pytest.mark.parametrize("code", examples("yaml"))
def test_yaml_examples_are_valid(code):
    data = yaml.safe_load(code)
    assert SuiteSettings(**data) if is_suite(data) else Agent(**{"model": "m", **data})


def editor_schema(name):
    schema = json.loads((ROOT / f"docs/schemas/{name}.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_the_editor_schemas_take_every_example_and_refuse_a_typing_mistake():
    agent, suite = editor_schema("agent"), editor_schema("suite")
    files = [path.read_text() for path in (ROOT / "evals.yaml", *ROOT.glob("agents/*/*.yaml"))]
    for data in map(yaml.safe_load, files + [example.values[0] for example in examples("yaml")]):
        schema = suite if is_suite(data) else agent
        schema.validate(data)
    with pytest.raises(jsonschema.ValidationError):
        agent.validate({"max_step": 1})


@pytest.mark.parametrize("code", examples("json"))
def test_json_examples_are_tasks(code):
    assert Task.model_validate_json(code).metadata.keys() <= {"choices", "attachments", "mocks"}


def run_one(project, task, scorers=(), **keys):
    """Run an agent with these keys on one task, and return the results."""
    project.agent(**{"tools": None, **keys})
    project.tasks({"id": "t1", "input": "Where is order 5512?", **task})
    return evals.run(scorers=scorers, progress=False)


def statuses(results):
    return results.trials.status.tolist()


def use_order_status(project):
    project.provider.script(call("order_status", {"order_id": 5512}), say("Done."))
    results = run_one(project, {}, tools=["example.py:order_status"])
    assert results.tool_calls.result.tolist() == ["shipped"]


def use_ship(project):
    order = call("ship", {"boxes": 2, "speed": "fast"})
    project.provider.script(order, order, say("Done."))
    task = {"state": {"shipped": False}, "expected_state": {"shipped": True}}
    results = run_one(project, task, tools=["example.py"])
    first, second = results.trace("t1").tool_calls
    assert first.result == "2 boxes are on their way."
    assert "already shipped" in second.error
    assert statuses(results) == ["passed"]


def use_polite(project):
    project.provider.sequence(say("Wait, please."), say("Wait."))
    assert statuses(run_one(project, {}, "example.py:polite")) == ["passed"]
    assert statuses(run_one(project, {}, "example.py:polite")) == ["failed"]


def use_overlap(project):
    project.provider.script(say("it has shipped"))
    results = run_one(project, {"expected": "shipped"}, "example.py:overlap")
    assert statuses(results) == ["passed"]
    assert results.metrics[["name", "value"]].values.tolist() == [["f1", 0.5]]


def use_agent(project):
    project.tools("def order_status(order_id: int): return f'{order_id} has shipped'")
    project.provider.script(say("5512"))
    keys = {"prompt": None, "entry": "example.py:agent", "tools": ["tools.py:order_status"]}
    results = run_one(project, {}, **keys)
    assert results.trace("t1").output == "5512 has shipped"


def use_shop(project):
    command = ["sh", "-c", 'touch "$SHOP_FOLDER/receipt"; echo Done.']
    task = {"expected_state": {"files": ["receipt"]}}
    keys = {"model": None, "prompt": None, "command": command, "environment": "example.py:shop"}
    assert statuses(run_one(project, task, **keys)) == ["passed"]


def use_workspace(project):
    project.write("project/note.txt", "a")
    command = ["sh", "-c", 'cd "$WORK" && cp note.txt copy.txt; echo Done.']
    keys = {"model": None, "prompt": None, "environment": "example.py:workspace"}
    results = run_one(project, {"expected_state": {"copy.txt": "a"}}, command=command, **keys)
    assert statuses(results) == ["passed"]


def use_add(project):
    (project.path / "evals.yaml").unlink()
    project.provider.script(call("add", {"a": 2, "b": 3}), say("5"))
    results = runpy.run_path("example.py")["results"]
    assert statuses(results) == ["passed"] * 3
    assert results.tool_calls.result.tolist() == ["5"] * 3


def use_tasks(project):
    project.provider.script(say("4"))
    results = evals.run(datasets="example.py", limit=2, progress=False)
    assert statuses(results) == ["passed", "failed"]


def use_make(project):
    project.provider.script(call("weather", {"city": "Oslo"}), say("Done."))
    results = run_one(project, {}, tools=["example.py:TOOLS"])
    assert results.tool_calls.result.tolist() == ["No weather is known for Oslo."]


USES = {
    "tasks": use_tasks,
    "make": use_make,
    "order_status": use_order_status,
    "ship": use_ship,
    "polite": use_polite,
    "overlap": use_overlap,
    "agent": use_agent,
    "shop": use_shop,
    "workspace": use_workspace,
    "add": use_add,
}


def function_in(code):
    return re.search(r"def (\w+)", code)[1]


def test_each_python_example_has_a_use():
    functions = [function_in(example.values[0]) for example in examples("python")]
    assert sorted(functions) == sorted(USES)


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run(code, here, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    here.write("example.py", code)
    USES[function_in(code)](here)


def test_the_python_page_has_each_public_name():
    page = (ROOT / "docs/python.md").read_text()
    for name in evals.__all__:
        is_command = inspect.isfunction(getattr(evals, name)) and name != "tool"
        assert (f"`{name}(" if is_command else f"`{name}`") in page


@pytest.mark.parametrize("code", examples("sql"))
def test_queries_find_something(code, here, provider):
    provider.sequence(call("nope"), say("5"), say("6"))
    evals.run(repeats=2, concurrency=1, progress=False)
    assert here.rows(code)


def test_the_shell_completes_commands(project):
    asking = {"_EVALS_COMPLETE": "complete_bash", "COMP_WORDS": "evals di", "COMP_CWORD": "1"}
    assert project.evals(env=asking).out.split() == ["diagnose", "diff"]


def test_the_reference_does_not_tie_direct_calls_to_a_base_url():
    reference = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    assert "Call an `openai/` model through litellm. By default it is called directly." in reference
    assert "with one is called directly" not in reference
