"""Keeps every Python process of the test suite on loopback. It is on their PYTHONPATH."""

import ipaddress
import os
import sys


def _is_local(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _refuse_other_hosts(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if not _is_local(host):
        if log := os.environ.get("EVALS_TEST_NETWORK_LOG"):
            with open(log, "a") as file:
                print(host, file=file)
        raise PermissionError(f"tests may not reach {host}")


sys.addaudithook(_refuse_other_hosts)
