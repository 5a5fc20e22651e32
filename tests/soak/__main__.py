"""Kills the harness at seeded points, amid a provider's faults, and checks that nothing is lost.

python -m tests.soak [--kills N] [--seed N] [--part NAME]
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

import tests.conftest  # noqa: F401 (it keeps every process on loopback)
from tests.soak.killing import Soak, Tally
from tests.soak.scenarios import PARTS
from tests.support.project import Project
from tests.support.provider import Provider

SIZE = 4
COLUMNS = ("part", "kills", "rounds", "calls", "429s", "5xx", "cut", "asked again", "most a kill")


def shares(total, among):
    return [(one, len(range(n, total, len(among)))) for n, one in enumerate(among) if n < total]


def soak(part, kills, seed):
    tally = Tally()
    for number, (scenario, share) in enumerate(shares(kills, PARTS[part])):
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Provider()) as provider,
            closing(Project(Path(folder), provider)) as project,
        ):
            Soak(project, scenario, f"{seed} {part} {number}", SIZE).run(share, tally)
            assert not provider.refusals
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=1000, help="in all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--part", choices=PARTS, action="append")
    options = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for part, kills in shares(options.kills, options.part or PARTS):
        tally = soak(part, kills, options.seed)
        faults, lost = [tally.faults[kind] for kind in ("429", "5xx", "cut")], tally.lost
        figures = (len(lost), tally.rounds, tally.calls, *faults, sum(lost), max(lost))
        print(f"| {part} |", " | ".join(f"{figure:,}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
