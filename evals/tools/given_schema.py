"""A tool whose parameters are given as a JSON Schema, and not read from its type hints."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from evals.core.request import ToolSchema
from evals.tools.hints import Hints
from evals.tools.signature import layers
from evals.tools.tool import Environment, State
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject


class GivenSchema:
    """Stands in for a Signature. The function gets the model's arguments as keywords."""

    def __init__(self, function: Callable[..., Any], name: str, parameters: JsonObject) -> None:
        from evals.tools.json_schema import check_schema  # slow to import

        try:
            if not isinstance(parameters, dict) or parameters.get("type") != "object":
                raise ValueError('is not a JSON Schema with "type": "object"')
            check_schema(parameters)
        except ValueError as error:
            raise InputError(f'the "parameters" of the tool "{name}" {error}.') from None
        self.description = inspect.getdoc(function) or ""
        self.parameters = parameters
        self.state_parameter: str | None = None
        self.environment_parameter: str | None = None
        self._function, self._name = function, name
        *_, code = layers(function)
        hints = Hints(code)
        for key, parameter in inspect.signature(function).parameters.items():
            hint = hints.resolve(parameter.annotation)
            if hint is State:
                self.state_parameter = key
            elif hint is Environment:
                self.environment_parameter = key

    def validate(self, arguments: JsonObject) -> dict[str, Any]:
        """Return a copy of the arguments, so that the tool cannot change those in the trace."""
        from evals.tools.json_schema import check_arguments

        check_arguments(arguments, ToolSchema(self._name, "", self.parameters))
        return copy.deepcopy(arguments)

    def call_with(self, values: dict[str, Any]) -> Callable[[], Any]:
        return partial(self._function, **values)
