"""Ray's column of test_every_driver.py. `make frameworks` runs it, inside a network namespace."""

import pytest

import evals
from tests.support import drivers
from tests.support.namespace import two_nodes


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as started:
        yield started


@pytest.mark.parametrize("driver", drivers.DRIVERS)
def test_ray(here, cluster, driver):
    with drivers.built_on(driver, here):
        if driver in ("entry", "command"):
            drivers.add_spans(here)
        plain = evals.run()
        here.evals("run", "--executor", "ray", "--ray-address", cluster.address)
    assert drivers.outcomes(evals.load()) == drivers.outcomes(plain)
