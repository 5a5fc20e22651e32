"""What a database holds, as far as the soak compares it."""

import shutil
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tests.soak.model import SERIAL

_PLACE = "runs.kind, runs.name, runs.parent, task_id, repeat"
_REPLIES = f"""
SELECT reply, {_PLACE}, step FROM model_calls JOIN runs ON id = run_id
WHERE source = 'live' AND reply IS NOT NULL"""
_RESULTS = [
    "SELECT kind, name, parent, status FROM runs",
    f"""SELECT {_PLACE}, trials.status, stop_reason, output, steps, input_tokens, output_tokens
    FROM trials JOIN runs ON id = run_id""",
    f"""SELECT {_PLACE}, step, arguments, result FROM tool_calls JOIN runs ON id = run_id
    WHERE position >= 0""",
    f"SELECT {_PLACE}, step, findings.kind, is_primary FROM findings JOIN runs ON id = run_id",
]


@dataclass(frozen=True)
class Stored:
    replies: dict
    """By serial, the trial and the step of each reply that was paid for."""
    results: Counter

    @classmethod
    def read(cls, path):
        """From a copy, so that it falls to the harness to recover the log that a kill left."""
        with tempfile.TemporaryDirectory() as folder:
            for file in path.parent.glob(f"{path.name}*"):
                shutil.copy(file, folder)
            with closing(sqlite3.connect(Path(folder, path.name))) as db:
                assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                assert db.execute("PRAGMA foreign_key_check").fetchall() == []
                rows = db.execute(_REPLIES).fetchall()
                results = [SERIAL.sub("", repr(row)) for sql in _RESULTS for row in db.execute(sql)]
        assert all(SERIAL.search(row[0]) for row in rows), "a part of a reply is stored"
        replies = {int(SERIAL.search(row[0])[1]): row[1:] for row in rows}
        assert len(replies) == len(rows), "a reply is counted twice"
        return cls(replies, Counter(results))
