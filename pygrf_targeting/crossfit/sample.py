"""An experiment as the arrays that forests are grown on."""

from dataclasses import dataclass, replace

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers, Mask
from pygrf_targeting.crossfit.folds import draw_folds, independent_units
from pygrf_targeting.crossfit.settings import Settings, derive_seed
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

    def folds(self, settings: Settings, repeat: int) -> Integers:
        seed = derive_seed(settings.seed, "folds", repeat)
        return draw_folds(self.units, self.treatment, self.strata, settings.num_folds, seed)

    def take(self, rows: Mask | Integers) -> "Sample":
        arrays = {name: array[rows] for name, array in vars(self).items() if array is not None}
        return replace(self, **arrays)
