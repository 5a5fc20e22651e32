import builtins
import importlib

import pytest

import evals
from tests.support.provider import call, say


def results(provider, *agents):
    provider.script(call("word"), say("5"))
    return evals.run(agents=agents).tool_calls.result.tolist()


@pytest.mark.parametrize(
    "body",
    [
        "import helpers\n@tool\ndef word(): return helpers.WORD",
        "@tool\ndef word():\n    from helpers import WORD\n    return WORD",
        "import lib.inner\n@tool\ndef word(): return lib.inner.WORD",
        "import importlib\n@tool\ndef word(): return importlib.import_module('helpers').WORD",
    ],
)
def test_each_folder_uses_its_own_modules(project, provider, body):
    for version in ("v1", "v2"):
        project.agent(f"{version}/agent.yaml", name=version)
        project.write(f"{version}/tools.py", f"from evals import tool\n{body}")
        project.write(f"{version}/helpers.py", f"WORD = '{version}'")
        project.write(f"{version}/lib/inner.py", "from helpers import WORD")
    provider.script(call("word"), say("5"))
    project.evals("run", "-a", "v1/agent.yaml", "-a", "v2/agent.yaml")
    found = project.rows("SELECT runs.name, result FROM tool_calls JOIN runs ON id = run_id")
    assert {row["name"]: row["result"] for row in found} == {"v1": "v1", "v2": "v2"}


def test_a_folder_without_the_module_gets_the_projects_and_shares_it(here, provider):
    here.write("helpers.py", "WORD = []")
    here.write("own/helpers.py", "WORD = ['own']")
    for folder in ("own", "a", "b"):
        here.agent(f"{folder}/agent.yaml", name=folder)
        body = f"from helpers import WORD\nWORD.append('{folder}')\n@tool\ndef word(): return WORD"
        here.write(f"{folder}/tools.py", f"from evals import tool\n{body}")
    found = results(provider, "own/agent.yaml", "a/agent.yaml", "b/agent.yaml")
    assert found == ['["own", "own"]', '["a", "b"]', '["a", "b"]']


def test_an_edited_helper_is_seen_in_the_same_process(here, provider):
    here.tools("from helpers import WORD\n@tool\ndef word(): return WORD")
    for word in ("first", "the second"):
        here.write("helpers.py", f"WORD = '{word}'")
        assert results(provider) == [word]


def test_a_projects_own_evals_package_may_use_the_names_of_our_folders(project, provider):
    project.write("evals/__init__.py", "")
    project.write("evals/config.py", "WORD = 'theirs'")
    project.write("evals/util.py", "from evals.config import WORD")
    project.tools("from evals import util\n@tool\ndef word(): return util.WORD")
    provider.script(call("word"), say("5"))
    project.run()
    assert project.row("tool_calls")["result"] == "theirs"


def test_keeping_folders_apart_changes_no_other_codes_imports(here, provider, monkeypatch):
    usual = builtins.__import__, importlib.import_module
    body = """
        from importlib import import_module, util
        from evals import tool
        @tool
        def word():
            return import_module("helpers").word() + added_later
    """
    for version in ("v1", "v2"):
        here.agent(f"{version}/agent.yaml", name=version)
        here.write(f"{version}/tools.py", body)
        here.write(f"{version}/helpers.py", "def word():\n    import words\n    return words.WORD")
        here.write(f"{version}/words.py", f"WORD = '{version}'")

    def respond(seen):
        monkeypatch.setattr(builtins, "added_later", "!", raising=False)
        return say("5") if seen.turn else call("word")

    provider.respond = respond
    results = evals.run(agents=["v1/agent.yaml", "v2/agent.yaml"])
    assert sorted(results.tool_calls.result) == ["v1!", "v2!"]
    assert (builtins.__import__, importlib.import_module) == usual
