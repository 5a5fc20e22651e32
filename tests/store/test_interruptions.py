import os
import signal
import threading

from evals.present.runs import interruption_notes, shown_status
from evals.store.locks import is_claimed
from evals.store.reader import Reader
from tests.support.project import wait_until
from tests.support.provider import say


def test_a_killed_run_reads_interrupted_with_how_to_resume(project, provider):
    def seen():
        with Reader(project.db) as reader:
            run = reader.find_run("last")
            return run, [shown_status(run, trial) for trial in reader.trials(run)]

    released = threading.Event()
    provider.respond = lambda request: released.wait(60) and say("5")
    running = project.start("run")
    wait_until(lambda: provider.requests)
    run, trials = seen()
    assert (run.status, trials, interruption_notes([run], None)) == ("running", ["running"], [])
    os.kill(running.process.pid, signal.SIGKILL)
    running.wait()
    released.set()
    run, trials = seen()
    assert (run.status, trials) == ("interrupted", ["interrupted"])
    assert "· interrupted" in project.evals("trace", "last", project.row("trials")["task_id"]).out
    listed = project.evals("runs")
    assert "interrupted" in listed.out
    assert f"To go on: evals resume {run.id}" in listed.err
    assert project.evals("resume", run.id, "--json").run["passed"] == 1
    assert "interrupted" not in project.evals("runs").err


def test_looking_at_a_claim_writes_nothing(tmp_path):
    (left := tmp_path / "x.db-r.lock").write_text("as it was")
    assert not is_claimed(tmp_path / "x.db", "r")
    assert not is_claimed(tmp_path / "x.db", "other")
    assert (list(tmp_path.iterdir()), left.read_text()) == ([left], "as it was")
