"""Ray looks for its outward address and asks cloud metadata addresses, so it runs walled in."""

import contextlib
import os
import subprocess
import sys

from tests.support.project import ROOT

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # makes every node use the loopback address
    "RAY_worker_niceness": "0",  # at the default of 15, tests that run alongside starve the workers
}


def run_isolated(*arguments, **options):
    """Python, in a network namespace of its own that has only loopback."""
    command = [
        "unshare",
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "sh",
    ]
    return subprocess.run(
        [*command, sys.executable, *arguments], cwd=ROOT, env=os.environ | QUIET, **options
    )


def assert_isolated():
    with open("/proc/net/route") as routes:
        assert len(routes.readlines()) <= 1, "this must run through run_isolated"


@contextlib.contextmanager
def two_nodes():
    assert_isolated()
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        cluster.second = cluster.add_node(**node)
        yield cluster
    finally:
        cluster.shutdown()
