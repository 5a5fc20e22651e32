"""The command that serves the viewer."""

import webbrowser

from evals.commands.keywords import command
from evals.config.options import Execution, ViewOptions
from evals.present.viewer.server import serve_viewer
from evals.store.database import database_path


@command("view")
def view(*, options: ViewOptions, execution: Execution) -> None:
    """Serve the viewer on this machine, until it is interrupted."""

    def announce(url: str) -> None:
        print(f"Serving {url} (Ctrl-C stops it)", flush=True)
        if options.otlp:
            print(f"Send traces to {url}/v1/traces", flush=True)
        if options.review:
            print(f"Label trials at {url}/review", flush=True)
        if options.open:
            webbrowser.open(f"{url}/review" if options.review else url)

    db = database_path(execution.db)
    serve_viewer(db, options.port, announce, otlp=options.otlp, review=options.review)
