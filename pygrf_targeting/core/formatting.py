"""Tables as text, CSV and LaTeX."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pygrf_targeting.core import latex
from pygrf_targeting.core.arrays import Floats

_WITH_THE_ERROR = re.compile("estimate|std_error(_pooled)?|(conf|band)_(low|high)|top|bottom|control|treated")
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.]*$))")


def number(value: float) -> str:
    """Four significant digits, without an exponent for sizes that people read in full."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def p_value(value: float) -> str:
    if math.isnan(value):
        return ""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table with every cell rounded for reading, and missing cells empty."""

    def cells(name: object, column: pd.Series) -> list[str]:
        if pd.api.types.is_float_dtype(column):
            write = p_value if str(name).startswith("p_value") else number
            return [write(value) for value in _floats(column)]
        return ["" if pd.isna(value) else str(value) for value in column]

    return pd.DataFrame({name: cells(name, column) for name, column in table.items()})


def for_print(table: pd.DataFrame) -> pd.DataFrame:
    """Like `as_text`, but as a journal would: estimates to two digits of their error, and points aligned."""
    text = as_text(table)
    for name, column in table.items():
        if not pd.api.types.is_float_dtype(column) or str(name).startswith("p_value"):
            continue
        values = _floats(column)
        if "std_error" in table and _WITH_THE_ERROR.fullmatch(str(name)):
            decimals = _decimals_by_error(_floats(table["std_error"]))
        else:
            decimals = np.full(len(values), _common_decimals(values))
        text[name] = [
            f"{value:z,.{places:.0f}f}" if places <= 8 and abs(value) < 1e15 else number(value)
            for value, places in zip(values, decimals, strict=True)
        ]
    return text


def numeric_columns(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]


def csv_table(table: pd.DataFrame) -> bytes:
    """The table at full precision. Text that a spreadsheet would run as a formula gets an apostrophe."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = table.copy()
    for position, is_numeric in enumerate(numeric_columns(table)):
        if not is_numeric:
            safe.isetitem(position, safe.iloc[:, position].map(inert).array)
    text = safe.rename(columns=inert).to_csv(index=False, lineterminator="\n")
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark to read UTF-8


def latex_table(title: str, table: pd.DataFrame, notes: Sequence[str]) -> str:
    cells = {str(name): list(column) for name, column in for_print(table).items()}
    return latex.floats(title, cells, numeric_columns(table), notes)


def _floats(column: pd.Series) -> Floats:
    return column.to_numpy(float, na_value=math.nan)


def _decimals(sizes: Floats, digits: int) -> Floats:
    return np.asarray(np.maximum(0, digits - 1 - np.floor(np.log10(sizes))))


def _decimals_by_error(errors: Floats) -> Floats:
    """For each row; the same for all if their errors are alike. NaN where the error says nothing."""
    errors = np.where(errors > 0, errors, np.nan)
    known = errors[np.isfinite(errors)]
    if known.size and known.max() <= 10 * known.min():
        errors = np.full(len(errors), known.min())
    return _decimals(errors, 2)


def _common_decimals(values: Floats) -> float:
    """The decimals that suit a whole column; NaN if its values differ too much in size."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if not sizes.size or sizes.max() > max(2, 10 * sizes.min()):
        return math.nan
    most = int(_decimals(sizes, 4).min())
    return next((places for places in range(most) if np.array_equal(sizes.round(places), sizes)), most)
