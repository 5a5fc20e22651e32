import subprocess
import sys

import pytest

# An audit event is what a socket raises before it acts; raising one sends nothing.
PRETEND = "import sys; sys.audit('socket.getaddrinfo', 'example.com', 80, 0, 0, 0)"


def test_tests_cannot_reach_another_host():
    with pytest.raises(PermissionError):
        exec(PRETEND)


def test_processes_that_tests_start_cannot_either():
    done = subprocess.run([sys.executable, "-c", PRETEND], capture_output=True, text=True)
    assert "tests may not reach example.com" in done.stderr
