"""An experiment as the arrays that forests are grown on."""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers, Mask
from pygrf_targeting.crossfit.folds import independent_units
from pygrf_targeting.data import Experiment


@dataclass(frozen=True, eq=False)
class Sample:
    covariates: Floats
    controls: Floats
    outcome: Floats
    treatment: Floats
    propensity: Floats
    weights: Floats
    units: Integers  # see `independent_units`
    strata: Integers | None

    @classmethod
    def of(cls, experiment: Experiment, num_folds: int) -> "Sample":
        """Where the propensity is not known, it is the treated share until `with_estimated_propensity`."""
        units, strata = independent_units(
            len(experiment), experiment.cluster_codes, experiment.stratum_codes, num_folds
        )
        propensity = experiment.known_propensity
        if propensity is None:
            propensity = np.full(len(experiment), np.average(experiment.w, weights=experiment.sample_weights))
        return cls(
            covariates=experiment.design_matrix,
            controls=experiment.controls_matrix,
            outcome=experiment.y,
            treatment=experiment.w,
            propensity=propensity,
            weights=experiment.sample_weights,
            units=units,
            strata=strata,
        )

    @property
    def adjusters(self) -> Floats:
        """What may explain the outcome and the propensity: the covariates and the controls."""
        return np.hstack([self.covariates, self.controls]) if self.controls.size else self.covariates

    def take(self, rows: Mask) -> "Sample":
        return replace(self, **{name: array[rows] for name, array in self._arrays().items()})

    @cached_property
    def digest(self) -> str:
        """A hash of every number here."""
        digest = hashlib.sha256()
        for name, array in self._arrays().items():
            digest.update(f"{name}{array.shape}".encode())
            digest.update(array.tobytes())
        return digest.hexdigest()

    def _arrays(self) -> dict[str, Any]:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: array for name, array in arrays.items() if array is not None}
