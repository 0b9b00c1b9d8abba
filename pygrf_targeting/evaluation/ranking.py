"""Rows ranked within their folds, with weights and ties."""

from dataclasses import dataclass

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.sums import dot


@dataclass(frozen=True, eq=False)
class Ranking:
    """A row's place is the stretch from `start` to `end` of its fold's weight, highest priority first.

    Tied rows share one stretch, so nothing depends on the order of the rows.
    """

    start: Floats
    end: Floats
    orders: tuple[Integers, ...]  # each fold's rows, from first to last

    @classmethod
    def of(cls, priority: Floats, weights: Floats, folds: Integers) -> "Ranking":
        start, end, orders = np.empty(len(priority)), np.empty(len(priority)), []
        for fold in np.flatnonzero(np.bincount(folds)):
            rows = np.flatnonzero(folds == fold)
            order = rows[np.argsort(-priority[rows])]
            ranked = priority[order]
            opens_tie = np.concatenate([[True], ranked[1:] != ranked[:-1]])
            if not opens_tie.all():  # a slower sort, which leaves nothing to the machine
                order = rows[np.lexsort((weights[rows], -priority[rows]))]
            reached = np.concatenate([[0], np.cumsum(weights[order])])
            edges = reached[np.append(opens_tie, True)] / reached[-1]
            tie = np.cumsum(opens_tie) - 1
            start[order], end[order] = edges[tie], edges[tie + 1]
            orders.append(order)
        return cls(start, end, tuple(orders))

    def selected(self, share: float) -> Floats:
        """Each row's chance of treatment when this share of every fold is treated."""
        if share >= 1:
            return np.ones(len(self.start))
        return np.clip((share - self.start) / np.maximum(self.end - self.start, 1e-300), 0, 1)

    def running_total(self, values: Floats, weights: Floats, shares: Floats) -> Floats:
        """The weighted sum of `values` over those selected, at each share."""
        total = np.zeros(len(shares))
        for order in self.orders:
            ends = self.end[order]
            closes_tie = np.append(ends[1:] != ends[:-1], True)
            sums = np.cumsum(weights[order] * values[order])[closes_tie]
            total += np.interp(shares, np.append(0, ends[closes_tie]), np.append(0, sums))
        return total

    def area_weights(self, target: str, weights: Floats, level: Floats | None = None) -> Floats:
        """Weights under which the weighted mean of the scores is grf's AUTOC or QINI, averaged over folds.

        The area is a sum of gains, one for each cutoff. `level`, a function given on an even grid over the
        shares, multiplies each cutoff's part in it.
        """
        result = np.empty(len(weights))
        for order in self.orders:
            weight = weights[order] / weights[order].sum()
            reached = np.cumsum(weight)
            part = weight / reached if target == "AUTOC" else weight
            if level is not None:
                part = part * np.interp(reached, np.linspace(0, 1, len(level)), level)
            by_row = np.cumsum(part[::-1])[::-1] - dot(part, reached)
            ends = self.end[order]
            tie = np.cumsum(np.append(False, ends[1:] != ends[:-1]))
            tie_means = np.bincount(tie, weight * by_row) / np.bincount(tie, weight)
            # Exactly nothing comes from a fold that is all one tie.
            result[order] = tie_means[tie] if tie[-1] else 0
        return result
