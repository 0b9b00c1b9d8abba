"""Decimals that were stored in single precision, as Stata stores them by default."""

import numpy as np

from pygrf_targeting.core.arrays import Floats

_POWERS_OF_TEN = np.array([10**power for power in range(23)], np.float64)  # those that a double holds exactly


def as_written(values: Floats) -> Floats:
    """3.1 for the 3.0999999 that single precision makes of it. Other numbers stay as they are.

    A tree splits at an observed value, so without this a person's side of the split would depend on
    the format of their file.
    """
    result = values.copy()
    at = np.flatnonzero((values != np.floor(values)) & (np.abs(values) < 1e6) & (np.abs(values) > 1e-13))
    found = values[at]
    leading, single = np.floor(np.log10(np.abs(found))).astype(np.int64), found.astype(np.float32)

    def rounded(digits: int) -> Floats:
        scale = _POWERS_OF_TEN[np.clip(digits - 1 - leading, 0, 22)]
        return np.asarray(np.round(found * scale) / scale)

    # Or exported from there: as text with 9 digits, or to a spreadsheet, which keeps 15.
    was_single = (np.abs(single - found) <= 1e-14 * np.abs(found)) | (rounded(9) == found)
    for digits in (7, 6):
        short = rounded(digits)
        same = was_single & (short.astype(np.float32) == single)
        result[at[same]] = short[same]
    return result
