"""Checks that the analysed rows can carry an analysis, and warnings where they barely can."""

from typing import TYPE_CHECKING

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers, Mask
from pygrf_targeting.core.errors import DesignWarning, InputError, warn
from pygrf_targeting.core.frames import column_of
from pygrf_targeting.data.chance import arms_differ

if TYPE_CHECKING:
    from pygrf_targeting.data.experiment import Experiment

_FEW_EVENTS = 30
_FEW_CLUSTERS = 20
_DOMINANT_SHARE = 0.2
_NOTABLE_ATTRITION_GAP = 0.02


def check_sample(experiment: "Experiment") -> None:
    if np.ptp(experiment.y) == 0:
        raise InputError(
            f"The outcome {experiment.outcome!r} is {experiment.y[0]:g} in every analysed row, so there is "
            "no effect to find. If the other rows are blank because nothing happened, fill them with 0."
        )
    sides = {experiment.treated_label: experiment.w == 1, experiment.control_label: experiment.w == 0}
    for label, rows in sides.items():
        _check_units(experiment, label, rows)
    _check_events(experiment, sides)
    _check_concentration(experiment)


def check_attrition(is_missing: Mask, w: Floats, clusters: Integers | None) -> None:
    """Compare how often either arm lacks the outcome, among all the rows that were assigned to one."""
    rows = ~np.isnan(w) if clusters is None else ~np.isnan(w) & (clusters >= 0)
    if not is_missing[rows].any():
        return
    lost, groups = is_missing[rows].astype(float), None if clusters is None else clusters[rows]
    treated, control, differ = arms_differ(lost, w[rows], np.ones(len(lost)), groups)
    if differ and abs(treated - control) > _NOTABLE_ATTRITION_GAP:
        warn(
            f"The outcome is missing for {treated:.1%} of treated rows and {control:.1%} of controls. Those "
            "who remain may differ between the arms, which would bias the estimates.",
            DesignWarning,
        )


def _check_units(experiment: "Experiment", label: str, rows: Mask) -> None:
    if rows.sum() < 2:
        raise InputError(f"Too few rows: the arm {label!r} has only one that is usable. Check `treatment`.")
    if experiment.cluster_codes is not None and np.ptp(experiment.cluster_codes[rows]) == 0:
        raise InputError(
            f"Too few clusters: the arm {label!r} lies in one cluster of {experiment.cluster!r}, so its "
            "effect cannot be told from that cluster's. Give as `cluster` the units that were randomised."
        )


def _check_events(experiment: "Experiment", sides: dict[str, Mask]) -> None:
    if not experiment.is_binary:
        return
    rarer = int(experiment.y.mean() <= 0.5)
    events = {label: int((experiment.y[rows] == rarer).sum()) for label, rows in sides.items()}
    if min(events.values()) < _FEW_EVENTS:
        counts = " and ".join(f"{count:,} rows of the arm {label!r}" for label, count in events.items())
        warn(
            f"Few events: {experiment.outcome!r} is {rarer} in only {counts}. That is little from which to "
            "learn who responds, and intervals may be too narrow.",
            DesignWarning,
        )


def _check_concentration(experiment: "Experiment") -> None:
    """Warn where a few clusters, or a few heavy rows, make up the sample."""
    codes, weights = experiment.cluster_codes, experiment.sample_weights
    shares = (weights if codes is None else np.bincount(codes, weights)) / weights.sum()
    if shares.max() > max(_DOMINANT_SHARE, 3 / len(shares)):
        if codes is None:
            unit = f"row, by its weight {experiment.weights!r},"
        else:
            name = column_of(experiment.data, str(experiment.cluster), "cluster").iloc[
                (codes == shares.argmax()).argmax()
            ]
            unit = f"cluster, {experiment.cluster} = {name},"
        warn(
            f"One {unit} makes up {shares.max():.0%} of the sample. It dominates the estimates, and "
            "intervals may be too narrow. Check that it is not a code for unknown values.",
            DesignWarning,
        )
    if codes is not None and len(shares) < _FEW_CLUSTERS:
        warn(
            f"There are only {len(shares)} clusters of {experiment.cluster!r}, so standard errors are rough.",
            DesignWarning,
        )
