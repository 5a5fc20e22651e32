"""Spreadsheets: CSV and workbooks that are safe to open, and the errors that cells can hold."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from evals.util.errors import warn
from evals.util.text import count, visible

ROWS_A_SHEET = 2**20 - 1  # below the header
_CELL_LENGTH = 32_767  # in UTF-16, where an emoji counts twice
_CUT = "… [cut]"
_LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # a spreadsheet reads _x0041_ as A
_NOT_IN_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_ERROR = re.compile(
    r"#(?:N/[ABD]!?|NV|I/T|Н/Д|YOK|HIÁNYZIK|NENÍ_K_DISPOZICI|GETTING_DATA|#{4,})"
    r"|#¡?[^\W\d]{3,12}/0!"  # division by zero, in any language
    r"|#[¡¿]?(?:VALUE|REF|NAME|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|ERROR"
    r"|WERT|BEZUG|ZAHL|ÜBERLAUF|VALEUR|NOM|NOMBRE|NUL|VALOR|VALORE|NULO|NOME|NÚM|RIF"
    r"|WAARDE|VERW|NAAM|GETAL|LEEG|ARG|ADR|NAZWA|LICZBA|HODNOTA|ODKAZ|NÁZEV|ČÍSLO|ÉRTÉK|HIV|NÉV"
    r"|SZÁM|SAKNAS|VÄRDEFEL|REFERENS|NAMN|OGILTIGT|VÆRDI|VERDI|REFERENCE|NAVN|PUUTTUU|ARVO|NIMI"
    r"|VIITTAUS|LUKU|DEĞER|BAŞV|AD|SAYI|BOŞ|ЗНАЧ|ССЫЛКА|ИМЯ|ЧИСЛО|ПУСТО)[!?]"
    r"|(?:Err|Fehler):5\d\d"  # LibreOffice
)


def is_error(cell: str) -> bool:
    """Tell whether this is what a spreadsheet shows for a formula that failed, such as #N/A."""
    return bool(_ERROR.fullmatch(cell))


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Write CSV with a byte-order mark, without which Excel misreads all that is not ASCII."""
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(columns)
    writer.writerows([_cell(value) for value in row] for row in rows)
    return "\ufeff" + file.getvalue()


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = visible(value)
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith("\t")
    return f"'{text}" if is_formula else text


def workbook(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """Write an xlsx file in which text stays text, and warn of what it cannot hold as it is."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    spelled = cut = 0

    def cell(sheet: Any, value: Any) -> Any:
        nonlocal spelled, cut
        if not isinstance(value, str):
            return value
        text = visible(value).translate(_NOT_IN_XML)
        if text != value.replace("\r\n", "\n"):
            spelled += 1
        text = _LIKE_AN_ESCAPE.sub("_x005F_", text)
        units = text.encode("utf-16-le")
        if len(units) > 2 * _CELL_LENGTH:
            text = units[: 2 * (_CELL_LENGTH - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
            cut += 1
        made = WriteOnlyCell(sheet, text)
        made.data_type, made.number_format = "s", "@"  # the format keeps it text when edited
        return made

    rows = iter(rows)
    while (part := list(islice(rows, ROWS_A_SHEET))) or not book.worksheets:
        sheet = book.create_sheet(f"Sheet{len(book.worksheets) + 1}")
        sheet.freeze_panes = "A2"
        for row in (columns, *part):
            sheet.append([cell(sheet, value) for value in row])
    if spelled:
        warn(f"control characters are spelled out, as in \\x1b, in {count(spelled, 'cell')}.")
    if cut:
        limit = f"a workbook's limit of {_CELL_LENGTH:,} characters"
        warn(f"the text of {count(cut, 'cell')} is cut at {limit}. A .csv file holds it whole.")
    sheets = len(book.worksheets)
    if sheets > 1:
        warn(f"a sheet holds {ROWS_A_SHEET:,} rows, so the workbook has {sheets} sheets.")
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
