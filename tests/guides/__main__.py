"""`python -m tests.guides` follows each guide, and renews the output that it quotes."""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.guides.following import GUIDES, follow
from tests.support.project import Project
from tests.support.provider import Provider


def renew(guide):
    with tempfile.TemporaryDirectory() as folder, closing(Provider()) as provider:
        outputs = list(follow(guide, Project(Path(folder), provider)))
    text = guide.read_text()
    for block, output in reversed(outputs):
        text = text[: block.start("code")] + output + text[block.end("code") :]
    guide.write_text(text)


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or GUIDES:
        renew(path)
