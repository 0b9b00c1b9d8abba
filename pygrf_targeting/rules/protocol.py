"""What a rule is, and what it is shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.crossfit.recipe import FIRST_STAGE

# The other columns of `Study.predictions`, and words that stand for a rule elsewhere.
RESERVED_NAMES = ("fold", "score", "baseline", "effect", "outcome_mean", "propensity", "best", "random")


@dataclass(frozen=True, eq=False)
class Rows:
    """People to rank. Nothing here depends on their own outcomes."""

    covariates: pd.DataFrame
    design_matrix: Floats  # the covariates as numbers
    columns: Mapping[str, Floats]  # the further columns that rules asked for
    baseline: Floats  # the predicted outcome without treatment
    effect: Floats  # the causal forest's predicted effect

    def __len__(self) -> int:
        return len(self.baseline)


@dataclass(frozen=True, eq=False)
class Training(Rows):
    """People to learn from. Each one's `baseline` and `effect` were predicted without them."""

    outcome: Floats
    treatment: Floats
    propensity: Floats
    weights: Floats
    clusters: Integers
    seed: int
    num_trees: int
    resources: Resources

    @property
    def balancing_weights(self) -> Floats:
        """Weights under which both arms resemble the whole sample, and keep their sizes."""
        share = np.average(self.propensity, weights=self.weights)
        ratio = np.where(self.treatment == 1, share / self.propensity, (1 - share) / (1 - self.propensity))
        return np.asarray(self.weights * ratio / np.mean(self.weights * ratio))


class FittedRule(Protocol):
    def priority(self, rows: Rows) -> Floats:
        """One number per row. Higher goes first, except that effects are given in the outcome's own units."""


@runtime_checkable
class Rule(Protocol):
    """A way to rank people. Any object with these three members will do; see `BaseRule` for optional ones."""

    @property
    def name(self) -> str: ...

    @property
    def is_effect(self) -> bool:
        """Whether priorities are predicted effects, which are reversed if a lower outcome is better."""

    def fit(self, training: Training) -> FittedRule: ...


class BaseRule:
    """The optional members of a rule, with the values assumed for a rule that lacks them."""

    needs_binary_outcome = False
    # "none" for a rule that learns nothing from outcomes. "measured" has it refitted on each block, which
    # suits quick rules. "assumed" takes its ranking to be all noise, which gives the widest intervals.
    training_noise = "assumed"

    @property
    def first_stage(self) -> tuple[str, ...]:
        """Which of `baseline` and `effect` it reads. A policy grows and keeps only those forests."""
        return FIRST_STAGE

    @property
    def columns(self) -> tuple[str, ...]:
        """Numeric columns of the data, beyond the covariates, that it needs for everyone."""
        return ()

    @property
    def training_columns(self) -> tuple[str, ...]:
        """Those that it needs only to learn from."""
        return ()


def option(rule: Rule, name: str) -> Any:
    """One of the optional members that `BaseRule` lists."""
    return getattr(rule, name, getattr(BaseRule(), name))


def priorities(rule: Rule, fitted: FittedRule, rows: Rows, higher_is_better: bool) -> Floats:
    """The fitted rule's priorities, checked, and turned so that higher goes first."""
    values = np.asarray(fitted.priority(rows), np.float64)
    if values.shape not in ((len(rows),), (len(rows), 1)):
        raise InputError(
            f"Rule {rule.name!r} must return one priority per row, but gave an array of shape "
            f"{values.shape} for {len(rows)} rows."
        )
    if bad := np.sum(~np.isfinite(values) if rule.is_effect else np.isnan(values)):
        raise InputError(
            f"Rule {rule.name!r} gave {bad} missing or infinite priorities. Give each row a number."
        )
    return -values.ravel() if rule.is_effect and not higher_is_better else values.ravel()
