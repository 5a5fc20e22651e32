"""The soak's model. What it says follows from the request, and whether it gets through from a seed.

Each reply carries a serial number, by which it is found in later requests and in the database.
"""

import itertools
import json
import re
from collections import Counter
from dataclasses import replace

from tests.support.provider import Failure, call, say

STEPS = 4
SERIAL = re.compile(r"serial_(\d+)")
FAULT_RATE = 0.15
_AT_ONCE = {"Retry-After": "0"}


class Model:
    def __init__(self, chance):
        self.errs = lambda seen: False
        """Whether it takes the wrong unit at this step, after which its answer is wrong."""
        self.is_faulty = False
        self.faults = Counter()
        self.given = []
        """The serials of the replies that were to be sent whole."""
        self.follows = {}
        """For each request's serial, that of the last reply in its history."""
        self._chance, self._serials = chance, itertools.count(1)

    def __call__(self, seen):
        serial, history = next(self._serials), json.dumps(seen.messages)
        self.follows[serial] = max(map(int, SERIAL.findall(history)), default=None)
        if seen.turn < STEPS - 1:
            reply = call(
                "record", {"unit": "inch" if self.errs(seen) else "cm"}, f"serial_{serial}"
            )
        else:
            reply = say(f"{'no' if 'inch' in history else 'ok'} serial_{serial}")
        if self.is_faulty and self._chance.random() < FAULT_RATE:
            return self._fault(reply, seen.body.get("stream"))
        self.given.append(serial)
        return replace(reply, delay=self._chance.uniform(0, 0.01) * self.is_faulty)

    def _fault(self, reply, is_streamed):
        chance = self._chance
        self.faults[kind := chance.choice(["429", "5xx", "cut"])] += 1
        if kind != "cut":
            return Failure(
                429 if kind == "429" else chance.choice([500, 502, 503]), headers=_AT_ONCE
            )
        if is_streamed and chance.random() < 0.8:
            return replace(reply, cut_after=chance.randint(1, 800))  # no reply is whole by then
        return Failure(chance.choice(["cut", "reset"]))
