"""Sums over rows, without BLAS: its rounding depends on its threads, which cost more than they save here."""

import numpy as np

from pygrf_targeting.core.arrays import Floats, Mask


def dot(one: Floats, other: Floats | Mask) -> float:
    """The sum of the products of two arrays of one shape."""
    return float(np.einsum("i,i", one.ravel(), other.ravel()))


def column_sums(weights: Floats, matrix: Floats) -> Floats:
    """`weights @ matrix`."""
    return np.asarray(np.einsum("i,ij", weights, matrix))


def norm(values: Floats) -> float:
    return float(np.sqrt(dot(values, values)))
