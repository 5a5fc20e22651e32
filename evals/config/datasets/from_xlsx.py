"""A sheet of a workbook, read as it is shown."""

import datetime
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

from evals.config.datasets.layout import Layout
from evals.config.datasets.rows import DatasetRow
from evals.config.datasets.tables import HEADER_WITHIN, NO_HEADER, ShownCell, TableLine, table_rows
from evals.util.errors import InputError, describe, suggest
from evals.util.files import read_bytes
from evals.util.origin import Origin

_NO_VALUE = "the formula in {} has no value. Open the file in a spreadsheet and save it."
_ROUNDED = (
    "a number has more digits than its format shows, and is read as shown. "
    "If the others count, format the column to show them."
)
# Parts of a number's format.
_DECORATION = re.compile(r'"[^"]*"|\[[^\[\]]*\]|[\\_*].|[$€£()+-]')
_ZEROS = re.compile(r"(0+)(?:\.(0+))?(%?)")
_DIGITS = re.compile(r"[#0?,]*[#0?](?:\.([#0?]*))? ?(%|E0+)?")
_FRACTION = re.compile(r"(?:[#0] )?[#?]+/(\?+)")
_HALF_UP = Context(prec=400, rounding=ROUND_HALF_UP)


def read_xlsx(path: Path, layout: Layout) -> Iterator[DatasetRow]:
    from openpyxl import load_workbook

    data = read_bytes(path)
    try:
        # Only the first knows which cells are merged. Only the second has the formulas, and can
        # be walked without creating every cell up to the last one that has a format.
        values = load_workbook(io.BytesIO(data), data_only=True)
        written = load_workbook(io.BytesIO(data), read_only=True)
        is_uncalculated = _asks_for_calculation(data)
    except Exception as error:
        raise InputError(f"{path} is not an xlsx workbook ({describe(error)}).") from error
    name = _sheet_name(written, layout, path)
    lines = _lines(values[name], _filled_cells(written[name]), is_uncalculated, layout, path)
    return table_rows(lines, layout, str(path))


def _asks_for_calculation(data: bytes) -> bool:
    """XlsxWriter stores 0 for each formula, and asks the spreadsheet to work them out."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    parts = [name for name in archive.namelist() if name.endswith("workbook.xml")]
    return any(b'fullCalcOnLoad="1"' in archive.read(part) for part in parts)


def _sheet_name(workbook: Any, layout: Layout, path: Path) -> str:
    """Choose the sheet that the suite names, or else the one visible sheet that has a header."""
    if layout.sheet:
        titles = [sheet.title for sheet in workbook.worksheets]
        if layout.sheet not in titles:
            hint = suggest(layout.sheet, titles)
            raise InputError(f'{path} has no sheet "{layout.sheet}". {hint}')
        return layout.sheet
    names: list[str] = []
    for sheet in workbook.worksheets:
        top = _filled_cells(sheet, HEADER_WITHIN).values()
        if sheet.sheet_state == "visible" and any(_count_known(row, layout) for row in top):
            names.append(sheet.title)
    if not names:
        raise InputError(f"{path}: {NO_HEADER}")
    if len(names) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(names)} all hold tasks. "
            'In the suite, choose one with "sheet".'
        )
    return names[0]


def _filled_cells(sheet: Any, last_row: int | None = None) -> dict[int, list[Any]]:
    """Return the cells of a read-only sheet that hold something, by their row's number."""
    sheet.reset_dimensions()  # the size that a file states may be wrong
    rows = defaultdict(list)
    for row in sheet.iter_rows(max_row=last_row):
        for cell in row:
            if cell.value is not None:
                rows[cell.row].append(cell)
    return rows


def _count_known(row: list[Any], layout: Layout) -> int:
    return layout.count_known(cell.value for cell in row)


def _lines(
    sheet: Any, rows: dict[int, list[Any]], is_uncalculated: bool, layout: Layout, path: Path
) -> Iterator[TableLine]:
    from openpyxl.cell import MergedCell

    width = max((row[-1].column for row in rows.values()), default=0)
    top = list(rows)[:HEADER_WITHIN]
    header_row = max(top, key=lambda number: _count_known(rows[number], layout), default=0)
    merged_from_above = defaultdict(list)
    for area in sheet.merged_cells.ranges:
        if area.min_row != header_row:
            for number in range(area.min_row + 1, area.max_row + 1):
                merged_from_above[number].append(sheet.cell(area.min_row, area.min_col))

    for number, row in rows.items():
        origin = Origin(f"{path}, row {number}")
        texts = [""] * width
        shown = {cell.column - 1: _shown(cell) for cell in merged_from_above[number]}
        for written in row:
            cell, index = sheet.cell(number, written.column), written.column - 1
            if isinstance(cell, MergedCell):  # what it held before the merge is hidden
                continue
            is_formula = written.data_type == "f"
            if cell.data_type == "e" and cell.value != "#N/A":
                raise origin.error(_shown(cell).error)
            if is_formula and cell.value is None and cell.data_type == "n":
                raise origin.error(_NO_VALUE.format(cell.coordinate))
            texts[index] = _held(cell.value, cell.number_format or "")
            shown[index] = _shown(cell)
            if is_formula and is_uncalculated and cell.value == 0:
                shown[index] = ShownCell("", error=_NO_VALUE.format(cell.coordinate))
        yield TableLine(origin, texts, shown)


def _held(value: Any, number_format: str) -> str:
    """Write a cell's value as text, with no digit lost."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case datetime.datetime() if value.time() == datetime.time():
            return value.date().isoformat()
        case int() | float() if zeros := _ZEROS.fullmatch(number_format):
            return _with_zeros(value, zeros)
        case float():
            return f"{value:.15g}"
    return str(value).replace("_x000D_", "").replace("\r\n", "\n")


def _with_zeros(value: float, zeros: re.Match[str]) -> str:
    """Pad a number as its format does: 000 shows 007, and 0.00 shows 1.10."""
    _, decimals, percent = zeros.groups("")
    number = value * 100 if percent else value
    width = len(zeros[0]) - len(percent)
    padded = f"{number:0{width}.{len(decimals)}f}"
    if float(padded) != round(number, 10):
        return f"{number:.15g}{percent}"
    return padded + percent


def _shown(cell: Any) -> ShownCell:
    number_format = cell.number_format or ""
    held = _held(cell.value, number_format)
    if cell.data_type == "e":
        error = f"the cell {cell.coordinate} holds the error {held}. Mend it."
        return ShownCell(held, error=error)
    if type(cell.value) not in (int, float):
        return ShownCell(held)
    bare_format = _DECORATION.sub("", number_format).partition(";")[0].strip()
    number = Decimal(f"{cell.value:.15g}")
    fraction = _FRACTION.fullmatch(bare_format)
    if fraction:
        nearest = Fraction(number).limit_denominator(10 ** len(fraction[1]) - 1)
        return ShownCell(held if nearest == number else str(nearest))
    digits = _DIGITS.fullmatch(bare_format)
    if not digits:
        return ShownCell(held)

    decimals, suffix = digits.groups("")
    last_digit, percent = -len(decimals), ""
    if suffix == "%":
        number, percent = number.scaleb(2), "%"
    elif suffix.startswith("E"):
        last_digit += number.adjusted()
    rounded = number.quantize(Decimal(1).scaleb(last_digit), context=_HALF_UP)
    shown = f"{rounded:zf}{percent}"
    if rounded != number:
        return ShownCell(shown, warning=_ROUNDED)
    return ShownCell(held if held.endswith(percent) else shown)
