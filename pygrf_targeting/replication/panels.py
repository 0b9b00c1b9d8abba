"""Figures with a panel for each part of a long table."""

from collections.abc import Callable, Sequence
from itertools import cycle
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import pandas as pd

from pygrf_targeting.core import plotting
from pygrf_targeting.core.result import Result
from pygrf_targeting.evaluation import plots
from pygrf_targeting.reporting.page import Block, Figure, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Draw = Callable[[pd.DataFrame, "Axes"], object]

_WIDTH, _PANEL_HEIGHT = 9.0, 3.3
_METHOD_LOOKS = ((plotting.BLUE, "o"), (plotting.VERMILION, "s"), (plotting.GREEN, "^"))


def numbered(
    number: int | str,
    title: str,
    caption: str,
    result: Result,
    headings: Sequence[str],
    draw: Draw,
    share: bool = True,
) -> list[Block]:
    """A figure with a panel for each distinct heading, of which `result` has one a row, and its numbers.

    A figure that has no number in the paper has a name. With `share`, the panels have one vertical scale.
    """
    name, title = (
        (number, title) if isinstance(number, str) else (f"figure_{number}", f"Figure {number}: {title}")
    )
    parts = dict(iter(result.table.groupby(pd.Series(headings), sort=False)))
    num_columns = min(len(parts), 2)
    num_rows = -(-len(parts) // num_columns)

    def draw_all(whole: "Axes") -> None:
        sheet, entries, first = whole.figure, dict[str, Any](), None
        whole.remove()
        for place, (letter, (heading, rows)) in enumerate(zip(cycle(ascii_lowercase), parts.items())):
            ax = sheet.add_subplot(num_rows, num_columns, place + 1, sharey=first if share else None)
            first = first or ax
            draw(rows, ax)
            ax.set_title(plotting.plain(f"({letter}) {heading}", 48), loc="left", fontsize=10)
            if legend := ax.get_legend():  # one legend serves all panels
                labels = (text.get_text() for text in legend.get_texts())
                entries |= dict(zip(labels, legend.legend_handles, strict=True))
                legend.remove()
        if entries:
            entries = dict(sorted(entries.items(), key=lambda entry: entry[0] == "random"))
            columns = 5 if max(map(len, entries)) <= 18 else 3
            style: dict[str, Any] = {"frameon": False, "fontsize": 9, "handlelength": 3.2}
            sheet.legend(entries.values(), entries, loc="outside upper center", ncols=columns, **style)

    size = _WIDTH, _PANEL_HEIGHT * num_rows + 0.9
    return [Figure(name, title, draw_all, caption, size), Table(name, result, folded=True)]


def intervals(table: pd.DataFrame, ax: "Axes", x: str, series: str, xlabel: str) -> None:
    """Average effects with their intervals: a place for each value of `x`, and a mark for each `series`."""
    places = {label: place for place, label in enumerate(dict.fromkeys(table[x]))}
    groups, entries = table.groupby(series, sort=False), {}
    for number, ((name, rows), (colour, marker)) in enumerate(zip(groups, _METHOD_LOOKS, strict=False)):
        at = rows[x].map(places) + 0.16 * (number - (len(groups) - 1) / 2)
        ax.vlines(at, rows["conf_low"], rows["conf_high"], color=colour, linewidth=1.2)
        (entries[str(name)],) = ax.plot(at, rows["estimate"], marker, color=colour)
    ax.axhline(0, **plotting.REFERENCE)
    ax.set_xticks(range(len(places)), [plotting.plain(label, 11, 3) for label in places], fontsize=9)
    plotting.legend(ax, entries)
    plotting.finish(ax, xlabel, "Average effect")


def settings(table: pd.DataFrame, ax: "Axes", own: dict[str, int]) -> None:
    """The gain at each setting of one option, with the study's `own` in red, as in the paper."""
    from matplotlib.ticker import PercentFormatter

    option = table["option"].iloc[0]
    others = cycle([(plotting.BLUE, "--"), (plotting.GREEN, "-."), (plotting.BLACK, ":")])
    for setting, rows in table.groupby("setting"):
        colour, dashes = (plotting.VERMILION, "-") if setting == own[option] else next(others)
        ax.plot(rows["share"], rows["estimate"], dashes, color=colour)
        if setting == own[option]:
            ax.fill_between(
                rows["share"], rows["conf_low"], rows["conf_high"], color=colour, alpha=0.12, lw=0
            )
    # Not the axes' own legend, which would move above the figure: each option has its own values.
    key = ax.legend(list(ax.lines), sorted(set(table["setting"])), ncols=4, frameon=False, fontsize=8)
    key.remove()
    ax.add_artist(key)
    ax.axhline(0, **plotting.REFERENCE)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    plotting.finish(ax, "Share treated", "Gain per person over random")


def gains(table: pd.DataFrame, ax: "Axes") -> None:
    """Simulated gains, with bars of one standard error: intervals from few draws would hide them."""
    estimate, error = table["estimate"], table["std_error"]
    bars = table.assign(conf_low=estimate - error, conf_high=estimate + error)
    plots.policy_curves(bars, ax, show="gain")


def importance(table: pd.DataFrame, ax: "Axes") -> None:
    plots.importance(table, ax).set_xlabel("Weighted share of splits")
