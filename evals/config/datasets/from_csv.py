"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from evals.config.datasets.cells import decimal_marks
from evals.config.datasets.layout import Layout
from evals.config.datasets.rows import DatasetRow
from evals.config.datasets.tables import HEADER_WITHIN, TableLine, table_rows
from evals.util.files import read_text
from evals.util.jsontext import unfenced
from evals.util.origin import Origin

_TEXT_AFTER_QUOTES = re.compile(r'(^|\t)"[^"\t\n]*"[^"\t\n]', re.M)


def read_csv(path: Path, layout: Layout) -> Iterator[DatasetRow]:
    text = unfenced(read_text(path))
    if not text.strip():
        return iter(())
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiters = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    delimiter = max(delimiters, key=lambda delimiter: _best_header(text, delimiter, layout))
    rows = table_rows(_csv_lines(text, delimiter, path), layout, str(path))
    # Spreadsheets separate with semicolons where the comma is the decimal mark, but not only there.
    if delimiter != ";" and not layout.decimal:
        return rows
    all_rows = list(rows)
    header = all_rows and layout.header_for("expected", all_rows[0].data)
    if header:
        marks = layout.decimal or decimal_marks(row.data[header] for row in all_rows)
        all_rows[0].file.decimal_marks = marks
    return iter(all_rows)


def _best_header(text: str, delimiter: str, layout: Layout) -> tuple[int, int]:
    """Count the known columns, and all columns, of the best header that a delimiter gives."""
    top = islice(csv.reader(io.StringIO(text), delimiter=delimiter), HEADER_WITHIN)
    header = max(top, key=layout.count_known)
    return layout.count_known(header), len(header)


def _csv_lines(text: str, delimiter: str, path: Path) -> Iterator[TableLine]:
    # Tab-separated files are often written with no quoting at all.
    unquoted = delimiter == "\t" and _TEXT_AFTER_QUOTES.search(text)
    quoting: Any = csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True, quoting=quoting
    )
    start = 1
    try:
        for cells in reader:
            yield TableLine(Origin(str(path), {(): start}), cells)
            start = reader.line_num + 1
    except csv.Error as error:
        problem = f'a quote is not closed, or stands inside a cell ({error}). Write it there as "".'
        raise Origin(str(path), {(): start}).error(problem) from None
