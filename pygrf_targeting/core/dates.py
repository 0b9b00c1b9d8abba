"""Dates written as text, read without guessing."""

import re

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats, Mask
from pygrf_targeting.core.cells import RECODE, listed
from pygrf_targeting.core.errors import InputError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
_TIME = r"(?P<time>[ t:,]+\d{1,2}:\d\d.*)?"
_DAY, _YEAR = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_YEAR_FIRST = rf"(?P<year>\d{{4}})[-/.](?P<month>\d{{1,2}})[-/.]{_DAY}{_TIME}"
_YEAR_LAST = rf"{_DAY}[-/.](?P<month>\d{{1,2}})[-/.]{_YEAR}{_TIME}"  # or with day and month swapped
_FORMS = (
    _YEAR_FIRST,
    _YEAR_LAST,
    rf"{_DAY}[-/. ]*(?P<month>{_MONTH})[-/., ]*{_YEAR}{_TIME}",
    rf"(?P<month>{_MONTH})[-/. ]+{_DAY}[-/., ]+{_YEAR}{_TIME}",
)
_ANY_FORM = "(?:" + re.sub(r"\?P<\w+>", "?:", "|".join(_FORMS)) + ")"


def look_like_dates(cells: pd.Series) -> Mask:
    return cells.str.fullmatch(_ANY_FORM, case=False).to_numpy(bool)


def parse_dates(cells: pd.Series, name: str, day_first: bool | None = None) -> pd.Series:
    """The distinct texts of the column `name` as times, in UTC where they have a zone."""
    if len(stray := cells[~look_like_dates(cells)]):
        raise InputError(f"Column {name!r} should hold dates, but holds {listed(stray)}. {RECODE}")
    rest, pieces = cells.str.lower(), {}
    for form in _FORMS:
        parts = rest.str.extract(f"^{form}$").dropna(subset="year")
        rest = rest.drop(parts.index)
        if form == _YEAR_LAST and len(parts) and not _is_day_first(parts, cells, name, day_first):
            parts = parts.rename(columns={"day": "month", "month": "day"})
        pieces[form] = parts
    _refuse_half_converted(pieces[_YEAR_FIRST], pieces[_YEAR_LAST], name)
    parts = pd.concat(pieces.values()).loc[cells.index]
    month = parts["month"].str[:3].replace({word: str(at) for at, word in enumerate(_MONTHS, 1)})
    iso = _full_years(parts["year"], name) + "-" + month.str.zfill(2) + "-" + parts["day"].str.zfill(2)
    iso += " " + parts["time"].fillna("00:00").str.lstrip(" t:,").str.upper()
    times = pd.to_datetime(iso, format="mixed", errors="coerce", utc=True)
    # Given "2024-13-01", the parser would swap day and month rather than fail.
    if len(invalid := cells[times.isna() | (month.astype(int) > 12)]):
        raise InputError(f"Column {name!r} holds dates that do not exist: {listed(invalid)}. {RECODE}")
    return times.dt.tz_localize(None)


def days(times: pd.Series) -> Floats:
    """Times as days since the start of 1970."""
    naive = pd.to_datetime(times, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.asarray((naive - np.datetime64(0, "us")) / np.timedelta64(1, "D"), np.float64)


def _is_day_first(parts: pd.DataFrame, cells: pd.Series, name: str, day_first: bool | None) -> bool:
    if day_first is not None:
        return day_first
    first, second = parts["day"].astype(int), parts["month"].astype(int)
    if first.max() > 12 or second.max() > 12:
        return bool(first.max() > 12)
    if (first == second).all():
        return True
    example = cells.loc[parts.index[first != second]].iloc[0]
    raise InputError(
        f"The dates in {name!r}, such as {example!r}, may have the day or the month first. "
        "Say which with `day_first` when reading the file, or write them as 2024-01-31."
    )


def _refuse_half_converted(converted: pd.DataFrame, left: pd.DataFrame, name: str) -> None:
    """Excel, set to another country, swaps day and month where it can and leaves the other dates as text."""
    if len(converted) >= 5 and len(left) >= 5:
        could_be_swapped = (converted["day"].astype(int) <= 12).all()
        if could_be_swapped and (left[["day", "month"]].astype(int).max(axis=1) > 12).all():
            raise InputError(
                f"In {name!r}, days up to the 12th are written in one way and later days in another, as when "
                "a spreadsheet has swapped day and month. Export the dates from their source again."
            )


def _full_years(years: pd.Series, name: str) -> pd.Series:
    short = years.str.len() == 2
    if (short & years.str.startswith("3")).any():
        raise InputError(
            f"The dates in {name!r} have two-digit years in the 30s, whose century is unclear. "
            "Save them with four-digit years."
        )
    return years.mask(short & (years < "30"), "20" + years).mask(short & (years >= "40"), "19" + years)
