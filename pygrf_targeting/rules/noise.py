"""How much of a rule's ranking is noise from its training data.

Each fold's outcomes train the other folds' rules, so the folds' estimates are correlated, and the more so
the more the ranking is noise. `Priority.rho` turns this into a correction of the variances.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.crossfit.block_task import probe_rows
from pygrf_targeting.crossfit.first_stage import FirstStage
from pygrf_targeting.rules.protocol import Rule, option
from pygrf_targeting.rules.second_stage import SecondStage


def training_noise(
    rules: Mapping[str, Rule], priorities: Mapping[str, Floats], first: FirstStage, second: SecondStage
) -> dict[str, float]:
    """Each rule's share of noise: 0 if it is fixed, and 1 if the share is not measured."""
    kinds = {name: option(rule, "training_noise") for name, rule in rules.items()}
    shares = {name: 0.0 if kind == "none" else 1.0 for name, kind in kinds.items()}
    measured = {name: rules[name] for name, kind in kinds.items() if kind == "measured" and first.replicas}
    for name, replicated in second.replicate(measured, first).items():
        shares[name] = _noise_share(priorities[name], replicated, first, second.sample.weights)
    return shares


def _noise_share(priority: Floats, replicated: Sequence[Floats], first: FirstStage, weights: Floats) -> float:
    """The variance that other training data would bring, over the priorities' own. It can exceed 1."""
    probes = np.flatnonzero(probe_rows(len(priority)))
    total = np.average(
        _centred(priority[probes], first.folds[probes], weights[probes]) ** 2, weights=weights[probes]
    )
    if not total > 0:
        return 1.0
    sums, products, counts = np.zeros((2, len(priority))), np.zeros(len(priority)), np.zeros(len(priority))
    for replica, halves in zip(first.replicas, replicated, strict=True):
        rows = replica.rows
        centred = np.array([_centred(half, first.folds[rows], weights[rows]) for half in halves])
        sums[:, rows] += centred
        products[rows] += centred[0] * centred[1]
        counts[rows] += 1
    # The covariance of the two halves between blocks leaves out the trees' own randomness.
    between = products[probes] / counts[probes] - np.prod(sums[:, probes] / counts[probes], axis=0)
    # Blocks of b folds out of the K - 1 vary (K - 1) / b - 1 times as much as a fit on all of those does.
    inside = np.array([replica.inside for replica in first.replicas])
    spread = np.average((inside.shape[1] - 1) / inside.sum(axis=1) - 1, weights=(~inside).sum(axis=1))
    return max(0.0, float(np.average(between, weights=weights[probes]) / spread / total))


def _centred(values: Floats, folds: Integers, weights: Floats) -> Floats:
    return values - np.bincount(folds, weights * values)[folds] / np.bincount(folds, weights)[folds]
