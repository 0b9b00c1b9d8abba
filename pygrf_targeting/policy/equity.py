"""What favouring some people costs, and whom a policy selects."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.result import Result
from pygrf_targeting.data import roles, views
from pygrf_targeting.evaluation.inference import NOISE_NOTE, TWO_SIDED_NOTE, Estimate, summary
from pygrf_targeting.policy import plots
from pygrf_targeting.policy.planner import Planner
from pygrf_targeting.policy.terms import Terms
from pygrf_targeting.policy.values import gain_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SelectionRates(Result):
    """A row per `column` and `level`."""

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        labels = self._table["column"] + ": " + self._table["level"]
        return plots.intervals(ax, labels.tolist(), self._table, "Share selected")


def equity(planner: Planner, rule: str, terms: Terms, favour_worst_off: float | None) -> Result:
    if terms.welfare is None and favour_worst_off is None:
        raise InputError("Say who counts more: give `welfare`, a column of weights, or `favour_worst_off`.")
    weighted, cohort = planner.valuations(rule, terms, favour_worst_off)
    unweighted, plain = planner.valuations(rule, replace(terms, welfare=None), None)
    tables = []
    for fair, efficient in zip(weighted, unweighted, strict=False):
        rows = []
        for measure, counted in (("net_gain" if terms.is_net else "gain", plain), ("welfare_gain", cohort)):
            worth = terms.worth(fair.trial.scores, counted)
            found = {"unweighted": efficient.gain(worth), "weighted": fair.gain(worth)}
            found["difference"] = found["weighted"].minus(found["unweighted"])
            rows += [{"measure": measure, "policy": name, **value.cells()} for name, value in found.items()]
        tables.append(pd.DataFrame(rows))
    notes = [
        gain_note(planner.experiment) + " welfare_gain counts each row's benefit times its welfare weight.",
        "difference is the weighted policy less the unweighted, with paired errors: in the gain, it is the "
        "price of the weights.",
        TWO_SIDED_NOTE,
        NOISE_NOTE,
    ]
    table = summary(tables, planner.repeats[0].df)
    return Result(f"What welfare weights cost and buy under {rule}", table, notes)


def selection_rates(
    planner: Planner, rule: str, by: str | Iterable[str], terms: Terms, favour_worst_off: float | None
) -> SelectionRates:
    groups = {name: views.groups(planner.experiment, name) for name in roles.names("by", by)}
    if not groups:
        raise InputError("`by` is empty. Name at least one column.")

    design, rate_tables, gap_tables = planner.repeats[0].design, [], []
    for valuation in planner.valuations(rule, terms, favour_worst_off)[0]:
        treated, rate_rows, gap_rows = valuation.chances[:, 0], [], []
        overall = design.mean(treated)
        for name, levels in groups.items():
            for level, members in levels.items():
                mean, influence = design.group_mean(treated, members)
                rate = Estimate(mean, design.totals(influence))
                row = {"column": name, "level": level, "rows": int(members.sum())}
                rate_rows.append(row | rate.cells(pooled=False))
                gap_rows.append(rate.minus(overall).cells(pooled=False))
        rate_tables.append(pd.DataFrame(rate_rows))
        gap_tables.append(pd.DataFrame(gap_rows))
    rates, gaps = summary(rate_tables, design.df), summary(gap_tables, design.df)
    highest = rates.groupby("column")["estimate"].transform("max")
    notes = [
        "The estimate is the share of the group that is treated. ratio divides it by the column's highest.",
        "This describes the rule as fitted.",
        "Intervals are 95%; p-values are two-sided, for a share equal to everyone's.",
    ]
    rates = rates.assign(p_value=gaps["p_value"], ratio=rates["estimate"] / highest)
    return SelectionRates(f"Whom {rule} selects", rates, notes)
