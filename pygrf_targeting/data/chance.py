"""The two statistics on which the checks of a design rest. Both respect clusters."""

import numpy as np
from numpy.typing import ArrayLike

from pygrf_targeting.core.arrays import Floats, Integers

# Chance alone goes this many standard errors about once in 15,000 tries, so a sound design passes.
BEYOND_CHANCE = 4.0


def _dot(a: ArrayLike, b: ArrayLike) -> float:
    return float(np.multiply(a, b).sum())  # `@` would wake BLAS's threads, which costs more than the sum


def variance_of_sum(terms: Floats, clusters: Integers | None) -> float:
    """The variance of the sum of terms that have mean zero and are independent between clusters."""
    totals = terms if clusters is None else np.bincount(clusters, terms)
    return _dot(totals, totals)


def arms_differ(
    values: Floats, w: Floats, weights: Floats, clusters: Integers | None
) -> tuple[float, float, bool]:
    """The treated mean, the control mean, and whether they differ by more than chance explains."""
    treated, control = (weights * side / _dot(weights, side) for side in (w, 1 - w))
    means = _dot(treated, values), _dot(control, values)
    # Centred as if the arms were alike, which keeps a handful of rows from looking decisive.
    terms = (treated - control) * (values - np.average(values, weights=weights))
    return *means, (means[0] - means[1]) ** 2 > BEYOND_CHANCE**2 * variance_of_sum(terms, clusters)
