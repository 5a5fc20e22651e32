"""What libraries do on first use, done once in a process that many commands are forked from."""

import functools
import gc

import chardet
import docstring_parser
import typer
from plotly import graph_objects as go


def build(model):
    """pydantic builds a validator when it is first needed."""
    model.model_rebuild()
    for subclass in model.__subclasses__():
        build(subclass)


def warm_up():
    from evals.cli.main import app
    from evals.core.settings import Settings
    from evals.models.catalog import Listing

    build(Settings)
    Listing("openai/any")
    chardet.detect(b"model: any", include_encodings=["utf-8", "utf-16", "cp1252"])
    go.Figure(go.Scatter(), {"xaxis": {}, "yaxis": {}}).to_json()
    docstring_parser.parse("Add.\n\nArgs:\n    a: A number.")
    typer.main.get_command = functools.cache(typer.main.get_command)
    for command in typer.main.get_command(app).commands.values():
        for parameter in command.params:
            parameter.get_runtime_param()
    gc.freeze()  # or each command's collections would copy all of these pages
