"""Refused before any model call, with exit 2, the file, the line and the mend."""

import pytest

HEAD = "model: openai/x\nbase_url: http://127.0.0.1:9/v1\n"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)

CASES = [
    ("agent.yaml", HEAD + "max_step: 3", 'line 3: unknown key "max_step". Did you mean "max_steps"?'),
    ("agent.yaml", HEAD + "price:\n  inptu: 1", 'line 4: unknown key "inptu". Did you mean "input"?'),
    ("agent.yaml", HEAD + "max_steps: many", 'line 3: "max_steps": should be a'),
    ("agent.yaml", HEAD + "max_steps: 0", "line 3: \"max_steps\": should be greater"),
    ("agent.yaml", HEAD + "protocol: xml", "line 3: \"protocol\": should be 'native', 'text'"),
    ("agent.yaml", HEAD + "model: y", 'line 3: the key "model" stands twice'),
    ("agent.yaml", HEAD + "prompt: a: b", "line 3: not valid YAML"),
    ("agent.yaml", HEAD + "params:\n\tseed: 1", "line 4: YAML is indented with spaces"),
    ("agent.yaml", HEAD + "params: {timeout: 9}", 'line 3: "timeout" cannot be set'),
    ("agent.yaml", HEAD + "prompt_file: nope.md", "line 3: there is no file nope.md"),
    ("agent.yaml", HEAD + "prompt: a\nprompt_file: b", 'line 4: give "prompt" or "prompt_file"'),
    ("agent.yaml", HEAD + "tools:\n- tools.py\n- tool.py", 'line 5: there is no file tool.py. Did you mean "tools.py"?'),
    ("agent.yaml", HEAD + "tools: [tools.py:ad]", 'line 3: tools.py has no function "ad". Did you mean "add"?'),
    ("agent.yaml", HEAD + "tools: [tools.py, tools.py:add]", 'line 3: two tools are named "add"'),
    ("agent.yaml", HEAD + "tools: [tools.py]\ntool_descriptions: {pin: x}", 'line 4: there is no tool "pin"'),
    ("agent.yaml", HEAD + "api_key_env: NOT_SET", "line 3: the API key is missing. Set NOT_SET"),
    ("agent.yaml", "model: anthropic/claude-sonnet-4-5", "line 1: anthropic/claude-sonnet-4-5 needs an API key. Set ANTHROPIC_API_KEY"),
    ("agent.yaml", "model: gemini/gemini-2.5-flash", "line 1: gemini/gemini-2.5-flash needs an API key"),
    ("agent.yaml", "model: nonesuch", 'line 1: no provider is known for the model "nonesuch"'),
    ("agent.yaml", "model: openai/x\nbase_url: localhost:80", 'line 2: "base_url" must be a URL'),
    ("agent.yaml", "prompt: x", 'line 1: the key "model" is missing'),
    ("agent.yaml", BOMB, "line 6: aliases expand to over"),
    ("agent.yaml", "a: " + "[" * 99 + "]" * 99, "line 1: nested more than"),
    ("evals.yaml", "agent: [agent.yaml]", 'line 1: unknown key "agent". Did you mean "agents"?'),
    ("evals.yaml", "agents: agent.yaml\ndatasets: [task.jsonl]", "line 2: there is no file task.jsonl"),
    ("evals.yaml", "agents: agent.yaml\ndatasets: tasks.jsonl\nscorers: [exakt]", 'line 3: unknown scorer "exakt". Did you mean "exact"?'),
    ("evals.yaml", "agents: agent.yaml\ndatasets: tasks.jsonl\nscorers:\n- regex: (", 'line 4: "value" is not a valid regular expression'),
    ("evals.yaml", "agents: agent.yaml\ndatasets: tasks.jsonl\nmatrix:\n  max_step: [1]", 'line 4: unknown key "max_step"'),
    ("tasks.jsonl", '{"id": 1, "input": "a"}\n\n{"id": "1", "input": "b"}', 'line 3: the id "1" is taken (tasks.jsonl, line 1)'),
    ("tasks.jsonl", '{"input": "a"}\n{"input": ', "line 2: not valid JSON"),
    ("tasks.jsonl", '{"id": "a"}', 'line 1: the key "input" is missing'),
    ("tasks.jsonl", '{"input": "a", "expcted": "b"}', 'line 1: unknown key "expcted". Did you mean "expected"?'),
    ("tasks.jsonl", '{"input": "a", "expected_mood": "b"}', 'line 1: unknown key "expected_mood"'),
    ("tasks.jsonl", '{"input": [{"content": "a"}]}', 'line 1: "input": a message needs a "role"'),
]  # fmt: skip


@pytest.mark.parametrize(("file", "content", "message"), CASES, ids=[case[2] for case in CASES])
def test_a_bad_file_is_named_with_its_line_and_the_mend(project, file, content, message):
    project.write(file, content)
    assert f"{file}, {message}" in project.refused("run")
    assert not project.db.exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nimport nonesuch", "tools.py, line 2: No module named 'nonesuch'. Install it"),
        ("\n\ndef f(:", "tools.py, line 3: SyntaxError"),
        ("raise SystemExit(0)", "tools.py, line 1: SystemExit"),
        ("def f(): ...", "tools.py has no @tool function"),
    ],
)
def test_a_tool_file_that_fails_to_import_is_named(project, source, message):
    project.write("tools.py", source)
    error = project.refused("run")
    assert error.startswith("error: agent.yaml, line ")
    assert message in error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.yaml"], "there is no file missing.yaml"),
        (["--set", "max_step=3"], '--set max_step: unknown key "max_step"'),
        (["--set", "max_steps"], "--set takes KEY=VALUE"),
        (["--set", "prompt.x=1"], "--set prompt.x: cannot set"),
        (["--tag", "x"], 'no task has the tag "x"'),
        (["--prompt", "nope.md"], "--prompt: there is no file nope.md"),
        (["-m", "openai-x/y"], "-m openai-x/y: no provider is known"),
        (["--repeats", "0"], "--repeats"),
        (["-d", "tools.py"], 'tools.py has no function "tasks"'),
    ],
)
def test_a_bad_flag_is_named(project, arguments, message):
    assert message in project.refused("run", *arguments)


def test_an_empty_dataset_is_refused(project):
    project.write("tasks.jsonl", "\n")
    assert "tasks.jsonl holds no tasks" in project.refused("run")


def test_a_datasets_problems_are_gathered(project):
    project.tasks({"id": "a"}, {"input": "fine"}, {"input": ""})
    error = project.refused("run")
    assert "line 1" in error
    assert "line 3" in error


def test_a_key_pasted_in_place_of_its_variable_is_not_echoed(project):
    project.agent(api_key_env="sk-abc-123")
    error = project.refused("run")
    assert "not the key itself" in error
    assert "sk-abc-123" not in error


def test_debug_shows_the_traceback(project):
    project.write("tools.py", "1 / 0")
    assert "Traceback" in project.evals("run", "--debug", code=2).err
