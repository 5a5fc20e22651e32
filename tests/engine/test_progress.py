import time

import pytest

from evals.core.results import Status
from evals.engine.progress import Progress


@pytest.mark.parametrize(
    ("at_once", "done", "left"), [(8, 1, None), (1, 9, None), (64, 100, None), (8, 100, 900)]
)
def test_the_time_left_is_given_once_most_of_the_time_went_into_finished_trials(
    at_once, done, left
):
    progress = Progress(planned=1000, at_once=at_once, started=time.monotonic() - 100)
    progress.statuses[Status.PASSED] = done
    assert progress.seconds_left == (left and pytest.approx(left, rel=0.2))
