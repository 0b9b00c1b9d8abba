"""Weighted least squares with grf's covariance, for calibration and projection."""

import numpy as np

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.evaluation.design import Design


def regress(matrix: Floats, target: Floats, design: Design) -> tuple[Floats, Floats]:
    """The coefficients, and the independent terms (units by coefficients) of their HC3 errors.

    Each unit's residuals are those it would have if left out. By the Woodbury identity that takes one
    small solve per unit, however many rows the unit has.
    """
    scale = np.sqrt(design.weights @ matrix**2)
    matrix = matrix / scale
    weighted = matrix * design.weights[:, None]
    gram = weighted.T @ matrix
    coefficients = np.linalg.solve(gram, weighted.T @ target)
    pulls = weighted * (target - matrix @ coefficients)[:, None]
    if design.num_units == len(target):
        inverse = np.linalg.inv(gram)
        leverage = np.sum((matrix @ inverse) * weighted, axis=1)
        return coefficients / scale, pulls @ inverse / np.maximum(1 - leverage, 1e-12)[:, None] / scale

    order = np.argsort(design.units, kind="stable")
    starts = np.searchsorted(design.units[order], np.arange(design.num_units + 1))
    totals = np.empty((design.num_units, len(gram)))
    batch = max(1, 2_000_000 // gram.size)  # bounds the memory of the units' own Gram matrices
    for first in range(0, design.num_units, batch):
        edges = starts[first : first + batch + 1]
        rows, offsets = order[edges[0] : edges[-1]], edges[:-1] - edges[0]
        own = np.stack(
            [np.add.reduceat(weighted[rows] * column[:, None], offsets) for column in matrix[rows].T], 1
        )
        # The ridge matters only where one unit alone identifies a coefficient.
        others = gram - own + 1e-14 * np.eye(len(gram))
        totals[first : first + batch] = np.linalg.solve(
            others, np.add.reduceat(pulls[rows], offsets)[..., None]
        )[..., 0]
    return coefficients / scale, totals / scale
