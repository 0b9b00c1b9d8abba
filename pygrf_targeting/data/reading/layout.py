"""Where the table starts in a sheet or a text file, and what its columns are called."""

import re
from collections.abc import Sequence

from pygrf_targeting.core import cells
from pygrf_targeting.core.errors import InputError

ROWS_TO_INSPECT = 200
_VALUE = re.compile(r"[-+]?[0-9][-0-9.,:/ ]*|NA|\.")

Row = Sequence[str]


def find_header(rows: Sequence[Row], header_row: int | None) -> int:
    """The position of the row of column names: the first wide row, unless a wider one without values follows."""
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


def _lacks_only_an_index(row: Row, width: int) -> bool:
    """R and pandas leave the column of row names without a name."""
    return len(row) == width and not row[0].strip() and all(cell.strip() for cell in row[1:])
