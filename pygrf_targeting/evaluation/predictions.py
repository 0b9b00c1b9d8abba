"""Descriptions of the predictions themselves, which make no claim about true effects."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.checks import whole_number
from pygrf_targeting.core.result import Result
from pygrf_targeting.evaluation import plots
from pygrf_targeting.evaluation.evidence import Evidence
from pygrf_targeting.evaluation.ranking import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CAUTION = "These are predictions, which vary even where true effects do not."


class EffectHistogram(Result):
    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return plots.effect_histogram(self._table, ax)


class EffectByBaseline(Result):
    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return plots.effect_by_baseline(self._table, ax)


class Importance(Result):
    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return plots.importance(self._table, ax)


def effect_histogram(effect: Floats, weights: Floats, num_bins: int) -> EffectHistogram:
    shares, edges = np.histogram(effect, whole_number("num_bins", num_bins, 1), weights=weights)
    table = pd.DataFrame({"low": edges[:-1], "high": edges[1:], "share": shares})
    return EffectHistogram("The causal forest's out-of-fold effects", table, [_CAUTION])


def effect_by_baseline(
    evidence: Evidence, baseline: Floats, rules: Sequence[str], num_bins: int
) -> EffectByBaseline:
    """The mean and the range of each rule's predicted effects, in equal-sized bins of the baseline."""
    weights = evidence.design.weights
    ranking = Ranking.of(-baseline, weights, np.zeros_like(evidence.folds))
    bins = ((ranking.start + ranking.end) / 2 * whole_number("num_bins", num_bins, 1)).astype(int)
    rows = []
    for rule, effect in evidence.predicted_effects(rules).items():
        for members in (bins == number for number in np.unique(bins)):
            low, high = np.quantile(
                effect[members], [0.1, 0.9], weights=weights[members], method="inverted_cdf"
            )
            means = (np.average(values[members], weights=weights[members]) for values in (baseline, effect))
            rows.append((rule, *means, low, high))
    table = pd.DataFrame(rows, columns=["rule", "baseline", "effect", "effect_p10", "effect_p90"])
    return EffectByBaseline("Predicted effect by predicted baseline", table, [_CAUTION])


def importance(split_counts: Floats, num_trees: int, columns: Mapping[str, Floats]) -> Importance:
    """grf's split-based importance, beside the share of trees that split on each column near their top."""
    by_depth, trees = split_counts[:-1], split_counts[-1]
    decay = np.arange(1.0, len(by_depth) + 1) ** -2
    shares = by_depth / np.maximum(by_depth.sum(axis=1, keepdims=True), 1)
    table = pd.DataFrame(
        {
            "covariate": list(columns),
            "importance": decay / decay.sum() @ shares,
            "share_of_trees": trees / num_trees,
            "is_binary": [len(np.unique(values[np.isfinite(values)])) == 2 for values in columns.values()],
        }
    )
    notes = [
        "importance is the share of splits, weighted towards the root. It favours columns with many values.",
        f"Compare binary columns by share_of_trees, which split on them in the top {len(by_depth)} levels.",
        "Neither shows the direction or the size of an effect.",
    ]
    return Importance(
        "What the causal forest splits on", table.sort_values("importance", ascending=False), notes
    )
