"""Turning the keywords of a function of the Python API into its groups of options."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import MISSING
from inspect import Parameter
from typing import Any, TypeVar

from evals.config.declaring import Options
from evals.util.errors import suggest

Result = TypeVar("Result")


def command(name: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Replace each parameter that is a group of options by the options that the command has."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        signature = inspect.signature(function)
        groups = {p.name: p.annotation for p in signature.parameters.values() if _is_group(p)}
        parameters = [p for p in signature.parameters.values() if p.name not in groups]
        for group in groups.values():
            for key, default, _ in group.taken_by(name):
                shown = Parameter.empty if default is MISSING else default
                parameters.append(Parameter(key, Parameter.KEYWORD_ONLY, default=shown))
        known = [parameter.name for parameter in parameters]

        @functools.wraps(function)
        def with_keywords(*arguments: Any, **keywords: Any) -> Result:
            for key in keywords:
                if key not in known:
                    raise TypeError(f'unexpected keyword argument "{key}". {suggest(key, known)}')
            built = {}
            for parameter, group in groups.items():
                given = {key: keywords.pop(key, None) for key, _, _ in group.taken_by(name)}
                built[parameter] = group(**{k: v for k, v in given.items() if v is not None})
            return function(*arguments, **keywords, **built)

        with_keywords.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return with_keywords

    return decorate


def _is_group(parameter: Parameter) -> bool:
    return inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, Options)
