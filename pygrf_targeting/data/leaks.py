"""Covariates that give away the arm or the outcome, or that treatment may have changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pygrf_targeting.core import cells, formatting
from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.encoding import EncodedColumn
from pygrf_targeting.core.errors import DataWarning, DesignWarning, InputError, warn
from pygrf_targeting.data.chance import BEYOND_CHANCE, arms_differ, variance_of_sum
from pygrf_targeting.data.no_answer import warn_of_codes

if TYPE_CHECKING:
    from pygrf_targeting.data.experiment import Experiment

# These checks look for gross faults, which a random part of a large arm shows as well as the whole.
_ROWS_PER_ARM = 25_000
_REVEALING_SHARE = 0.85  # of the variance of assignment that the design leaves open
_LARGE_IMBALANCE = 0.25  # standard deviations
_LARGE_IMBALANCE_DESPITE_PROPENSITY = 0.1
_FEW_VALUES = 50


@dataclass(frozen=True)
class _Assignment:
    """The inspected rows' arms."""

    w: Floats
    doubt: float  # the arm's sum of squares that the design leaves open
    share: Floats  # how many rows each stands for
    balancing: Floats  # the weights under which the arms should look alike
    clusters: Integers | None

    @cached_property
    def units(self) -> float:
        """How many independent assignments the rows amount to: the clusters, if those were assigned."""
        surprise = self.w - self.w.mean()
        return len(self.w) / max(variance_of_sum(surprise, self.clusters) / (surprise @ surprise), 1)


def check_covariates(experiment: "Experiment") -> None:
    rows, assignment = _inspected(experiment)
    warn_of_codes(f"The outcome {experiment.outcome!r}", experiment.y)
    constant = []
    for column, block in _blocks(experiment):
        if _is_constant(block):
            constant.append(column.name)
            continue
        if column.kind == "number":
            warn_of_codes(f"Column {column.name!r}", block[:, 0], column)
        block = block[rows]
        values = block[:, 0] if block.shape[1] == 1 else block @ np.arange(block.shape[1])
        if _reveals_arm(values, assignment, column.kind == "category"):
            role = "covariates" if column.name in experiment.covariates else "controls"
            raise InputError(
                f"Column {column.name!r} reveals the arm: it tells almost exactly who was treated, so "
                "treated and control rows cannot be compared on it. It probably records the treatment or "
                f"its dose. Remove it from `{role}`."
            )
        if block.shape[1] == 1 and _is_copy(values, experiment.y[rows]):
            raise InputError(
                f"Column {column.name!r} is the outcome {experiment.outcome!r} under another name or in "
                "other units. Remove it: covariates and controls must be known before treatment."
            )
        _check_balance(column, block, assignment, experiment.known_propensity is not None)
    if constant:
        warn(
            f"Nothing can be learned from {cells.listed(constant, 10)}: all rows are alike or missing.",
            DataWarning,
        )


def _is_constant(block: Floats) -> bool:
    return bool(np.isnan(block[:, :1]).all() or (block[:, 0] == block[0, 0]).all())


def _blocks(experiment: "Experiment") -> Iterator[tuple[EncodedColumn, Floats]]:
    for encoding, matrix in (
        (experiment.encoding, experiment.design_matrix),
        (experiment.controls_encoding, experiment.controls_matrix),
    ):
        start = 0
        for column in encoding.columns:
            yield column, matrix[:, start : (start := start + len(column.names))]


def _inspected(experiment: "Experiment") -> tuple[Integers, _Assignment]:
    rng, w = np.random.default_rng(0), experiment.w
    arms = [np.flatnonzero(w == side) for side in (0, 1)]
    parts = [
        arm if len(arm) <= _ROWS_PER_ARM else rng.choice(arm, _ROWS_PER_ARM, replace=False) for arm in arms
    ]
    rows = np.sort(np.concatenate(parts))
    share = np.array([len(arm) / len(part) for arm, part in zip(arms, parts, strict=True)])[
        w[rows].astype(int)
    ]
    known, codes = experiment.known_propensity, experiment.cluster_codes
    propensity = np.full(len(rows), w.mean()) if known is None else known[rows]
    balancing = share * experiment.sample_weights[rows] / np.where(w[rows] == 1, propensity, 1 - propensity)
    clusters = None if codes is None else np.unique(codes[rows], return_inverse=True)[1]
    # Weights can move the propensity away from the plain treated share, which then leaves less doubt.
    strata = np.zeros_like(rows) if experiment.stratum_codes is None else experiment.stratum_codes[rows]
    within_strata = _doubt(np.bincount(strata, share * w[rows]), np.bincount(strata, share)).sum()
    doubt = min(share @ (w[rows] - propensity) ** 2, within_strata)
    return rows, _Assignment(w[rows], doubt, share, balancing, clusters)


def _reveals_arm(values: Floats, assignment: _Assignment, is_category: bool) -> bool:
    """Whether knowing the value, or just its side of one cutoff, leaves almost no doubt about the arm.

    The yardstick is the doubt that the propensity leaves, so a stratum with a lopsided one passes.
    """
    distinct, level = np.unique(values, return_inverse=True)  # missing values are one level, the last
    size, treated = np.bincount(level, assignment.share), np.bincount(level, assignment.share * assignment.w)
    groupings = []
    if is_category or len(distinct) <= _FEW_VALUES:
        groupings.append((_doubt(treated, size).sum(), len(distinct) - 1))
    if not is_category and (known := int((~np.isnan(distinct)).sum())):
        below, treated_below = size[:known].cumsum(), treated[:known].cumsum()
        cut = _doubt(treated_below, below) + _doubt(treated_below[-1] - treated_below, below[-1] - below)
        groupings.append((cut.min() + _doubt(treated[known:], size[known:]).sum(), 1))
    for doubt, freedom in groupings:
        explained = 1 - doubt / assignment.doubt
        # With few units or many levels, chance alone separates the arms. This bounds a chi-square's tail.
        chance = freedom + BEYOND_CHANCE * np.sqrt(2 * freedom) + BEYOND_CHANCE**2
        if explained > _REVEALING_SHARE and explained * assignment.units > chance:
            return True
    return False


def _doubt(treated: ArrayLike, size: ArrayLike) -> Floats:
    """The sum of squares of the arm around its mean in each group."""
    return np.asarray(np.subtract(treated, np.square(treated) / np.maximum(size, 1)), np.float64)


def _is_copy(values: Floats, y: Floats) -> bool:
    known = ~np.isnan(values)
    if known.sum() < max(len(y) / 2, 30) or not (np.ptp(values[known]) and np.ptp(y[known])):
        return False
    return bool(abs(np.corrcoef(values[known], y[known])[0, 1]) > 1 - 1e-9)


def _check_balance(
    column: EncodedColumn, block: Floats, assignment: _Assignment, is_randomised: bool
) -> None:
    limit = _LARGE_IMBALANCE_DESPITE_PROPENSITY if is_randomised else _LARGE_IMBALANCE
    known = ~np.isnan(block[:, 0])
    tests = [(f"the share of rows that lack {column.name!r}", (~known).astype(float), np.ones_like(known))]
    tests += [(f"the mean of {name!r}", x, known) for name, x in zip(column.names, block.T, strict=True)]
    for subject, x, rows in tests:
        x, w, weights = x[rows], assignment.w[rows], assignment.balancing[rows]
        if not len(x) or not (np.ptp(x) and np.ptp(w)):
            continue
        clusters = None if assignment.clusters is None else assignment.clusters[rows]
        treated, control, differ = arms_differ(x, w, weights, clusters)
        if differ and abs(treated - control) > limit * np.sqrt(np.cov(x, aweights=weights, ddof=0)):
            warn(
                f"Column {column.name!r} is out of balance: {subject} is about "
                f"{formatting.number(treated)} among the treated and {formatting.number(control)} among "
                "controls. It may be post-treatment, and then biases every estimate: remove it. If instead "
                "the chance of treatment depended on it, keep it, and let `strata` or `propensity` say so.",
                DesignWarning,
            )
            return
