"""`make bench`: the tables of docs/performance.md. A part returns False if it missed a target."""

import sys

from tests.benchmarks import first_run, floor, gateway, harnesses, sizes, viewer
from tests.support.namespace import run_isolated

if __name__ == "__main__":
    peers_python, *chosen = sys.argv[1:]
    parts = {
        "floor": floor.main,
        "first-run": first_run.main,
        "peers": lambda: harnesses.beside_peers(peers_python),
        "gateway": gateway.main,
        "scale": harnesses.at_scale,
        "sizes": sizes.main,
        "viewer": viewer.main,
        "ray": lambda: run_isolated("-m", "tests.benchmarks.cluster").check_returncode(),
    }
    if unknown := set(chosen) - parts.keys():
        sys.exit(f"There is no part {min(unknown)}. Choose from: {', '.join(parts)}.")
    missed = []
    for name in chosen or parts:
        print(f"\n## {name}\n", flush=True)
        missed += [name] if parts[name]() is False else []
    sys.exit(f"\nA target was missed in: {', '.join(missed)}." if missed else 0)
