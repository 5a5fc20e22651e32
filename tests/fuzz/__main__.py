"""Feeds the parsers of streams and of calls written as text with seeded, mutated input.

python -m tests.fuzz [--seconds S] [--seed N] [--part NAME] [--case N]
"""

import argparse
import contextlib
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
    """Returns the seconds that it took, its cases, and at how many places they failed."""
    places, start, number = set(), time.process_time(), 0
    with contextlib.suppress(KeyboardInterrupt):  # which ends this part early
        while time.process_time() < start + seconds:
            try:
                check_case(part, seed, number := number + 1)
            except Exception as error:
                place = tuple((f.name, f.lineno) for f in traceback.extract_tb(error.__traceback__))
                if place not in places or isinstance(error, TimeoutError):
                    print(f"--part {part} --case {number}: {error!r:.400}", file=sys.stderr)
                places.add(place)
    return time.process_time() - start, number, len(places)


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
        seconds, cases, failed = fuzz(part, options.seed, options.seconds)
        print(f"| {part} | {options.seed} | {seconds:.0f} | {cases:,} | {failed} |", flush=True)
        failures += failed
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
