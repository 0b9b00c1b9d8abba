"""R's grf 2.6.1 from Python: grf's names with underscores for dots, grf's defaults, grf's numbers."""

from typing import TYPE_CHECKING, Any

from pygrf_targeting.grf.effect_forests import (
    causal_forest,
    causal_survival_forest,
    instrumental_forest,
    lm_forest,
    multi_arm_causal_forest,
)
from pygrf_targeting.grf.forest import Forest, load_forest
from pygrf_targeting.grf.generators import generate_causal_data, generate_causal_survival_data
from pygrf_targeting.grf.inspection import get_forest_weights, split_frequencies, variable_importance
from pygrf_targeting.grf.merging import merge_forests
from pygrf_targeting.grf.options import grf_options
from pygrf_targeting.grf.outcome_forests import (
    boosted_regression_forest,
    ll_regression_forest,
    multi_regression_forest,
    probability_forest,
    quantile_forest,
    regression_forest,
    survival_forest,
)
from pygrf_targeting.grf.prediction import predict
from pygrf_targeting.grf.rate import (
    RankAverageEffect,
    rank_average_treatment_effect,
    rank_average_treatment_effect_fit,
)
from pygrf_targeting.grf.summaries import (
    average_treatment_effect,
    best_linear_projection,
    get_scores,
    test_calibration,
)
from pygrf_targeting.grf.trees import Tree, get_leaf_node, get_tree

if TYPE_CHECKING:
    from pygrf_targeting.grf.estimator import CausalForest as CausalForest

__all__ = [
    "Forest",
    "RankAverageEffect",
    "Tree",
    "average_treatment_effect",
    "best_linear_projection",
    "boosted_regression_forest",
    "causal_forest",
    "causal_survival_forest",
    "generate_causal_data",
    "generate_causal_survival_data",
    "get_forest_weights",
    "get_leaf_node",
    "get_scores",
    "get_tree",
    "grf_options",
    "instrumental_forest",
    "ll_regression_forest",
    "lm_forest",
    "load_forest",
    "merge_forests",
    "multi_arm_causal_forest",
    "multi_regression_forest",
    "predict",
    "probability_forest",
    "quantile_forest",
    "rank_average_treatment_effect",
    "rank_average_treatment_effect_fit",
    "regression_forest",
    "split_frequencies",
    "survival_forest",
    "test_calibration",
    "variable_importance",
]


def __getattr__(name: str) -> Any:
    if name != "CausalForest":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pygrf_targeting.grf.estimator import CausalForest  # scikit-learn is optional, and slow to import

    return CausalForest
