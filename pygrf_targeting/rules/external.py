"""Other libraries' effect estimators as rules."""

import copy
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.rules.protocol import BaseRule, Rows, Training

# Libraries order these arguments differently, so they are passed by name. EconML's W is not the treatment.
_ARGUMENT_NAMES = {
    "covariates": ("X", "x"),
    "outcome": ("Y", "y", "outcome"),
    "treatment": ("T", "t", "treatment", "W", "w"),
}


@dataclass(frozen=True)
class FittedLearner:
    model: Any

    def priority(self, rows: Rows) -> Floats:
        predict = self.model.effect if hasattr(self.model, "effect") else self.model.predict
        return np.asarray(predict(rows.design_matrix), np.float64)


@dataclass(frozen=True)
class Learner(BaseRule):
    name: str
    model: Any
    covariates_name: str
    outcome_name: str
    treatment_name: str
    is_effect = True
    first_stage = ()

    def fit(self, training: Training) -> FittedLearner:
        model = copy.deepcopy(self.model)
        arguments = {
            self.covariates_name: training.design_matrix,
            self.outcome_name: training.outcome,
            self.treatment_name: training.treatment,
        }
        weights = training.balancing_weights
        if "sample_weight" in inspect.signature(model.fit).parameters and not np.allclose(weights, 1):
            arguments["sample_weight"] = weights
        model.fit(**arguments)
        return FittedLearner(model)


def learner(name: str, model: Any) -> Learner:
    """Rank by any estimator that predicts effects, such as EconML's. A copy of it is fitted for each fold.

    Its `fit` must name the covariates `X`, the outcome `Y` or `y`, and the treatment `T`, `treatment` or `W`.
    It predicts with `effect(X)` or else `predict(X)`.
    """
    if not hasattr(model, "fit") or not (hasattr(model, "effect") or hasattr(model, "predict")):
        raise InputError(f"The model of rule {name!r} needs a `fit` method, and `effect` or `predict`.")
    parameters = inspect.signature(model.fit).parameters
    found = []
    for role, names in _ARGUMENT_NAMES.items():
        if not (matches := [candidate for candidate in names if candidate in parameters]):
            raise InputError(
                f"The model of rule {name!r} has no argument for the {role} in its `fit` (one of "
                f"{', '.join(names)}). Use an estimator of effects, or write a rule of your own."
            )
        found.append(matches[0])
    return Learner(name, model, *found)
