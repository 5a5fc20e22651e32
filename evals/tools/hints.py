"""Type hints as people write them: as text, and with names that only a type checker imports."""

import ast
import contextlib
import dataclasses
import inspect
import linecache
import sys
import types
import typing
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, TypeVar

import typing_extensions

from evals.util.errors import InputError, describe

Result = TypeVar("Result")

_HOOK = "__get_pydantic_core_schema__"
_COPIED = ("__module__", "__qualname__", "__doc__", "__annotations__", "__pydantic_config__")


class Hints:
    """The names that a function's hints can use. Its module is never changed."""

    def __init__(self, function: Any) -> None:
        namespace = getattr(function, "__globals__", None) or _namespace_of(function)
        self.names: dict[str, Any] = dict(namespace)
        self._namespaces = [namespace]
        self._tried: set[str] = set()

    def resolve(self, hint: Any, owner: type | None = None) -> Any:
        """Evaluate a hint of the function, or of a field of the class `owner`."""
        holder = SimpleNamespace(__annotations__={"hint": hint})
        owners_names = {owner.__name__: owner, **_namespace_of(owner)} if owner else {}

        def evaluate() -> Any:
            names = self.names | owners_names
            # With separate locals, `typing` reuses no value that a text had in another module.
            return typing.get_type_hints(holder, names, dict(names), include_extras=True)["hint"]

        resolved = self.with_names(evaluate)
        self._add_namespaces(resolved)
        return resolved

    def with_names(self, action: Callable[[], Result]) -> Result:
        """Call an action, and call it again after defining each name that it lacks."""
        while True:
            try:
                return action()
            except NameError as error:
                self._define(error.name or "")

    def _define(self, name: str) -> None:
        """Run the one statement that binds a name: the others may be slow, or for stubs alone."""
        statement, namespace = self._find_binding(name)
        self._tried.add(name)
        code = compile(ast.Module([statement], []), namespace["__file__"], "exec")
        try:
            value = self.with_names(lambda: _value_after(code, self.names | namespace, name))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f'a type hint needs "{name}", which cannot be loaded outside TYPE_CHECKING '
                f"({describe(error)}). Install it, or use a type that exists when the tool runs."
            ) from error
        self.names[name] = value
        self._add_namespaces(value)

    def _find_binding(self, name: str) -> tuple[ast.stmt, dict[str, Any]]:
        for namespace in self._namespaces:
            for statement in _for_type_checkers(namespace):
                if name in _bound_by(statement) and name not in self._tried:
                    return statement, namespace
        raise InputError(
            f'a type hint names "{name}", which is not defined. '
            "Import or define it at the top level of the file."
        )

    def _add_namespaces(self, hint: Any) -> None:
        """Note the modules of a hint's classes, whose fields may need TYPE_CHECKING names too."""
        for part in typing.get_args(hint):
            self._add_namespaces(part)
        if isinstance(hint, type):
            namespace = _namespace_of(hint)
            if not any(namespace is known for known in self._namespaces):
                self._namespaces.append(namespace)


def _namespace_of(value: Any) -> dict[str, Any]:
    return getattr(inspect.getmodule(value), "__dict__", {})


def _value_after(code: Any, names: dict[str, Any], name: str) -> Any:
    exec(code, names)
    return names[name]


def _for_type_checkers(namespace: dict[str, Any]) -> Iterator[ast.stmt]:
    file = namespace.get("__file__") or ""
    linecache.checkcache(file)
    for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            yield from node.body


def _bound_by(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.alias(name=name, asname=other):
                yield other or name.partition(".")[0]
            case ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                yield name


def allow_typed_dicts(hint: Any, hints: Hints) -> None:
    """Make pydantic accept each `typing.TypedDict` in a hint, which it refuses on Python 3.11.

    Each gets pydantic's hook for custom types, which points at an equal class made with
    `typing_extensions.TypedDict`. The hook also reaches one that is a field of a dataclass.
    """
    if sys.version_info >= (3, 12):
        return
    waiting, seen = [hint], set()
    while waiting:
        hint = waiting.pop()
        waiting += typing.get_args(hint)
        cls = typing.get_origin(hint) or hint
        if not isinstance(cls, type) or cls in seen:
            continue
        seen.add(cls)
        if typing.is_typeddict(cls) and not hasattr(cls, _HOOK):
            _add_hook(cls)
        for written in _field_hints(cls):
            with contextlib.suppress(InputError, TypeError):  # pydantic reports what it needs
                waiting.append(hints.resolve(written, owner=cls))


def _field_hints(cls: type) -> list[Any]:
    if dataclasses.is_dataclass(cls):
        return [field.type for field in dataclasses.fields(cls)]
    if issubclass(cls, dict | tuple):  # a TypedDict or a NamedTuple
        return list(getattr(cls, "__annotations__", {}).values())
    return []


def _add_hook(cls: Any) -> None:
    bases: Any = (typing_extensions.TypedDict,)
    if getattr(cls, "__parameters__", ()):
        generic: Any = typing.Generic
        bases += (generic[cls.__parameters__],)
    twin: Any = types.new_class(cls.__name__, bases)
    for name in (*_COPIED, "__required_keys__", "__optional_keys__"):
        if hasattr(cls, name):
            setattr(twin, name, getattr(cls, name))

    def schema(source: Any, handler: Any) -> Any:
        arguments = typing.get_args(source)
        return handler.generate_schema(twin[arguments] if arguments else twin)

    setattr(cls, _HOOK, staticmethod(schema))
