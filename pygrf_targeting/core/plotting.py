"""The look that all figures share: safe for colour-blind readers, and legible in grey."""

import textwrap
import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

SIZE = (6.5, 4.2)  # inches: the width of a journal's text

# Okabe and Ito's palette, without its yellow, which vanishes on white.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#707070"
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 1.0, "zorder": 1.5}  # zero, or random targeting

_SOLID, _DASHED, _DOTTED = "-", (0, (5, 2)), (0, (1, 1.3))
_DASH_DOT, _SHORT = (0, (6, 1.5, 1, 1.5)), (0, (2.5, 1.5))
_LOOKS = {
    "cate": (BLUE, "o", _SOLID),
    "low_baseline": (ORANGE, "v", _DOTTED),
    "high_baseline": (GREEN, "^", _SHORT),
    "logit_baseline": (VERMILION, "s", _DASHED),
    "hybrid_logit": (BLACK, "D", _DASH_DOT),
    "linear_baseline": (VERMILION, "P", _DASH_DOT),
    "hybrid_linear": (BLACK, "X", _DASHED),
    "cate_from_baseline": (PURPLE, "<", _SOLID),
    "cate_from_baseline_and_cate": (SKY, ">", _DASHED),
    "cate_from_baseline_and_covariates": (GREEN, "p", _DASH_DOT),
    "logit_cate_quartiles": (PURPLE, "*", _DOTTED),
    "lasso_logit": (BLUE, "d", _SHORT),
}


def look(rule: str, **changes: Any) -> dict[str, Any]:
    """Keywords for `Axes.plot`. They depend on the name alone, so a rule looks the same in every figure."""
    if rule in _LOOKS:
        colour, marker, dashes = _LOOKS[rule]
        fill = colour
    else:  # hollow markers set the user's own rules apart from the named ones
        code = zlib.crc32(rule.encode())
        colour = (PURPLE, SKY, BLUE, GREEN, VERMILION, ORANGE, BLACK)[code % 7]
        marker, fill = "osD^v<>ph"[code % 9], "white"
        dashes = (_SOLID, _DASHED, _DOTTED, _DASH_DOT, _SHORT)[code % 5]
    style = {"color": colour, "marker": marker, "linestyle": dashes, "markerfacecolor": fill}
    return style | {"linewidth": 1.5, "markersize": 5.5} | changes


def plain(text: object, width: int = 60, max_lines: int = 2) -> str:
    """Text that matplotlib draws as it is, wrapped, and cut in the middle if need be: ends often differ."""
    words, room = " ".join(str(text).split()), max_lines * width
    while len(lines := textwrap.wrap(words, width)) > max_lines:
        room -= 2
        words = words[: room // 2] + "…" + words[-(room // 2) :]
    return "\n".join(lines).replace("$", r"\$")


def axes_or_new(ax: "Axes | None", size: tuple[float, float] = SIZE) -> "Axes":
    """The caller's axes, or those of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def size_for_rows(count: int) -> tuple[float, float]:
    """The size of a figure with a labelled row for each of `count` things."""
    return SIZE[0], 1.1 + 0.3 * max(count, 3)


def size_for_legend(count: int) -> tuple[float, float]:
    """The size of a figure that shows `count` rules, with room for their legend."""
    return SIZE[0], SIZE[1] + 0.16 * max(count - 5, 0)


def finish(ax: "Axes", xlabel: str, ylabel: str, grid: str = "y") -> "Axes":
    """Label the axes and give them the common look. `grid` is the axis that gets faint lines."""
    from matplotlib.ticker import ScalarFormatter

    for formatter in (ax.xaxis.get_major_formatter(), ax.yaxis.get_major_formatter()):
        if isinstance(formatter, ScalarFormatter):  # a factor in the corner is easily missed
            formatter.set_useOffset(False)
            formatter.set_powerlimits((-6, 12))
    ax.set_xlabel(plain(xlabel))
    ax.set_ylabel(plain(ylabel, 42))
    ax.spines[["top", "right"]].set_visible(False)
    {"x": ax.xaxis, "y": ax.yaxis}[grid].grid(color="#E6E6E6", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def legend(ax: "Axes", entries: "Mapping[str, Artist]") -> None:
    """A legend above the axes, where it hides nothing."""
    labels = [plain(label, 36) for label in entries]
    drawn = ax.legend(
        list(entries.values()),
        ["-"] * len(labels),  # matplotlib would skip a label that starts with an underscore
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3 if max(map(len, labels)) <= 18 else 2,
        frameon=False,
        fontsize=9,
        handlelength=3.2,
        borderaxespad=0.2,
    )
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set_text(label)


def label_rows(ax: "Axes", labels: Sequence[object]) -> None:
    """Name the rows at 0, 1, ..., from the top down."""
    ax.set_yticks(range(len(labels)), [plain(label, 36) for label in labels], fontsize=9, linespacing=0.95)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
