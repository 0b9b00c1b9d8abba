"""Each column in the dtype that suits it, with missing values missing and IDs intact."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells, dates, precision
from pygrf_targeting.core.arrays import Integers, Mask
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.data.reading.numerals import Numerals, plain_numbers

_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id([^a-z]|$)|(key|code|no|nr)$)|(?<![ab])id$|identifier)|[a-z]I[dD]$")


def _is_id(name: object) -> bool:
    return bool(_ID_NAME.search(str(name)))


def typed_columns(
    raw: Sequence[pd.Series],
    missing_codes: Mapping[str, Sequence[object]],
    verbatim: Collection[str],
    delimiter: str | None,
    decimal: str | None,
    day_first: bool | None,
) -> list[pd.Series]:
    """The columns of a text file, or without a `delimiter` of a workbook, from their cells' text."""
    done: dict[int, pd.Series] = {}
    pending: dict[int, tuple[TextColumn, Numerals]] = {}
    proven: set[str] = set()  # the decimal marks that columns show beyond doubt
    for at, column in enumerate(raw):
        name = str(column.name)
        if name in verbatim:
            done[at] = TextColumn.of(column, (), verbatim=True).as_text()
        elif (plain := plain_numbers(column)) is not None and (plain.dtype.kind == "i" or not _is_id(name)):
            done[at] = plain
            if "." not in proven and ((np.floor(plain) < plain).any() or column.str.endswith(".0").any()):
                proven.add(".")
        else:
            text = TextColumn.of(column, missing_codes[name])
            if len(text.texts) and not text.texts.str.contains("[0-9]").any():
                done[at] = text.as_text()
                continue
            pending[at] = text, Numerals(name, text.texts, points_are_decimal=delimiter is None)
            if not _is_id(name):  # the ID 3.12 is no decimal
                proven |= pending[at][1].marks
    usual = "," if delimiter == ";" else "."
    if delimiter == "," and proven == {","}:
        usual = ","  # "1,3" may be a list of answers, too weak a reason to read 3.125 as 3125 unasked
    # A workbook's own numbers were written out with a point, which says nothing of those typed as text.
    elif decimal is None and len(proven) == 1 and delimiter is not None:
        (decimal,) = proven
    for at, (text, numerals) in pending.items():
        done[at] = text.typed(numerals, decimal, usual, day_first)
    return [done[at] for at in range(len(raw))]


def cleaned(column: pd.Series, verbatim: bool) -> pd.Series:
    """A column of a file that has types of its own."""
    if verbatim:
        column = column.astype(object).map(cells.verbatim, na_action="ignore")
    if pd.api.types.infer_dtype(column) == "string":
        return TextColumn.of(column, (), verbatim).as_text()
    return _natural_dtype(column)


@dataclass(frozen=True)
class TextColumn:
    """A column of text, held as its distinct values so that each is looked at once."""

    name: str
    positions: Integers  # each row's place in `texts`; -1 where it is missing
    texts: pd.Series

    @classmethod
    def of(cls, column: pd.Series, missing_codes: Sequence[object], verbatim: bool = False) -> "TextColumn":
        positions, distinct = pd.factorize(column)
        texts = pd.Series(distinct, dtype="string[pyarrow]").str.strip()
        if verbatim:
            known = (texts != "").to_numpy(bool)
        else:
            # Quotes that follow a space, and ="007", by which exports protect zeros from Excel.
            texts = texts.str.replace(r'^=?"([^"]*)"$', r"\1", regex=True).str.strip()
            is_code = texts.str.lower().isin([cells.text(code).lower() for code in missing_codes])
            known = ~(cells.is_blank(texts) | is_code.to_numpy(bool))
        places = np.append(np.where(known, known.cumsum() - 1, -1), -1)
        return cls(str(column.name), places[positions], texts[known].reset_index(drop=True))

    def spread(self, values: pd.Series) -> pd.Series:
        """A value for each distinct text as a value for each row."""
        return pd.Series(values.array.take(self.positions, allow_fill=True), name=self.name)

    def as_text(self, texts: pd.Series | None = None) -> pd.Series:
        # "str" is pandas' own choice for text; before version 3 that is `object`.
        return self.spread((self.texts if texts is None else texts).astype("str"))

    def typed(self, numerals: Numerals, decimal: str | None, usual: str, day_first: bool | None) -> pd.Series:
        """Numbers or dates if every cell is one and nothing is lost by it; otherwise text."""
        if self.texts.empty:
            return pd.Series(np.nan, index=range(len(self.positions)), name=self.name)
        if not _is_id(self.name) and dates.look_like_dates(self.texts).all():
            return self._as_dates(day_first)
        plain = numerals.plain(decimal, usual)
        numbers = _exact_numbers(plain)
        # The IDs 7.10 and 12E3 must come back as they are.
        if numbers is None or (_is_id(self.name) and numbers.dtype.kind == "f"):
            return self.as_text(plain)
        has_gaps = self.positions.min() < 0
        return self.spread(_gap_proof(numbers.rename(self.name)) if has_gaps else numbers)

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
    if whole.str.fullmatch(f"(?:-?[0-9]+|{cells.ROUNDED_ID})").all():
        return None  # as text, they can still be told for what they are if used as IDs
    numbers = plain.astype("float64[pyarrow]").astype(np.float64)
    # Household 1's members 1.1 and 1.10 are two people.
    return numbers if numbers.nunique() == whole.replace("-0", "0").nunique() else None


def _gap_proof(column: pd.Series) -> pd.Series:
    """A gap turns plain integers into floats, which round long ones and write the ID 7 as 7.0."""
    if column.dtype.kind == "i" and (_is_id(column.name) or column.abs().max() > 2**53):
        return column.astype("Int64")
    return column


def _natural_dtype(column: pd.Series) -> pd.Series:
    """Readers leave some numbers and dates as objects, and IDs as floats."""
    match pd.api.types.infer_dtype(column) if column.dtype == object else None:
        case "integer" if column.dropna().abs().max() > 2**53:
            return column.astype("Int64")
        case "integer" | "floating" | "mixed-integer-float" | "empty":
            column = pd.to_numeric(column)
        case "boolean":
            return column.astype("boolean")
        case "date" | "datetime":
            return pd.to_datetime(column)
    if column.dtype == np.float64 and _is_id(column.name):
        known = column.dropna()
        if ((known % 1 == 0) & (known.abs() <= 2**53)).all():
            return column.astype("Int64" if column.hasnans else "int64")
    return column


def spellings(missing_codes: Sequence[object], labels: Mapping[str, str]) -> list[str]:
    """The codes as text in lower case, each by its value and by its label."""
    given = {cells.text(code).casefold() for code in missing_codes}
    pairs = [{code, label.casefold()} for code, label in labels.items()]
    return sorted(given.union(*(pair for pair in pairs if pair & given)))


def without_codes(column: pd.Series, missing_codes: Sequence[object], labels: Mapping[str, str]) -> pd.Series:
    """The column with the values or labels in `missing_codes` made missing."""
    if not missing_codes or column.dtype.kind in "bm":
        return column
    spelled = spellings(missing_codes, labels)
    numbers = [number for number in map(cells.number, spelled) if not np.isnan(number)]
    if column.dtype.kind == "M":
        days = dates.days(pd.to_datetime(pd.Series(spelled), format="%Y-%m-%d", errors="coerce"))
        coded: Mask = np.isin(dates.days(column), days)
    elif cells.is_numeric(column):
        values = cells.numbers(column, "Column")
        coded = np.isin(values, numbers) | np.isin(precision.as_written(values), numbers)
    else:
        found = cells.Levels.of(column)
        coded = found.spread(v.casefold() in spelled or cells.number(v) in numbers for v in found.values) == 1
    return _gap_proof(column).mask(coded) if coded.any() else column


def identifies_rows(column: pd.Series) -> bool:
    """Whether the column is an ID for each row, among which a 99 is somebody rather than a missing code."""
    return _is_id(column.name) and column.is_unique
