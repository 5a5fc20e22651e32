"""A table's cells are text. These functions read the lists, objects and numbers in them."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from evals.core.task import KEYS, are_attachments
from evals.util import jsontext
from evals.util.errors import InputError

_NULLS = ("null", "None", "nan", "NaN")
_MESSAGES = re.compile(r"""\[\s*\{.*("role"|'role')""", re.S)
_ID = r"(?=[^\s,;]*[\d_./#-])[^\s,;|]++"
_IDS = re.compile(rf"(?!\W?\d+,\d{{3}}\b){_ID}(?: *[,;] *{_ID})+")
_ITEM_AND_GAP = re.compile(
    r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[}\]])(\s++(?=['"{\[]))?""", re.S
)

_AMOUNT = re.compile(r"([-+−]?[$€£]?\s?)(\d(?:[\d.,'’\s]*\d)?)([eE][-+]?\d+)?(\s?[%$€£])?")
_NUMBERS = {  # by their decimal mark
    ",": re.compile(r"(\d+|[1-9]\d{0,2}(?:[.'’ \xa0\u202f]\d{3})+)(?:,(\d+))?"),
    ".": re.compile(r"(\d+|[1-9]\d{0,2}(?:[,'’ \xa0\u202f]\d{3})+)(?:\.(\d+))?"),
}
_IP_ADDRESS = re.compile(r"[12]?\d?\d(\.[12]\d\d){3}")


def from_cell(name: str, cell: Any) -> Any:
    """Read the value of a task's key from its cell."""
    key = KEYS.get(name)
    if key is None or not isinstance(cell, str):
        return cell
    if cell in _NULLS and (key.cell == "json" or (key.cell == "list" and name != "tags")):
        return None
    looks_like_json = key.cell != "text" and cell.startswith(("[", "{"))
    if key.cell == "json" or looks_like_json or (name == "input" and _MESSAGES.match(cell)):
        try:
            return _parse(cell)
        except ValueError as error:
            reason = getattr(error, "msg", error)
            raise InputError(f'the cell "{name}" is not valid JSON: {reason}.') from None
    if name == "expected_context" and not _IDS.fullmatch(cell):  # a phrase may have commas
        return _parts(cell, "[|\n]")
    if key.cell == "list":
        return _parts(cell, "[,;\n]")
    return cell


def file_names(cell: Any) -> Any:
    """Return the files that a cell lists, or else the cell."""
    names = structure(cell)
    if isinstance(names, str):
        parts = _parts(names, "[,;|\n]")
        if len(parts) > 1:
            names = parts
    return names if are_attachments(names) else cell


def structure(value: Any) -> Any:
    """Return the list or object that a text spells, or else the value."""
    if not (isinstance(value, str) and value.startswith(("[", "{"))):
        return value
    try:
        return _parse(value)
    except ValueError:
        return value


def _parts(cell: str, separator: str) -> list[str]:
    return [part.strip() for part in re.split(separator, cell) if part.strip()]


def _parse(cell: str) -> Any:
    """Parse JSON, or what Python prints, which is what pandas writes."""
    try:
        return jsontext.parse(cell)
    except ValueError as not_json:
        # NumPy prints ['a' 'b'], which Python would read as ['ab'].
        source = _ITEM_AND_GAP.sub(lambda match: match[1] + ("," if match[2] else ""), cell)
        try:
            tree = _ArraysAsLists().visit(ast.parse(source, mode="eval"))
            return jsontext.parse(jsontext.compact(ast.literal_eval(tree)))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise not_json from None


class _ArraysAsLists(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(func=ast.Name(id="array"), args=[items]):
                return self.visit(items)
        return node


def decimal_marks(column: Iterable[str]) -> str:
    """Return the mark that a column's numbers show it to use, or both where they do not tell."""
    shown: set[str] = set()
    for cell in column:
        readings = _readings(cell, ",.")
        if len(readings) == 1:
            shown.update(readings)
    return shown.pop() if len(shown) == 1 else ",."


def plain_number(cell: str, marks: str) -> str:
    """Write `1.234,5` as `1234.5`. Text that is no number with one of these marks stays."""
    readings = _readings(cell, marks)
    if len(set(readings.values())) > 1:
        raise InputError(
            f'the cell "expected" holds {cell}, which may be {readings[","]} or {readings["."]}. '
            'In the suite, give the file\'s decimal mark: decimal: "," or decimal: ".".'
        )
    if "," in cell and "," not in readings:
        return cell  # 1,234.5 is understood as it is
    return next(iter(readings.values()), cell)


def _readings(cell: str, marks: str) -> dict[str, str]:
    """Return the number that a cell holds, for each decimal mark with which it can be read."""
    amount = _AMOUNT.fullmatch(cell)
    if not amount or _IP_ADDRESS.fullmatch(cell):
        return {}
    before, digits, exponent, unit = amount.groups("")
    readings = {}
    for mark in marks:
        number = _NUMBERS[mark].fullmatch(digits)
        if number:
            whole = re.sub(r"\D", "", number[1])
            decimals = f".{number[2]}" if number[2] else ""
            readings[mark] = f"{before}{whole}{decimals}{exponent}{unit}"
    return readings
