"""Which rows belong together, and their division into folds."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import column_of
from pygrf_targeting.data import Experiment

SMALL_STRATUM = 20  # clusters, or rows where there are none


def independent_units(
    num_rows: int, clusters: Integers | None, strata: Integers | None, num_folds: int
) -> tuple[Integers, Integers | None]:
    """Codes for the groups of rows that stay together, and each row's stratum (-1 if it is such a group).

    A unit is a cluster, or a whole small stratum: within one, knowing some clusters' arms tells the
    others', so they are not independent. Strata stay whole only if that leaves enough units.
    """
    units = np.arange(num_rows) if clusters is None else clusters
    if strata is None:
        return units, None
    unit_stratum = _any_value_per_unit(units, strata)
    if np.any(unit_stratum[units] != strata):  # clusters cross strata
        return units, strata
    small = (np.bincount(unit_stratum) < SMALL_STRATUM)[strata]
    distinct, grouped = np.unique(np.where(small, -1 - strata, units), return_inverse=True)
    if len(distinct) < 2 * max(num_folds, 10):
        return units, strata
    return grouped, np.where(small, -1, strata)


def draw_folds(
    units: Integers, treatment: Floats, strata: Integers | None, num_folds: int, seed: int
) -> Integers:
    """Deal the units into folds in turn, so that folds are balanced on arm, stratum and size of unit."""
    size, treated = np.bincount(units), np.bincount(units, treatment)
    for arm, count in (("treated", np.sum(treated > 0)), ("control", np.sum(treated < size))):
        if count < num_folds:
            noun = "rows" if len(size) == len(units) else "clusters"
            remedy = (
                f"Set `num_folds` to {count} or fewer."
                if count >= 4
                else "That is too few to learn from; check `cluster` and the choice of arms."
            )
            raise InputError(
                f"Each of the {num_folds} folds needs both arms, but the {arm} arm has only "
                f"{count} {noun}. {remedy}"
            )
    arms = (treated > 0).astype(int) + (treated == size)  # control, mixed, treated
    stratum = np.zeros_like(size) if strata is None else _any_value_per_unit(units, strata)
    lottery = np.random.default_rng(seed).permutation(len(size))
    order = np.lexsort((lottery, np.log2(size).astype(int), stratum, arms))
    folds = np.empty(len(size), np.int64)
    folds[order] = np.arange(len(size)) % num_folds
    return folds[units]


def given_folds(given: str | ArrayLike, experiment: Experiment) -> Integers:
    """The user's own folds, coded from 0 in the order of their labels."""
    labels, clusters, treatment = _fold_labels(given, experiment), experiment.cluster_codes, experiment.w
    if labels.isna().any():
        raise InputError(f"`folds` is missing for {labels.isna().sum()} analysed rows. Give each row a fold.")
    codes, names = pd.factorize(labels, sort=True)
    folds = codes.astype(np.int64)
    if clusters is not None and np.any(_any_value_per_unit(clusters, folds)[clusters] != folds):
        raise InputError(
            "`folds` splits a cluster, so its outcomes would influence its own priorities. "
            "Give all rows of a cluster the same fold."
        )
    treated = np.bincount(folds, treatment)
    if (one_armed := np.flatnonzero((treated == 0) | (treated == np.bincount(folds)))).size:
        raise InputError(f"In `folds`, fold {names[one_armed[0]]} holds one arm only. Each fold needs both.")
    return folds


def _fold_labels(given: str | ArrayLike, experiment: Experiment) -> pd.Series:
    if isinstance(given, str):
        return column_of(experiment.data, given, "folds")
    if np.ndim(given) != 1 or len(labels := pd.Series(given)) not in (len(experiment), len(experiment.kept)):
        raise InputError(
            f"`folds` must be a column's name, or one label for each of the {len(experiment.kept)} rows. "
            "To choose how many folds are drawn, use `num_folds`."
        )
    if len(labels) > len(experiment):
        labels = labels[experiment.kept]
    if isinstance(given, pd.Series) and not labels.index.equals(experiment.data.index):
        raise InputError(
            "The index of `folds` differs from the data's. Align it, or pass `folds.to_numpy()`."
        )
    return labels


def _any_value_per_unit(units: Integers, values: Integers) -> Integers:
    per_unit = np.zeros(units.max() + 1, np.int64)
    per_unit[units] = values
    return per_unit
