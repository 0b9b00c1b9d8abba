"""The tables and figures of Athey, Keleher and Spiess, "Machine Learning Who to Nudge".

`replicate` writes them all. The other functions give those that no method of `Study` does.
"""

from pygrf_targeting.replication.cohorts import Cohort, stand_in_cohorts
from pygrf_targeting.replication.config import read_cohorts
from pygrf_targeting.replication.estimates import (
    average_effects,
    balance_by,
    binary_importance,
    by_propensity,
    moderator_effects,
)
from pygrf_targeting.replication.paper import replicate
from pygrf_targeting.replication.robustness import refit_within_folds, sensitivity, with_estimated_propensity
from pygrf_targeting.replication.simulation import lambda_simulation

__all__ = [
    "Cohort",
    "average_effects",
    "balance_by",
    "binary_importance",
    "by_propensity",
    "lambda_simulation",
    "moderator_effects",
    "read_cohorts",
    "refit_within_folds",
    "replicate",
    "sensitivity",
    "stand_in_cohorts",
    "with_estimated_propensity",
]
