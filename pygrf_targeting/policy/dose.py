"""`dose_response`: the effect of each dose, by a T-learner that takes the dose as an input."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from pygrf_targeting.core import checks, precision
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import as_frame, column_of
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.settings import MAX_TREES, derive_seed
from pygrf_targeting.data import Experiment, roles
from pygrf_targeting.policy.dose_effects import DoseResponse
from pygrf_targeting.policy.dose_models import DoseModel, DoseSample

_FEWEST_ROWS, _FEWEST_CLUSTERS = 10, 4
_REPLICATE_TREES = 50


def dose_response(
    data: object,
    outcome: str,
    dose: str,
    covariates: str | Iterable[str],
    *,
    cluster: str | None = None,
    weights: str | None = None,
    learner: Any = None,
    num_trees: int = 1000,
    num_bootstrap: int = 100,
    seed: int = 0,
    num_threads: int | None = None,
) -> DoseResponse:
    """Estimate how the effect of a treatment depends on its dose and on the covariates.

    Args:
        data: A table with a row per person.
        outcome: The outcome's column.
        dose: The column with the amount of treatment, 0 for the untreated.
        covariates: Columns that were known before treatment.
        cluster: The column of the groups that the bootstrap draws whole.
        weights: A column of sampling weights.
        learner: A scikit-learn regressor, in place of grf's regression forest.
        num_trees: The trees in each of grf's forests.
        num_bootstrap: The resamples behind the intervals; 0 for none.
        seed: Decides the forests and the resamples.
        num_threads: The cores to use; by default all. It changes no number.
    """
    checks.whole_number("num_trees", num_trees, 20, MAX_TREES)
    checks.whole_number("seed", seed, 0)
    if checks.whole_number("num_bootstrap", num_bootstrap, 0) in range(1, 10):
        raise InputError(
            f"{num_bootstrap} resamples are too few for an interval. Set `num_bootstrap` to 0, or 10 or more."
        )
    cores = Runner(num_threads).cores
    frame = as_frame(data, "data")
    dose = roles.name_in(frame, "dose", dose)
    experiment = _any_dose_against_none(frame, outcome, dose, covariates, cluster, weights)
    units = np.arange(len(experiment)) if experiment.cluster_codes is None else experiment.cluster_codes
    doses = precision.as_written(experiment.numbers(dose))
    sample = DoseSample(experiment.design_matrix, doses, experiment.y, experiment.sample_weights, units)
    _check_size(sample, dose)
    if learner is not None:
        _check_learner(learner, experiment)

    def replicate(number: int) -> DoseModel:
        own_seed = derive_seed(seed, "bootstrap", number)
        return DoseModel.fit(
            sample.resample(own_seed), learner, min(num_trees, _REPLICATE_TREES), own_seed, Resources()
        )

    model = DoseModel.fit(sample, learner, num_trees, seed, Resources(cores))
    with ThreadPoolExecutor(min(cores, 4)) as pool:
        replicates = tuple(pool.map(replicate, range(num_bootstrap)))
    return DoseResponse.of(experiment, dose, sample, model, replicates)


def _any_dose_against_none(
    frame: pd.DataFrame,
    outcome: str,
    dose: str,
    covariates: str | Iterable[str],
    cluster: str | None,
    weights: str | None,
) -> Experiment:
    """As an Experiment, which checks the roles, drops incomplete rows and encodes the covariates."""
    amounts = roles.finite_numbers(column_of(frame, dose, "dose"), "The dose")
    if np.any(amounts < 0):
        raise InputError(
            f"The dose {dose!r} has negative values, down to {np.nanmin(amounts):g}. Correct them, or, "
            "if they mean missing, name them in `missing_codes` when reading the file."
        )
    if not (np.any(amounts == 0) and np.any(amounts > 0)):
        raise InputError(
            f"The dose {dose!r} must be 0 in some rows and above 0 in others, since effects are measured "
            "against no treatment. A missing dose is never taken for 0, so fill in any that mean it."
        )
    names = roles.names_in(frame, "covariates", covariates)
    others = {"outcome": outcome, "cluster": cluster, "weights": weights}
    if dose in names or any(dose in roles.names_in(frame, role, name) for role, name in others.items()):
        raise InputError(f"The dose {dose!r} can have no second role. Remove it from the other arguments.")
    indicator = f"{dose} above 0"
    frame = frame.assign(**{indicator: np.sign(amounts)})
    return Experiment(frame, outcome, indicator, names, cluster=cluster, weights=weights)


def _check_size(sample: DoseSample, dose: str) -> None:
    for side, rows in (("0", sample.dose == 0), ("above 0", sample.dose > 0)):
        clusters = len(np.unique(sample.units[rows]))
        if rows.sum() < _FEWEST_ROWS or clusters < _FEWEST_CLUSTERS:
            raise InputError(
                f"Only {rows.sum()} usable rows, in {clusters} clusters, have {dose!r} {side}. The T-learner "
                f"needs at least {_FEWEST_ROWS} rows in {_FEWEST_CLUSTERS} clusters on each side."
            )


def _check_learner(learner: Any, experiment: Experiment) -> None:
    if isinstance(learner, type) or not all(
        hasattr(learner, name) for name in ("fit", "predict", "get_params")
    ):
        raise InputError(
            f"`learner` must be a scikit-learn regressor, such as RandomForestRegressor(), not {learner!r}."
        )
    from sklearn.base import is_classifier
    from sklearn.utils import get_tags
    from sklearn.utils.validation import has_fit_parameter

    if is_classifier(learner):
        raise InputError("`learner` is a classifier, which predicts labels and not means. Use a regressor.")
    if np.ptp(experiment.sample_weights) > 0 and not has_fit_parameter(learner, "sample_weight"):
        raise InputError(
            "`learner` takes no `sample_weight`, so it cannot use `weights`. Choose one that does."
        )
    incomplete = np.isnan(experiment.design_matrix).any(axis=0)
    if incomplete.any() and not hasattr(learner, "steps") and not get_tags(learner).input_tags.allow_nan:
        raise InputError(
            f"{experiment.encoding.names[incomplete.argmax()]!r} has gaps, which `learner` cannot use. "
            "Put it in a pipeline after an imputer, or leave `learner` out for grf's forest."
        )
