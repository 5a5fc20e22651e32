"""Feeds the parsers of streams and of calls written as text with seeded, mutated input.

python -m tests.fuzz [--seconds S] [--seed N] [--part NAME] [--case N]
"""

import argparse
import itertools
import random
import sys
import time
import traceback

from tests.fuzz import streams, text_calls

PARTS = {"streams": streams.PROPERTIES, "text": text_calls.PROPERTIES}


def check_case(part, seed, number):
    """A case has a generator of its own, so that it can be run again alone."""
    chance = random.Random(f"{seed}/{number}")
    [check] = chance.choices(list(PARTS[part]), list(PARTS[part].values()))
    check(chance)


def fuzz(part, seed, seconds):
    """Returns how many cases ran, and at how many places they failed."""
    places, end = set(), time.process_time() + seconds
    for number in itertools.takewhile(lambda _: time.process_time() < end, itertools.count(1)):
        try:
            check_case(part, seed, number)
        except Exception as error:
            place = tuple((f.name, f.lineno) for f in traceback.extract_tb(error.__traceback__))
            if place not in places or isinstance(error, TimeoutError):
                print(f"--part {part} --case {number}: {error!r:.400}", file=sys.stderr)
            places.add(place)
    return number, len(places)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time, for each part")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--part", choices=PARTS, action="append")
    parser.add_argument("--case", type=int, help="run this one alone, and show its traceback")
    options, failures = parser.parse_args(), 0
    if options.case is not None:
        for part in options.part or PARTS:
            check_case(part, options.seed, options.case)
        return 0
    print("| part | seed | CPU seconds | cases | failures |\n|---|---|---|---|---|")
    for part in options.part or PARTS:
        cases, failed = fuzz(part, options.seed, options.seconds)
        print(
            f"| {part} | {options.seed} | {options.seconds:g} | {cases:,} | {failed} |", flush=True
        )
        failures += failed
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
