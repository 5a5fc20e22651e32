"""`make bench`: the tables of docs/performance.md. A part returns False if it missed a target."""

import subprocess
import sys

PARTS = {
    "floor": ("floor", "main()"),
    "first-run": ("first_run", "main()"),
    "peers": ("harnesses", "beside_peers(sys.argv[1])"),
    "gateway": ("gateway", "main()"),
    "scale": ("harnesses", "at_scale()"),
    "sizes": ("sizes", "main()"),
    "growth": ("growth", "main()"),
    "viewer": ("viewer", "main()"),
    "ray": ("cluster", "isolated()"),
    "audit": ("audit", "main()"),
}


def passes(name, peers_python):
    """In a process of its own, since a command's peak memory counts that of its parent."""
    print(f"\n## {name}\n", flush=True)
    module, call = PARTS[name]
    code = f"import sys; from tests.benchmarks import {module}; sys.exit({module}.{call} is False)"
    return subprocess.run([sys.executable, "-c", code, peers_python]).returncode == 0


if __name__ == "__main__":
    peers_python, *chosen = sys.argv[1:]
    if unknown := set(chosen) - PARTS.keys():
        sys.exit(f"There is no part {min(unknown)}. Choose from: {', '.join(PARTS)}.")
    missed = [name for name in chosen or PARTS if not passes(name, peers_python)]
    sys.exit(f"\nThese missed a target or failed: {', '.join(missed)}." if missed else 0)
