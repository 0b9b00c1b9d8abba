"""From any forest function's arguments to the forest: check, encode, call grf, check again."""

from typing import Any

import numpy as np
import pandas as pd

from pygrf_targeting import runtime
from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import as_frame
from pygrf_targeting.grf import guards, inputs
from pygrf_targeting.grf.forest import Forest
from pygrf_targeting.grf.labels import Labels
from pygrf_targeting.grf.options import checked, for_r

_PER_ROW = ("Y", "W", "Z", "D", "Y_hat", "W_hat", "Z_hat", "sample_weights", "clusters")
_SEVERAL_OUTCOMES = ("multi_arm_causal_forest", "multi_regression_forest", "lm_forest")

# The call stays with the forest for `export_r`, without X, which the forest holds anyway.
_GROW = """
function(kind, arguments) {
  arguments <- lapply(arguments, function(x) {
    if (!is.list(x)) return(x)
    if (is.null(x$levels)) return(structure(x$values, dimnames = list(NULL, x$names)))
    structure(as.integer(x$codes + 1), levels = x$levels, class = "factor")
  })
  forest <- do.call(kind, arguments)
  arguments$X <- NULL
  structure(forest, pygrf.calls = list(arguments))
}
"""
_SHARE_SPLIT = """
function(forest) {
  if (inherits(forest, "boosted_regression_forest")) forest <- forest$forests[[1]]
  mean(mapply(function(to, root) to[[1]][root + 1] > 0, forest[["_child_nodes"]], forest[["_root_nodes"]]))
}
"""


def grow(kind: str, arguments: dict[str, Any]) -> Forest:
    """Call grf's function `kind` with the arguments of its Python twin."""
    settings = dict(arguments)
    data = {name: settings.pop(name) for name in _PER_ROW if name in settings}
    X, labels = _covariates(settings.pop("X"), data)
    special = _special_settings(kind, settings, data, labels)
    options = checked(**settings)
    if "target" in options:
        options["target"] = options["target"].replace("_", ".")
    if kind == "ll_regression_forest":
        guards.complete(X, labels.encoding.names)
    rows = _Rows(kind, X, labels, data)
    if options["equalize_cluster_weights"] and (data["clusters"] is None or rows.weights is not None):
        raise InputError("`equalize_cluster_weights=True` needs `clusters`, and allows no `sample_weights`.")
    guards.enough_to_sample(*rows.sampling_units, options)

    worker = runtime.main_worker()
    forest = Forest(worker.keep(_GROW, kind, for_r(rows.arguments | special | options)), labels)
    if forest.tuning_output is not None:
        guards.enough_to_sample(*rows.sampling_units, options | forest.tuning_output.params)
    for name in ("Y_hat", "W_hat", "Z_hat"):
        if name in data and data[name] is None and np.isnan(getattr(forest, name).to_numpy()).any():
            raise InputError(
                f"grf could not estimate `{name}` for every row, as some rows are in all of its trees. "
                f"Lower `sample_fraction`, raise `num_trees`, or pass `{name}`."
            )
    guards.trees_split(forest.call(_SHARE_SPLIT)[0], options)
    return forest


def _covariates(X: object, data: dict[str, Any]) -> tuple[Floats, Labels]:
    frame = as_frame(X, "X")
    if frame.empty:
        raise InputError(f"`X` needs rows and columns, but its shape is {frame.shape}.")
    encoding = Encoding.learn(frame)
    return encoding.encode(frame), Labels(encoding, inputs.shared_index(len(frame), X, *data.values()))


def _special_settings(
    kind: str, settings: dict[str, Any], data: dict[str, Any], labels: Labels
) -> dict[str, object]:
    """Take from `settings` those that refer to columns of the data, and return them checked."""
    if kind == "ll_regression_forest":
        name = "ll_split_variables"
        return {name: labels.r_columns(name, settings.pop(name))}
    if (gradient := settings.pop("gradient_weights", None)) is None:
        return {}
    _, regressors = inputs.named_matrix("W", data["W"], labels.index)
    return {
        "gradient_weights": inputs.expectation("gradient_weights", gradient, pd.RangeIndex(1), regressors)[0]
    }


class _Rows:
    """The arguments that have a value for each row, as `_GROW` takes them."""

    def __init__(self, kind: str, X: Floats, labels: Labels, data: dict[str, Any]) -> None:
        self.X, self.names, self.index, self.data = X, labels.encoding.names, labels.index, data
        given = data.get("sample_weights")
        self.weights = None if given is None else inputs.weights(given, self.index)
        self.arguments: dict[str, Any] = {"X": _matrix(X, self.names), "sample_weights": self.weights}
        self.sampling_units = len(X), "rows"
        if data["clusters"] is not None:
            self.arguments["clusters"], ids = inputs.coded("clusters", data["clusters"], self.index)
            self.sampling_units = len(ids), "`clusters`"
        if kind == "probability_forest":
            self._add_labels("Y")
            return
        Y = self._add_columns("Y") if kind in _SEVERAL_OUTCOMES else self._add_column("Y")
        if "D" in data:
            self.arguments["D"] = inputs.vector("D", data["D"], self.index)
            guards.survival_data(Y, self.arguments["D"])
        if "W" in data:
            self._add_treatment(kind)
            guards.not_a_covariate("Y", Y, X, self.names)

    def _add_treatment(self, kind: str) -> None:
        if kind == "lm_forest":
            self._add_columns("W")
        elif kind == "multi_arm_causal_forest":
            self._add_arms()
        elif kind == "instrumental_forest":
            # Where the instrument is needed for treatment, some rows' chance of treatment may be 0.
            guards.zero_one_if_two_valued(self._add_assignment("W", certainty_allowed=True))
            self._add_assignment("Z")
        else:
            guards.zero_one_if_two_valued(self._add_assignment("W"))

    def _add_column(self, name: str) -> Floats:
        values = self.arguments[name] = inputs.vector(name, self.data[name], self.index)
        guards.varies(name, values, self.weights)
        if (expected := self._expectation(name, [name])) is not None:
            self.arguments[f"{name}_hat"] = expected[:, 0]
        return values

    def _add_columns(self, name: str) -> Floats:
        values, columns = inputs.named_matrix(name, self.data[name], self.index)
        guards.varies(name, values, self.weights)
        self.arguments[name] = _matrix(values, columns)
        self.arguments[f"{name}_hat"] = self._expectation(name, columns)
        return values

    def _add_assignment(self, name: str, certainty_allowed: bool = False) -> Floats:
        values = self._add_column(name)
        guards.not_a_covariate(name, values, self.X, self.names)
        if guards.is_binary(values) and (expected := self.arguments.get(f"{name}_hat")) is not None:
            guards.probabilities(f"{name}_hat", expected, ends=certainty_allowed)
        return values

    def _add_labels(self, name: str) -> tuple[Any, list[str]]:
        codes, levels = inputs.coded(name, self.data[name], self.index)
        guards.varies(name, codes, self.weights)
        if len(levels) > len(codes) / 2:
            raise InputError(
                f"`{name}` has {len(levels)} labels in {len(codes)} rows, so it looks continuous. Group its "
                "values, or use a forest for numbers."
            )
        self.arguments[name] = {"codes": codes, "levels": np.array(levels)}
        return codes, levels

    def _add_arms(self) -> None:
        codes, arms = self._add_labels("W")
        guards.arms_not_a_covariate(codes, self.X, self.names)
        if (propensities := self._expectation("W", arms)) is not None:
            guards.probabilities("W_hat", propensities)
            guards.sum_to_one(propensities)
            self.arguments["W_hat"] = propensities

    def _expectation(self, name: str, columns: list[str]) -> Floats | None:
        given = self.data.get(f"{name}_hat")
        return None if given is None else inputs.expectation(f"{name}_hat", given, self.index, columns)


def _matrix(values: Floats, names: list[str]) -> dict[str, object]:
    return {"values": values, "names": np.array(names)}
