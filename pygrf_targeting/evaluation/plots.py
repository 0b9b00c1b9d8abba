"""Pictures of the evaluation's tables."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core.checks import one_of
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.plotting import (
    BLUE,
    REFERENCE,
    axes_or_new,
    finish,
    label_rows,
    legend,
    look,
    plain,
    size_for_legend,
    size_for_rows,
)

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

MAX_BARS = 15
_MAX_BANDS = 2  # more would hide each other
_MIN_POINTS_FOR_A_CURVE = 10
_SHARE_TREATED = "Share treated"


def policy_curves(table: pd.DataFrame, ax: "Axes | None" = None, show: str = "value") -> "Axes":
    """The mean outcome, or the gain over random, by share treated. Intervals are the gain's in both."""
    is_gain = one_of("show", show, ["value", "gain"]) == "gain"
    ax = _axes_for_rules(ax, table)
    entries = _curves(ax, table, "estimate" if is_gain else "value")
    if is_gain:
        entries["random"] = ax.axhline(0, **REFERENCE)
    else:
        random = table.drop_duplicates("share")
        marker = "_" if len(random) == 1 else ""
        (entries["random"],) = ax.plot(random["share"], random["random_value"], marker=marker, **REFERENCE)
    legend(ax, entries)
    return finish(ax, _SHARE_TREATED, "Gain per person over random" if is_gain else "Mean outcome")


def toc(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    ax = _axes_for_rules(ax, table)
    legend(ax, _curves(ax, table, "estimate") | {"random": ax.axhline(0, **REFERENCE)})
    return finish(ax, _SHARE_TREATED, "Benefit above the average")


def comparison(table: pd.DataFrame, title: str, ax: "Axes | None" = None) -> "Axes":
    ax = axes_or_new(ax)
    share, entries = table["share"], {}
    is_curve = len(table) >= _MIN_POINTS_FOR_A_CURVE
    for label, kind, shade, width in (
        ("95%, all shares", "band", "#DCEBF4", 5),
        ("95%, each share", "conf", "#9CC6E0", 9),
    ):
        low, high = table[f"{kind}_low"], table[f"{kind}_high"]
        entries[label] = (
            ax.fill_between(share, low, high, color=shade, linewidth=0)
            if is_curve
            else ax.vlines(share, low, high, color=shade, linewidth=width)
        )
    ax.axhline(0, **REFERENCE)
    (line,) = ax.plot(share, table["estimate"], "-" if is_curve else "o", color=BLUE, linewidth=1.8)
    legend(ax, {"estimate": line, **entries})
    _shares_on_x(ax)
    return finish(ax, _SHARE_TREATED, title)


def verdict(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Each rule's gain over random, with intervals that hold for all rules at once."""
    ax = axes_or_new(ax, size_for_rows(len(table)))
    ax.axvline(0, **REFERENCE)
    for position, row in enumerate(table.to_dict("records")):
        style = look(row["rule"], linestyle="none", markersize=7)
        ax.hlines(position, row["band_low"], row["band_high"], color=style["color"], linewidth=1.5)
        ax.plot(row["estimate"], position, **style)
    label_rows(ax, list(table["rule"]))
    return finish(ax, "Gain per person over random, averaged over budgets", "", grid="x")


def gates(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Each rule's groups side by side, so that a rule that sorts well shows as a slope."""
    ax = _axes_for_rules(ax, table)
    rules, last = _by_rule(table), int(table["group"].max())
    starts, entries = (last + 1) * np.arange(len(rules)), {}
    for start, (rule, rows) in zip(starts, rules.items(), strict=True):
        style, x = look(rule), rows["group"] + int(start)
        ax.vlines(x, rows["conf_low"], rows["conf_high"], color=style["color"], linewidth=1)
        (entries[rule],) = ax.plot(x, rows["estimate"], **style)
    ax.axhline(0, **REFERENCE)
    named = list(range(1, last + 1)) if len(table) <= 30 else [1, last]
    ax.set_xticks(np.add.outer(starts, named).ravel(), list(map(str, named)) * len(rules), fontsize=9)
    if len(rules) * (max(map(len, rules)) + 1) <= 85:
        above = ax.secondary_xaxis("top")
        above.set_xticks(starts + (last + 1) / 2, list(map(plain, rules)), fontsize=9)
        above.tick_params(length=0)
        above.spines["top"].set_visible(False)
    else:
        legend(ax, entries)
    return finish(ax, f"Priority group ({last} is treated first)", "Average effect")


def subgroups(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    ax = axes_or_new(ax, size_for_rows(len(table)))
    positions = np.arange(len(table))
    for first in positions[table["by"] != table["by"].shift()][1:]:
        ax.axhline(first - 0.5, color="#C8C8C8", linewidth=0.6)
    ax.axvline(0, **REFERENCE)
    ax.hlines(positions, table["conf_low"], table["conf_high"], color=BLUE, linewidth=1.5)
    ax.plot(table["estimate"], positions, "o", color=BLUE, markersize=5.5)
    label_rows(ax, [f"{by}: {group}" for by, group in zip(table["by"], table["group"], strict=True)])
    return finish(ax, "Average effect", "", grid="x")


def effect_histogram(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    from matplotlib.ticker import PercentFormatter

    ax = axes_or_new(ax)
    widths = table["high"] - table["low"]
    ax.bar(table["low"], table["share"], widths, align="edge", color=BLUE, edgecolor="white", linewidth=0.5)
    ax.yaxis.set_major_formatter(PercentFormatter(1, symbol=None))
    return finish(ax, "Predicted effect", "Share of people (%)")


def effect_by_baseline(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Mean predictions. The first rule's are shaded from their 10th to their 90th percentile."""
    if table.empty:
        raise InputError("None of these rules predicts effects, so there is nothing to plot. Include 'cate'.")
    ax, rules = _axes_for_rules(ax, table), _by_rule(table)
    entries: dict[str, Artist] = {
        rule: ax.plot(rows["baseline"], rows["effect"], **look(rule, markersize=4))[0]
        for rule, rows in rules.items()
    }
    rule, rows = next(iter(rules.items()))
    entries[f"{rule}: middle 80%"] = ax.fill_between(
        rows["baseline"], rows["effect_p10"], rows["effect_p90"], color=look(rule)["color"], alpha=0.15, lw=0
    )
    legend(ax, entries)
    return finish(ax, "Predicted outcome without treatment", "Predicted effect")


def importance(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    top = table.head(MAX_BARS)
    ax = axes_or_new(ax, size_for_rows(len(top)))
    ax.barh(range(len(top)), top["importance"], height=0.65, color=BLUE)
    label_rows(ax, list(top["covariate"]))
    ax.set_xlim(left=0)
    cut = f" (top {len(top)} of {len(table):,} columns)" if len(table) > len(top) else ""
    return finish(ax, f"Weighted share of splits{cut}", "", grid="x")


def _axes_for_rules(ax: "Axes | None", table: pd.DataFrame) -> "Axes":
    return axes_or_new(ax, size_for_legend(table["rule"].nunique()))


def _by_rule(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(rule): rows for rule, rows in table.groupby("rule", sort=False)}


def _curves(ax: "Axes", table: pd.DataFrame, column: str) -> "dict[str, Artist]":
    """A line per rule. Several rules take turns along the shares to show their marker and interval."""
    rules, entries = _by_rule(table), {}
    for number, (rule, rows) in enumerate(rules.items()):
        style, share, height = look(rule), rows["share"].to_numpy(), rows[column].to_numpy()
        margin = ((rows["conf_high"] - rows["conf_low"]) / 2).to_numpy()
        is_curve = len(rows) >= _MIN_POINTS_FOR_A_CURVE
        if is_curve:
            turns, stride = min(max(len(rules), 4), 9), max(1, len(rows) // 20)
            marked = np.flatnonzero((share > 0) & (share < 1))[::stride][number % turns :: turns]
        else:  # too few shares to take turns, so the rules stand side by side
            ax.set_xticks(share)
            step = 0.015 * max(np.ptp(share), 0.1)
            share, marked = share + step * (number - (len(rules) - 1) / 2), np.arange(len(rows))
        low, high = height - margin, height + margin
        if is_curve and len(rules) <= _MAX_BANDS:
            ax.fill_between(share, low, high, color=style["color"], alpha=0.15, linewidth=0)
        else:
            ax.vlines(share[marked], low[marked], high[marked], color=style["color"], linewidth=0.9)
        (entries[rule],) = ax.plot(share, height, markevery=marked.tolist(), **style)
    _shares_on_x(ax)
    return dict(entries)


def _shares_on_x(ax: "Axes") -> None:
    from matplotlib.ticker import PercentFormatter

    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.margins(x=0.02)
