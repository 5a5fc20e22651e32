import webbrowser
from typing import Annotated

from typer import Option

from evals.cli.options import Database


def view(
    *,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 7575,
    open_: Annotated[bool, Option("--open", help="Open it in a browser.")] = False,
    otlp: Annotated[bool, Option("--otlp", help="Also take OTLP/HTTP traces.")] = False,
    db: Database = None,
) -> None:
    """Browse runs and traces, on this machine alone."""
    from evals.api.viewing import serve_viewer
    from evals.store.database import database_path

    def announce(url: str) -> None:
        print(f"Serving {url} (Ctrl-C stops it)", flush=True)
        if otlp:
            print(f"Send traces to {url}/v1/traces", flush=True)
        if open_:
            webbrowser.open(url)

    serve_viewer(database_path(db), port, otlp, announce)
