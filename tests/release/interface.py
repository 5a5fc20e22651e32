"""What programs can rely on in the evals that this process imports, as sets of plain facts."""

import inspect
import tomllib
from typing import Unpack, get_args, get_origin


def python_names():
    import evals

    facts = set()
    for name in evals.__all__:
        facts |= _about(f"evals.{name}", public := getattr(evals, name))
        if inspect.isclass(public):
            facts |= {f"{name} is a {base.__name__}" for base in public.__mro__ if _known(base)}
    return facts


def _known(kind):
    import evals

    return kind.__module__ == "builtins" or kind.__name__ in evals.__all__


def members(documented):
    """Of each class, those of the given names that it has."""
    import evals

    facts = set()
    for kind in filter(inspect.isclass, (getattr(evals, name) for name in evals.__all__)):
        fields = {*getattr(kind, "model_fields", ()), *getattr(kind, "__dataclass_fields__", ())}
        set_at_start = kind.__init__.__code__.co_names if inspect.isfunction(kind.__init__) else ()
        for name in {*fields, *set_at_start, *dir(kind)} & documented:
            facts |= _about(f"{kind.__name__}.{name}", getattr(kind, name, None))
    return facts


def _about(name, value):
    is_made_by_users = name in ("evals.Score", "evals.Image")
    if not inspect.isfunction(value) and not is_made_by_users:
        return {name}
    facts = {name}
    for place, each in enumerate(inspect.signature(value).parameters.values()):
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            facts.add(f"{name} takes {each.name}=")
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            facts.add(f"{name} takes {each.name} in place {place}")
        if each.kind is each.VAR_POSITIONAL:
            facts.add(f"{name} takes any number from place {place}")
        if each.kind is each.VAR_KEYWORD and get_origin(each.annotation) is Unpack:
            for key in get_args(each.annotation)[0].__optional_keys__:
                facts |= {f"{name} takes {key}=", f"{name} does without {key}"}
        if each.default is not each.empty:
            facts.add(f"{name} does without {each.name}")
    return facts


def flags():
    import typer

    from evals.cli.main import app

    top, facts = typer.main.get_command(app), set()
    for name, command in {"": top, **top.commands}.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        for each in command.params:
            words = [*each.opts, *each.secondary_opts]
            for word in [f"argument {arguments.index(each)}"] if each in arguments else words:
                facts.add(fact := f"evals {name} {word}")
                if not each.required:
                    facts.add(f"{fact} is optional")
                if each.multiple or each.nargs == -1:
                    facts.add(f"{fact} repeats")
    return facts


def packaging(source):
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    facts = {project["name"], *project["optional-dependencies"]}
    for group, points in {"scripts": project["scripts"], **project.get("entry-points", {})}.items():
        facts |= {f"{group}: {name}" for name in points}
    return facts


def routes():
    from evals.present.viewer.server import application

    return {(r.method, r.resource.canonical) for r in application(None).router.routes()}
