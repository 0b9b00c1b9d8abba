"""Rules that rank by something already at hand: a first-stage prediction or a column."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.rules.protocol import RESERVED_NAMES, BaseRule, Rows, Training


@dataclass(frozen=True)
class Cate(BaseRule):
    """The largest benefit that the causal forest predicts goes first."""

    name = "cate"
    is_effect = True
    first_stage = ("effect",)
    training_noise = "measured"

    def fit(self, training: Training) -> Self:
        return self

    def priority(self, rows: Rows) -> Floats:
        return rows.effect


@dataclass(frozen=True)
class Baseline(BaseRule):
    """The lowest, or the highest, predicted outcome without treatment goes first."""

    name: str
    lowest_first: bool
    is_effect = False
    first_stage = ("baseline",)
    training_noise = "measured"

    def fit(self, training: Training) -> Self:
        return self

    def priority(self, rows: Rows) -> Floats:
        return -rows.baseline if self.lowest_first else rows.baseline


@dataclass(frozen=True)
class Column(BaseRule):
    """The highest, or the lowest, value of a column goes first. Missing values go last."""

    name: str
    column: str
    lowest_first: bool
    is_effect = False
    first_stage = ()
    training_noise = "none"

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def fit(self, training: Training) -> Self:
        return self

    def fit_out_of_bag(self, training: Training) -> tuple[Self, Floats]:
        return self, self.priority(training)

    def priority(self, rows: Rows) -> Floats:
        values = rows.columns[self.column]
        return np.where(np.isnan(values), -np.inf, -values if self.lowest_first else values)


def column(column: str, *, name: str | None = None, lowest_first: bool = False) -> Column:
    """Rank by a column that is known before treatment, such as an existing eligibility score."""
    return Column(name or (f"column_{column}" if column in RESERVED_NAMES else column), column, lowest_first)
