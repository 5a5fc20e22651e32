"""Cells are read as their author meant them, or named."""

import tracemalloc
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

from evals import InputError
from evals.config.datasets import load_dataset
from evals.config.datasets.layout import Layout
from evals.util.errors import EvalsWarning

pytestmark = pytest.mark.filterwarnings("error::evals.util.errors.EvalsWarning")


def answers(folder, cells, separator=";", **layout):
    lines = [f"input{separator}expected", *(f'q{separator}"{cell}"' for cell in cells)]
    (path := folder / "t.csv").write_text("\n".join(lines))
    return [task.expected for task in load_dataset(path, Layout(**layout))]


def sheet_of(*rows):
    sheet = openpyxl.Workbook().active
    for row in rows:
        sheet.append(row)
    return sheet


def tasks(folder, sheet):
    sheet.parent.save(path := folder / "t.xlsx")
    return list(load_dataset(path))


@pytest.mark.parametrize(
    "meant",
    [
        {"10,5": "10.5", "1.234": "1234", "1,234": "1.234", "-1.234,50 €": "-1234.50 €"},
        {"1 234": "1234", "1\u202f234,5": "1234.5", "0,125": "0.125", "12,5%": "12.5%"},
        {"10.5": "10.5", "1.234": "1.234", "1'234.50": "1234.50", "1,234": "1,234"},
    ],
)
def test_numbers_between_semicolons_follow_their_columns_decimal_mark(tmp_path, meant):
    assert answers(tmp_path, meant) == list(meant.values())


def test_what_is_no_such_number_stays(tmp_path):
    cells = ["007", "1.10", "0.125", "31.01.2026", "1,2,3", "1, 2", "192.168.100.200", "030 123"]
    assert answers(tmp_path, cells) == cells
    assert answers(tmp_path, ["1.234", "1,234"], ",") == ["1.234", "1,234"]


@pytest.mark.parametrize("others", [[], ["7"], ["1,5", "1.5"]])
def test_a_number_with_two_readings_needs_the_suites_word(tmp_path, others):
    with pytest.raises(InputError, match=r"line 2: .* 1\.234, which may be 1234 or 1\.234"):
        answers(tmp_path, ["1.234", *others])
    assert answers(tmp_path, ["1.234", *others], decimal=",")[0] == "1234"
    assert answers(tmp_path, ["1.234", *others], decimal=".")[0] == "1.234"


@pytest.mark.parametrize(
    "error", ["#N/A", "#DIV/0!", "#NV", "#WERT!", "#¡VALOR!", "#ДЕЛ/0!", "#NOM?", "Err:502"]
)
def test_a_formulas_error_is_no_answer(tmp_path, error):
    with pytest.raises(InputError, match='line 3: the cell "expected" holds the error'):
        answers(tmp_path, ["x", error])
    with pytest.raises(InputError, match=r"row 2: the cell .* holds the error"):
        tasks(tmp_path, sheet_of(["input", "answer"], ["q", error]))


def test_look_alikes_of_errors_and_errors_in_notes_stay(tmp_path):
    cells = ["N/A", "#1", "#FF0000", "#WOW!", "###", "It shows #N/A"]
    assert answers(tmp_path, [*cells, "['#N/A']"]) == [*cells, ["#N/A"]]
    [task] = tasks(tmp_path, sheet_of(["input", "note"], ["q", "#N/A", "beside the table"]))
    assert task.metadata == {"note": "#N/A"}


def test_each_row_of_merged_cells_has_their_value(tmp_path):
    sheet = sheet_of(["id", "input", "expected"], [], ["x", "a", "yes"], [None, "b"], [None, "c"])
    for area in ("A1:A2", "B1:B2", "C1:C2", "A3:A4", "C3:C4", "B5:B6"):
        sheet.merge_cells(area)
    found = [(task.id, task.input, task.expected) for task in tasks(tmp_path, sheet)]
    assert found == [("x", "a", "yes"), ("2", "b", "yes"), ("3", "c", None)]


def test_a_value_that_a_merge_hides_is_not_read(tmp_path):
    sheet = sheet_of(["input", "expected"], ["a", "shown"], ["b", "hidden"])
    sheet.merged_cells.add("B2:B3")  # as LibreOffice merges, with both values kept
    assert [task.expected for task in tasks(tmp_path, sheet)] == ["shown", "shown"]


def formatted(folder, value, form):
    sheet = sheet_of(["input", "expected", "note"], ["q", value, value])
    sheet["B2"].number_format = sheet["C2"].number_format = form
    return tasks(folder, sheet)[0]


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (1 / 3, "0.00", "0.33"),
        (2.675, "0.00", "2.68"),
        (-1234.567, '#,##0.00 "€";[Red]-#,##0.00 "€"', "-1234.57"),
        (1 / 3, "0.0%", "33.3%"),
        (123456, "0.00E+00", "123000"),
    ],
)
def test_a_number_whose_format_hides_digits_is_read_as_shown(tmp_path, value, form, shown):
    with pytest.warns(EvalsWarning, match='row 2: in the column "expected", .* read as shown'):
        task = formatted(tmp_path, value, form)
    assert task.expected == shown != task.metadata["note"]


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (0.07, "0%", "7%"),
        (0.125, "#,##0.0\\ %", "12.5%"),
        (1234.5, "#,##0.00", "1234.5"),
        (1 / 3, "# ?/?", "1/3"),
        (0.1 + 0.2, "General", "0.3"),
    ],
)
def test_other_numbers_keep_their_value(tmp_path, value, form, shown):
    assert formatted(tmp_path, value, form).expected == shown


def test_a_decimal_mark_is_for_text_and_leaves_a_workbooks_numbers_alone(tmp_path):
    assert answers(tmp_path, ["1.234"], ",", decimal=",") == ["1234"]
    sheet_of(["input", "expected"], ["q", 1.234]).parent.save(path := tmp_path / "t.xlsx")
    assert [task.expected for task in load_dataset(path, Layout(decimal=","))] == ["1.234"]


def test_a_zero_that_stands_in_for_a_formulas_value_is_refused(tmp_path):
    sheet_of(["input", "expected"], ["q", "=1+1"]).parent.save(tmp_path / "a.xlsx")
    path = tmp_path / "b.xlsx"
    with zipfile.ZipFile(tmp_path / "a.xlsx") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</f><v />", b"</f><v>0</v>"))
    assert openpyxl.load_workbook(path, data_only=True).active["B2"].value == 0
    with pytest.raises(InputError, match="the formula in B2 has no value"):
        load_dataset(path)


def test_a_formatted_empty_cell_far_away_costs_nothing(tmp_path):
    sheet = sheet_of(["input", "expected"], ["q", "a"])
    without = tasks(tmp_path, sheet)
    sheet["Z100000"].font = Font(bold=True)
    tracemalloc.start()
    found = tasks(tmp_path, sheet)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == without
    assert peak < 1_000_000
