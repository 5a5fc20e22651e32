"""Whatever changes a run holds its lock."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import evals
from evals.store.cleanup import delete_runs
from evals.store.locks import claim_run, is_claimed, release_run
from evals.store.reader import Reader
from tests.support.project import wait_until
from tests.support.provider import say


@pytest.fixture
def failed(here, provider):
    """The id of a run whose one trial failed with no cause that the rules can find."""
    here.suite(models={"judge": here.endpoint})
    provider.script(say("6"))
    return evals.run(scorers=[{"regex": "5"}]).runs.id[0]


COMMANDS = {
    "score": lambda: evals.score(scorers=[{"judge": "It is kind."}]),
    "diagnose": lambda: evals.diagnose(judge="judge"),
    "bisect": lambda: evals.bisect("last", "t1", allow_writes=True),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_run_is_held_through_each_call_that_is_made_for_it(here, provider, failed, command):
    held = []

    def respond(seen):
        held.append(is_claimed(here.db, failed))
        return say('{"reason": "No.", "verdict": "fail", "step": 1, "cause": "It guessed."}')

    provider.respond = respond
    COMMANDS[command]()
    assert set(held) == {True}
    assert not is_claimed(here.db, failed)


def test_a_held_run_takes_no_label_and_is_not_deleted(here, failed):
    evals.label(failed, "t1", "pass")
    imported = evals.import_traces(evals.export(output="out.jsonl")).runs.id[0]
    locks = [claim_run(here.db, run_id) for run_id in (failed, imported)]
    changes = [
        lambda: evals.label(failed, "t1", "fail"),
        lambda: evals.import_traces("out.jsonl"),
        lambda: delete_runs(here.db, [failed]),
    ]
    with ThreadPoolExecutor(len(changes)) as pool:  # each waits a second for the lock
        for done in [pool.submit(change) for change in changes]:
            assert "still working on the run" in str(done.exception())
    for lock in locks:
        release_run(lock)
    assert here.column("labels", "label") == ["pass", "pass"]


def test_a_run_that_was_deleted_before_its_lock_was_taken_is_refused(here, failed):
    with Reader(here.db) as reader:
        run = reader.find_run(failed)
        delete_runs(here.db, [failed])
        with pytest.raises(evals.InputError, match="just been deleted"), reader.locked(run):
            pass
    assert not is_claimed(here.db, failed)


def test_a_finished_trial_is_labelled_while_its_run_goes_on(here, provider):
    here.numbered_tasks(2)
    labelled = threading.Event()
    provider.respond = lambda seen: say("ok", until=lambda: seen.last == "0" or labelled.is_set())
    command = here.start("run", "--concurrency", 1)
    wait_until(lambda: len(provider.requests) == 2)
    evals.label("last", "t0", "fail")
    labelled.set()
    assert command.wait().code == 0
    assert here.column("labels", "task_id") == ["t0"]
