"""What CSV and workbooks share: a header somewhere near the top, and a task in each row below."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from evals.config.datasets.layout import Layout, plain_name
from evals.config.datasets.rows import DatasetRow, File
from evals.util.errors import InputError
from evals.util.origin import Origin
from evals.util.spreadsheet import is_error

HEADER_WITHIN = 30
NO_HEADER = (
    'no row names the columns. One must be "input" (or "question" or "prompt"), '
    'or be named under "columns" in the suite.'
)


@dataclass(frozen=True, slots=True)
class ShownCell:
    """A workbook's cell as it is shown, with any reason to refuse it or to warn of it."""

    text: str
    error: str = ""
    warning: str = ""


@dataclass(frozen=True, slots=True)
class TableLine:
    origin: Origin
    cells: Sequence[str]
    shown_cells: dict[int, ShownCell] = field(default_factory=dict)
    """By column. The columns that make the task use these, and metadata uses `cells`."""


def table_rows(lines: Iterator[TableLine], layout: Layout, source: str) -> Iterator[DatasetRow]:
    top = list(islice(lines, HEADER_WITHIN))
    known = [layout.count_known(line.cells) for line in top]
    if not any(known):
        raise InputError(f"{source}: {NO_HEADER}")
    position = known.index(max(known))
    headers = _read_headers(top[position])
    file = File(is_table=True)
    task_columns = layout.task_columns(headers)
    id_header = layout.header_for("id", headers)

    for line in chain(top[position + 1 :], lines):
        cells = [cell.strip() for cell in line.cells]
        if any(cells[len(headers) :]):
            raise line.origin.error(
                f"this row has {len(cells)} cells, and the header {len(headers)}. "
                "Quote text that holds the separator."
            )
        if not any(cells) or cells == headers:
            continue
        cells += [""] * (len(headers) - len(cells))
        for column in task_columns:
            header, held = headers[column], cells[column]
            if held or header != id_header:  # merged cells cannot share an id
                cell = line.shown_cells.get(column, ShownCell(held))
                cells[column] = _checked_text(cell, header, line.origin, file)
        record = {header: cell for header, cell in zip(headers, cells, strict=False) if header}
        yield DatasetRow(record, line.origin, file)


def _read_headers(line: TableLine) -> list[str]:
    headers = [cell.strip() for cell in line.cells]
    names = [plain_name(header) for header in headers if header]
    for name in names:
        if names.count(name) > 1:
            raise line.origin.error(f'the column "{name}" stands twice. Rename one.')
    return headers


def _checked_text(cell: ShownCell, header: str, origin: Origin, file: File) -> str:
    if cell.error:
        raise origin.error(cell.error)
    text = cell.text.strip()
    if is_error(text):
        raise origin.error(
            f'the cell "{header}" holds the error {text}. Mend its formula, '
            f'or write ["{text}"] if that is the answer.'
        )
    if cell.warning:
        file.warn_once(origin, f'in the column "{header}", {cell.warning}')
    return text
