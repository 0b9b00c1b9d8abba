"""From estimates and their influence to the columns that all tables share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.sums import dot, norm

SHARED_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high", "p_value"]
Alternative = Literal["two-sided", "greater", "less"]

TWO_SIDED_NOTE = "Intervals are 95%. p-values are two-sided."
BETTER_THAN_RANDOM_NOTE = "Intervals are 95%. p-values are one-sided, for doing better than random."
NOISE_NOTE = (
    "std_error allows for the dependence between folds that a learned rule brings; "
    "std_error_pooled treats folds as independent, as the paper does."
)

_MAX_TERMS = 5000
_NUM_DRAWS = 10_000


@dataclass(frozen=True, eq=False)
class Estimate:
    """A number, the independent terms of its error, and the further variance due to a learned rule."""

    value: float
    totals: Floats
    noise_variance: float = 0.0

    @classmethod
    def learned(cls, value: float, totals: Floats, rho: float) -> "Estimate":
        return cls(value, totals, rho * dot(totals, totals))

    @property
    def pooled_variance(self) -> float:
        return dot(self.totals, self.totals)

    @property
    def variance(self) -> float:
        return self.pooled_variance + self.noise_variance

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.totals * factor, self.noise_variance * factor**2)

    def minus(self, other: "Estimate") -> "Estimate":
        """The paired difference between two rules.

        What two rules share cancels, so their difference can be mostly noise when neither is. Its noise
        is taken at the most that theirs allow.
        """
        totals = self.totals - other.totals
        most = (np.sqrt(self.noise_variance) + np.sqrt(other.noise_variance)) ** 2
        return Estimate(self.value - other.value, totals, float(min(most, dot(totals, totals))))

    def cells(self, pooled: bool = True) -> dict[str, float]:
        cells = {"estimate": self.value + 0.0, "std_error": float(np.sqrt(self.variance))}
        return cells | {"std_error_pooled": float(np.sqrt(self.pooled_variance))} if pooled else cells


def median_over_repeats(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The median of each number. A standard error also takes in how far the repeats' estimates differ."""
    if len(tables) == 1:
        return tables[0]
    median = tables[0].copy()
    stacked = {name: np.array([table[name] for table in tables]) for name in median.select_dtypes(float)}
    spread = (stacked["estimate"] - np.median(stacked["estimate"], axis=0)) ** 2
    for name, values in stacked.items():
        if str(name).startswith("std_error"):
            median[name] = np.sqrt(np.median(values**2 + spread, axis=0))
        else:
            median[name] = np.median(values, axis=0)
    return median


def t_quantile(probability: float, df: float | Floats) -> Floats:
    from scipy import special

    return np.asarray(special.stdtrit(df, probability), np.float64)


def t_statistics(table: pd.DataFrame) -> Floats:
    """Estimates over their standard errors; missing where there is no variation to test against."""
    return np.asarray(table["estimate"] / table["std_error"].where(table["std_error"] > 0), np.float64)


def with_intervals(
    table: pd.DataFrame, df: float | Floats, alternative: Alternative = "two-sided"
) -> pd.DataFrame:
    """The table with 95% intervals and p-values from t, placed after `std_error`."""
    from scipy import special

    margin, t = t_quantile(0.975, df) * table["std_error"], t_statistics(table)
    tail = {"two-sided": -np.abs(t), "greater": -t, "less": t}[alternative]
    added = {
        "conf_low": table["estimate"] - margin,
        "conf_high": table["estimate"] + margin,
        "p_value": special.stdtr(df, tail) * (2 if alternative == "two-sided" else 1),
    }
    columns = list(table.columns)
    after = columns.index("std_error") + 1
    return table.assign(**added)[columns[:after] + list(added) + columns[after:]]


def summary(
    tables: Sequence[pd.DataFrame], df: float | Floats, alternative: Alternative = "two-sided"
) -> pd.DataFrame:
    """The median of the repeats' tables, with intervals and p-values."""
    return with_intervals(median_over_repeats(tables), df, alternative)


def with_band(table: pd.DataFrame) -> pd.DataFrame:
    """The table with simultaneous intervals in place of its column `critical`: see `Family`."""
    margin = table["critical"] * table["std_error"]
    return table.drop(columns="critical").assign(
        band_low=table["estimate"] - margin, band_high=table["estimate"] + margin
    )


class Family:
    """Estimates that are read together. It keeps just enough of each to know how they are correlated."""

    def __init__(self, estimates: Iterable[Estimate] = ()) -> None:
        self._terms: list[Floats] = []
        for estimate in estimates:
            self.add(estimate)

    def add(self, estimate: Estimate) -> None:
        if estimate.pooled_variance > 0:
            # Sums of independent terms are independent, so many can be folded into a few thousand.
            count = min(len(estimate.totals), _MAX_TERMS)
            terms = np.pad(estimate.totals, (0, -len(estimate.totals) % count)).reshape(-1, count).sum(axis=0)
            self._terms.append(terms / norm(terms))

    def draws(self, df: float) -> Floats:
        """Draws (rows) of the estimates' t statistics (columns), were all their true values zero."""
        random = np.random.default_rng(0)
        terms = np.array(self._terms or [np.ones(1)])
        variances, axes = np.linalg.eigh(terms @ terms.T)
        root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
        normal = random.standard_normal((_NUM_DRAWS, len(root))) @ root
        return np.asarray(normal / np.sqrt(random.chisquare(df, (_NUM_DRAWS, 1)) / df))

    def critical_value(self, df: float) -> float:
        """The multiple of the standard errors within which all lie at once, 95% of the time."""
        return float(max(np.quantile(np.abs(self.draws(df)).max(axis=1), 0.95), float(t_quantile(0.975, df))))
