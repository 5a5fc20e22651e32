"""Serving the viewer."""

from collections.abc import Callable
from pathlib import Path

from evals.api.waiting import wait_for
from evals.present.viewer.pages import warm_up
from evals.present.viewer.server import application, serve
from evals.store.reader import Reader


def serve_viewer(db: Path, port: int, announce: Callable[[str], None]) -> None:
    with Reader(db) as reader:
        warm_up(reader)
    wait_for(serve(application(db), port, announce))
