"""Adds up the blocks' results to each fold's predictions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pygrf_targeting.core.arrays import Arrays, Floats, Integers, Mask
from pygrf_targeting.crossfit.block_task import BlockTask, probe_rows
from pygrf_targeting.crossfit.recipe import FIRST_STAGE
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.trees import first_order_change, predictions


@dataclass(frozen=True, eq=False)
class Replica:
    """The first stage as one block alone would have learned it, on the probe rows outside that block.

    `baseline` and `effect` have a row for each half of the block's trees. The halves share the block's
    data but not their random draws, which tells the two kinds of noise apart.
    """

    inside: Mask  # of folds
    rows: Integers
    baseline: Floats
    effect: Floats


@dataclass(frozen=True, eq=False)
class FirstStage:
    """One round of cross-fitting.

    Row k of `baselines` and `effects` owes nothing to fold k's outcomes. It holds the predictions for
    fold k, and for each other row a prediction made without that row, for fold k's second stage to train on.
    """

    folds: Integers
    outcome_mean: Floats
    baselines: Floats
    effects: Floats
    split_counts: Floats  # see `CompiledForest.split_counts`
    num_trees: int  # the causal trees behind those counts
    replicas: tuple[Replica, ...]

    @property
    def baseline(self) -> Floats:
        return self.baselines[self.folds, np.arange(len(self.folds))]

    @property
    def effect(self) -> Floats:
        return self.effects[self.folds, np.arange(len(self.folds))]


class SumsByFold:
    """Each forest's leaf sums, as folds by rows by columns, from the blocks that lack both fold and row.

    Blocks must be added in a fixed order, so that the sums are the same on any number of workers.
    """

    def __init__(self, folds: Integers, forests: Iterable[str]) -> None:
        self.folds, self.forests = folds, tuple(forests)
        self.sums: dict[str, Floats] = {}

    def add(self, inside: Mask, arrays: Arrays) -> None:
        outside = np.flatnonzero(~inside)
        for name in self.forests:
            padded = np.zeros((len(inside), arrays[name].shape[1]))  # adding all rows is quicker than some
            padded[outside] = arrays[name]
            if name not in self.sums:
                self.sums[name] = np.zeros((self.folds.max() + 1, *padded.shape))
            for fold in np.flatnonzero(np.bincount(self.folds[outside])):
                self.sums[name][fold] += padded

    def predictions(self, name: str) -> Floats:
        """Folds by rows."""
        return np.array([predictions(part, part) for part in self.sums[name]])


def combine(
    sample: Sample, folds: Integers, tasks: Sequence[BlockTask], results: Iterable[Arrays]
) -> FirstStage:
    """One round's first stage. It takes as many of `results` as there are tasks."""
    totals = SumsByFold(folds, [*FIRST_STAGE, "outcome_mean"])
    remains = []  # each block's arrays, less those that are added up
    for task, arrays in zip(tasks, results, strict=False):
        totals.add(task.inside, arrays)
        remains.append({name: array for name, array in arrays.items() if name not in totals.forests})

    by_fold = {name: totals.predictions(name) for name in totals.forests}
    is_refit, is_probe, replicas = tasks[0].out_of_bag, probe_rows(len(folds)), []
    for task, arrays in zip(tasks, remains, strict=True):
        has_fold = np.bincount(folds, task.inside) > 0
        if is_refit:
            for name in FIRST_STAGE:
                by_fold[name][np.argmin(has_fold), task.inside] = arrays[f"{name}_inside"]
        else:
            rows = np.flatnonzero(is_probe & ~task.inside)
            own = (folds[rows], rows)
            baseline, effect = (
                by_fold[name][own]
                + [first_order_change(totals.sums[name][own], half) for half in arrays[f"{name}_halves"]]
                for name in FIRST_STAGE
            )
            replicas.append(Replica(has_fold, rows, baseline, effect))
    outcome_means = by_fold["outcome_mean"] if is_refit else _blended_means(sample, folds, by_fold)
    return FirstStage(
        folds=folds,
        outcome_mean=outcome_means[folds, np.arange(len(folds))],
        baselines=by_fold["baseline"],
        effects=by_fold["effect"],
        split_counts=np.sum([arrays["splits"] for arrays in remains], axis=0),
        num_trees=sum(task.recipe.num_trees for task in tasks),
        replicas=tuple(replicas),
    )


def _blended_means(sample: Sample, folds: Integers, by_fold: Arrays) -> Floats:
    """E[Y | X], by the mix of two estimates that does best on each fold's training rows.

    The blocks' few centring trees follow a strong signal closely, and only they see the controls. The mean
    that the baseline and the effect imply is steadier where the outcome is mostly noise.
    """
    implied = by_fold["baseline"] + sample.propensity * by_fold["effect"]
    gap = by_fold["outcome_mean"] - implied
    weighted = gap * sample.weights * (folds != np.arange(len(gap))[:, None])
    spread = np.maximum(np.sum(weighted * gap, axis=1), np.finfo(float).tiny)
    mix = np.clip(np.sum(weighted * (sample.outcome - implied), axis=1) / spread, 0, 1)
    return np.asarray(implied + mix[:, None] * gap)
