"""The base of everything that users configure, in a file or in Python."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from evals.util.errors import suggest


class Settings(BaseModel):
    """Frozen, and strict about keys: a typing mistake must not change what is measured."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key in data:
                if key not in cls.model_fields:
                    hint = suggest(str(key), cls.model_fields)
                    raise problem_at(key, f'unknown key "{key}". {hint}')
        return data


def problem_at(key: str, problem: str) -> PydanticCustomError:
    """Make a validation error that tells the file reader which key's line to name."""
    return PydanticCustomError("at_key", "{problem}", {"key": key, "problem": problem})
