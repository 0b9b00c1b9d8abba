"""Pictures of the tables about policies and doses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pygrf_targeting.core import plotting
from pygrf_targeting.core.plotting import BLUE, REFERENCE, axes_or_new, finish, plain

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_COLOURS = (BLUE, plotting.VERMILION, plotting.GREEN, plotting.ORANGE, plotting.PURPLE, plotting.SKY)


def intervals(ax: "Axes | None", labels: Sequence[str], table: pd.DataFrame, xlabel: str) -> "Axes":
    """Each row's estimate and interval, from the top down."""
    ax = axes_or_new(ax, plotting.size_for_rows(len(table)))
    ax.hlines(range(len(table)), table["conf_low"], table["conf_high"], color=BLUE)
    ax.plot(table["estimate"], range(len(table)), "o", color=BLUE)
    ax.axvline(0, **REFERENCE)
    plotting.label_rows(ax, labels)
    return finish(ax, f"{xlabel}, with 95% intervals", "", grid="x")


def curves(ax: "Axes | None", table: pd.DataFrame, by: str, x: str, xlabel: str, ylabel: str) -> "Axes":
    """A line for each value of `by`, the first two with their intervals, and the lottery's if any."""
    ax = axes_or_new(ax)
    entries: dict[str, Artist] = {}
    for number, (name, rows) in enumerate(table.groupby(by, sort=False)):
        style: dict[str, Any] = {
            "color": _COLOURS[number % 6],
            "marker": "os^vD<"[number % 6],
            "markersize": 4,
        }
        style = plotting.look(str(name)) if by == "rule" else style
        (entries[str(name)],) = ax.plot(rows[x], rows["estimate"], markevery=1 + len(rows) // 16, **style)
        if number < 2:
            band = rows[x], rows["conf_low"], rows["conf_high"]
            ax.fill_between(*band, color=style["color"], alpha=0.15, linewidth=0)
    if "random" in table:
        # A rule that stops early leaves money unspent, and its lottery with it.
        lottery = table.loc[table.groupby(x)["share"].idxmax()] if x != "share" else table.drop_duplicates(x)
        (entries["random"],) = ax.plot(lottery[x], lottery["random"], linestyle="--", **REFERENCE)
    ax.axhline(0, **REFERENCE)
    if len(entries) > 1:
        plotting.legend(ax, entries)
    return finish(ax, xlabel, ylabel)


def heat_map(ax: "Axes | None", table: pd.DataFrame, dose: str, outcome: str, covariate: str) -> "Axes":
    """`table` has every `dose` for each `level` in turn."""
    from matplotlib.patches import Rectangle

    ax = axes_or_new(ax)
    levels, doses = table["level"].unique(), table["dose"].unique()
    effects, rows = (table[name].to_numpy().reshape(len(levels), -1) for name in ("estimate", "rows"))
    reach = np.abs(effects).max()
    diverging: dict[str, Any] = {"cmap": "RdBu", "vmin": -reach, "vmax": reach}
    image = ax.imshow(
        effects, origin="lower", aspect="auto", **(diverging if effects.min() < 0 < effects.max() else {})
    )
    for y, x in np.argwhere(rows == 0):
        ax.add_patch(
            Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, hatch="///", edgecolor="0.6", linewidth=0)
        )
    ax.figure.colorbar(image, ax=ax).set_label(plain(f"Effect on {outcome}", 42))
    ticks = [f"{value:.3g}" if value < 1000 else f"{value:,.0f}" for value in doses]
    ax.set_xticks(range(len(doses)), ticks, rotation=45 * (len(doses) > 10))
    ax.set_yticks(range(len(levels)), [plain(level, 24) for level in levels])
    ax.set_xlabel(plain(dose + (" (hatched: nobody had this dose)" if (rows == 0).any() else "")))
    ax.set_ylabel(plain(covariate, 42))
    return ax
