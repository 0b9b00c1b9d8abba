"""What rules achieve when treatment has a cost: curves, the best share, and simple policies side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.result import Result
from pygrf_targeting.core.sums import column_sums, dot
from pygrf_targeting.evaluation.evidence import Targeting
from pygrf_targeting.evaluation.grids import TWENTIETHS, Grid, grid, share_grid
from pygrf_targeting.evaluation.inference import (
    BETTER_THAN_RANDOM_NOTE,
    NOISE_NOTE,
    TWO_SIDED_NOTE,
    median_over_repeats,
    summary,
    with_intervals,
)
from pygrf_targeting.evaluation.ranking import Ranking
from pygrf_targeting.policy import plots
from pygrf_targeting.policy.ladder import Ladder
from pygrf_targeting.policy.planner import Planner
from pygrf_targeting.policy.terms import Cohort, Terms, amount
from pygrf_targeting.policy.valuation import CHOICE_RHO, Valuation
from pygrf_targeting.policy.values import gain_note, valued

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CANDIDATE_SHARES = np.arange(101) / 100
_NET_NOTE = "The estimate is the net gain: that less the cost."
_RANDOM_NOTE = "random is what a lottery achieves that uses as much of the budget; over_random is the gap."


class Curves(Result):
    """A row per rule and budget. It prints an excerpt; `table` has all."""

    _axis: str

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        by = str(self._table.columns[0])
        labels = {
            "share": ("Share treated", "Net gain per person"),
            "spend": ("Budget per person", "Gain per person"),
        }
        return plots.curves(ax, self._table, by, self._axis, *labels[self._axis])

    def _shown(self) -> pd.DataFrame:
        budgets = self._table[self._axis].unique()
        printed = self._table[self._axis].isin(budgets[5::5] if len(budgets) > 10 else budgets)
        hidden = ["std_error_pooled", "p_value", "random", "over_random_std_error"]
        return self._table[printed].drop(columns=hidden, errors="ignore")


class NetValueCurves(Curves):
    qini: Result  # a row per `rule`: the area between its curve and the lottery's


class PolicyComparison(Result):
    """A row per `policy` and `rule`."""

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        labels = (self._table["policy"] + " " + self._table["rule"]).str.strip()
        return plots.intervals(ax, labels.tolist(), self._table, "Net gain per person")


def net_value_curves(planner: Planner, rules: Sequence[str], terms: Terms, shares: Grid) -> NetValueCurves:
    limits, cohort = share_grid(shares), planner.cohort(terms)
    areas = []
    for repeat, evidence in enumerate(planner.repeats):
        design, rows = evidence.design, []
        worth = terms.worth(planner.trial(repeat).scores, cohort)[:, 0]
        for rule in rules:
            priority = planner.ladder(rule, terms, cohort, repeat, fill=True).priority[:, 0]
            ranking = Ranking.of(priority, design.weights, evidence.folds)
            rho = planner.rho(rule, cohort, repeat, only_ranks=True)
            area = Targeting(design, ranking, worth - dot(design.weights, worth), rho).area("QINI")
            rows.append({"rule": rule, **area.cells()})
        areas.append(pd.DataFrame(rows))
    qini = Result(
        "Qini coefficient: the net gain over a lottery, averaged over all shares",
        summary(areas, planner.repeats[0].df, "greater"),
        [BETTER_THAN_RANDOM_NOTE, NOISE_NOTE],
    )
    notes = [f"{gain_note(planner.experiment)} {_NET_NOTE}", _RANDOM_NOTE, TWO_SIDED_NOTE, NOISE_NOTE]
    table = _curves(planner, rules, terms, cohort, "share", limits)
    return NetValueCurves("Net gain by share treated", table, notes, qini=qini, _axis="share")


def qini_curves(planner: Planner, rules: Sequence[str], terms: Terms, spends: Grid) -> Curves:
    cohort = planner.cohort(terms)
    limits = spend_grid(spends, cohort, planner.repeats[0].design.weights)
    notes = [
        f"The estimate is the gain. {gain_note(planner.experiment)} spend is the budget per person.",
        "A rule that predicts effects ranks by benefit per unit of cost, and stops where it predicts none.",
        _RANDOM_NOTE,
        TWO_SIDED_NOTE,
        NOISE_NOTE,
    ]
    return Curves(
        "Gain by budget", _curves(planner, rules, terms, cohort, "spend", limits), notes, _axis="spend"
    )


def best_share(planner: Planner, rules: Sequence[str], terms: Terms) -> PolicyComparison:
    return _comparison("The best share to treat", planner, _best_share_rows(planner, rules, terms))


def compare_policies(planner: Planner, rules: Sequence[str], terms: Terms) -> PolicyComparison:
    cohort, tables = planner.cohort(terms), []
    for repeat in range(len(planner.repeats)):
        trial, everyone = planner.trial(repeat), np.ones(len(cohort.costs), np.int64)
        ladders = {
            ("treat_none", ""): Ladder.of_choice(0 * everyone),
            ("treat_all", ""): Ladder.of_choice(everyone),
        }
        for rule in (rule for rule in rules if planner.rules[rule].is_effect):
            ladders["threshold", rule] = planner.ladder(rule, terms, cohort, repeat)
        rows = [
            _row(policy, rule, valued(trial, ladder, terms, cohort, 1 if rule else 0), terms, cohort)
            for (policy, rule), ladder in ladders.items()
        ]
        tables.append(pd.DataFrame(rows))
    table = pd.concat([median_over_repeats(tables), _best_share_rows(planner, rules, terms)])
    note = "threshold treats where the rule predicts a benefit above the cost."
    return _comparison("Policies side by side", planner, table, note)


def spend_grid(spends: Grid, cohort: Cohort, weights: Floats) -> Floats:
    """Budgets per person; by default up to the cost of giving everyone the dearest arm."""
    dearest = float(f"{column_sums(weights, cohort.costs).max():.12g}")  # without a mean's rounding error
    return grid("spends", spends, np.unique(TWENTIETHS * dearest), amount)


def _curves(
    planner: Planner, rules: Sequence[str], terms: Terms, cohort: Cohort, axis: str, limits: Floats
) -> pd.DataFrame:
    gains, excesses, fill = [], [], axis == "share"
    for repeat in range(len(planner.repeats)):
        trial, gain_rows, excess_rows = planner.trial(repeat), [], []
        worth = terms.worth(trial.scores, cohort)
        for rule in rules:
            rho = planner.rho(rule, cohort, repeat, fill or not planner.rules[rule].is_effect)
            whole = valued(trial, planner.ladder(rule, terms, cohort, repeat, fill), terms, cohort, rho)
            for limit in limits:
                valuation = replace(whole, limit=limit)
                gain, over_random = valuation.gain_and_over_random(worth)
                row = {"rule": rule, axis: limit, **gain.cells()}
                gain_rows.append(row if fill else row | {"share": valuation.arm_shares.sum()})
                excess_rows.append(over_random.cells())
        gains.append(pd.DataFrame(gain_rows))
        excesses.append(pd.DataFrame(excess_rows))
    table, excess = summary(gains, planner.repeats[0].df), summary(excesses, planner.repeats[0].df)
    return table.assign(
        random=table["estimate"] - excess["estimate"],
        over_random=excess["estimate"],
        over_random_std_error=excess["std_error"],
        over_random_low=excess["conf_low"],
        over_random_high=excess["conf_high"],
    )


def _best_share_rows(planner: Planner, rules: Sequence[str], terms: Terms) -> pd.DataFrame:
    cohort, trial, rows = planner.cohort(terms), planner.trial(), []
    peaks: dict[str, list[float]] = {rule: [] for rule in rules}  # a share for each fold
    for rehearsal in planner.rehearsals(rules):
        for rule in rules:
            path = planner.rehearsed_path(rehearsal, rule, terms, cohort, _CANDIDATE_SHARES, fill=True)
            peaks[rule].append(_CANDIDATE_SHARES[path.argmax()])
    for rule, by_fold in peaks.items():
        whole = valued(trial, planner.ladder(rule, terms, cohort, fill=True), terms, cohort, CHOICE_RHO)
        rows.append(
            _row("best_share", rule, replace(whole, limit=np.array(by_fold)[trial.folds]), terms, cohort)
        )
    return pd.DataFrame(rows)


def _row(policy: str, rule: str, valuation: Valuation, terms: Terms, cohort: Cohort) -> dict[str, object]:
    net = valuation.gain(terms.worth(valuation.trial.scores, cohort))
    return {"policy": policy, "rule": rule, "share": valuation.arm_shares.sum(), **net.cells()}


def _comparison(title: str, planner: Planner, table: pd.DataFrame, *notes: str) -> PolicyComparison:
    shared = [
        "best_share treats the share at which the rule's net gain peaks in each fold's training rows.",
        "The highest row here looks better than it is: `policy('best')` values that choice fairly.",
    ]
    every_note = [f"{gain_note(planner.experiment)} {_NET_NOTE}", *notes, *shared, TWO_SIDED_NOTE, NOISE_NOTE]
    return PolicyComparison(
        title, with_intervals(table.reset_index(drop=True), planner.repeats[0].df), every_note
    )
