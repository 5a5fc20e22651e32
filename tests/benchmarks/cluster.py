"""Ray's speed-up on a tool that computes. Run it in a network namespace, as `make bench` does."""

from functools import partial

from tests.benchmarks.harnesses import ours, workbench
from tests.support.namespace import run_isolated, two_nodes

BUSY_TOOL = """
def add(a: int, b: int) -> int:
    sum(n * n for n in range(3_000_000))
    return a + b
"""


def isolated():
    run_isolated("-m", __name__).check_returncode()


if __name__ == "__main__":
    local = partial(ours, tool=BUSY_TOOL)
    print("| executor | 64 tasks |\n|---|---|")
    with workbench() as run:
        print(f"| local | {run(local, 64, 8)[0].seconds:.1f} s |", flush=True)
        with two_nodes() as cluster:
            flags = ["--executor", "ray", "--ray-address", cluster.address]
            measured, _ = run(lambda *workload: [*local(*workload), *flags], 64, 8)
            print(f"| Ray, two nodes | {measured.seconds:.1f} s |", flush=True)
