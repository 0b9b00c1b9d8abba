"""Labels and numbers that probably stand for a missing answer, though nobody declared them."""

import re

import numpy as np

from pygrf_targeting.core import cells
from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.encoding import EncodedColumn
from pygrf_targeting.core.errors import DataWarning, warn

_NO_ANSWER = re.compile(
    r"-(9+|98|88|77)|missing.*|unknown|refus.*|(don.?t|do not) know.*|dk|no (answer|response)"
    r"|not (applicable|asked|answered|ascertained)",
    re.IGNORECASE,
)
_HIGH_CODES = np.array([8, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 8888, 9998, 9999, 99999, 999999])
_LOW_CODES = -np.append(_HIGH_CODES, [7, 66, 96, 666])


def means_no_answer(label: str) -> bool:
    return bool(_NO_ANSWER.fullmatch(label))


def outlying_codes(values: Floats) -> list[float]:
    """The usual codes, such as -99 or 998 and 999, that stand far from all the other values."""
    if np.fmin.reduce(values) not in _LOW_CODES and np.fmax.reduce(values) not in _HIGH_CODES:
        return []
    distinct = np.unique(values[~np.isnan(values)])
    others = distinct[~np.isin(distinct, [*_LOW_CODES, *_HIGH_CODES])]
    if len(others) < 2:
        return []
    is_low = (distinct < 0) & (others[0] >= 0)
    is_high = (distinct > 4 * others[-1]) & (others[-1] > 0)
    return list(distinct[is_low | is_high])


def warn_of_codes(subject: str, values: Floats, column: EncodedColumn | None = None) -> None:
    """Warn of a number labelled "Refused", or of outlying codes."""
    for value, label in zip(column.codes, column.levels, strict=True) if column else ():
        if means_no_answer(label) and (values == cells.number(value)).any():
            warn(
                f"{subject} is used as a number, though {value} is labelled {label!r}. {cells.RECODE}",
                DataWarning,
            )
            return
    if codes := outlying_codes(values):
        coded, named = np.isin(values, codes), " or ".join(f"{code:g}" for code in codes)
        warn(
            f"{subject} is {named} in {coded.sum():,} rows, and otherwise runs from "
            f"{np.nanmin(values[~coded]):g} to {np.nanmax(values[~coded]):g}. If {named} means missing, "
            "name it in `missing_codes` when reading the file.",
            DataWarning,
        )
