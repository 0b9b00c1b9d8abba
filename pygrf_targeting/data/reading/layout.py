"""Where the table starts and ends in a sheet or a text file, and what its columns are called."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells
from pygrf_targeting.core.errors import DataWarning, InputError, warn

ROWS_TO_INSPECT = 200
_VALUE = re.compile(r"[-+]?[0-9][-0-9.,:/ ]*|NA|\.")
_SUMMARY = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)

Row = Sequence[str]


def find_header(rows: Sequence[Row], header_row: int | None) -> int:
    """Where the column names are: in the first wide row, unless a wider one without values follows."""
    filled = {at: count for at, row in enumerate(rows) if (count := sum(bool(cell.strip()) for cell in row))}
    if not filled:
        raise InputError("The file is empty.")
    if header_row is not None:
        if header_row - 1 not in filled:
            raise InputError(
                f"`header_row` is {header_row}, but that row is empty. The first row is number 1."
            )
        return header_row - 1
    usual = sorted(filled.values())[len(filled) * 3 // 4]
    wide = [at for at, count in filled.items() if count > usual / 2 or _lacks_only_an_index(rows[at], usual)]
    header = wide[0]
    for at in wide[1:]:
        if any(_VALUE.fullmatch(cell.strip()) for cell in rows[at]):
            break
        if filled[at] > filled[header] and not _lacks_only_an_index(rows[header], filled[at]):
            header = at
    if all(_VALUE.fullmatch(cell.strip()) for cell in rows[header] if cell.strip()):
        raise InputError(
            f"Row {header + 1} should name the columns, but holds {cells.listed(rows[header])}. "
            "Add a row of names, or give its number as `header_row`."
        )
    return header


def column_names(header: Row) -> list[str]:
    """Names without spare spaces; where there is none, pandas' "Unnamed: 0"."""
    return [cells.text(name) or f"Unnamed: {at}" for at, name in enumerate(header)]


def only_the_table(frame: pd.DataFrame) -> pd.DataFrame:
    """Without empty rows, empty unnamed columns, repeats of the header, and closing totals and notes."""
    stripped = [(str(name), column.str.strip()) for name, column in frame.items()]
    filled = np.column_stack([(column != "").to_numpy(bool) for _, column in stripped])
    is_name = np.column_stack([(column == name).to_numpy(bool) for name, column in stripped])
    is_column = filled.any(axis=0) | np.array([not name.startswith("Unnamed: ") for name, _ in stripped])
    rows = np.flatnonzero((filled & ~is_name).any(axis=1))
    end = len(rows)
    footer: list[str] = []
    while end > 1 and is_column.sum() > 1:
        row = rows[end - 1]
        column = stripped[filled[row].argmax()][1]
        first = column.iloc[row]
        # Words alone in a row are a note if a gap sets them off, or if their column has no words elsewhere.
        is_note = (
            filled[row].sum() == 1
            and " " in first
            and (not filled[row - 1].any() or not column.iloc[: len(column) // 2].str.contains(" ").any())
        )
        if not (is_note or _SUMMARY.fullmatch(first)) or (column == first).sum() > 1:
            break
        end, footer = end - 1, [first, *footer]
    if footer:
        warn(f"Totals or notes below the table were skipped: {cells.listed(footer, 3)}.", DataWarning)
    return frame.iloc[rows[:end], np.flatnonzero(is_column)].reset_index(drop=True)


def _lacks_only_an_index(row: Row, width: int) -> bool:
    """R and pandas leave the column of row names without a name."""
    return len(row) == width and not row[0].strip() and all(cell.strip() for cell in row[1:])
