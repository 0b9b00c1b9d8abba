"""The shares, budgets or doses at which a curve is traced."""

from collections.abc import Callable, Iterable

import numpy as np

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.checks import fraction
from pygrf_targeting.core.errors import InputError

Grid = Iterable[float] | float | None
TWENTIETHS = np.arange(21) / 20


def grid(name: str, given: Grid, default: Floats, check: Callable[[str, object], float]) -> Floats:
    """The distinct numbers that the user gave as `name`, rising."""
    if given is None:
        return default
    values = np.unique([check(name, value) for value in (given if isinstance(given, Iterable) else [given])])
    if not len(values):
        raise InputError(f"`{name}` is empty. Give at least one number, or leave it out.")
    return values


def share_grid(shares: Grid) -> Floats:
    return grid("shares", shares, TWENTIETHS, fraction)
