"""The training rows that a summary uses, and its arguments that have a value for each of them."""

from typing import Any

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats, Integers, Mask
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.grf import guards, inputs
from pygrf_targeting.grf.forest import Forest
from pygrf_targeting.grf.options import checked, for_r
from pygrf_targeting.grf.prediction import require_answers

WITH_ONE_EFFECT = ("causal_forest", "causal_survival_forest", "instrumental_forest")
WITH_EFFECTS = (*WITH_ONE_EFFECT, "multi_arm_causal_forest")


class Subset:
    """The rows of `subset`, in the forest's order.

    Rows of weight zero are left out unless `weighted` is off: some of grf's standard errors count them as
    observations, and come out too small.
    """

    def __init__(self, forest: Forest, subset: object, weighted: bool = True) -> None:
        self.forest = forest
        self.chosen = inputs.positions(subset, forest.index)
        self._order = np.argsort(self.chosen)
        if weighted and (weights := forest.field("sample.weights")) is not None:
            self.keep(weights > 0)

    @property
    def rows(self) -> Integers:
        return self.chosen[self._order]

    def keep(self, wanted: Mask) -> None:
        """Leave out the rows where `wanted`, which covers all training rows, is false."""
        self._order = self._order[wanted[self.rows]]

    def degrees_of_freedom(self) -> int:
        """One fewer than the clusters, once it is sure that the rows allow a comparison."""
        clusters = self.forest.field("clusters")
        count = len(np.unique(clusters[self.rows])) if len(clusters) else len(self.rows)
        if count < 2:
            raise InputError("`subset` needs more than one cluster (or row) with a positive weight.")
        treatment = self.forest.field("W.orig")
        if treatment is not None:
            arms = len(self.forest.treatment_names) if isinstance(treatment, list) else 2
            if len(np.unique(np.asarray(treatment)[self.rows])) < arms:
                raise InputError(
                    "`subset` lacks an arm of the treatment. Choose rows by their covariates; for the effect "
                    'on the treated, use `target_sample="treated"`.'
                )
        return count - 1

    def table(self, name: str, value: object) -> pd.DataFrame:
        """These rows of an argument that was given for all training rows, or for those of `subset`."""
        return inputs.on_subset(name, value, self.forest.index, self.chosen).iloc[self._order]

    def score_arguments(
        self, debiasing_weights: object, compliance_score: object, num_trees_for_weights: int
    ) -> dict[str, object]:
        """The arguments that all of grf's summaries pass on to `get_scores`."""
        arguments: dict[str, Any] = checked(num_trees_for_weights=num_trees_for_weights)
        for name, value, kinds in (
            ("debiasing_weights", debiasing_weights, ("causal_forest", "instrumental_forest")),
            ("compliance_score", compliance_score, ("instrumental_forest",)),
        ):
            if value is not None:
                if self.forest.kind not in kinds:
                    raise InputError(f"grf ignores `{name}` for a {self.forest.kind}. Leave it out.")
                table = self.table(name, value)
                arguments[name] = self.spread(inputs.vector(name, table, table.index))
        return for_r({"subset": self.rows + 1, **arguments})

    def spread(self, values: Floats) -> Floats:
        """`values` in their places among all training rows, the one form that grf cannot mistake."""
        everywhere = np.zeros((len(self.forest.index), *values.shape[1:]))
        everywhere[self.rows] = values
        return everywhere

    def predictions(self) -> Floats:
        """These rows' out-of-bag predictions, or an error if some have none."""
        values: Floats = self.forest.call("function(forest) predict(forest)$predictions")[self.rows]
        require_answers(self.forest, "predictions", values, out_of_bag=True)
        return values

    def require_scores(self, by_propensity: bool) -> None:
        """A score needs a prediction, and by default divides by the chance of the row's arm."""
        if by_propensity:
            self._require_overlap()
        self.predictions()

    def _require_overlap(self) -> None:
        name = "Z" if self.forest.kind == "instrumental_forest" else "W"
        assigned = self.forest.field(f"{name}.orig")
        if isinstance(assigned, list) or guards.is_binary(assigned):
            chances = self.forest.field(f"{name}.hat")[self.rows].reshape(len(self.rows), -1)
            if count := (np.minimum(chances, 1 - chances) < 1e-12).any(axis=1).sum():
                raise InputError(
                    f"`{name}_hat` is 0 or 1 for {count} rows: the covariates decide their arm, so they have "
                    "no one to be compared with. Leave them out with `subset`, or use "
                    '`target_sample="overlap"` where it is offered.'
                )


def require_finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise InputError(
            "grf's answer is not a finite number. Look for propensities of 0 or 1, compliance scores of 0 or "
            "too few rows, and leave such rows out with `subset`."
        )
    return values


def inference(estimate: Floats, std_error: Floats, degrees_of_freedom: float) -> pd.DataFrame:
    """The shared columns: 95% intervals and two-sided p-values from the t distribution."""
    from scipy.special import stdtr, stdtrit

    margin = stdtrit(degrees_of_freedom, 0.975) * std_error
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = 2 * stdtr(degrees_of_freedom, -abs(estimate / std_error))
    return pd.DataFrame(
        {
            "estimate": estimate,
            "std_error": std_error,
            "conf_low": estimate - margin,
            "conf_high": estimate + margin,
            "p_value": p_value,
        }
    )


def inference_note(degrees_of_freedom: float, p_values: str = "two-sided") -> str:
    return f"95% intervals and {p_values} p-values, from t with {degrees_of_freedom:,.0f} degrees of freedom."
