"""Each column in the dtype that suits it, with missing values missing and IDs intact."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells, dates
from pygrf_targeting.core.arrays import Mask
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.data.reading.numerals import Numerals

_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id([^a-z]|$)|(key|code|no|nr)$)|(?<![ab])id$|identifier)|[a-z]I[dD]$")


@dataclass(frozen=True)
class TextColumn:
    """A column of text, held as its distinct values so that each is looked at once."""

    name: str
    positions: np.ndarray  # into the index of `texts`, which lacks the missing values
    texts: pd.Series

    @classmethod
    def of(cls, column: pd.Series, missing_codes: Sequence[object], verbatim: bool = False) -> "TextColumn":
        positions, distinct = pd.factorize(column)
        texts = pd.Series(distinct, dtype="string[pyarrow]").str.strip()
        if verbatim:
            return cls(str(column.name), positions, texts[texts != ""])
        # What is left of quotes that follow a space, and of ="007", by which exports protect zeros from Excel.
        texts = texts.str.replace(r'^=?"([^"]*)"$', r"\1", regex=True).str.strip()
        spelt = texts.str.lower().isin([cells.text(code).lower() for code in missing_codes])
        return cls(str(column.name), positions, texts[~(cells.is_blank(texts) | spelt)])

    def spread(self, values: pd.Series) -> pd.Series:
        """A value for each distinct text as a value for each row."""
        rows = values.array.take(self.texts.index.get_indexer(pd.Index(self.positions)), allow_fill=True)
        return pd.Series(rows, name=self.name)

    def as_text(self, texts: pd.Series | None = None) -> pd.Series:
        # "str" is pandas' own choice for text; before version 3 that is `object`.
        return self.spread((self.texts if texts is None else texts).astype("str"))

    def typed(self, numerals: Numerals, decimal: str | None, usual: str, day_first: bool | None) -> pd.Series:
        """Numbers or dates if every cell is one and nothing is lost by it; otherwise text."""
        if self.texts.empty:
            return pd.Series(np.nan, index=range(len(self.positions)), name=self.name)
        if dates.look_like_dates(self.texts).all():
            return self._as_dates(day_first)
        plain = numerals.plain(decimal, usual)
        numbers = _exact_numbers(plain)
        if numbers is None or (_ID_NAME.search(self.name) and _alters(plain, numbers)):
            return self.as_text(plain)
        if numbers.dtype.kind == "i" and numbers.abs().max() > 2**53:
            numbers = numbers.astype("Int64")  # a gap would turn plain integers into floats, and round them
        return self.spread(numbers)

    def _as_dates(self, day_first: bool | None) -> pd.Series:
        try:
            return self.spread(dates.parse_dates(self.texts, self.name, day_first))
        except InputError:
            if day_first is not None:
                raise
            return self.as_text()  # the same error comes if the column is used, and none if it is not


def _exact_numbers(plain: pd.Series) -> pd.Series | None:
    """The texts as numbers, unless that would lose leading zeros or digits, or merge two of them."""
    if not plain.str.fullmatch(f"(?:{cells.NUMBER}|[+-]?(?i:inf))").all() or plain.str.match("0[0-9]").any():
        return None
    plain = plain.str.replace(r"^\+", "", regex=True)
    whole = plain.str.replace(r"^(-?[0-9]+)\.0*$", r"\1", regex=True)
    if whole.str.fullmatch("-?[0-9]+").all():
        return whole.astype("int64[pyarrow]").astype(np.int64) if whole.str.len().max() <= 18 else None
    numbers = plain.astype("float64[pyarrow]").astype(np.float64)
    # Household 1's members 1.1 and 1.10 are two people.
    return numbers if numbers.nunique() == whole.replace("-0", "0").nunique() else None


def _alters(plain: pd.Series, numbers: pd.Series) -> bool:
    """Whether writing the numbers out again would give other texts, as with 7.10 or 12E3."""
    return numbers.dtype.kind == "f" and list(map(cells.text, numbers.tolist())) != plain.tolist()


def natural_dtype(column: pd.Series) -> pd.Series:
    """A column of a typed file, whose reader may have left numbers, dates or decimals as objects."""
    if column.dtype != object:
        return column
    match pd.api.types.infer_dtype(column):
        case "integer" if column.dropna().abs().max() > 2**53:
            return column.astype("Int64")
        case "integer" | "floating" | "mixed-integer-float" | "empty":
            return pd.to_numeric(column)
        case "boolean":
            return column.astype("boolean")
        case "date" | "datetime":
            return pd.to_datetime(column)
    return column


def is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "string"


def without_codes(column: pd.Series, missing_codes: Sequence[object], labels: Mapping[str, str]) -> pd.Series:
    """The column with the values or labels in `missing_codes` made missing."""
    if not missing_codes or column.dtype.kind in "bmM":
        return column
    spellings = {cells.text(code).casefold() for code in missing_codes}
    spellings |= {code for code, label in labels.items() if label.casefold() in spellings}
    numbers = [number for number in map(cells.number, spellings) if not np.isnan(number)]
    if cells.is_numeric(column):
        coded: Mask = column.isin(numbers).to_numpy(bool)
    else:
        found = cells.Levels.of(column)
        coded = (
            found.spread(v.casefold() in spellings or cells.number(v) in numbers for v in found.values) == 1
        )
    if not coded.any():
        return column
    is_long = column.dtype.kind == "i" and column.abs().max() > 2**53
    return (column.astype("Int64") if is_long else column).mask(coded)


def identifies_rows(column: pd.Series) -> bool:
    """Whether the column is an ID for each row, among which a 99 is somebody rather than a missing code."""
    return bool(_ID_NAME.search(str(column.name))) and column.is_unique
