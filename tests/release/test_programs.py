"""The first promise: a program that was written against the release keeps working."""

import json
import re
import shutil
import signal

import pytest
import yaml

import evals
from evals.config.suite import SuiteSettings
from tests.release import interface, manual
from tests.support.project import ROOT, wait_until
from tests.support.provider import Failure, call, say
from tests.support.starter import desk_agent, point_at_provider


@pytest.mark.parametrize("facts", ["python_names", "flags", "packaging", "routes"])
def test_nothing_has_left_the_interface(release, facts):
    released = release.call(getattr(interface, facts))
    assert released
    assert released - getattr(interface, facts)() == set()


def test_the_documented_members_of_public_classes_exist(source, release):
    pages = "".join((source / f"docs/{page}.md").read_text() for page in ("python", "loop"))
    documented = set(re.findall(r"`(?:context\.)?(\w+)[`(]", pages))
    released = release.call(interface.members, documented)
    assert {"Trace.output", "Context.ask", "Results.trace takes repeat="} <= released
    assert released - interface.members(documented) == set()


def keys_in(schema, root, path=""):
    """Each key that a file may hold, and each value of those that have a list of choices."""
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    found = {f"{path}: {value}" for value in schema.get("enum", ())}
    for key, inner in schema.get("properties", {}).items():
        found |= {f"{path}.{key}", *keys_in(inner, root, f"{path}.{key}")}
    for inner in (
        *schema.get("anyOf", ()),
        schema.get("items"),
        schema.get("additionalProperties"),
    ):
        found |= keys_in(inner, root, path) if isinstance(inner, dict) else set()
    return found


def test_every_key_of_a_file_is_still_known(source):
    def keys(folder):
        schemas = {path.stem: json.loads(path.read_text()) for path in folder.glob("schemas/*")}
        found = {key for name, schema in schemas.items() for key in keys_in(schema, schema, name)}
        for section in (folder / "keys.md").read_text().split("\n## "):
            found |= {f"{section.split()[0]}.{key}" for key in re.findall(r"\n\| `(\w+)`", section)}
        return found

    released = keys(source / "docs")
    assert {"agent.sandbox.timeout", "agent.protocol: text", "Task.expected_calls"} <= released
    assert released - keys(ROOT / "docs") == set()  # test_docs.py keeps these files current


def test_the_documented_columns_and_queries_work(source, here, provider):
    provider.sequence(call("nope"), say("5"), say("6"))
    evals.run(repeats=2, concurrency=1)
    documented = manual.columns(source)
    assert "state_change" in documented["tool_calls"]
    for table, columns in documented.items():
        here.rows(f"SELECT {', '.join(columns)} FROM {table}")
    assert [bool(here.rows(query)) for query in manual.blocks(source, "sql")] == [True, True]


def test_the_documented_files_are_valid(source):
    for data in map(yaml.safe_load, manual.blocks(source, "yaml")):
        is_suite = data.keys() & SuiteSettings.model_fields.keys()
        assert SuiteSettings(**data) if is_suite else evals.Agent(**{"model": "m", **data})
    for line in manual.blocks(source, "json"):
        assert evals.Task.model_validate_json(line).metadata == {}


def test_the_documented_programs_run(source, here, provider):
    [program] = manual.blocks(source, "python", "docs/python.md")
    pages = ["README.md", "docs/tools.md", "docs/scorers.md", "docs/loop.md"]
    assert len(manual.blocks(source, "python")) == len(pages) + 1
    here.write("tools.py", "\n".join(manual.blocks(source, "python", *pages)))
    [agent], [task] = (manual.blocks(source, kind, "README.md") for kind in ("yaml", "json"))
    here.write("agent.yaml", f"{agent}base_url: {provider.url}")
    here.tasks(json.loads(task) | {"state": {"shipped": False}})

    def passes(*replies, **options):
        provider.script(*replies)
        return evals.run(**options).runs.passed.tolist() == [1]

    looking = call("order_status", {"order_id": 5512})
    assert passes(looking, say("It has shipped."))
    assert passes(say("5512"), settings={"entry": "tools.py:agent"})
    assert passes(say("Please wait."), scorers="tools.py:polite")
    shipping = call("ship", {"boxes": 2, "speed": "slow"})
    assert not passes(shipping, shipping, say("Sent."), settings={"tools": ["tools.py"]})
    assert here.column("tool_calls", "error")[-2:] == [None, "The order has already shipped."]

    (here.path / "evals.yaml").unlink()
    provider.script(call("add", {"a": 2, "b": 3}), say("5"))
    exec(program.replace('4o-mini"', f'4o-mini", base_url="{provider.url}"'), names := {})
    assert names["results"].runs.passed.tolist() == [3]


@pytest.mark.parametrize("name", ["inbox", "research", "architectures"])
def test_the_released_examples_run(source, here, provider, name):
    for folder in ("agents", "datasets"):
        shutil.copytree(source / folder, folder)
    provider.script(say("valve"))
    results = evals.run(f"agents/{name}/evals.yaml", settings=here.endpoint, limit=1)
    assert set(results.trials.stop_reason) == {"answered"}


def test_the_documented_commands_run(source, project, provider):
    shutil.rmtree(project.path)
    shutil.copytree(source / "agents/desk", project.path / "agents/desk")
    point_at_provider(project)
    provider.respond = desk_agent
    function = {"name": "ping", "description": "Ping.", "parameters": {"type": "dict"}}
    function["parameters"] |= {"properties": {}, "required": []}
    for file, keys in {
        "BFCL_v4_multiple": {
            "question": [[{"role": "user", "content": "?"}]],
            "function": [function],
        },
        "possible_answer/BFCL_v4_multiple": {"ground_truth": [{"ping": {}}]},
        "BFCL_v4_multiple_result": {"result": [{"ping": "{}"}]},
    }.items():
        project.tasks({"id": "multiple_0", **keys}, file=f"{file}.json")

    pages = ["README.md", *(f"docs/{page.name}" for page in sorted(source.glob("docs/*.md")))]
    commands = {tuple(words): None for page in pages for words in manual.commands(source, page)}
    assert len(commands) > 10
    for command in map(list, commands):
        if "-m" in command:
            command += ["--set", f"base_url={provider.url}", "--name", "hosted", "--limit", 1]
            command += ["--set", "examples=null"]  # the scripted Anthropic wants thoughts in them
        if "ray" in command:  # the address is a placeholder
            command.append("--dry-run")
        project.evals(*command)


def tour(project, provider):
    """Each command that prints JSON, and each way to end, with what came of it."""
    seen = {}

    def note(line, done):
        seen[line] = done.code, done.json if done.out else None

    def evals(line):
        note(line, project.start(*line.split(), "--json").wait())

    (project.path / "evals.yaml").unlink()
    project.evals("init")
    point_at_provider(project)
    provider.respond = desk_agent
    for line in (
        *("run --dry-run", "run --repeats 2", "runs", "compare", "report -o report.md"),
        *("trace desk/rules returns", "trace desk/rules returns --request 2"),
        *("diagnose desk/rules", "diff desk/brief desk/rules returns", "score desk/rules"),
        *("fork desk/rules returns --step 2", "trace nothing returns"),
    ):
        evals(line)
    project.evals("export", "desk/rules", "-o", "out.jsonl")
    evals("import out.jsonl")
    evals("baseline -a agents/desk/agent.yaml --set params.temperature=0 --repeats 1")
    for prompt in ("brief", "rules"):
        evals(f"gate --prompt agents/desk/{prompt}.md --set params.temperature=0")
    provider.respond = lambda seen: Failure(400)
    evals("run --limit 1")
    provider.script(say("Late.", until=lambda: False))
    before, command = len(provider.requests), project.start("resume")
    wait_until(lambda: len(provider.requests) > before)
    command.signal(signal.SIGINT)
    seen["resume, with Ctrl-C"] = command.wait().code, None
    provider.respond = desk_agent
    for line in ("resume", "prune --keep 0 --dry-run", "delete last"):
        evals(line)
    return seen


def shape(value, path):
    """The keys of a JSON document at every depth, with the types of their values."""
    if isinstance(value, dict):
        inner = (shape(item, f"{path}.{key}") | {f"{path}.{key}"} for key, item in value.items())
    elif isinstance(value, list):
        inner = (shape(item, f"{path}[]") for item in value)
    else:
        kind = "float" if type(value) is int else type(value).__name__
        return set() if value is None else {f"{path} is a {kind}"}
    return set().union(*inner)


def test_commands_keep_their_json_keys_and_exit_codes(source, release, project, provider, tmp_path):
    (tmp_path / "old").mkdir()
    then, now = tour(release.project(tmp_path / "old", provider), provider), tour(project, provider)

    printing = {fact.split()[1] for fact in release.call(interface.flags) if " --json" in fact}
    assert {line.split()[0] for line, (_, printed) in then.items() if printed} == printing
    documented = {int(row[0]) for row in manual.rows(source, "docs/running.md", r"(\d+)")}
    assert {code for code, _ in then.values()} == documented

    assert {line: now[line][0] for line in now} == {line: then[line][0] for line in then}
    lost = [shape(then[line][1], line) - shape(now[line][1], line) for line in then]
    assert set().union(*lost) == set()
