"""R's grf from Python, and an honest comparison of rules for whom to treat."""

from pygrf_targeting import grf, rules
from pygrf_targeting.core.errors import (
    DataWarning,
    DesignWarning,
    InputError,
    RError,
    RuntimeUnavailableError,
    RWarning,
    TargetingError,
    TargetingWarning,
    WorkerDiedError,
)
from pygrf_targeting.data import Experiment, fafsa_stand_in, load_dataset, read_data
from pygrf_targeting.policy.arms import ArmStudy, analyze_arms
from pygrf_targeting.policy.deployed import Policy, load_policy
from pygrf_targeting.policy.dose import dose_response
from pygrf_targeting.study import Study, analyze

__version__ = "0.1.0"

__all__ = [
    "ArmStudy",
    "DataWarning",
    "DesignWarning",
    "Experiment",
    "InputError",
    "Policy",
    "RError",
    "RWarning",
    "RuntimeUnavailableError",
    "Study",
    "TargetingError",
    "TargetingWarning",
    "WorkerDiedError",
    "analyze",
    "analyze_arms",
    "dose_response",
    "fafsa_stand_in",
    "grf",
    "load_dataset",
    "load_policy",
    "read_data",
    "rules",
]
