"""Policy curves: what each rule achieves at each budget, and how two rules compare."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.result import Result
from pygrf_targeting.core.sums import dot
from pygrf_targeting.evaluation import plots
from pygrf_targeting.evaluation.evidence import Evidence
from pygrf_targeting.evaluation.grids import Grid, share_grid
from pygrf_targeting.evaluation.inference import (
    BETTER_THAN_RANDOM_NOTE,
    NOISE_NOTE,
    SHARED_COLUMNS,
    TWO_SIDED_NOTE,
    Family,
    summary,
    t_quantile,
    with_band,
)
from pygrf_targeting.evaluation.rate import TARGETS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PRINTED_SHARES = (0.1, 0.25, 0.5, 0.75)


class PolicyCurves(Result):
    """A row per `rule` and `share`. It prints an excerpt; `table` has all."""

    def plot(self, ax: "Axes | None" = None, *, show: str = "value") -> "Axes":
        """`show` is "value", for the mean outcome, or "gain", for the gain over random."""
        return plots.policy_curves(self._table, ax, show)

    def _shown(self) -> pd.DataFrame:
        table = self._table
        printed = table["share"].isin(_PRINTED_SHARES)
        if table["share"].nunique() > 10 and printed.any():
            table = table[printed]
        return table[["rule", "share", *SHARED_COLUMNS, "value", "share_of_gain"]]


class Comparison(Result):
    """A row per `share`."""

    areas: Result  # a row per `target`

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return plots.comparison(self._table, self.title, ax)


def policy_curves(repeats: Sequence[Evidence], rules: Sequence[str], shares: Grid = None) -> PolicyCurves:
    grid, df = share_grid(shares), repeats[0].df
    table = with_band(summary([_curves(evidence, rules, grid) for evidence in repeats], df, "greater"))
    # From the medians over the repeats, so that a row's numbers add up.
    value = table["random_value"] + repeats[0].sign * table["estimate"]
    table.insert(list(table).index("random_value"), "value", value)
    table, why_no_share = _with_share_of_gain(table, float(t_quantile(0.975, df)))
    notes = [
        "The estimate is the gain per person over treating that share at random; value is the mean outcome.",
        why_no_share or "share_of_gain is the part of the benefit of treating everyone that is reached.",
        BETTER_THAN_RANDOM_NOTE + " The full table's band holds for all its rules and shares at once.",
        NOISE_NOTE,
    ]
    return PolicyCurves("Gain from targeting", table, notes)


def compare(repeats: Sequence[Evidence], rule: str, other: str, shares: Grid = None) -> Comparison:
    if rule == other:
        raise InputError(f"Cannot compare {rule!r} with itself. Name two different rules.")
    grid, df = share_grid(shares), repeats[0].df
    curves, areas = [], []
    for evidence in repeats:
        first, second = evidence.targeting(rule), evidence.targeting(other)
        family, rows = Family(), []
        for share in grid:
            family.add(difference := first.gain(share).minus(second.gain(share)))
            rows.append({"share": share, **difference.cells()})
        curves.append(pd.DataFrame(rows).assign(critical=family.critical_value(df)))
        areas.append(
            pd.DataFrame([{"target": t, **first.area(t).minus(second.area(t)).cells()} for t in TARGETS])
        )

    notes = ["Positive numbers favour the first rule. Errors are paired.", TWO_SIDED_NOTE, NOISE_NOTE]
    return Comparison(
        f"Gain of {rule} over {other}",
        with_band(summary(curves, df)),
        [*notes, "The band holds for all these shares at once."],
        areas=Result(f"RATE of {rule} less that of {other}", summary(areas, df), notes),
    )


def _curves(evidence: Evidence, rules: Sequence[str], shares: Floats) -> pd.DataFrame:
    control_mean, _ = evidence.design.arm_mean(evidence.outcome, 0)
    benefit = evidence.average_effect.times(evidence.sign)
    family, rows = Family(), []
    for rule in rules:
        targeting = evidence.targeting(rule)
        for share in shares:
            family.add(gain := targeting.gain(share))
            rows.append(
                {
                    "rule": rule,
                    "share": share,
                    **gain.cells(),
                    "random_value": control_mean + share * evidence.average_effect.value,
                    "covariance": dot(gain.totals, benefit.totals),
                }
            )
    return pd.DataFrame(rows).assign(
        critical=family.critical_value(evidence.df), benefit=benefit.value, benefit_variance=benefit.variance
    )


def _with_share_of_gain(table: pd.DataFrame, critical: float) -> tuple[pd.DataFrame, str | None]:
    """share + gain / benefit, with Fieller's interval; or empty columns and the reason."""
    gain, benefit = table["estimate"], table["benefit"]
    # The ratios r that the data allow are those with a r^2 - 2 b r + c <= 0.
    a = benefit**2 - critical**2 * table["benefit_variance"]
    b = gain * benefit - critical**2 * table["covariance"]
    c = gain**2 - critical**2 * table["std_error"] ** 2
    defined = (benefit > 0) & (a > 0)
    reach = np.sqrt((b**2 - a * c).clip(lower=0))
    ratios = {
        "share_of_gain": gain / benefit,
        "share_of_gain_low": (b - reach) / a,
        "share_of_gain_high": (b + reach) / a,
    }
    table = table.assign(**{name: (table["share"] + ratio).where(defined) for name, ratio in ratios.items()})
    reason = "share_of_gain is empty because the benefit of treating everyone is not significantly positive."
    table = table.drop(columns=["benefit", "benefit_variance", "covariance"])
    return table, None if defined.all() else reason
