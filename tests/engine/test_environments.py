import os

import pytest

import evals
from tests.support.provider import Failure, call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
WORLD = """
import os, sqlite3, tempfile
import evals

SOLD = "SELECT n FROM sold"

def shop(task):
    path = tempfile.mktemp(dir=".")
    db = sqlite3.connect(path)
    db.execute("CREATE TABLE sold (n)")
    yield evals.Environment({"SHOP_DB": path}, lambda: {"sold": db.execute(SOLD).fetchall()})
    db.close()
    os.rename(path, "closed-" + os.path.basename(path))

def sell(path, n):
    with sqlite3.connect(path) as db:
        db.execute("INSERT INTO sold VALUES (?)", [int(n)])
    return path

def tool(n: int, world: evals.Environment):
    return sell(world.variables["SHOP_DB"], n)

def entry(question, context):
    return sell(context.variables["SHOP_DB"], question)

def is_open(task, trace):
    return os.path.exists(trace.output)
"""


@pytest.fixture
def shop(here, provider):
    here.write("world.py", WORLD)
    here.tasks(*({"id": n, "input": n, "expected_state": {"sold": [[n]]}} for n in range(4)))
    here.suite(scorers=["default", "world.py:is_open"])
    here.agent(environment="world.py:shop", tools=["world.py:tool"])
    provider.respond = lambda s: say(s.last) if s.turn else call("tool", {"n": int(s.question)})
    return here


@pytest.mark.parametrize("driver", ["loop", "entry", "command"])
def test_each_trial_has_its_own_world_until_it_is_scored(shop, driver):
    if driver == "entry":
        shop.agent(environment="world.py:shop", entry="world.py:entry")
    elif driver == "command":
        source = """
            import sqlite3
            with sqlite3.connect(os.environ["SHOP_DB"]) as db:
                db.execute(f"INSERT INTO sold VALUES ({input()})")
            print(sys.argv[1])
        """
        shop.program(source, "{SHOP_DB}", environment="world.py:shop")
    results = evals.run()
    assert results.runs.passed[0] == 4
    assert len(list(shop.path.glob("closed-*"))) == 4
    assert evals.load().trace("3").state == {"sold": [[3]]}
    assert evals.score(scorers=["default"]).runs.passed[0] == 4


def test_the_generator_may_be_async(shop):
    source = "import evals\nasync def look(): return {'sold': [[0]]}\n"
    shop.write(
        "other.py",
        source + "async def shop():\n    yield evals.Environment({}, look)\n    open('down', 'w')",
    )
    shop.agent(environment="other.py:shop", entry="world.py:is_open")
    results = evals.run(settings={"entry": lambda question: "x"}, scorers=["default"])
    assert (results.runs.passed[0], os.path.exists("down")) == (1, True)


def test_a_resumed_or_forked_trial_rebuilds_its_world(shop, provider):
    respond = provider.respond
    provider.respond = lambda seen: Failure(400) if seen.turn else respond(seen)
    assert evals.run().runs.errors[0] == len(list(shop.path.glob("closed-*"))) == 4
    provider.respond = respond
    assert evals.resume().runs.passed[0] == 4
    assert evals.fork("last", "2", step=2).runs.passed[0] == 1


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("1 / 0; yield", "set-up failed: ZeroDivisionError"),
        ("yield {}", "must yield an evals.Environment"),
        ("yield evals.Environment({}, lambda: 1 / 0)", "snapshot failed"),
        ("yield evals.Environment({}, lambda: [1])", "must be a mapping"),
        ("yield evals.Environment(); 1 / 0", "tear-down failed"),
    ],
)
def test_a_fixture_that_fails_is_an_error_and_not_the_agents_failure(here, body, error):
    here.write("world.py", f"import evals\ndef world(task): {body}")
    here.agent(environment="world.py:world")
    trial = evals.run().trials
    assert trial.status.tolist() == ["error"]
    assert error in trial.error[0]


def test_an_entry_and_its_tools_share_a_state_that_both_write(here):
    def entry(question, context):
        context.state["mine"] = [1]
        context.call("move", folder="spam")
        context.state["mine"].append(context.state["folder"])
        return "5"

    here.tasks({"id": "t1", "input": "x", "expected_state": {"mine": [1, "spam"]}})
    assert evals.run(settings={"entry": entry}).runs.passed[0] == 1
    assert evals.load().trace("t1").state == {"mine": [1, "spam"], "folder": "spam"}


WRECKABLE = """
import os, shutil, tempfile
import evals

def world(task):
    folder = tempfile.mkdtemp(dir=".")
    for name in ("snapshot", "tear-down"):
        open(f"{folder}/{name}", "w").close()
    yield evals.Environment({"AT": folder}, lambda: {"text": open(f"{folder}/snapshot").read()})
    os.remove(f"{folder}/tear-down")
    shutil.rmtree(folder)

def broken(task):
    yield evals.Environment({"AT": tempfile.mkdtemp(dir=".")}, lambda: 1 / 0)

def wipe(part: str, world: evals.Environment):
    os.remove(f"{world.variables['AT']}/{part}")

def entry(question, context):
    context.call("wipe", part=question)
    return "5"
"""


@pytest.mark.parametrize("entry", [None, "world.py:entry"])
@pytest.mark.parametrize("part", ["snapshot", "tear-down"])
def test_an_agent_that_wrecks_its_environment_has_failed(here, provider, part, entry):
    here.write("world.py", WRECKABLE)
    here.agent(environment="world.py:world", tools=["world.py:wipe"], entry=entry)
    here.tasks({"id": "t1", "input": part, "expected": "5", "expected_state": {"text": ""}})
    provider.script(call("wipe", {"part": part}), say("5"))
    first = evals.run()
    paid = len(provider.requests)

    for results in (first, evals.resume(), evals.score()):
        assert results.trials.status.tolist() == ["failed"]
        scores = {row["name"]: row["passed"] for row in here.rows("SELECT * FROM scores")}
        state = None if part == "snapshot" else 1
        assert scores == {"expected": 1, "expected_state": state, "environment": 0}
    assert f"{part} failed" in results.trials.error[0]
    assert len(provider.requests) == paid


def test_a_snapshot_that_fails_whatever_the_agent_does_stays_an_error(here, provider):
    here.write("world.py", WRECKABLE)
    here.agent(environment="world.py:broken", tools=["world.py:wipe"])
    provider.script(call("wipe", {"part": "snapshot"}), say("5"))
    assert evals.run().trials.status.tolist() == ["error"]
