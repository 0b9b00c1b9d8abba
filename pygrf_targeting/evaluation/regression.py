"""Weighted least squares with grf's covariance, for calibration and projection."""

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.sums import column_sums
from pygrf_targeting.evaluation.design import Design


def regress(matrix: Floats, target: Floats, design: Design) -> tuple[Floats, Floats]:
    """The coefficients, and the independent terms (units by coefficients) of their HC3 errors."""
    scale = np.sqrt(column_sums(design.weights, matrix**2))
    matrix = matrix / scale
    weighted = matrix * design.weights[:, None]
    gram = weighted.T @ matrix
    inverse = np.linalg.inv(gram)
    coefficients = np.linalg.solve(gram, column_sums(target, weighted))
    residuals = design.weights * (target - matrix @ coefficients)
    if design.num_units == len(target):
        leverage = np.sum((matrix @ inverse) * weighted, axis=1)
        pulls = matrix * (residuals / np.maximum(1 - leverage, 1e-12))[:, None]
    else:
        order = np.argsort(design.units, kind="stable")
        starts = np.searchsorted(design.units[order], np.arange(design.num_units + 1))
        pulls = np.empty((design.num_units, len(gram)))
        batch = max(1, 2_000_000 // gram.size)  # bounds the memory of the units' own Gram matrices
        for first in range(0, design.num_units, batch):
            edges = starts[first : first + batch + 1]
            rows = order[edges[0] : edges[-1]]
            pulls[first : first + batch] = _pulls(
                matrix[rows], weighted[rows], residuals[rows], edges - edges[0], gram
            )
    return coefficients / scale, pulls @ inverse / scale


def _pulls(matrix: Floats, weighted: Floats, residuals: Floats, edges: Integers, gram: Floats) -> Floats:
    """X'(I - H)^-1 r for each unit, as R's sandwich defines it, with r the weighted residuals.

    By the Woodbury identity that takes one small solve per unit, however many rows the unit has.
    """

    def by_unit(values: Floats) -> Floats:
        return np.add.reduceat(values, edges[:-1])

    own = np.stack([by_unit(weighted * column[:, None]) for column in matrix.T], axis=1)
    # The ridge matters only where one unit alone identifies a coefficient.
    others = gram - own + 1e-14 * np.eye(len(gram))
    shift = np.linalg.solve(others, by_unit(weighted * residuals[:, None])[..., None])[..., 0]
    corrected = residuals + np.sum(matrix * np.repeat(shift, np.diff(edges), axis=0), axis=1)
    return by_unit(matrix * corrected[:, None])
