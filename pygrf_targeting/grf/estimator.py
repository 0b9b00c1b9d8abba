"""The causal forest as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.grf.effect_forests import causal_forest
from pygrf_targeting.grf.inputs import Column, Table

try:
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise ImportError("grf.CausalForest needs scikit-learn: pip install scikit-learn") from error


class CausalForest(BaseEstimator):  # type: ignore[misc]
    """`causal_forest`, with its settings and defaults, for pipelines and `clone`.

    After `fit`, `forest_` is the forest, for `average_treatment_effect` and the other summaries.
    """

    def __init__(
        self,
        *,
        num_trees: int = 2000,
        equalize_cluster_weights: bool = False,
        sample_fraction: float = 0.5,
        mtry: int | None = None,
        min_node_size: int = 5,
        honesty: bool = True,
        honesty_fraction: float = 0.5,
        honesty_prune_leaves: bool = True,
        alpha: float = 0.05,
        imbalance_penalty: float = 0,
        stabilize_splits: bool = True,
        ci_group_size: int = 2,
        tune_parameters: str | Sequence[str] = "none",
        num_threads: int | None = None,
        seed: int | None = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(
        self,
        X: Table,
        y: Column,
        W: Column,
        *,
        Y_hat: Column | None = None,
        W_hat: Column | None = None,
        sample_weight: Column | None = None,
        clusters: Column | None = None,
    ) -> Self:
        """Grow the forest for the effect of `W` on `y`."""
        self.forest_ = causal_forest(
            X,
            y,
            W,
            Y_hat=Y_hat,
            W_hat=W_hat,
            sample_weights=sample_weight,
            clusters=clusters,
            **self.get_params(),
        )
        self.n_features_in_ = len(self.forest_.labels.encoding.columns)
        return self

    def predict(self, X: Table | None = None) -> Floats:
        """The effect for each row of `X`, or out of bag for the training rows."""
        check_is_fitted(self)
        return self.forest_.predict(X, num_threads=self.num_threads)["predictions"].to_numpy(copy=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.target_tags.required = True
        return tags
