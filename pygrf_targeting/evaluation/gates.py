"""Average effects in groups sorted by priority (GATES)."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core.checks import one_of, whole_number
from pygrf_targeting.core.result import Result
from pygrf_targeting.core.sums import dot
from pygrf_targeting.evaluation import plots
from pygrf_targeting.evaluation.evidence import Evidence
from pygrf_targeting.evaluation.inference import NOISE_NOTE, TWO_SIDED_NOTE, Estimate, summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Gates(Result):
    """A row per `rule` and `group`, from 1 (lowest priority) up."""

    differences: Result  # a row per `rule`, `group` and the lower group it is `versus`

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return plots.gates(self._table, ax)


def gates(
    repeats: Sequence[Evidence], rules: Sequence[str], num_groups: int = 4, method: str = "aipw"
) -> Gates:
    whole_number("num_groups", num_groups, 2, 20)
    one_of("method", method, ["aipw", "mean_difference"])
    levels, differences = [], []
    for evidence in repeats:
        level_rows, difference_rows = [], []
        for rule in rules:
            effects = group_effects(evidence, rule, np.linspace(0, 1, num_groups + 1).tolist(), method)
            groups = dict(enumerate(reversed(effects), start=1))
            level_rows += [
                {"rule": rule, "group": group, **effect.cells()} for group, effect in groups.items()
            ]
            for low, high in combinations(groups, 2):
                gap = groups[high].minus(groups[low])
                gap = Estimate.learned(gap.value, gap.totals, evidence.priorities[rule].rho)
                difference_rows.append({"rule": rule, "group": high, "versus": low, **gap.cells()})
        levels.append(pd.DataFrame(level_rows))
        differences.append(pd.DataFrame(difference_rows))

    df, higher_is_better = repeats[0].df, repeats[0].sign > 0
    groups_note = (
        f"Groups are equal shares of each fold; group {num_groups} is treated first. Method: {method}."
    )
    return Gates(
        "Average effect by priority group",
        summary(levels, df),
        [groups_note, TWO_SIDED_NOTE, NOISE_NOTE],
        differences=Result(
            "Differences in effect between priority groups",
            summary(differences, df, "greater" if higher_is_better else "less"),
            [
                groups_note,
                "Intervals are 95%. p-values are one-sided, for a larger benefit in the higher group.",
                NOISE_NOTE,
            ],
        ),
    )


def group_effects(
    evidence: Evidence, rule: str, cutoffs: Sequence[float], method: str = "aipw"
) -> list[Estimate]:
    """The effect among those ranked between each pair of neighbouring shares, in the outcome's own units."""
    targeting, design, average = evidence.targeting(rule), evidence.design, evidence.average_effect
    effects = []
    for first, last in pairwise(cutoffs):
        if method == "aipw":
            excess = targeting.between(first, last).times(evidence.sign)
            effects.append(
                Estimate(average.value + excess.value, average.totals + excess.totals, excess.noise_variance)
            )
        else:
            members = targeting.ranking.selected(last) - targeting.ranking.selected(first)
            value, influence = design.mean_difference(evidence.outcome, members)
            learned = design.totals(influence - design.mean_difference(evidence.outcome)[1])
            effects.append(Estimate(value, design.totals(influence), targeting.rho * dot(learned, learned)))
    return effects
