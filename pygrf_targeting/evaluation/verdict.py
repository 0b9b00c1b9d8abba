"""The answer in plain words: does targeting beat random, with which rule, and how surely."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from pygrf_targeting.core.result import Result
from pygrf_targeting.evaluation.curves import policy_curves
from pygrf_targeting.evaluation.evidence import Evidence
from pygrf_targeting.evaluation.inference import Family, median_over_repeats, t_statistics, with_intervals


class Verdict(Result):
    """A row per rule, best first, with its gain over random averaged over all budgets (QINI).

    The best of several rules looks better than it is, so every claim here holds for all the rules at once.
    """

    headline: str
    sentences: tuple[str, ...]  # the headline's support
    beats_random: tuple[str, ...]  # the rules that clearly do
    leader: str  # the rule with the highest estimate
    winner: str | None  # the leader, if it clearly beats random and every other rule

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.sentences, "", super().__repr__()])


def verdict(repeats: Sequence[Evidence], rules: Sequence[str], outcome: str, is_binary: bool) -> Verdict:
    table, clear_gaps = _simultaneous_gains(repeats, rules)
    leader = str(table["rule"].iloc[0])
    beats_random = tuple(table.loc[table["band_low"] > 0, "rule"])
    rivals = [rule for rule in table["rule"] if rule != leader and (leader, rule) not in clear_gaps]
    winner = leader if leader in beats_random and not rivals else None

    def amount(value: float) -> str:
        return f"{_rounded(100 * value)} percentage points" if is_binary else _rounded(value)

    def span(low: float, high: float) -> str:
        return f"{_rounded(100 * low if is_binary else low)} to {_rounded(100 * high if is_binary else high)}"

    sign = repeats[0].sign
    averages = [pd.DataFrame([evidence.average_effect.cells()]) for evidence in repeats]
    average = with_intervals(median_over_repeats(averages), repeats[0].df).iloc[0]
    change = "raises" if average["estimate"] >= 0 else "lowers"
    low, high = sorted(np.sign(average["estimate"] or 1) * average[["conf_low", "conf_high"]])
    sentences = [
        f"Treating everyone {change} {outcome} by an estimated {amount(abs(average['estimate']))} "
        f"(95% interval {span(low, high)})"
        + (
            "; this could be zero."
            if low <= 0
            else "."
            if sign * average["estimate"] > 0
            else ", which is a harm."
        )
    ]

    half = policy_curves(repeats, rules, [0.5]).table.set_index("rule")
    if beats_random:
        headline = "Targeting beats treating people at random."
        best = half.loc[[beats_random[0]]].iloc[0]
        reached = best["share_of_gain"]
        allowance = f", allowing for the {len(rules)} rules tried" if len(rules) > 1 else ""
        sentences.append(
            f"Treating the half ranked first by {beats_random[0]}, rather than a random half, improves the "
            f"mean of {outcome} by {amount(best['estimate'])} "
            f"(95% interval {span(best['band_low'], best['band_high'])}{allowance})."
        )
        if not np.isnan(reached):
            sentences.append(f"That half yields {reached:.0%} of the benefit of treating everyone.")
        if len(rules) > 1 and leader in beats_random:
            sentences.append(
                f"{leader} does clearly better than every other rule."
                if winner
                else f"The data cannot tell {leader} apart from {_listed(rivals)}."
            )
    else:
        headline = "The data do not show that targeting beats treating people at random."
        if table["p_value_adjusted"].min() < 0.05:
            hint = table["rule"].iloc[table["p_value_adjusted"].argmin()]
            sentences.append(
                f"There is a hint that {hint} does: it passes a one-sided 5% test, but no stricter one."
            )
        sentences.append(
            "When half are treated, a gain over random of more than "
            f"{amount(max(half['band_high'].max(), 0))} is ruled out for every rule tried, at 95% confidence."
        )
    if worse := list(table.loc[table["band_high"] < 0, "rule"]):
        sentences.append(f"Targeting by {_listed(worse)} does worse than random.")

    notes = [
        "The estimate is QINI. The band and p_value_adjusted hold for all these rules at once.",
        "Intervals are 95%. p-values are one-sided, for doing better than random.",
    ]
    return Verdict(
        "Gain over random, averaged over all budgets",
        table,
        notes,
        headline=headline,
        sentences=tuple(sentences),
        beats_random=beats_random,
        leader=leader,
        winner=winner,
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
        family, rows = Family(), []
        for first, second in pairs:
            family.add(gap := areas[first].minus(areas[second]))
            rows.append(dict(gap.cells()))
        gaps.append(
            pd.DataFrame(rows, columns=["estimate", "std_error"], dtype=float).assign(
                critical=family.critical_value(df)
            )
        )

    table = with_intervals(median_over_repeats(gains), df, "greater")
    margin = table.pop("critical") * table["std_error"]
    exceeded = np.mean(np.concatenate(largest)[:, None] >= t_statistics(table), axis=0)
    table = table.assign(
        band_low=table["estimate"] - margin,
        band_high=table["estimate"] + margin,
        p_value_adjusted=np.maximum(exceeded, table["p_value"]),
    )
    gap_table = median_over_repeats(gaps)
    clear = {
        pair if t > 0 else (pair[1], pair[0])
        for pair, t, critical in zip(pairs, t_statistics(gap_table), gap_table["critical"], strict=True)
        if abs(t) > critical
    }
    return table.sort_values("estimate", ascending=False, kind="stable"), clear


def _rounded(value: float) -> str:
    """Two significant digits, or all those before the decimal point."""
    decimals = max(0, 1 - int(np.floor(np.log10(abs(value))))) if value else 0
    return f"{value:,.{decimals}f}"


def _listed(names: Sequence[str]) -> str:
    return " or ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)
