"""Policy curves: what each rule achieves at each budget, and how two rules compare."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core.checks import fraction
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.result import Result
from pygrf_targeting.evaluation import plots
from pygrf_targeting.evaluation.evidence import Evidence
from pygrf_targeting.evaluation.inference import (
    NOISE_NOTE,
    TWO_SIDED_NOTE,
    Family,
    median_over_repeats,
    t_quantile,
    with_intervals,
)
from pygrf_targeting.evaluation.rate import BETTER_THAN_RANDOM_NOTE, TARGETS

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
        columns = [
            "rule",
            "share",
            "estimate",
            "std_error",
            "conf_low",
            "conf_high",
            "p_value",
            "value",
            "share_of_gain",
        ]
        return table.loc[printed if table["share"].nunique() > 10 and printed.any() else slice(None), columns]


class Comparison(Result):
    """A row per `share`."""

    areas: Result  # a row per `target`

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return plots.comparison(self._table, self.title, ax)


def policy_curves(
    repeats: Sequence[Evidence], rules: Sequence[str], shares: Iterable[float] | float | None = None
) -> PolicyCurves:
    grid = _grid(shares)
    df = repeats[0].df
    table = median_over_repeats([_curves(evidence, rules, grid) for evidence in repeats])
    table = _with_band(with_intervals(table, df, "greater"))
    table, why_no_share = _with_share_of_gain(table, float(t_quantile(0.975, df)))
    notes = [
        "The estimate is the gain per person over treating that share at random; value is the mean outcome.",
        why_no_share or "share_of_gain is the part of the benefit of treating everyone that is reached.",
        BETTER_THAN_RANDOM_NOTE + " The full table's band holds for all its rules and shares at once.",
        NOISE_NOTE,
    ]
    return PolicyCurves("Gain from targeting", table, notes)


def compare(
    repeats: Sequence[Evidence], rule: str, other: str, shares: Iterable[float] | float | None = None
) -> Comparison:
    if rule == other:
        raise InputError(f"Cannot compare {rule!r} with itself. Name two different rules.")
    grid, df = _grid(shares), repeats[0].df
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
        _with_band(with_intervals(median_over_repeats(curves), df)),
        [*notes, "The band holds for all these shares at once."],
        areas=Result(
            f"RATE of {rule} less that of {other}", with_intervals(median_over_repeats(areas), df), notes
        ),
    )


def _grid(shares: Iterable[float] | float | None) -> list[float]:
    if shares is None:
        return [step / 20 for step in range(21)]
    grid = sorted(
        {fraction("shares", share) for share in (shares if isinstance(shares, Iterable) else [shares])}
    )
    if not grid:
        raise InputError("`shares` is empty. Give at least one share, or leave it out.")
    return grid


def _curves(evidence: Evidence, rules: Sequence[str], shares: Sequence[float]) -> pd.DataFrame:
    control_mean, _ = evidence.design.arm_mean(evidence.outcome, 0)
    benefit = evidence.average_effect.times(evidence.sign)
    family, rows = Family(), []
    for rule in rules:
        targeting = evidence.targeting(rule)
        for share in shares:
            family.add(gain := targeting.gain(share))
            random_value = control_mean + share * evidence.average_effect.value
            rows.append(
                {
                    "rule": rule,
                    "share": share,
                    **gain.cells(),
                    "value": random_value + evidence.sign * gain.value,
                    "random_value": random_value,
                    "covariance": gain.totals @ benefit.totals,
                }
            )
    return pd.DataFrame(rows).assign(
        critical=family.critical_value(evidence.df), benefit=benefit.value, benefit_variance=benefit.variance
    )


def _with_band(table: pd.DataFrame) -> pd.DataFrame:
    margin = table["critical"] * table["std_error"]
    return table.drop(columns="critical").assign(
        band_low=table["estimate"] - margin, band_high=table["estimate"] + margin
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
    return table.drop(
        columns=["benefit", "benefit_variance", "covariance"]
    ), None if defined.all() else reason
