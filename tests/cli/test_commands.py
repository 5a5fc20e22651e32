import os
import pty
import subprocess
import sys
from pathlib import Path

from tests.support.provider import call, say

EVALS = Path(sys.executable).with_name("evals")


def imported_by(done):
    """The modules that a process names when Python times its imports."""
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_run_ends_with_a_table_and_commands_that_work(project, provider):
    project.agent(price={"input": 10, "output": 100})
    project.tasks(
        {"id": "-it's; $x", "input": "x", "expected": "6"}, {"input": "x", "expected": "5"}
    )
    provider.script(call("add", {"a": 2, "b": 3}), say("5"))
    done = project.evals("run", "--db", "my db.sqlite")
    row = next(line for line in done.out.splitlines() if line.startswith("agent"))
    assert row.split()[:6] == ["agent", "50%", "(1/2)", "2.0", "440", "$0.0080"]
    assert "2/2 trials · 50% pass · $0.0080" in done.err
    assert "\x1b" not in done.out + done.err
    command = next(line for line in done.out.splitlines() if "evals trace" in line)
    path = f"{EVALS.parent}:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "PYTHONPROFILEIMPORTTIME": "1"}
    trace = subprocess.run(
        command, shell=True, cwd=project.path, env=env, text=True, capture_output=True, check=True
    )
    assert "add(a=2, b=3)" in trace.stdout
    assert "the answer's number is 5" in trace.stdout
    assert "pydantic" in imported_by(trace)
    assert not imported_by(trace) & {"numpy", "scipy", "pandas"}


def test_a_terminal_gets_a_live_bar(project, provider):
    provider.script(say("5", delay=1))
    reading, writing = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    subprocess.run([EVALS, "run"], cwd=project.path, env=env, stderr=writing, check=True)
    shown = os.read(reading, 100_000).decode(errors="ignore")
    assert "━" in shown
    assert "0/1 trials" in shown


def test_json_has_the_documented_keys(project, provider):
    provider.sequence(say("5"), say("4"), say("5"))
    run = project.run("--repeats", 3, "--concurrency", 1)
    documented = {"trials": 3, "passed": 2, "failed": 1, "errors": 0, "unscored": 0, "steps": 3}
    documented |= {"name": "agent", "pass_rate": 2 / 3, "input_tokens": 300, "output_tokens": 30}
    documented |= {"cost_usd": None, "pass_hat_k": {"1": 2 / 3, "2": 1 / 3, "3": 0}}
    assert {key: run[key] for key in documented} == documented
    assert project.evals("runs", "--json").run == run
    assert project.evals("trace", "last", "t1", "--json").json["repeat"] == 2
    assert project.evals("trace", "last", "t1", "--json", "--repeat", 3).json["status"] == "passed"


def test_a_run_is_found_by_id_prefix_name_or_last(project):
    old, new = project.run()["id"], project.run()["id"]
    for reference, expected in {old: old, old[:7]: old, "agent": new, "last": new}.items():
        assert project.evals("trace", reference, "t1", "--json").json["run_id"] == expected
    assert 'Did you mean "agent"?' in project.refused("trace", "agnet", "t1")
    assert "Choose from: t1" in project.refused("trace", "last", "t2")
    assert "It has: 1" in project.refused("trace", "last", "t1", "--repeat", 2)
    listed = project.evals("runs").out
    assert listed.index(new) < listed.index(old)


def test_the_database_comes_from_the_flag_then_the_variable(project):
    assert project.evals("runs", "--json").json == {"runs": []}
    project.run(env={"EVALS_DB": "env.db"})
    project.run("--db", "flag.db", env={"EVALS_DB": "unused.db"})
    assert sorted(path.name for path in project.path.rglob("*.db")) == ["env.db", "flag.db"]


def test_a_projects_own_evals_package_breaks_nothing(project):
    project.write("evals/__init__.py", "")
    project.write("evals/mine.py", "WORD = 'theirs'")
    project.tools("from evals.mine import WORD\n@tool\ndef word(): return WORD")
    env = {**os.environ, "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{project.path}"}
    out = subprocess.check_output([EVALS, "run", "--dry-run"], cwd=project.path, env=env, text=True)
    assert "word" in out


def test_the_direct_path_imports_neither_litellm_nor_pandas(project):
    heavy = {"litellm", "pandas", "scipy"}
    check = f"import sys\ndef light(task, trace): return not {heavy} & {{*sys.modules}}"
    project.write("checks.py", check)
    project.suite(scorers=["checks.py:light"])
    subprocess.run([EVALS, "run"], cwd=project.path, check=True)
    assert project.row("trials")["status"] == "passed"


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "evals", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = imported_by(done)
    assert "typer" in imported
    assert not imported & {"pydantic", "aiohttp", "pandas", "litellm", "scipy", "asyncio"}


def test_a_matrix_suggests_a_failed_trial_although_its_last_run_passed(project, provider):
    project.agent()
    project.numbered_tasks(2)
    project.suite(matrix={"prompt": ["bad", "good"]})
    provider.respond = lambda seen: say(
        "no" if (seen.system, seen.question) == ("bad", "1") else "ok"
    )
    out = project.evals("run").out
    [failed] = project.rows("SELECT run_id FROM trials WHERE status = 'failed'")
    assert f"evals trace {failed['run_id']} t1" in out
    assert f"evals diagnose {failed['run_id']}" in out
    assert out.count("evals trace") == 1


def test_a_commands_trace_starts_with_its_system_prompt(project, provider):
    project.program()
    project.tasks({"id": "a", "input": "The question.", "expected": "ok"})
    provider.script(say("ok"))
    project.run()
    out = project.evals("trace", "last", "a").out
    assert out.index("Own prompt.") < out.index("The question.")
