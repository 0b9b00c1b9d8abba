"""Writes a list of people so that IDs and other text stay as they were typed."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells, formatting
from pygrf_targeting.core.errors import InputError

FORMATS = (".csv", ".xlsx", ".dta", ".parquet")
_MAX_EXCEL_ROWS = 2**20 - 1
_MAX_INTEGER = 10**15  # Excel and Stata keep 15 digits


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"`out` must name a file that ends in {', '.join(FORMATS)}, not {path.name!r}.")


def to_copy(as_text: pd.DataFrame, as_read: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A cohort's columns as text; but Stata merges a numeric key only with another, so it gets numbers."""
    copied = as_text.copy()
    if path.suffix.lower() == ".dta":
        for name, numbers in as_read.select_dtypes("number").items():
            if pd.to_numeric(as_text[name], errors="coerce").astype(float).equals(numbers.astype(float)):
                copied[name] = numbers
    return copied


def write(table: pd.DataFrame, path: Path) -> None:
    match path.suffix.lower():
        case ".csv":
            path.write_bytes(formatting.csv_table(table))
        case ".parquet":
            table.to_parquet(path, index=False)
        case ".dta":
            storable = pd.DataFrame({name: _for_stata(column) for name, column in table.items()})
            storable.to_stata(path, write_index=False, version=118)
        case _:
            _write_workbook(table, path)


def _for_stata(column: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(column):
        return column.astype(float).replace([-np.inf, np.inf], np.nan)
    if pd.api.types.is_integer_dtype(column) and not (column.abs() >= _MAX_INTEGER).any():
        return column
    texts = ["" if pd.isna(value) else cells.verbatim(value) for value in column]
    return pd.Series(texts, column.index, dtype=object)


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(table) > _MAX_EXCEL_ROWS:
        raise InputError(f"A workbook cannot hold {len(table):,} rows. Write a .csv or .parquet file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("list")

    def cell(value: Any) -> object:
        if pd.isna(value):
            return None
        if isinstance(value, int | float) and abs(value) < _MAX_INTEGER:
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", cells.verbatim(value)))
        text.data_type = "s"  # never a formula
        return text

    for row in (tuple(table.columns), *table.astype(object).itertuples(index=False)):
        sheet.append(list(map(cell, row)))
    book.save(path)
