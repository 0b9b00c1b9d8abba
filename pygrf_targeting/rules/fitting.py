"""The small weighted regressions behind the parametric rules.

A study fits about a hundred of them, so they are a few lines of NumPy; the tests hold them to statsmodels.
"""

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.sums import column_sums, dot

# A Newton step that moves no log-odds further than this is sure to lower the loss: along it, the curvature
# grows by at most the exponential of the move.
_SAFE_CHANGE = 1.5


def logit(probability: Floats) -> Floats:
    return np.log(probability / (1 - probability))


def expit(log_odds: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-log_odds)))


def combine(matrix: Floats, coefficients: Floats) -> Floats:
    """`matrix @ coefficients`, by columns: BLAS can round equal rows differently, which would break ties."""
    total = np.zeros(len(matrix))
    for values, coefficient in zip(matrix.T, coefficients, strict=True):
        total += values * coefficient
    return total


def least_squares(matrix: Floats, target: Floats, weights: Floats) -> Floats:
    """Of the solutions, the shortest, so that constant or repeated columns do no harm."""
    weighted = matrix * weights[:, None]
    products, moments = np.einsum("ni,nj", weighted, matrix), column_sums(target, weighted)
    return np.asarray(np.linalg.lstsq(products, moments, rcond=1e-12)[0], np.float64)


def logistic(matrix: Floats, outcome: Floats, weights: Floats) -> Floats:
    """A logit by Newton's method.

    Outcomes are drawn towards one half by the weight of one observation in all. That is negligible unless
    the outcome separates, where it keeps the coefficients finite.
    """
    target = (outcome * len(outcome) + 0.5) / (len(outcome) + 1)

    def loss(index: Floats) -> float:
        return dot(weights, np.maximum(index, 0) + np.log1p(np.exp(-np.abs(index))) - target * index)

    coefficients, index = np.zeros(matrix.shape[1]), np.zeros(len(outcome))
    for _ in range(100):
        fitted = expit(index)
        variance = np.maximum(fitted * (1 - fitted), 1e-12)
        step = least_squares(matrix, (target - fitted) / variance, weights * variance)
        change = combine(matrix, step)
        while (size := np.abs(change).max()) > _SAFE_CHANGE and loss(index + change) > loss(index):
            step, change = step / 2, change / 2
        coefficients, index = coefficients + step, index + change
        if size < 1e-6:  # the next step would be its square
            break
    return coefficients


def lasso_selection(standardised: Floats, outcome: Floats, weights: Floats, count: int) -> Integers:
    """The first `count` columns to enter the path of a logit with an L1 penalty."""
    weights = weights / weights.sum()
    matrix = np.column_stack([np.ones(len(outcome)), standardised])
    coefficients = np.zeros(matrix.shape[1])
    largest = np.abs((outcome - weights @ outcome) * weights @ standardised).max()
    entered: dict[int, None] = {}
    for penalty in largest * 0.93 ** np.arange(1, 100):
        _descend(matrix, outcome, weights, coefficients, penalty)
        sizes = np.abs(coefficients[1:])
        entered |= dict.fromkeys(int(j) for j in np.argsort(-sizes, kind="stable") if sizes[j] > 1e-9)
        if len(entered) >= min(count, standardised.shape[1]):
            break
    return np.sort(np.array(list(entered)[:count], np.int64))


def _descend(matrix: Floats, outcome: Floats, weights: Floats, coefficients: Floats, penalty: float) -> None:
    """Minimise the penalised loss in place, by coordinate descent on its quadratic approximations."""
    for _ in range(25):
        fitted = expit(matrix @ coefficients)
        curvature = (matrix.T * (weights * np.maximum(fitted * (1 - fitted), 1e-5))) @ matrix
        slope = (weights * (outcome - fitted)) @ matrix
        before = coefficients.copy()
        for _ in range(10):
            for j in np.flatnonzero(np.diag(curvature) > 0):
                pull = slope[j] + curvature[j, j] * coefficients[j]
                new = np.sign(pull) * max(abs(pull) - (penalty if j else 0), 0) / curvature[j, j]
                slope -= curvature[j] * (new - coefficients[j])
                coefficients[j] = new
        if np.abs(coefficients - before).max() < 1e-6:
            return
