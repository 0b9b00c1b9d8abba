"""Policy trees on an experiment's scores, with their cross-fitted value."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import numpy as np

from pygrf_targeting.core import checks
from pygrf_targeting.core.arrays import Floats, Mask
from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.sums import dot
from pygrf_targeting.data import Experiment, roles
from pygrf_targeting.policy.deployed import Policy
from pygrf_targeting.policy.ladder import Ladder
from pygrf_targeting.policy.scorers import TreeScorer
from pygrf_targeting.policy.terms import Terms, amount
from pygrf_targeting.policy.tree import Tree, arms_of
from pygrf_targeting.policy.tree_search import TreeSearch
from pygrf_targeting.policy.valuation import TREE_RHO, Trial
from pygrf_targeting.policy.values import value_table, valued

_DEFAULT_LEAF_SHARE = 0.05
_ANNOUNCED_SECONDS = 5


@dataclass(frozen=True)
class TreeOptions:
    """See `Study.policy_tree`."""

    depth: int = 2
    min_leaf: int | None = None
    covariates: Iterable[str] | str | None = None
    bins: int | None = None
    max_minutes: float = 10

    def check(self, num_rows: int) -> None:
        checks.whole_number("depth", self.depth, 1, 3)
        amount("max_minutes", self.max_minutes)
        if self.min_leaf is not None:
            checks.whole_number("min_leaf", self.min_leaf, 1, num_rows // 2)
        if self.bins is not None:
            checks.whole_number("bins", self.bins, 2)


def fit_tree(
    experiment: Experiment,
    arms: tuple[str, ...],
    trial: Trial,
    scores_without: Callable[[int], Floats],
    terms: Terms,
    options: TreeOptions,
    num_threads: int,
) -> Policy:
    """`scores_without(fold)` scores the other folds' rows without any use of that fold's outcomes."""
    options.check(len(experiment))
    depth = options.depth
    min_leaf = options.min_leaf or max(1, int(_DEFAULT_LEAF_SHARE * len(experiment)))
    encoding, design = _covariates(experiment, options.covariates)
    cohort, folds = terms.cohort_of(experiment), trial.folds
    stop = Event()

    def search(scores: Floats, rows: Mask) -> TreeSearch:
        rewards = terms.worth(scores, cohort)[rows] * experiment.sample_weights[rows, None]
        return TreeSearch(design[rows], np.pad(rewards, ((0, 0), (1, 0))), min_leaf, options.bins, stop)

    everyone, num_folds = search(trial.scores, folds >= 0), int(folds.max()) + 1
    if depth > 1:
        _announce(everyone.seconds(depth) * (num_folds + 1) / min(num_threads, num_folds + 1), options)

    def grow(fold: int) -> Tree:
        return (everyone if fold < 0 else search(scores_without(fold), folds != fold)).best_tree(depth)

    with ThreadPoolExecutor(num_threads) as pool:
        try:
            tree, *by_fold = pool.map(grow, range(-1, num_folds))
        finally:
            stop.set()  # after Ctrl-C, the searches still running must end too
    chosen = np.empty(len(folds), np.int64)
    for fold, held_out_tree in enumerate(by_fold):
        chosen[folds == fold] = arms_of(held_out_tree, design[folds == fold])
    table = value_table(
        [valued(trial, Ladder.of_choice(chosen), terms, cohort, TREE_RHO)], terms, cohort, arms
    )
    agreement = dot(trial.design.weights, chosen == arms_of(tree, design))
    note = (
        f"The value is that of trees grown without the rows that they assign. They agree with this tree on "
        f"{agreement:.0%} of the rows. A leaf has at least {min_leaf:,} rows."
    )
    return Policy.of(
        f"tree of depth {depth}", experiment, arms, terms, TreeScorer.of(tree, encoding, design), table, note
    )


def _covariates(experiment: Experiment, names: Iterable[str] | str | None) -> tuple[Encoding, Floats]:
    wanted = experiment.covariates if names is None else roles.names("covariates", names)
    chosen = {checks.one_of("covariates", name, experiment.covariates) for name in wanted}
    columns = experiment.encoding.columns
    used = np.array([column.name in chosen for column in columns for _ in column.names], bool)
    if not used.any():
        raise InputError("`covariates` leaves the tree nothing to split on. Name at least one that varies.")
    encoding = Encoding(tuple(column for column in columns if column.name in chosen))
    return encoding, experiment.design_matrix[:, used]


def _announce(seconds: float, options: TreeOptions) -> None:
    if seconds < 120:
        length = f"{seconds:.0f} seconds"
    else:
        length = f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"
    estimate = f"The search at depth {options.depth}, with its cross-fitting, will take about {length} here."
    if seconds > 60 * options.max_minutes:
        raise InputError(
            f"{estimate} Give `bins` (say 16) to try fewer cuts, choose fewer `covariates`, "
            f"or raise `max_minutes` from {options.max_minutes:g} to go ahead."
        )
    if seconds > _ANNOUNCED_SECONDS:
        print(f"{estimate} Fewer `bins` or `covariates` make it quicker.", file=sys.stderr)
