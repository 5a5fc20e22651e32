"""What a JSON Schema says of a value: its defaults, which lists are sets, which keys are forbidden.

Schemas come from other programs, so a part that cannot be read says nothing. Where a value fits
several branches of an `anyOf`, a rule holds only if it holds in all of them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, product
from typing import Any
from urllib.parse import unquote

from evals.util import jsontext, patterns
from evals.util.jsondiff import ABSENT
from evals.util.jsontext import JsonObject

Variant = tuple[JsonObject, ...]
"""The parts of a schema that all apply once each `anyOf` is decided, the outermost first."""

_MOST_VARIANTS = 1000
_TYPE_NAMES: dict[type, tuple[str, ...]] = {
    dict: ("object",),
    list: ("array",),
    str: ("string",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("integer", "number"),
    type(None): ("null",),
}


@dataclass(frozen=True, slots=True)
class Shape:
    """One place in a schema. `Shape()` says nothing."""

    variants: tuple[Variant, ...] = ((),)
    root: Any = None

    @classmethod
    def of(cls, schema: Any) -> "Shape":
        return cls(_variants([schema], schema), schema)

    def fitted(self, value: Any) -> "Shape":
        """Drop the branches that are meant for other values, but never all of them."""
        variants = self.variants
        for fits in (_is_of_kind, self._has_members_of_kind, _has_required, _has_no_forbidden):
            if len(variants) > 1:
                fitting = tuple(variant for variant in variants if fits(variant, value))
                variants = fitting or variants
        return Shape(variants, self.root)

    def at(self, key: str | int) -> "Shape":
        """Return the shape of an object's member, or of a list's item."""
        unique = {}
        for variant in self.variants:
            for inner in _variants(_schemas_at(variant, key), self.root):
                unique[tuple(map(id, inner))] = inner
        return Shape(_bounded(unique.values()), self.root)

    def default(self, key: str) -> Any:
        """Return a member's default, or ABSENT."""
        first, *others = (self._default(variant, key) for variant in self.variants)
        return first if all(other == first for other in others) else ABSENT

    @property
    def is_set(self) -> bool:
        """Whether order means nothing here. In a tuple of distinct items it does."""
        for variant in self.variants:
            is_unique = any(part.get("uniqueItems") is True for part in variant)
            if not is_unique or any(map(_positions, variant)):
                return False
        return True

    def forbidden(self, value: Any, path: str = "") -> Iterator[str]:
        """Yield the paths of the keys, at any depth, that the schema does not allow."""
        if not isinstance(value, dict | list) or not any(self.variants):
            return
        shape = self.fitted(value)
        refused = min((_refused_keys(variant, value) for variant in shape.variants), key=len)
        for key, item in _members(value):
            if key in refused or all(_is_unevaluated(variant, key) for variant in shape.variants):
                yield extended(path, key)
            elif isinstance(item, dict | list):
                yield from shape.at(key).forbidden(item, extended(path, key))

    def simplest(self, value: Any) -> Any:
        """Leave out defaults and sort sets, so that values that mean the same are equal."""
        if not isinstance(value, dict | list) or not any(self.variants):
            return value
        shape = self.fitted(value)
        if isinstance(value, list):
            items = [shape.at(index).simplest(item) for index, item in enumerate(value)]
            return sorted(distinct(items), key=jsontext.canonical) if shape.is_set else items
        members = {}
        for key, item in value.items():
            simple, default = shape.at(key).simplest(item), shape.default(key)
            spellings = map(jsontext.canonical, (item, simple))
            if default is ABSENT or jsontext.canonical(default) not in spellings:
                members[key] = simple
        return members

    def _default(self, variant: Variant, key: str) -> Any:
        if key in _required(variant):
            return ABSENT
        given = []
        for inner in _variants(_schemas_at(variant, key), self.root):
            defaults = [part["default"] for part in inner if "default" in part]
            given += defaults[:1]
        return given[0] if len(distinct(given)) == 1 else ABSENT

    def _has_members_of_kind(self, variant: Variant, value: Any) -> bool:
        shape = Shape((variant,), self.root)
        for key, item in _members(value):
            if not any(_is_of_kind(inner, item) for inner in shape.at(key).variants):
                return False
        return True


def extended(path: str, key: str | int) -> str:
    """Add a key to a path such as `orders[0].id`."""
    if isinstance(key, int):
        return f"{path}[{key}]"
    return f"{path}.{key}" if path else key


def distinct(items: Iterable[Any]) -> list[Any]:
    return list({jsontext.canonical(item): item for item in items}.values())


def referenced(schema: JsonObject, root: Any) -> Any:
    """Return what a `$ref` within the same document points at, or None."""
    reference = schema.get("$ref")
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    for step in unquote(reference).split("/")[1:]:
        members = {str(i): item for i, item in enumerate(_list(root))} or _object(root)
        root = members.get(step.replace("~1", "/").replace("~0", "~"))
    return root


def _variants(
    schemas: Iterable[Any], root: Any, inside: tuple[int, ...] = ()
) -> tuple[Variant, ...]:
    """List the ways to satisfy all these schemas. `inside` guards against a circle of `$ref`s."""
    choices: list[tuple[Variant, ...]] = []
    for schema in schemas:
        if not isinstance(schema, dict) or id(schema) in inside:
            continue
        within = (*inside, id(schema))
        choices.append(((schema,),))
        required = [referenced(schema, root), *_list(schema.get("allOf"))]
        choices.append(_variants(required, root, within))
        for keyword in ("anyOf", "oneOf"):
            branches = _list(schema.get(keyword))
            if branches:
                of_each = (_variants([branch], root, within) for branch in branches)
                choices.append(_bounded(chain.from_iterable(of_each)))
    return _bounded(sum(choice, ()) for choice in product(*choices))


def _bounded(variants: Iterable[Variant]) -> tuple[Variant, ...]:
    """Return all the variants, or no rule if there are too many: a part could mislead."""
    found = tuple(islice(variants, _MOST_VARIANTS + 1))
    return found if len(found) <= _MOST_VARIANTS else ((),)


def _schemas_at(variant: Variant, key: str | int) -> Iterator[Any]:
    for part in variant:
        if isinstance(key, str):
            yield from _declared(part, key) or [part.get("additionalProperties")]
        else:
            yield from _positions(part)[key : key + 1] or [part.get("items")]


def _declared(part: JsonObject, key: str) -> list[Any]:
    named, patterned = _object(part.get("properties")), _object(part.get("patternProperties"))
    found = [named[key]] if key in named else []
    for pattern, schema in patterned.items():
        if not patterns.is_valid(pattern):
            found.append(True)
        elif patterns.search(pattern, key):
            found.append(schema)
    return found


def _refused_keys(variant: Variant, value: Any) -> list[str]:
    refused = []
    for key in _object(value):
        if any(schema is False for schema in _schemas_at(variant, key)):
            refused.append(key)
    return refused


def _is_unevaluated(variant: Variant, key: str | int) -> bool:
    if isinstance(key, int) or not any(p.get("unevaluatedProperties") is False for p in variant):
        return False
    may_evaluate = {"additionalProperties", "if", "dependentSchemas"}
    return not any(_declared(part, key) or part.keys() & may_evaluate for part in variant)


def _is_of_kind(variant: Variant, value: Any) -> bool:
    for part in variant:
        types = _list(part.get("type")) or [part.get("type")]
        if types != [None] and not any(name in types for name in _TYPE_NAMES.get(type(value), ())):
            return False
        if part.get("const", value) != value or value not in (_list(part.get("enum")) or [value]):
            return False
    return True


def _has_required(variant: Variant, value: Any) -> bool:
    return not isinstance(value, dict) or _required(variant) <= value.keys()


def _has_no_forbidden(variant: Variant, value: Any) -> bool:
    return not _refused_keys(variant, value)


def _required(variant: Variant) -> set[str]:
    return {str(name) for part in variant for name in _list(part.get("required"))}


def _positions(part: JsonObject) -> list[Any]:
    return _list(part.get("prefixItems")) or _list(part.get("items"))


def _members(value: Any) -> Iterable[tuple[Any, Any]]:
    return enumerate(value) if isinstance(value, list) else _object(value).items()


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}
