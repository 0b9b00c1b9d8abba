"""Numbers as they are written in different countries and by spreadsheets."""

import re

import numpy as np
import pandas as pd

from pygrf_targeting.core.cells import NUMBER
from pygrf_targeting.core.errors import InputError

_GAPS = ["", ".", "NA"]
_CURRENCY = "[$€£¥₹]"
_SPACE = "[ '\u2019\u00a0\u202f]"


def _form(decimal: str, group: str) -> str:
    decimal, group = re.escape(decimal), re.escape(group)
    # Groups of two are India's: 12,34,567.
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}|(?:{_SPACE}[0-9]{{3}})+)"
    return rf"[+-]?(?:(?:{grouped}|[0-9]+)(?:{decimal}[0-9]*)?|{decimal}[0-9]+)(?:[eE][+-]?[0-9]+)?"


_GROUP_MARK = {".": ",", ",": "."}
_FORMS = {decimal: _form(decimal, group) for decimal, group in _GROUP_MARK.items()}


def plain_numbers(column: pd.Series) -> pd.Series | None:
    """A short cut for the usual column, as programs write it: integers, or decimals with a point.

    None wherever `Numerals` or the care for IDs might have something to say.
    """
    import pyarrow
    from pyarrow import compute

    first = [cell for cell in column.iloc[:100].tolist() if cell not in _GAPS]
    if not all(map(re.compile(NUMBER).fullmatch, first)):  # a cast that fails is slow
        return None
    has_point = any("." in cell for cell in first)
    if has_point and not any(map(_proves_point, first)):
        return None
    texts = pyarrow.array(column)
    if compute.any(is_gap := compute.is_in(texts, pyarrow.array(_GAPS))).as_py():
        texts = compute.if_else(is_gap, None, texts)
    try:
        values = texts.cast("float64" if has_point else "int64").to_numpy(zero_copy_only=False)
    except pyarrow.ArrowInvalid:
        return None
    has_leading_zero = compute.and_(compute.greater_equal(texts, "00"), compute.less(texts, "1"))
    is_moderate = (values > -1e11) & (values < 1e11)  # not "inf", "nan" or a long ID
    if compute.any(has_leading_zero).as_py() or is_moderate.sum() + texts.null_count < len(values):
        return None
    numbers = pd.Series(values, name=column.name, copy=True)
    if has_point and compute.all(compute.ends_with(texts, ".0")).as_py():  # integers, as pandas writes floats
        return numbers if texts.null_count else numbers.astype(np.int64)
    if has_point:
        if not (np.floor(values) < values).any():
            return None
        # 1.1 and 1.10 may be two people. Numbers are counted by their bits, so that -0.0 is not 0.0.
        repeated = numbers.duplicated(keep=False).to_numpy() & ~np.isnan(values)
        num_texts = compute.count_distinct(texts.filter(repeated)).as_py()
        if num_texts > len(pd.unique(values[repeated].view(np.int64))):
            return None
    return numbers


def _proves_point(cell: str) -> bool:
    return bool(re.fullmatch(_FORMS["."], cell)) and not re.fullmatch(_FORMS[","], cell)


class Numerals:
    """The distinct texts of one column, and which decimal marks make numbers of them."""

    def __init__(self, name: str, texts: pd.Series, *, points_are_decimal: bool) -> None:
        self._name, self._texts = name, texts
        self._bare, self._percent = texts, False
        if not texts.str.fullmatch(NUMBER).all():
            self._percent = bool(texts.str.endswith("%").all())
            self._bare = _without_units(texts, self._percent)
        self._fits = {mark: self._bare.str.fullmatch(form) for mark, form in _FORMS.items()}
        if points_are_decimal:
            self._fits[","] &= self._bare.str.contains(",") | ~self._bare.str.contains(".", regex=False)
        self._is_number = self._fits["."] | self._fits[","]
        self._is_wanted = self._is_number.sum() >= max(len(texts) / 2, 1)

    @property
    def marks(self) -> set[str]:
        """The decimal marks that the column proves: "1,5" proves the comma, but "1,500" proves nothing."""
        if not self._is_wanted:
            return set()
        return {mark for mark, other in _GROUP_MARK.items() if (self._fits[mark] & ~self._fits[other]).any()}

    def plain(self, decimal: str | None, usual: str) -> pd.Series:
        """The texts, with the numbers among them written as Python writes them.

        `decimal` settles cells that could go either way if the column does not. Failing that they are read
        only if their mark is the `usual` one for this kind of file.
        """
        if not self._is_wanted:
            return self._texts
        in_doubt = self._fits["."] & self._fits[","] & self._bare.str.contains("[.,]")
        mark = next(iter(self.marks)) if len(self.marks) == 1 else decimal
        if mark is None and len(
            unusual := self._texts[in_doubt & ~self._bare.str.contains(usual, regex=False)]
        ):
            raise InputError(
                f"In column {self._name!r}, {unusual.iloc[0]!r} may have a decimal mark or a thousands "
                "separator. Give the file's decimal mark, '.' or ',', as `decimal`."
            )
        has_comma = self._fits[","] & (~self._fits["."] | ((mark or usual) == ","))
        plain = self._bare.str.replace(f",|{_SPACE}", "", regex=True)
        if has_comma.any():
            swapped = self._bare.str.replace(rf"\.|{_SPACE}", "", regex=True).str.replace(",", ".")
            plain = plain.mask(has_comma, swapped)
        if self._percent:
            plain += "e-2"
        return plain.where(self._is_number, self._texts)


def _without_units(texts: pd.Series, percent: bool) -> pd.Series:
    """Without a percent sign or one currency's, and with a plain minus for accountants' brackets."""
    bare = texts.str.replace("\u2212", "-")
    if percent:
        return bare.str.replace(f"{_SPACE}?%$", "", regex=True)
    symbols = bare[bare.str.contains(_CURRENCY)].str.extract(f"({_CURRENCY})")[0]
    if symbols.nunique() == 1:
        bare = bare.str.replace(f"{_SPACE}*{_CURRENCY}{_SPACE}*", "", regex=True)
    return bare.str.replace(r"^\(([0-9.,]+)\)$", r"-\1", regex=True)
