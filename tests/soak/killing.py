"""Killing a command again and again until it is done, and the checks after each kill."""

import contextlib
import json
import random
import shutil
import signal
import time
from collections import Counter
from dataclasses import dataclass, field

import psutil

from tests.soak.model import SERIAL, Model
from tests.soak.scenarios import CONCURRENCY
from tests.soak.stored import Stored
from tests.support.project import wait_until

_KILLS_A_ROUND = 10
_INCOMPLETE = 3
_MOST_STARTS = 200
_SECONDS_TO_END = 10
_VARYING_KEYS = ("id", "batch_id", "started_at", "finished_at")


@dataclass
class Tally:
    lost: list = field(default_factory=list)
    """For each kill, the replies that were in flight."""
    rounds: int = 0
    calls: int = 0
    faults: Counter = field(default_factory=Counter)


class Soak:
    """One scenario. Each round starts from the same database, and must end as the first did."""

    def __init__(self, project, scenario, seed, size):
        self._project, self._chance = project, random.Random(f"kills {seed}")
        self._model = project.provider.respond = Model(random.Random(f"faults {seed}"))
        make_agent, prepare = scenario
        make_agent(project)
        self._first, self._again = prepare(project, self._model, size)
        self._start = project.logs / "start"
        project.db.parent.mkdir(exist_ok=True)
        shutil.copytree(project.db.parent, self._start)
        self._at_start = Stored.read(project.db).replies if project.db.exists() else {}
        done = self._begin(self._first).wait()
        assert done.code in (0, 1) and done.json, done.err
        self._code, self._verdict, self._end = (
            done.code,
            _verdict(done.out),
            Stored.read(project.db),
        )
        self._calls = len(self._end.replies) - len(self._at_start)
        self._model.is_faulty = True

    def run(self, kills, tally):
        self._model.faults, goal = tally.faults, len(tally.lost) + kills
        while len(tally.lost) < goal:
            tally.lost += self._round(goal - len(tally.lost))
            tally.rounds, tally.calls = tally.rounds + 1, tally.calls + self._calls

    def _round(self, kills):
        project, model = self._project, self._model
        shutil.rmtree(project.db.parent)
        shutil.copytree(self._start, project.db.parent)
        words, replies, lost = self._first, self._at_start, []
        gap = 2 * self._calls // (min(kills, _KILLS_A_ROUND) + 1)
        for start in range(_MOST_STARTS):
            model.given, model.follows = [], {}
            command, left = self._begin(words), len(self._end.replies) - len(replies)
            if len(lost) < kills and left:
                self._kill(command, min(self._chance.randint(start == 0, gap), left))
            done = command.wait()
            _check_no_orphans(project)
            project.provider.settle()
            stored = Stored.read(project.db)
            in_flight = self._check_replies(replies, stored.replies)
            if was_killed := done.code == -signal.SIGKILL:
                lost.append(in_flight)
            assert in_flight <= CONCURRENCY * was_killed, f"{in_flight} replies were not stored"
            if not was_killed:
                assert done.code in (self._code, _INCOMPLETE), f"exit {done.code}: {done.err}"
            verdict = _verdict(done.out)
            if done.code == self._code or (was_killed and verdict == self._verdict):
                self._check_end(stored, verdict)
                return lost
            words, replies = self._again, stored.replies
        raise AssertionError(f"it never ends: {done.err}")

    def _begin(self, words):
        return self._project.start(*words, "--json", env={"TMPDIR": str(self._project.logs)})

    def _kill(self, command, replies):
        """A moment after that many replies. After none it is starting, and after all, ending."""
        wait_until(lambda: len(self._model.given) >= replies or not command.process.is_alive(), 150)
        time.sleep(self._chance.uniform(0, self._chance.choice([0.005, 0.03, 0.2])))
        command.process.kill()

    def _check_replies(self, before, now):
        """Returns how many replies were given since `before`, and are not stored."""
        model, new = self._model, now.keys() - before.keys()
        assert before.items() <= now.items(), "a stored reply is gone"
        assert new <= set(model.given), "a reply that was cut off is stored"
        assert set(model.follows.values()) <= {None, *now}, "a reply was acted on, and is lost"
        assert len(set(now.values())) == len(now), "a step was bought twice"
        # Forks share their parent's replies, but any other reply is followed by one step alone.
        steps = set(before.values())
        for serial in set(model.follows.values()) & before.keys() - self._at_start.keys():
            *trial, step = before[serial]
            assert (*trial, step + 1) not in steps, "a stored call was requested again"
        return len(model.given) - len(new)

    def _check_end(self, stored, verdict):
        differing = (stored.results - self._end.results) + (self._end.results - stored.results)
        assert not differing, f"the results differ in {list(differing)[:9]}"
        assert Counter(stored.replies.values()) == Counter(self._end.replies.values())
        assert verdict == self._verdict, f"{verdict} is not {self._verdict}"


def _verdict(output):
    """None if a kill came before the whole document."""

    def lasting(entry):
        return {k: v for k, v in entry.items() if k not in _VARYING_KEYS and "duration" not in k}

    is_whole = output.endswith("\n}\n")
    return json.loads(SERIAL.sub("", output), object_hook=lasting) if is_whole else None


def _check_no_orphans(project):
    """All that a command starts has its working directory in the project, or in its TMPDIR."""
    folders = tuple(str(folder.resolve()) for folder in (project.path, project.logs))
    deadline = time.monotonic() + _SECONDS_TO_END
    while orphans := [
        process
        for process in psutil.process_iter(["cwd"])
        if (process.info["cwd"] or "").startswith(folders)
    ]:
        if time.monotonic() > deadline:
            problem = f"these processes ran on: {orphans}"
            for process in orphans:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            raise AssertionError(problem)
        time.sleep(0.02)
