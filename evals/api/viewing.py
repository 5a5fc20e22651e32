"""Serving the viewer."""

from collections.abc import Callable
from pathlib import Path

from evals.api.waiting import wait_for
from evals.present.viewer.server import application, serve
from evals.store.database import connect


def serve_viewer(db: Path, port: int, announce: Callable[[str], None]) -> None:
    connect(db, create=False).close()
    wait_for(serve(application(db), port, announce))
