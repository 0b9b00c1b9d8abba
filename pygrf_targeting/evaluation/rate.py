"""Rank-weighted average treatment effects (RATE), and the TOC curve whose area they are."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from pygrf_targeting.core.result import Result
from pygrf_targeting.evaluation import plots
from pygrf_targeting.evaluation.evidence import Evidence
from pygrf_targeting.evaluation.grids import TWENTIETHS
from pygrf_targeting.evaluation.inference import BETTER_THAN_RANDOM_NOTE, NOISE_NOTE, summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TARGETS = ("AUTOC", "QINI")


class Rate(Result):
    """A row per `rule` and `target`."""

    toc: Result  # a row per `rule` and `share`

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return plots.toc(self.toc.table, ax)


def rate(repeats: Sequence[Evidence], rules: Sequence[str]) -> Rate:
    areas, curves = [], []
    for evidence in repeats:
        area_rows, curve_rows = [], []
        for rule in rules:
            targeting = evidence.targeting(rule)
            area_rows += [
                {"rule": rule, "target": target, **targeting.area(target).cells()} for target in TARGETS
            ]
            curve_rows += [
                {"rule": rule, "share": q, **targeting.between(0, q).cells()} for q in TWENTIETHS[1:]
            ]
        areas.append(pd.DataFrame(area_rows))
        curves.append(pd.DataFrame(curve_rows))

    df, notes = repeats[0].df, [BETTER_THAN_RANDOM_NOTE, NOISE_NOTE]
    return Rate(
        "Rank-weighted average treatment effects",
        summary(areas, df, "greater"),
        [
            "AUTOC stresses the top of the ranking. QINI is the gain over random, averaged over all shares.",
            *notes,
        ],
        toc=Result(
            "Targeting operator characteristic",
            summary(curves, df, "greater"),
            [
                "The estimate is the mean benefit of the share treated first, less the mean benefit of all.",
                *notes,
            ],
        ),
    )
