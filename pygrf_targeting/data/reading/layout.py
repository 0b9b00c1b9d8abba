"""Where the table starts and ends in a sheet or a text file, and what its columns are called."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells
from pygrf_targeting.core.arrays import Mask
from pygrf_targeting.core.errors import DataWarning, InputError, warn

ROWS_TO_INSPECT = 200
_VALUE = re.compile(r"[-+]?[0-9][-0-9.,:/ ]*|NA|\.")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)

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
    is_column = np.array(
        [not str(name).startswith("Unnamed: ") or (c.str.strip() != "").any() for name, c in frame.items()]
    )
    rows = np.flatnonzero(_holds_data(frame))
    if len(rows) > 1 and frame.iloc[rows[1]].str.startswith('{"ImportId"').all():
        rows = rows[2:]  # Qualtrics puts the questions and their IDs below the names
    end = len(rows)
    footer: list[str] = []
    while end > 1 and is_column.sum() > 1:
        row = rows[end - 1]
        filled = _filled(frame, row)
        column = frame.iloc[:, filled[0]].str.strip()
        first = column.iloc[row]
        # Words alone in a row are a note if a gap sets them off, or if their column has no words elsewhere.
        is_note = (
            len(filled) == 1
            and " " in first
            and (not _filled(frame, row - 1) or not column.iloc[: len(column) // 2].str.contains(" ").any())
        )
        if not (is_note or _SUMMARY.fullmatch(first)) or (column == first).sum() > 1:
            break
        end, footer = end - 1, [first, *footer]
    if footer:
        warn(f"Totals or notes below the table were skipped: {cells.listed(footer, 3)}.", DataWarning)
    kept = rows[:end] if end < len(frame) else slice(None)  # a slice copies nothing
    return frame.iloc[kept, np.flatnonzero(is_column)].reset_index(drop=True)


def _holds_data(frame: pd.DataFrame) -> Mask:
    """Which rows have a cell that is neither empty nor its column's name."""
    found = np.zeros(len(frame), bool)
    for name, column in frame.items():
        found[~found] = ~column[~found].str.strip().isin(["", name]).to_numpy(bool)
        if found.all():
            break
    return found


def _filled(frame: pd.DataFrame, row: int) -> list[int]:
    return [at for at, cell in enumerate(frame.iloc[row]) if cell.strip()]


def _lacks_only_an_index(row: Row, width: int) -> bool:
    """R and pandas leave the column of row names without a name."""
    return len(row) == width and not row[0].strip() and all(cell.strip() for cell in row[1:])
