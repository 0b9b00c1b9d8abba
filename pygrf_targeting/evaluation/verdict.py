"""The answer in plain words: does targeting beat random, with which rule, and how surely."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core.result import Result
from pygrf_targeting.evaluation import plots
from pygrf_targeting.evaluation.curves import policy_curves
from pygrf_targeting.evaluation.evidence import Evidence
from pygrf_targeting.evaluation.inference import (
    BETTER_THAN_RANDOM_NOTE,
    Family,
    median_over_repeats,
    summary,
    t_statistics,
    with_band,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Verdict(Result):
    """A row per rule, best first, with its gain over random averaged over all budgets (QINI).

    The best of several rules looks better than it is, so every claim here holds for all the rules at once.
    """

    headline: str
    sentences: tuple[str, ...]  # the headline's support
    beats_random: tuple[str, ...]  # the rules that clearly do
    leader: str  # the rule with the highest estimate
    winner: str | None  # the leader, if it clearly beats random and every other rule

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return plots.verdict(self._table, ax)

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.sentences, "", super().__repr__()])


@dataclass(frozen=True)
class _Outcome:
    """Writes amounts of the outcome."""

    name: str
    is_binary: bool

    def amount(self, value: float) -> str:
        return self._number(value) + (" percentage points" if self.is_binary else "")

    def interval(self, low: float, high: float) -> str:
        return f"95% interval {self._number(low)} to {self._number(high)}"

    def _number(self, value: float) -> str:
        """Two significant digits, or all those before the decimal point."""
        value *= 100 if self.is_binary else 1
        rounded = abs(float(f"{value:.2g}"))
        decimals = max(0, 1 - int(np.floor(np.log10(rounded)))) if rounded else 0
        return f"{value:,.{decimals}f}"


def verdict(repeats: Sequence[Evidence], rules: Sequence[str], outcome: str, is_binary: bool) -> Verdict:
    table, clear_gaps = _simultaneous_gains(repeats, rules)
    leader = str(table["rule"].iloc[0])
    beats_random = tuple(table.loc[table["band_low"] > 0, "rule"])
    rivals = [rule for rule in table["rule"] if rule != leader and (leader, rule) not in clear_gaps]
    units, half = _Outcome(outcome, is_binary), policy_curves(repeats, rules, [0.5]).table

    if beats_random:
        headline = "Targeting beats treating people at random."
        sentences = list(_what_half_gains(beats_random[0], half, units))
        if leader in beats_random and rivals:
            sentences.append(f"The data cannot tell {leader} apart from {_listed(rivals)}.")
        elif leader in beats_random and len(rules) > 1:
            sentences.append(f"{leader} does clearly better than every other rule.")
    else:
        headline = "The data do not show that targeting beats treating people at random."
        sentences = list(_what_is_ruled_out(table, half, units))
    if worse := list(table.loc[table["band_high"] < 0, "rule"]):
        sentences.append(f"Targeting by {_listed(worse)} does worse than random.")
    if flat := list(table.loc[table["std_error"] == 0, "rule"]):
        sentences.append(
            f"Nothing was learned by {_listed(flat)}: everyone got the same priority. "
            "That says nothing about whether effects differ."
        )

    notes = [
        "The estimate is QINI. The band and p_value_adjusted hold for all these rules at once.",
        BETTER_THAN_RANDOM_NOTE,
    ]
    return Verdict(
        "Gain over random, averaged over all budgets",
        table,
        notes,
        headline=headline,
        sentences=(*sentences, _what_treating_everyone_does(repeats, units)),
        beats_random=beats_random,
        leader=leader,
        winner=leader if leader in beats_random and not rivals else None,
    )


def _what_half_gains(rule: str, half: pd.DataFrame, outcome: _Outcome) -> Iterator[str]:
    row = half[half["rule"] == rule].iloc[0]
    allowance = f", allowing for the {len(half)} rules tried" if len(half) > 1 else ""
    direction = 1 if row["estimate"] >= 0 else -1
    interval = outcome.interval(*sorted(direction * row[["band_low", "band_high"]]))
    yield (
        f"Treating the half ranked first by {rule}, rather than a random half, "
        f"{'improves' if direction > 0 else 'worsens'} the mean of {outcome.name} by "
        f"{outcome.amount(abs(row['estimate']))} ({interval}{allowance})."
    )
    if not np.isnan(row["share_of_gain"]):
        yield f"That half yields {row['share_of_gain']:.0%} of the benefit of treating everyone."


def _what_is_ruled_out(table: pd.DataFrame, half: pd.DataFrame, outcome: _Outcome) -> Iterator[str]:
    if table["p_value_adjusted"].min() < 0.05:
        hint = table["rule"].iloc[table["p_value_adjusted"].argmin()]
        yield f"There is a hint that {hint} does: it passes a one-sided 5% test, but no stricter one."
    if (half["std_error"] > 0).any():
        yield (
            "When half are treated, a gain over random of more than "
            f"{outcome.amount(max(half['band_high'].max(), 0))} is ruled out for every rule tried, at 95% "
            "confidence. Rules learned from more data, or from other covariates, might gain more."
        )


def _what_treating_everyone_does(repeats: Sequence[Evidence], outcome: _Outcome) -> str:
    averages = [pd.DataFrame([evidence.average_effect.cells()]) for evidence in repeats]
    row = summary(averages, repeats[0].df).iloc[0]
    direction = 1 if row["estimate"] >= 0 else -1
    low, high = sorted(direction * row[["conf_low", "conf_high"]])
    ending = "." if direction == repeats[0].sign else ", which is a harm."
    return (
        f"Treating everyone {'raises' if direction > 0 else 'lowers'} {outcome.name} by an estimated "
        f"{outcome.amount(abs(row['estimate']))} ({outcome.interval(low, high)})"
        + (ending if low > 0 else "; this could be zero.")
    )


def _simultaneous_gains(
    repeats: Sequence[Evidence], rules: Sequence[str]
) -> tuple[pd.DataFrame, set[tuple[str, str]]]:
    """The rules' gains, best first, and the pairs (better, worse) that clearly differ."""
    df, pairs = repeats[0].df, list(combinations(rules, 2))
    gains, gaps, largest = [], [], []
    for evidence in repeats:
        areas = {rule: evidence.targeting(rule).area("QINI") for rule in rules}
        family = Family(areas.values())
        rows = [{"rule": rule, **area.cells(pooled=False)} for rule, area in areas.items()]
        gains.append(pd.DataFrame(rows).assign(critical=family.critical_value(df)))
        largest.append(family.draws(df).max(axis=1))
        differences = [areas[first].minus(areas[second]) for first, second in pairs]
        cells = pd.DataFrame(
            [gap.cells() for gap in differences], columns=["estimate", "std_error"], dtype=float
        )
        gaps.append(cells.assign(critical=Family(differences).critical_value(df)))

    table = with_band(summary(gains, df, "greater"))
    exceeded = np.mean(np.concatenate(largest)[:, None] >= t_statistics(table), axis=0)
    table["p_value_adjusted"] = np.maximum(exceeded, table["p_value"])
    gap_table = median_over_repeats(gaps)
    clear = {
        pair if t > 0 else (pair[1], pair[0])
        for pair, t, critical in zip(pairs, t_statistics(gap_table), gap_table["critical"], strict=True)
        if abs(t) > critical
    }
    return table.sort_values("estimate", ascending=False, kind="stable"), clear


def _listed(names: Sequence[str]) -> str:
    return " or ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)
