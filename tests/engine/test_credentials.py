"""No credential reaches a file that we write, and the agent still gets the real one."""

import json
import sqlite3
from contextlib import closing

import pytest

import evals
from evals.util import jsontext
from tests.support.provider import Failure, call, say
from tests.support.wire import OpenAI

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")

KEY, OTHER = "Zq81xPw0rdAa93kLm", "Hh72kdLq09XzPp1aB"
ID = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"


@pytest.fixture(autouse=True)
def takes_metadata(monkeypatch):
    monkeypatch.setattr(OpenAI, "KEYS", {*OpenAI.KEYS, "metadata"})


def assert_nowhere(project, *values):
    folders = (project.path / name for name in (".evals", "reports"))
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        assert not [value for value in values if value.encode() in path.read_bytes()], path


def test_a_commands_credentials_are_stored_nowhere(here, provider):
    source = """
        function = {"name": "f", "parameters": {"type": "object", "properties": {}}}
        server = {"type": "function", "function": function, "headers": {"X": "in-a-tool"}}
        said = [{"role": "user", "content": json.dumps([os.environ["PGPASSWORD"], sys.argv[2]])}]
        post({"messages": said, "tools": [server], "metadata": {"accessToken": "in-the-body"}})
        print("5")
    """
    here.program(source, "--api-key", OTHER, env={"PGPASSWORD": f'ä"{KEY}', "INNOCENT": ID})
    here.suite(scorers=[{"contains": OTHER}])
    provider.script(say("5"))
    evals.run(record="reports/recordings")
    assert KEY in provider.requests[0].question and "in-the-body" in str(provider.requests[0].body)
    evals.baseline("last")
    here.evals("report", "-o", "reports/report.html")
    assert evals.run(replay="reports/recordings").trials.output.tolist() == ["5"]
    evals.baseline(update=True)
    assert_nowhere(here, KEY, OTHER, ID, "in-a-tool", "in-the-body")


def test_a_captured_requests_token_is_hidden_where_it_is_echoed(project, provider):
    said = [{"role": "user", "content": f"Use {KEY}"}]
    body = {"model": "m", "messages": said, "metadata": {"authorization_token": KEY}}
    project.program(f"post({body!r})")
    provider.script(say("ok"))
    project.evals("capture", "--base-url", f"{provider.url}/v1", "--", "python", "-S", "mine.py")
    assert provider.requests[0].body["metadata"] == body["metadata"]
    assert_nowhere(project, KEY)


def test_a_resumed_and_a_forked_run_get_the_values_of_their_matrix(here, provider):
    here.suite(matrix={"params.metadata.accessToken": [KEY, OTHER]})
    provider.script(Failure(400, "no"))
    evals.run()
    provider.script(say("5"))
    names = [row["id"] for row in here.rows("SELECT id FROM runs ORDER BY name")]
    evals.resume(*names)
    evals.fork(names[1], "t1", step=1)
    sent = [str(request.body) for request in provider.requests[2:]]
    assert (sum(KEY in body for body in sent), sum(OTHER in body for body in sent)) == (1, 2)
    assert_nowhere(here, KEY, OTHER)


def test_what_a_release_stored_in_clear_is_no_change_and_is_not_written_again(here, provider):
    env = {"PGPASSWORD": KEY, "INNOCENT": ID}
    here.program(env=env)
    provider.script(say("5"))
    evals.baseline(repeats=1)
    path = here.path / "reports" / "baseline.json"
    document = json.loads(path.read_text())
    document["runs"]["agent"]["agent"]["env"] = env
    path.write_text(json.dumps(document))
    here.tasks(*({"id": id, "input": "What is 2 + 3?", "expected": "5"} for id in ("t1", "t2")))
    evals.baseline(update=True, repeats=1)
    assert '"t2"' in path.read_text()
    assert_nowhere(here, KEY, ID)

    provider.script(Failure(400, "no"))
    evals.run()
    with closing(sqlite3.connect(here.db)) as db, db:
        db.execute("UPDATE runs SET agent = json_set(agent, '$.env', json(?))", [json.dumps(env)])
    provider.script(say("5"))
    assert evals.resume("last").runs.passed.tolist() == [2]


def test_a_recording_whose_key_was_made_of_a_clear_value_replays(here, provider):
    params = {"metadata": {"servers": [{"token": KEY}], "key": "name"}}
    here.agent(params=params)
    provider.script(call("ping"), say("5"))
    here.tasks({"id": "t1", "input": "Go", "expected_calls": ["ping"]})
    evals.run(record="recordings", settings={"max_steps": 1})
    [path] = here.path.glob("recordings/*/*.json")
    document = json.loads(path.read_text())
    [entry] = document["calls"]
    entry["request"]["metadata"] = params["metadata"] | {"key": "[redacted]"}
    del entry["request"]["after_messages"]
    entry["key"] = jsontext.digest([entry["request"], 1])
    path.write_text(json.dumps(document))
    evals.run(replay="recordings", settings={"max_steps": 1})
    assert here.column("model_calls", "error") == [None, None]
