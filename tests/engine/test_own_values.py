"""A reply that is taken over gets the new trial's own values, such as its temporary folder."""

import json
import uuid

import pytest
from yarl import URL

import evals
from evals.models.variables import Swap, credentials_from, variables_from
from tests.drivers.clients.plain import loop, post
from tests.support.provider import Failure, call, say

pytestmark = pytest.mark.filterwarnings(
    "ignore::evals.EvalsWarning", "error:.*came out differently"
)
TOKEN, PASSWORD = "Zq81xPw0rdAa93kLm7Tt", "Hh72kdLq09XzPp1aB"
WORLD = f"""
import os, tempfile
import evals

def world(task):
    with tempfile.TemporaryDirectory() as folder:
        variables = {{"NOTES": folder + "/notes.txt", "MODE": "test", "API_TOKEN": "{TOKEN}"}}
        variables["DB"] = "postgres://app:{PASSWORD}@127.0.0.1/" + os.path.basename(folder)
        yield evals.Environment(variables, lambda: {{"files": sorted(os.listdir(folder))}})

def where(world: evals.Environment):
    return os.path.dirname(world.variables["NOTES"])

def touch(path: str):
    open(path, "w").close()
    return "made " + path
"""
# Streams its requests, and has its session's id and its trial's in the prompt.
PROGRAM = """
    import uuid
    session = str(uuid.uuid4())
    prompt = f"Session {session}, trial {os.environ['EVALS_TRIAL']}, {os.environ['EVALS_BASE_URL']}"
    said = [{"role": "system", "content": prompt}, {"role": "user", "content": input()}]
    labels = {"user": f"user_1_session_{session}"}
    while True:
        data = json.dumps({"model": "m", "messages": said, "stream": True, **labels}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        lines = urllib.request.urlopen(url, data).read().decode().split("\\n")
        chunks = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
        deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
        parts = [made["function"] for delta in deltas for made in delta.get("tool_calls") or ()]
        if not parts:
            break
        name, text = ("".join(p.get(key) or "" for p in parts) for key in ("name", "arguments"))
        result = os.path.dirname(os.environ["NOTES"])
        if name == "touch":
            open(json.loads(text)["path"], "w").close()
            result = "made " + json.loads(text)["path"]
        made = {"id": name, "type": "function", "function": {"name": name, "arguments": text}}
        said.append({"role": "assistant", "tool_calls": [made]})
        said.append({"role": "tool", "tool_call_id": name, "content": result})
    print("".join(delta.get("content") or "" for delta in deltas))
"""


def making(name):
    """A model that asks for its folder, makes a file there, and says where."""

    def respond(seen):
        if seen.turn == 0:
            return call("where")
        if seen.turn == 1:
            return call("touch", {"path": f"{seen.last}/{name}"})
        return say(f"I {seen.last} for test 1.")

    return respond


@pytest.fixture(params=["loop", "command"])
def files(request, here, provider):
    here.write("world.py", WORLD)
    here.tasks({"id": "t1", "input": "Make a.", "expected_state": {"files": ["a"]}})
    keys = {"environment": "world.py:world", "params": {"temperature": 0}, "retries": 0}
    if request.param == "loop":
        here.agent(tools=["world.py:where", "world.py:touch"], **keys)
    else:
        here.program(PROGRAM, **keys)
    provider.respond = making("a")
    return here


def test_a_fork_a_replay_and_the_cache_work_in_their_own_folder(files, provider):
    [parent] = evals.run(record="saved").runs.id
    [fork] = evals.fork(parent, "t1", step=3).runs.itertuples()
    assert (fork.passed, len(provider.requests)) == (1, 4)
    assert (
        "the same calls and give the same answer" in files.evals("diff", parent, fork.id, "t1").out
    )

    assert evals.run(replay="saved").runs.passed[0] == 1
    assert evals.run(cache=True).runs.passed[0] == 1
    assert len(provider.requests) == 4
    assert len(set(files.column("trials", "output"))) == 4
    for path in [*files.path.glob(".evals/*.db*"), *files.path.glob("saved/*/*")]:
        assert TOKEN.encode() not in path.read_bytes()
        assert PASSWORD.encode() not in path.read_bytes()


@pytest.mark.parametrize("driver", ["loop", "entry"])
def test_a_credential_that_the_model_repeats_is_carried_over_and_not_stored(here, provider, driver):
    tokens = []

    def world(task):
        tokens.append(TOKEN + uuid.uuid4().hex)
        yield evals.Environment({"SHOP_TOKEN": tokens[-1]})

    def token():
        return tokens[-1]

    def entry(question, context):
        return loop(question, lambda name: token(), context.base_url)

    def has_own_token(task, trace):
        return trace.output == f"It is {tokens[-1]}."

    settings = {"entry": entry} if driver == "entry" else {"tools": [token]}
    options = {"settings": {**settings, "environment": world}, "scorers": [has_own_token]}
    provider.respond = lambda seen: say(f"It is {seen.last}.") if seen.turn else call("token")
    assert evals.run(record="saved", **options).runs.passed[0] == 1
    assert evals.run(replay="saved", **options).runs.passed[0] == 1
    assert evals.run(cache=True, **options).runs.passed[0] == 1
    assert len(provider.requests) == 2
    assert evals.fork("last", "t1", step=2, **options).runs.passed[0] == 1
    for path in [*here.path.glob(".evals/*.db*"), *here.path.glob("saved/*/*")]:
        assert TOKEN.encode() not in path.read_bytes()


@pytest.mark.parametrize("holder", ["task", "object"])
def test_a_password_that_a_check_reads_is_still_there_to_score_again(here, holder):
    account = {"user": "emma", "password": "x7Kq2mVb9"}

    def world(task):
        variables = {"PASSWORD": account["password"]} if holder == "task" else {"shop": account}
        yield evals.Environment(variables, snapshot=lambda: account)

    def is_unchanged(task, trace):
        return trace.state == account

    here.tasks({"input": "Hi", "expected_state": account if holder == "task" else None})
    options = {"scorers": ["default", is_unchanged]}
    assert evals.run(settings={"environment": world}, **options).runs.passed[0] == 1
    assert evals.score("last", **options).runs.passed[0] == 1


@pytest.mark.parametrize(
    "value", [{"key": "sk-" + TOKEN, "of": "me"}, {"password": TOKEN}, URL(f"db://me:{TOKEN}@shop")]
)
def test_a_key_or_a_login_in_an_object_is_a_credential(value):
    [secret] = credentials_from({"shop": value}, []).values()
    assert TOKEN in secret


@pytest.mark.parametrize("files", ["command"], indirect=True)
def test_a_worker_that_resumes_pays_for_no_reply_twice(files, provider, monkeypatch):
    provider.respond = lambda seen: Failure(400) if seen.turn == 2 else making("a")(seen)
    assert evals.run().runs.errors[0] == 1
    provider.respond = making("a")
    monkeypatch.chdir(files.logs)
    assert evals.resume(db=files.db).runs.passed[0] == 1
    assert len(provider.requests) == 4


@pytest.mark.parametrize("files", ["loop"], indirect=True)
def test_bisect_names_the_step_that_went_wrong(files, provider):
    provider.respond = lambda seen: say("No.") if seen.turn == 2 else making("a")(seen)
    files.tasks({"id": "t1", "input": "a", "expected": "made", "expected_state": {"files": ["a"]}})
    evals.run()
    provider.respond = making("a")
    assert evals.bisect("last").causes.step.tolist() == [3]


@pytest.mark.parametrize("driver", ["loop", "entry"])
def test_a_past_that_comes_out_differently_gives_no_cause(here, provider, driver):
    def ticket():
        return uuid.uuid4().hex

    def entry(question, context):
        said = [{"role": "user", "content": question}]
        for _ in range(2):
            _, document = post({"model": "m", "messages": said}, url=context.base_url)
            reply = document["choices"][0]["message"]
            said += [{"role": "assistant", "content": "Hm."}, {"role": "user", "content": ticket()}]
        return reply["content"]

    def world(task):
        yield evals.Environment()

    settings = {"entry": entry} if driver == "entry" else {"tools": [ticket], "environment": world}
    here.agent(tools=None)
    first = say("Hm.") if driver == "entry" else call("ticket")
    provider.script(first, say("4"))
    [run] = evals.run(settings=settings).runs.id
    provider.script(first, say("5"))

    [found] = evals.bisect(run, settings=settings).causes.itertuples()
    assert (found.step, "came out differently" in found.note) == (None, True)
    assert "bisected" not in evals.diagnose(run).causes
    with pytest.warns(evals.EvalsWarning, match="came out differently"):
        evals.fork(run, "t1", step=2, settings=settings)


@pytest.mark.parametrize("step", [2, 3])
def test_calls_side_by_side_get_their_own_replies_in_whatever_order(here, provider, step):
    roles = ["Guard", "Answer"]

    def entry(question, context):
        said = {role: loop(question, url=context.base_url, system=role) for role in roles}
        return loop(f"{said['Guard']} {said['Answer']}", url=context.base_url, system="Sum up")

    here.agent(prompt=None)
    provider.respond = lambda seen: say(f"{seen.system}({seen.last})")
    parent = evals.run(settings={"entry": entry})
    roles.reverse()
    fork = evals.fork("last", "t1", step=step, settings={"entry": entry})
    assert fork.trials.output[0] == parent.trials.output[0]
    assert len(provider.requests) == 3 + (4 - step)


def test_a_replay_overlooks_the_ids_and_timings_of_codex(here, provider):
    def entry(question, context):
        session = str(uuid.uuid4())
        turn = {"internal_chat_message_metadata_passthrough": {"turn_id": uuid.uuid4().hex}}
        output = f"Chunk ID: {session[:6]}\nWall time: 0.{int(session[:4], 16)} seconds\nOutput:\n5"
        items = [
            {"role": "user", "content": question, **turn},
            {"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": output},
        ]
        body = {"model": "m", "input": items, "prompt_cache_key": session}
        body["client_metadata"] = {"x-codex-window-id": session}
        return post(body, "responses", context.base_url)[1]["output"][0]["content"][0]["text"]

    provider.script(say("5"))
    evals.run(settings={"entry": entry}, record="saved")
    assert evals.run(settings={"entry": entry}, replay="saved").runs.passed[0] == 1
    assert len(provider.requests) == 1


def test_only_values_that_cannot_stand_in_a_text_by_chance_are_swapped():
    old = {"N": "1", "MODE": "test", "PORT": 8001, "DIR": "/tmp/w1/a.db", "ID": "ab12cd"}
    new = {"N": "2", "MODE": "live", "PORT": 8002, "DIR": "/tmp/w2/a.db", "ID": "ef34ab"}
    swap = Swap(variables_from(old), variables_from(new))
    honest = "1 test costs 8001.50 or 18001, in /tmp/w10 as xab12cd."
    assert swap.text(honest) == honest
    used = {"port": 8001, "command": "cd /tmp/w1\nab12cd :8001"}
    wanted = {"port": 8002, "command": "cd /tmp/w2\nef34ab :8002"}
    assert swap.data(used) == json.loads(swap.text(json.dumps(used))) == wanted
