"""The first promise: a program that was written against a release keeps working."""

import json
import re
import shutil
import signal
from pathlib import Path

import pytest
import yaml

import evals
from evals.config.datasets import load_dataset
from evals.config.suite import SuiteSettings
from tests.release import in_process, interface, manual
from tests.release.conftest import RELEASES
from tests.support.project import ROOT, wait_until
from tests.support.provider import Failure, call, say
from tests.support.starter import desk_agent, point_at_provider


@pytest.mark.parametrize("facts", ["python_names", "flags", "routes"])
def test_nothing_has_left_the_interface(release, facts):
    released = release.call(getattr(interface, facts))
    assert released
    assert released - getattr(interface, facts)() == set()


def test_the_extras_and_entry_points_remain(source):
    assert "scripts: evals" in interface.packaging(source)
    assert interface.packaging(source) - interface.packaging(ROOT) == set()


def test_the_documented_members_of_public_classes_exist(source, release):
    paths = [source / f"docs/{page}.md" for page in ("python", "loop", "own-agents")]
    pages = "".join(path.read_text() for path in paths if path.exists())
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


def test_the_documented_files_are_valid(source, here):
    for data in map(yaml.safe_load, manual.blocks(source, "yaml")):
        is_suite = data.keys() & SuiteSettings.model_fields.keys()
        assert SuiteSettings(**data) if is_suite else evals.Agent(**{"model": "m", **data})
    here.write("invoices/17.pdf", b"%PDF-1.4")
    for line in manual.blocks(source, "json"):
        [task] = load_dataset(here.write("one.jsonl", line))
        assert task.metadata.keys() <= {"choices", "attachments", "mocks"}  # all others are misread


def test_the_documented_programs_run(version, source, here, provider):
    [program] = manual.blocks(source, "python", "docs/python.md")
    functions = [code for code in manual.blocks(source, "python") if code != program]
    here.write("tools.py", "\n".join(functions))
    [agent, *_], [task] = (manual.blocks(source, kind, "README.md") for kind in ("yaml", "json"))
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
    if version >= 2:
        assert passes(say("shipped"), scorers="tools.py:overlap")
        assert here.column("metrics", "value") == [1]
        here.tasks({"input": "Wait.", "expected_state": {"files": []}})
        assert passes(say("Yes."), settings={"environment": "tools.py:shop"})

    (here.path / "evals.yaml").unlink()
    provider.script(call("add", {"a": 2, "b": 3}), say("5"))
    program, changes = re.subn(r'model="[^"]+"', rf'\g<0>, base_url="{provider.url}"', program)
    assert changes == 1
    exec(program, names := {})
    assert names["results"].runs.passed.tolist() == [3]


@pytest.mark.parametrize("suite", ["", "agents/inbox", "agents/research", "agents/architectures"])
def test_the_released_examples_run(source, here, provider, suite):
    for folder in ("agents", "datasets"):
        shutil.copytree(source / folder, folder)
    shutil.copy(source / "evals.yaml", ".")
    provider.script(say("valve"))
    results = evals.run(Path(suite, "evals.yaml"), settings=here.endpoint, limit=1)
    assert set(results.trials.stop_reason) == {"answered"}


def shorten_starter(project, provider):
    """Put it on the scripted provider, with one task that passes and one that can fail."""
    point_at_provider(project)
    provider.respond = desk_agent
    lines = (project.path / "datasets/desk.jsonl").read_text().splitlines()
    tasks = [task for task in map(json.loads, lines) if task["id"] in ("where", "returns")]
    project.tasks(*tasks, file="datasets/desk.jsonl")


def write_what_the_manual_names(project):
    function = {"name": "ping", "description": "Ping.", "parameters": {"type": "dict"}}
    function["parameters"] |= {"properties": {}, "required": []}
    result = {"result": [{"ping": "{}"}]}
    for file, keys in {
        "BFCL_v4_multiple": {
            "question": [[{"role": "user", "content": "?"}]],
            "function": [function],
        },
        "possible_answer/BFCL_v4_multiple": {"ground_truth": [{"ping": {}}]},
        "BFCL_v4_multiple_result": result,
        "result/gpt-oss-20b/BFCL_v4_multiple_result": result,
        "result/gpt-oss-120b/BFCL_v4_multiple_result": result,
    }.items():
        project.tasks({"id": "multiple_0", **keys}, file=f"{file}.json")
    look_up = {"name": "order_status", "arguments": '{"order_id": 1001}'}
    said = [
        {"role": "user", "content": "Where is order 1001?"},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": look_up}]},
        {"role": "tool", "tool_call_id": "1", "content": "packed"},
        {"role": "assistant", "content": "packed"},
    ]
    project.tasks(said, file="traces.jsonl")
    project.write("my_agent.py", "print('Hi.')")


def upgraded(command):
    """The command after the changelog's upgrade steps."""
    return [*command, "--allow-writes"] if command[0] == "bisect" else list(command)


def on_the_provider(command, provider):
    """The command with the scripted provider for its model, and with little work to do."""
    command = upgraded(command)
    if command[:2] == ["run", "mail"] or "-m" in command:
        command = [re.sub("^local/.*", "openai/strong", word) for word in command]
        command += ["--set", f"base_url={provider.url}"]
        command += ["--set", "examples=null"]  # the scripted Anthropic wants thoughts in them
        command += ["--name", "hosted", "--limit", 1] if command[0] == "run" else []
    if command[:2] == ["run", "mail"]:
        command += ["-m", "openai/test-model"]
    if command[0] == "capture":
        command[1:1] = ["--base-url", provider.url]
    if "ray" in command:  # the address is a placeholder
        command.append("--dry-run")
    return command


def test_the_documented_commands_run(source_of, here, provider):
    """A command that several pages or releases show runs once."""
    (here.path / "evals.yaml").unlink()
    shutil.copytree(source_of(max(RELEASES)) / "agents/desk", "agents/desk")
    in_process.succeeds("init")
    shorten_starter(here, provider)
    write_what_the_manual_names(here)
    commands = {}
    for source in map(source_of, reversed(RELEASES)):
        for page in [source / "README.md", *sorted(source.glob("docs/*.md"))]:
            commands |= dict.fromkeys(map(tuple, manual.commands(source, page)))
    assert len(commands) > 30
    for command in commands:
        if command[0] == "view":
            server = here.start(*command, "--port", 0)
            wait_until(lambda server=server: "http://127.0.0.1" in server.output)
            continue
        if command[:3] == ("trace", "last", "t1"):  # the manual's trial has a third step
            provider.sequence(call("ping"), call("ping"), say("No."))
            here.tasks({"id": "t1", "input": "Refund it."}, file="t1.jsonl")
            in_process.succeeds("run", "-a", "agents/desk/agent.yaml", "-d", "t1.jsonl")
            provider.respond = desk_agent
        if command[:4] == ("export", "last", "--label", "fail"):
            in_process.succeeds("label", "last", "line-1", "fail")
        if "--failed-in" in command:  # the newest run of that name must be on the starter's tasks
            in_process.succeeds("run")
        needs_litellm = any(word.startswith("anthropic/") for word in command)
        run = here.evals if needs_litellm else in_process.succeeds  # forks have it imported
        run(*on_the_provider(command, provider))


def tour(project, provider, run):
    """Each command that prints JSON, and each way to end, with what came of it."""
    seen = {}

    def note(line, done):
        seen[line] = done.code, done.json if done.out else None

    def evals(line):
        note(line, run(*line.split(), "--json"))

    (project.path / "evals.yaml").unlink()
    assert run("init").code == 0
    shorten_starter(project, provider)
    for line in (
        *("run --dry-run", "run --repeats 2", "runs", "compare", "report -o report.md"),
        *("trace desk/rules returns", "trace desk/rules returns --request 2"),
        *("diagnose desk/rules", "diff desk/brief desk/rules returns", "score desk/rules"),
        *("fork desk/rules returns --step 2", "trace nothing returns"),
    ):
        evals(line)
    assert run("export", "desk/rules", "-o", "out.jsonl").code == 0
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
    for line in ("label desk/rules returns fail", "trend desk/rules", "bisect desk/rules returns"):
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


def test_commands_keep_their_json_keys_and_exit_codes(
    source_of, release_of, here, provider, tmp_path
):
    """The last release passed this test against the one before, so it stands for them all."""
    source, release = source_of(max(RELEASES)), release_of(max(RELEASES))
    (tmp_path / "old").mkdir()
    old = release.project(tmp_path / "old", provider)
    then = tour(old, provider, lambda *words: old.start(*words).wait())
    now = tour(here, provider, lambda *words: in_process.command(*upgraded(words)))

    printing = {fact.split()[1] for fact in release.call(interface.flags) if " --json" in fact}
    assert {line.split()[0] for line, (_, printed) in then.items() if printed} == printing
    documented = {int(row[0]) for row in manual.rows(source, "docs/running.md", r"(\d+)")}
    assert {code for code, _ in then.values()} == documented

    assert {line: now[line][0] for line in now} == {line: then[line][0] for line in then}
    lost = [shape(then[line][1], line) - shape(now[line][1], line) for line in then]
    assert set().union(*lost) == set()
