"""Sums over rows, without BLAS: for so little work, its threads take several times the processor time."""

import numpy as np

from pygrf_targeting.core.arrays import Floats, Mask


def dot(one: Floats, other: Floats | Mask) -> float:
    """The sum of the products of two arrays of one shape."""
    return float(np.einsum("i,i", one.ravel(), other.ravel()))


def norm(values: Floats) -> float:
    return float(np.sqrt(dot(values, values)))
