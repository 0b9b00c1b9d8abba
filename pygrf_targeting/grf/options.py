"""grf's settings: what each may be, and how it is written in R."""

import math
import secrets
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from pygrf_targeting import runtime
from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.checks import flag, fraction, one_of, whole_number
from pygrf_targeting.core.errors import InputError

_LARGEST_INTEGER = 2**31 - 1
TUNABLE: dict[str, type] = {
    "sample_fraction": float,
    "mtry": int,
    "min_node_size": int,
    "honesty_fraction": float,
    "honesty_prune_leaves": bool,
    "alpha": float,
    "imbalance_penalty": float,
}


def grf_options() -> dict[str, bool]:
    """grf's global options. Both stay off, so that a seed gives one forest at any number of threads."""
    options = runtime.main_worker().call("function() options('grf.verbose', 'grf.legacy.seed')")
    return {python_name(name).removeprefix("grf_"): bool(value[0]) for name, value in options.items()}


def python_name(name: str) -> str:
    return name.replace(".", "_")


def for_r(arguments: Mapping[str, object]) -> dict[str, object]:
    """The arguments under R's names. Those that are None are left to grf's defaults."""
    return {name.replace("_", "."): value for name, value in arguments.items() if value is not None}


def checked(**options: object) -> dict[str, Any]:
    """The options as grf needs them, or an error that names the first one that cannot be used."""
    return {
        name: None if value is None and name in _OPTIONAL else _CHECKS[name](name, value)
        for name, value in options.items()
    }


def number(name: str, value: object, minimum: float = 0, maximum: float = math.inf) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        found = float(value)
        if math.isfinite(found) and minimum <= found <= maximum:
            return found
    limits = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
    raise InputError(f"`{name}` must be a number {limits}, not {value!r}.")


def grid(name: str, value: Any) -> Floats:
    try:
        points = np.atleast_1d(np.asarray(value, np.float64))
    except (TypeError, ValueError):
        points = np.array([])
    if points.ndim != 1 or not points.size or not np.isfinite(points).all() or (np.diff(points) <= 0).any():
        raise InputError(f"`{name}` must be numbers in increasing order, without repeats.")
    return points


def _quantiles(name: str, value: object) -> Floats:
    # Given them in any other order, grf returns wrong quantiles.
    return np.array([fraction(name, point, ends=False) for point in grid(name, value).tolist()])


def _seed(name: str, value: object) -> int:
    if value is None:
        return secrets.randbelow(_LARGEST_INTEGER)
    return whole_number(name, value, 0, _LARGEST_INTEGER)


def _tuning(name: str, value: Any) -> object:
    if isinstance(value, str) and value in ("none", "all"):
        return value
    chosen = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    return np.array([one_of(name, part, TUNABLE).replace("_", ".") for part in chosen]) if chosen else "none"


_Check = Callable[[str, Any], object]
_count = partial(whole_number, minimum=1, maximum=_LARGEST_INTEGER)
_NAMES_BY_CHECK: dict[_Check, str] = {
    _count: """num_trees mtry min_node_size ci_group_size tune_num_trees tune_num_reps tune_num_draws
        boost_steps boost_max_steps boost_trees_tune boost_predict_steps num_trees_for_weights max_depth
        n p n_mc""",
    partial(whole_number, minimum=0, maximum=_LARGEST_INTEGER): "num_threads ll_split_cutoff R",
    flag: """equalize_cluster_weights honesty honesty_prune_leaves stabilize_splits compute_oob_predictions
        fast_logrank regression_splitting enable_ll_split ll_split_weight_penalty ll_weight_penalty
        estimate_variance node_id""",
    fraction: "sample_fraction reduced_form_weight boost_error_reduction",
    partial(fraction, ends=False): "honesty_fraction",
    number: "imbalance_penalty ll_split_lambda ll_lambda horizon sigma_m sigma_tau sigma_noise Y_max y0",
    partial(number, maximum=0.5): "alpha",
    partial(number, minimum=-1, maximum=1): "rho",
    partial(number, minimum=-math.inf): "decay_exponent",
    grid: "failure_times q",
    _quantiles: "quantiles",
    _seed: "seed",
    _tuning: "tune_parameters",
    partial(one_of, choices=["RMST", "survival_probability", "survival.probability"]): "target",
    partial(one_of, choices=["Kaplan-Meier", "Nelson-Aalen"]): "prediction_type",
    partial(one_of, choices=["curve", "time"]): "prediction_times",
    partial(one_of, choices=["HC0", "HC1", "HC2", "HC3"]): "vcov_type",
}
_CHECKS = {name: check for check, names in _NAMES_BY_CHECK.items() for name in names.split()}
_OPTIONAL = {
    *("mtry", "num_threads", "boost_steps", "boost_predict_steps", "ll_split_cutoff", "ll_lambda"),
    *("failure_times", "quantiles", "prediction_type", "Y_max", "y0"),
}
