"""The probability of treatment: as declared, and whether the data bear it out."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells, checks
from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.errors import DesignWarning, InputError, warn
from pygrf_targeting.data import roles
from pygrf_targeting.data.chance import BEYOND_CHANCE

if TYPE_CHECKING:
    from pygrf_targeting.data.experiment import Experiment

_POOR_OVERLAP = 0.05
# In log odds: 0.5 against 0.55. Attrition can cause a smaller gap in a sound experiment.
_LARGE_GAP = 0.2
_SMALL_GAP = 0.02


def declared(value: object, frame: pd.DataFrame) -> float | str | None:
    """None, "constant", a column's name or a number, which a command line gives as text."""
    if value is None:
        return None
    if isinstance(value, str):
        if value.casefold() == "constant":
            return "constant"
        if value in frame.columns or np.isnan(cells.number(value)):
            return roles.name_in(frame, "propensity", value)
        value = cells.number(value)
    if isinstance(value, Iterable):
        raise InputError("`propensity` takes a column's name, not its values. Add them to the data first.")
    return checks.fraction("propensity", value, ends=False)


def known(experiment: "Experiment") -> Floats | None:
    """Each analysed row's propensity; None if a forest must estimate it."""
    given, w, weights = experiment.propensity, experiment.w, experiment.sample_weights
    if isinstance(given, float):
        return np.full(len(w), given)
    if given == "constant":
        return np.full(len(w), np.average(w, weights=weights))
    if isinstance(given, str):
        values = experiment.numbers(given)
        if outside := ((values <= 0) | (values >= 1)).sum():
            raise InputError(
                f"The propensity {given!r} must lie strictly between 0 and 1 (0.5 for half), but does not in "
                f"{outside:,} rows: it runs from {values.min():g} to {values.max():g}. Rescale it, or leave "
                "out the rows whose arm was certain."
            )
        return values
    if (codes := experiment.stratum_codes) is None:
        return None
    return np.asarray((np.bincount(codes, w * weights) / np.bincount(codes, weights))[codes], np.float64)


def check(experiment: "Experiment") -> None:
    propensity = experiment.known_propensity
    if propensity is not None and experiment.propensity is not None:
        _check_against_data(experiment, propensity)
    if propensity is None:
        propensity = np.full(len(experiment), np.average(experiment.w, weights=experiment.sample_weights))
    extreme = np.minimum(propensity, 1 - propensity) < _POOR_OVERLAP - 1e-9
    if extreme.any():
        warn(
            f"Poor overlap: {extreme.sum():,} of {len(extreme):,} rows had a chance of treatment below "
            f"{_POOR_OVERLAP:.0%} or above {1 - _POOR_OVERLAP:.0%}. The few like them in the other arm carry "
            "great weight, which makes the estimates noisy.",
            DesignWarning,
        )


def _check_against_data(experiment: "Experiment", propensity: Floats) -> None:
    """Compare the treated share with the propensity: overall, at each level of it, and within strata."""
    groupings = {"the analysed rows": np.zeros(len(propensity), np.int64)}
    if np.ptp(propensity) > 0:
        edges = np.unique(np.quantile(propensity, np.linspace(0, 1, 11), method="lower"))
        groupings["the rows of similar propensity"] = np.searchsorted(edges, propensity).astype(np.int64)
    if experiment.stratum_codes is not None:
        groupings["one stratum"] = experiment.stratum_codes
    remedy = (
        "It must be the probability of the treated arm among the arms compared. If it varied, give `strata` "
        "or a column of probabilities; or leave `propensity` out."
    )
    doubts = []
    for where, groups in groupings.items():
        gap, stated, found = _largest_gap(experiment, propensity, groups, experiment.sample_weights)
        finding = (
            f"`propensity` ({experiment.propensity!r}) says that {stated:.1%} are treated in {where}, "
            f"but {found:.1%} are"
        )
        # Weights that make up for attrition can shift the share, though the propensity is the design's own.
        if (
            gap > _LARGE_GAP
            and _largest_gap(experiment, propensity, groups, np.ones(len(groups)))[0] > _LARGE_GAP
        ):
            raise InputError(f"The data contradict the propensity: {finding}. {remedy}")
        if gap > _SMALL_GAP:
            doubts.append(
                f"{finding}{' by weight' if experiment.weights else ''}, which is beyond chance. {remedy}"
            )
    if doubts:
        warn(doubts[0], DesignWarning)


def _largest_gap(
    experiment: "Experiment", propensity: Floats, groups: Integers, weights: Floats
) -> tuple[float, float, float]:
    """Among groups whose treated share is beyond chance: the largest gap in log odds, and its two shares."""
    total = np.bincount(groups, weights)
    excess = weights * (experiment.w - propensity)
    # Under the stated propensity, if rows were assigned singly; and as observed, if clusters were.
    single = np.bincount(groups, weights**2 * propensity * (1 - propensity))
    testable = np.bincount(groups) >= 20
    units = np.arange(len(groups)) if experiment.cluster_codes is None else experiment.cluster_codes
    cell, cell_keys = pd.factorize(units * len(total) + groups)
    variance = np.maximum(single, np.bincount(cell_keys % len(total), np.bincount(cell, excess) ** 2))
    # The more groups are looked at, the further one of them strays by chance.
    threshold = BEYOND_CHANCE**2 + 2 * np.log(max(testable.sum(), 1))
    beyond = np.flatnonzero(testable & (np.bincount(groups, excess) ** 2 > threshold * variance))
    if not len(beyond):
        return 0, np.nan, np.nan
    stated, found = (
        np.bincount(groups, weights * x)[beyond] / total[beyond] for x in (propensity, experiment.w)
    )
    with np.errstate(divide="ignore"):
        gaps = np.abs(np.log(stated * (1 - found)) - np.log(found * (1 - stated)))
    return gaps.max(), stated[gaps.argmax()], found[gaps.argmax()]
