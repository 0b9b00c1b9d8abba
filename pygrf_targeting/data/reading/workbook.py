"""Excel and OpenDocument workbooks."""

import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pygrf_targeting.core import cells
from pygrf_targeting.core.errors import DataWarning, InputError, warn
from pygrf_targeting.data.reading import layout

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

Grid = list[list[Any]]


def read_workbook(path: Path, sheet: str | int | None, header_row: int | None) -> pd.DataFrame:
    """The cells of one sheet as text, with numbers at full precision and dates year first."""
    from python_calamine import CalamineWorkbook

    # Opened as a stream, the format is told from the content, whatever the case of the extension.
    with path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    names = book.sheet_names if sheet is None else [_named(book.sheet_names, sheet)]
    grid = _the_data({name: _grid(book, name, path) for name in names})
    rows = [[_cell_text(cell) for cell in row] for row in grid]
    at = layout.find_header(rows[: layout.ROWS_TO_INSPECT + (header_row or 0)], header_row)
    return pd.DataFrame(rows[at + 1 :], columns=layout.column_names(rows[at]), dtype="string[pyarrow]")


def _grid(book: "CalamineWorkbook", name: str, path: Path) -> Grid:
    """A sheet's cells. One merged down a column, as a school's name is, belongs to each of its rows."""
    knows_merges = path.suffix.lower() != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=knows_merges)
    grid: Grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if knows_merges else ():
        for row in grid[top + 1 : bottom + 1]:
            if left == right < len(row):
                row[left] = grid[top][left]
    return grid


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and abs(cell) >= 1e15:
        return f"{cell:.16E}"  # Excel keeps 15 digits, so this is no exact integer
    if isinstance(cell, datetime.timedelta):
        return str(cell / datetime.timedelta(days=1))
    return cells.verbatim(cell)


def _named(names: list[str], sheet: str | int) -> str:
    by_spelling = {str(number): name for number, name in enumerate(names, 1)}
    if isinstance(sheet, str):
        by_spelling |= {cells.text(name).casefold(): name for name in names}
    if (wanted := cells.text(sheet).casefold()) not in by_spelling:
        raise InputError(
            f"There is no sheet {sheet!r}. Give `sheet` one of {cells.listed(names, 20)}, "
            "or its number from 1."
        )
    return by_spelling[wanted]


def _the_data(sheets: dict[str, Grid]) -> Grid:
    """The only sheet, or the only table beside small notes and codebooks."""
    sizes = {name: (len(grid), len(grid[0])) for name, grid in sheets.items() if grid}
    if not sizes:
        return []
    largest = max(sizes, key=lambda name: sizes[name][0] * sizes[name][1])
    rows, columns = sizes[largest]
    others = [size for name, size in sizes.items() if name != largest]
    # A codebook has about one row for each column of the data.
    if any(height * width * 5 > rows * columns or height > 2 * columns + 20 for height, width in others):
        described = ", ".join(f"{name!r} ({height:,} rows)" for name, (height, _) in sizes.items())
        raise InputError(
            f"The workbook has several sheets that may hold the data: {described}. Choose with `sheet`."
        )
    if others:
        warn(
            f"Read the sheet {largest!r}, as the others are small. Choose another with `sheet`.", DataWarning
        )
    return sheets[largest]
