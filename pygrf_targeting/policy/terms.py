"""What a policy may spend, what treatment costs, and who must be assigned together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TypedDict

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells, checks, formatting, precision
from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import column_of
from pygrf_targeting.data import Experiment, roles
from pygrf_targeting.policy.ladder import Ladder

Cost = float | str | Mapping[str, float | str] | None


class TermsArguments(TypedDict, total=False):
    """See `Study.policy`."""

    share: float | None
    count: int | None
    spend: float | None
    cost: Cost
    cost_per: str
    assign_by: str | None
    welfare: str | None
    cohort_size: int | None


@dataclass(frozen=True, eq=False)
class Cohort:
    """The columns that the terms name, for some rows."""

    costs: Floats  # a column per arm but the control; a group's cost is spread evenly over its rows
    welfare: Floats
    groups: Integers | None

    def favouring(self, weights: Floats | None) -> "Cohort":
        return self if weights is None else replace(self, welfare=self.welfare * weights)

    def group_means(self, values: Floats) -> Floats:
        """Each row of `values` replaced by the mean over its group."""
        if self.groups is None:
            return values
        known = np.isfinite(values)  # a column rule ranks a gap last, which must not sink the whole group
        sums, counts = (
            np.column_stack([np.bincount(self.groups, column) for column in part.T])
            for part in (np.where(known, values, 0), known)
        )
        # Without its last bits, a mean of equal values is the same in groups of any size, so ties stay ties.
        mantissa, exponent = np.frexp(np.where(counts > 0, sums / np.maximum(counts, 1), -np.inf))
        return np.asarray(np.ldexp(np.round(mantissa * 2.0**40) / 2.0**40, exponent)[self.groups])


@dataclass(frozen=True)
class Terms:
    num_arms: int = 1  # without the control
    share: float | None = None
    count: int | None = None
    spend: float | None = None
    costs: tuple[float | str, ...] = ()  # a number or a column for each arm, if there are costs
    cost_per: str = "row"
    assign_by: str | None = None
    welfare: str | None = None
    cohort_size: int | None = None

    @classmethod
    def of(
        cls,
        arms: Sequence[str],
        *,
        share: float | None = None,
        count: int | None = None,
        spend: float | None = None,
        cost: Cost = None,
        cost_per: str = "row",
        assign_by: str | None = None,
        welfare: str | None = None,
        cohort_size: int | None = None,
    ) -> "Terms":
        """A user's arguments, checked. `arms` are the labels of all arms but the control."""
        if sum(budget is not None for budget in (share, count, spend)) > 1:
            raise InputError("Give only one of `share`, `count` and `spend`.")
        if spend is not None and cost is None:
            raise InputError("`spend` needs `cost`: what treating one row costs, as a number or a column.")
        if checks.one_of("cost_per", cost_per, ["row", "group"]) == "group" and assign_by is None:
            raise InputError("cost_per='group' needs `assign_by`, the column that says who forms a group.")
        return cls(
            len(arms),
            None if share is None else checks.fraction("share", share),
            None if count is None else checks.whole_number("count", count, 0),
            None if spend is None else amount("spend", spend),
            _costs_by_arm(cost, arms),
            cost_per,
            None if assign_by is None else roles.one_name("assign_by", assign_by),
            None if welfare is None else roles.one_name("welfare", welfare),
            None if cohort_size is None else checks.whole_number("cohort_size", cohort_size, 1),
        )

    @property
    def has_budget(self) -> bool:
        return (self.share, self.count, self.spend) != (None, None, None)

    @property
    def is_net(self) -> bool:
        """Whether costs are in the outcome's units and subtracted. Under `spend` they are only a limit."""
        return bool(self.costs) and self.spend is None

    @property
    def amount_columns(self) -> list[str]:
        """The columns of costs and of welfare weights."""
        return list(dict.fromkeys(name for name in (*self.costs, self.welfare) if isinstance(name, str)))

    def require_budget_or_cost(self) -> None:
        if not (self.has_budget or self.costs):
            raise InputError(
                "Say how many to treat: give `share`, `count`, `spend` with `cost`, or `cost` alone. "
                "cost=0 treats everyone who is predicted to benefit."
            )

    def limit(self, num_rows: int) -> float:
        """The rows that may be treated, or the money that may be spent, in a cohort of this size."""
        if self.share is not None:
            return self.share * num_rows
        return next((float(limit) for limit in (self.count, self.spend) if limit is not None), math.inf)

    def limit_per_row(self, num_rows: int) -> float:
        size = self.cohort_size or num_rows
        return self.limit(size) / size if self.share is None else self.share

    def loads(self, cohort: Cohort) -> Floats:
        """What giving each row each arm takes from the budget."""
        return np.ones_like(cohort.costs) if self.spend is None else cohort.costs

    def worth(self, benefit: Floats, cohort: Cohort) -> Floats:
        """The benefit of each arm as the planner counts it."""
        weighted = benefit * cohort.welfare[:, None]
        return weighted - cohort.costs if self.is_net else weighted

    def rank(
        self, predicted: Floats, is_effect: bool, cohort: Cohort, fill: bool = False
    ) -> tuple[Ladder, Floats]:
        """The rows' ladders, and a priority for every row, whether or not it is worth treating.

        With `fill`, a share is filled even by rows whose benefit is below their cost.
        """
        worth = cohort.group_means(self.worth(predicted, cohort) if is_effect else predicted)
        if not is_effect or self.spend is None:
            return Ladder.of_best_arm(worth, is_effect and bool(self.costs) and not fill), worth.max(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            per_cost = np.where(worth == 0, 0, worth / cohort.costs)
        return Ladder.of_hull(worth, cohort.costs), per_cost.max(axis=1)

    def cohort(self, frame: pd.DataFrame) -> Cohort:
        groups = None if self.assign_by is None else _groups(column_of(frame, self.assign_by, "assign_by"))
        costs = np.zeros((len(frame), self.num_arms))
        for arm, cost in enumerate(self.costs):
            costs[:, arm] = _amounts(frame, cost, "cost") if isinstance(cost, str) else cost
        welfare = np.ones(len(frame)) if self.welfare is None else _amounts(frame, self.welfare, "welfare")
        cohort = Cohort(costs, welfare, groups)
        if groups is None:
            return cohort
        means = cohort.group_means(costs)
        if self.cost_per == "row":
            return replace(cohort, costs=means)
        if not np.allclose(means, costs, rtol=1e-9, atol=0):
            raise InputError(
                f"With cost_per='group', all rows of a {self.assign_by!r} must hold the same cost, the "
                "group's. Correct the cost column, or leave `cost_per` out to add the rows' costs up."
            )
        return replace(cohort, costs=means / np.bincount(groups)[groups, None])

    def cohort_of(self, experiment: Experiment) -> Cohort:
        """The experiment's rows as a cohort, once the columns are known to be fit to target on."""
        named: list[tuple[str, object]] = [("welfare", self.welfare), ("assign_by", self.assign_by)]
        named += [("cost", cost) for cost in self.costs]
        for argument, name in named:
            if isinstance(name, str):
                experiment.check_targetable(name, argument)
        cohort = self.cohort(experiment.data)
        for cost, paid in zip(self.costs, cohort.costs.T, strict=False):
            if paid.any() and not paid[experiment.w == 0].any():
                raise InputError(
                    f"The cost {cost!r} is 0 for every control, so it seems to be what was spent. Give what "
                    "treating each row would cost, controls included."
                )
        return cohort

    def check_groups_within(self, folds: Integers, cohort: Cohort) -> None:
        groups = cohort.groups
        if groups is not None and len(np.unique(groups * (folds.max() + 1) + folds)) > groups.max() + 1:
            raise InputError(
                f"Rows of one {self.assign_by!r} can fall in different folds, so their outcomes would decide "
                f"their own group's priority. Declare cluster={self.assign_by!r} in the Experiment."
            )

    def sentence(self, arms: Sequence[str], is_effect: bool) -> str:
        """Who is treated, in words."""
        if self.share is not None:
            budget = f"{100 * self.share:.4g}% of the rows"
        else:
            budget = f"{self.count:,} rows" if self.count is not None else ""
        benefit = "predicted benefit" + (f" times {self.welfare}" if self.welfare else "")
        if self.spend is not None:
            order = f"{benefit} per unit of cost, where that is positive" if is_effect else "priority"
            text = f"Spend up to {self.spend:,.10g}, in order of {order}."
        elif is_effect and self.costs:
            text = f"Treat where the {benefit} exceeds the cost" + (f", up to {budget}." if budget else ".")
        else:
            text = f"Treat {budget}, in order of {benefit if is_effect else 'priority'}."
        if self.assign_by is not None:
            text += f" Rows with the same {self.assign_by} are assigned together."
        return f"{text} {self.cost_sentence(arms)}".strip()

    def cost_sentence(self, arms: Sequence[str]) -> str:
        costs = [
            f"column {cost}" if isinstance(cost, str) else formatting.number(cost) for cost in self.costs
        ]
        if len(costs) > 1:
            costs = [f"{arm} {cost}" for arm, cost in zip(arms, costs, strict=True)]
        unit = self.assign_by if self.cost_per == "group" else "row"
        units = ", in the outcome's units" if self.is_net else ""
        return f"Cost per {unit}{units}: {', '.join(costs)}." if costs else ""


def amount(name: str, value: object) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf:
        return float(value)
    raise InputError(f"`{name}` must be a number of at least 0, not {value!r}.")


def _costs_by_arm(cost: Cost, arms: Sequence[str]) -> tuple[float | str, ...]:
    if cost is None:
        return ()
    if isinstance(cost, np.ndarray | pd.Series | list | tuple):
        raise InputError("`cost` takes a number, a column's name, or a dict of those by arm; not the values.")
    if not isinstance(cost, Mapping):
        return (cost if isinstance(cost, str) else amount("cost", cost),) * len(arms)
    levels, by_arm = cells.Levels(np.arange(len(arms)), list(arms), list(arms)), {}
    for label, value in cost.items():
        found = levels.matching(label)
        if len(found) != 1 or found[0] in by_arm:
            raise InputError(
                f"`cost` names {label!r}, but must name each of {cells.listed(arms, 10)} once. Costs are "
                f"those beyond the control's.{'' if found else checks.did_you_mean(label, arms)}"
            )
        by_arm[found[0]] = value if isinstance(value, str) else amount("cost", value)
    if lacking := [label for arm, label in enumerate(arms) if arm not in by_arm]:
        raise InputError(f"`cost` lacks {cells.listed(lacking, 10)}. Give each arm a cost, 0 if it is free.")
    return tuple(by_arm[arm] for arm in range(len(arms)))


def _amounts(frame: pd.DataFrame, name: str, argument: str) -> Floats:
    values = roles.finite_numbers(column_of(frame, name, argument), f"The {argument} column")
    if bad := np.sum(~(values >= 0)):
        raise InputError(
            f"The {argument} column {name!r} is missing or negative in {bad:,} rows. Give every row a number "
            "of at least 0."
        )
    return precision.as_written(values)  # or 500 costs of 0.2 from a Stata file would exceed 100


def _groups(column: pd.Series) -> Integers:
    positions = roles.cluster_levels(column).positions
    if missing := np.sum(positions < 0):
        raise InputError(
            f"`assign_by` names {column.name!r}, which is missing in {missing:,} rows. Give each of those "
            "rows an ID, a new one if it is on its own."
        )
    return positions
