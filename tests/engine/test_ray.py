from importlib.util import find_spec

import pytest

from tests.support.namespace import run_isolated
from tests.support.needs import missing, program


@pytest.mark.timeout(300)
def test_on_a_real_two_node_cluster():
    program("unshare")
    program("ip")
    if not find_spec("ray") or run_isolated("-c", "pass").returncode:
        missing("Ray or a network namespace is not to be had")
    scenarios = ["-m", "pytest", "-q", "-x", "--tb=short", "tests/engine/on_a_cluster.py"]
    done = run_isolated(*scenarios, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout + done.stderr
