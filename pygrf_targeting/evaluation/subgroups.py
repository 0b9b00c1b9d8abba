"""Effects in groups that the user names."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats, Mask
from pygrf_targeting.core.result import Result
from pygrf_targeting.core.sums import dot
from pygrf_targeting.evaluation import plots
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.evidence import Evidence
from pygrf_targeting.evaluation.gates import group_effects
from pygrf_targeting.evaluation.inference import NOISE_NOTE, TWO_SIDED_NOTE, Estimate, summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_UNITS_PER_ARM = 2


class Subgroups(Result):
    """A row per `by` and `group`."""

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return plots.subgroups(self._table, ax)


def subgroups(repeats: Sequence[Evidence], groups: Mapping[tuple[str, str], Mask]) -> Subgroups:
    """The effect in each group, and its difference from the effect among everyone else."""
    effects, differences = [], []
    for evidence in repeats:
        effect_rows, difference_rows = [], []
        for (by, group), members in groups.items():
            inside = _effect(evidence, members)
            effect_rows.append(
                {"by": by, "group": group, "rows": int(members.sum()), **inside.cells(pooled=False)}
            )
            difference_rows.append(inside.minus(_effect(evidence, ~members)).cells(pooled=False))
        effects.append(pd.DataFrame(effect_rows))
        differences.append(pd.DataFrame(difference_rows))

    design = repeats[0].design
    df_inside = np.array([_df(design, members) for members in groups.values()])
    df_outside = np.array([_df(design, ~members) for members in groups.values()])
    table, difference = summary(effects, df_inside), summary(differences, np.minimum(df_inside, df_outside))
    # Two groups that make up everyone have one difference between them, so it counts as one test.
    is_mirror = (table.groupby("by")["group"].transform("size") == 2) & table["by"].duplicated()
    adjusted = _holm(difference["p_value"].mask(is_mirror))
    table = table.assign(
        p_value_adjusted=_holm(table["p_value"]),
        difference=difference["estimate"],
        difference_std_error=difference["std_error"],
        p_value_difference_adjusted=np.where(is_mirror, np.roll(adjusted, 1), adjusted),
    )
    notes = [
        "The estimate is the group's average effect; difference compares it with everyone else's.",
        TWO_SIDED_NOTE + " Adjusted ones allow for all the groups in this table, by Holm's method.",
    ]
    if table["estimate"].isna().any():
        notes.append(
            f"A group with fewer than {MIN_UNITS_PER_ARM} independent units in an arm is left empty."
        )
    return Subgroups("Average effect by subgroup", table, notes)


def moderator(repeats: Sequence[Evidence], name: str, groups: Mapping[str, Mask], rule: str) -> Subgroups:
    """The effects in two named groups, beside those in a rule's top and bottom groups of the same sizes."""
    tables: list[pd.DataFrame] = []
    for evidence in repeats:
        named = {group: _effect(evidence, members) for group, members in groups.items()}
        if not tables:  # the top group is matched in size to the named group that benefits more
            favoured = max(named, key=lambda group: evidence.sign * named[group].value)
            share = dot(evidence.design.weights, groups[favoured])
        top, bottom = group_effects(evidence, rule, [0, share, 1])
        rows = [{"by": name, "group": group, **effect.cells()} for group, effect in named.items()]
        ranked = {f"first {share:.0%}": top, f"last {1 - share:.0%}": bottom}
        rows += [{"by": rule, "group": group, **effect.cells()} for group, effect in ranked.items()]
        tables.append(pd.DataFrame(rows))
    design = repeats[0].design
    df = np.array([*(_df(design, members) for members in groups.values()), design.df, design.df])
    title = f"Average effect by {name}, and in groups of the same sizes chosen by {rule}"
    return Subgroups(title, summary(tables, df), [TWO_SIDED_NOTE, NOISE_NOTE])


def _effect(evidence: Evidence, members: Mask) -> Estimate:
    design, df = evidence.design, _df(evidence.design, members)
    if min(_num_units(design, members & (design.treatment == arm)) for arm in (0, 1)) < MIN_UNITS_PER_ARM:
        return Estimate(np.nan, np.nan * evidence.average_effect.totals)
    value, influence = design.group_mean(evidence.score, members)
    # `totals` corrects for the number of units in all; a group has only its own.
    return Estimate(value, design.totals(influence) * np.sqrt((1 + 1 / df) / (1 + 1 / evidence.df)))


def _df(design: Design, members: Mask) -> int:
    return max(1, _num_units(design, members) - 1)


def _num_units(design: Design, members: Mask) -> int:
    return int(np.count_nonzero(np.bincount(design.units[members])))


def _holm(p_values: pd.Series) -> Floats:
    """Holm's adjustment, in which a missing p-value counts as no test."""
    rising = p_values.dropna().sort_values()
    adjusted = (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p_values.index).to_numpy(np.float64)
