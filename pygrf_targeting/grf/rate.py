"""The rank-weighted average treatment effect (RATE): how well priorities sort rows by their effect."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pygrf_targeting import runtime
from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.checks import one_of
from pygrf_targeting.core.errors import DesignWarning, InputError, warn
from pygrf_targeting.core.frames import as_frame
from pygrf_targeting.core.plotting import axes_or_new
from pygrf_targeting.core.result import Result
from pygrf_targeting.grf import guards, inputs
from pygrf_targeting.grf.forest import Forest, check_forest
from pygrf_targeting.grf.inputs import Column, Table
from pygrf_targeting.grf.options import checked, for_r
from pygrf_targeting.grf.subset import WITH_ONE_EFFECT, Subset, inference, inference_note, require_finite

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DECILES = tuple(0.1 + step * 0.1 for step in range(10))  # bit for bit R's seq(0.1, 1, by = 0.1)

_RATE = """
function(name, seed, ...) {
  set.seed(seed)
  rate <- get(name)(...)
  list(rate = cbind(rate$estimate, rate$std.err), toc = cbind(rate$TOC$estimate, rate$TOC$std.err))
}
"""


class RankAverageEffect(Result):
    """A row for each priority and, if there are two, for their difference. `seed` repeats the bootstrap."""

    seed: int
    _toc: pd.DataFrame

    @property
    def toc(self) -> pd.DataFrame:
        """The TOC curve: by how much the effect in the top share `q` exceeds the average effect."""
        return self._toc.copy()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each priority's TOC curve, with pointwise 95% intervals."""
        ax = axes_or_new(ax)
        names = list(self._table["priority"][:2])
        lines = []
        for name in names:
            curve = self._toc[self._toc["priority"] == name]
            lines += ax.plot(curve["q"], curve["estimate"])
            band = curve["conf_low"], curve["conf_high"]
            ax.fill_between(curve["q"], *band, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
        ax.axhline(0, color="grey", linewidth=0.8)
        ax.set(xlabel="Share with the highest priority (q)", ylabel="Their effect minus the average effect")
        for text in ax.legend(lines, names, frameon=False).get_texts():
            text.set_parse_math(False)
        return ax


def rank_average_treatment_effect(
    forest: Forest,
    priorities: Table,
    *,
    target: Literal["AUTOC", "QINI"] = "AUTOC",
    q: Sequence[float] = DECILES,
    R: int = 200,
    subset: Column | None = None,
    debiasing_weights: Column | None = None,
    compliance_score: Column | None = None,
    num_trees_for_weights: int = 500,
    seed: int | None = None,
) -> RankAverageEffect:
    """How much larger the effect is among the rows with high `priorities`, by the scores of `forest`.

    `priorities` has one column, or two to compare, and must not have been learned from these rows' outcomes.
    "AUTOC" stresses the very top of the ranking and "QINI" all of it. `q` is the grid of the TOC curve.
    Standard errors come from `R` half-samples, drawn after R's `set.seed(seed)`. See `get_scores` for the
    other arguments.
    """
    check_forest(forest, "rank_average_treatment_effect", *WITH_ONE_EFFECT)
    options = _options(target, q, R, seed)
    if not guards.is_binary(forest.field("W.orig")):
        raise InputError(
            "`rank_average_treatment_effect` needs a treatment of 0 and 1. For a dose, pass `get_scores("
            "forest)` to `rank_average_treatment_effect_fit`."
        )
    used = Subset(forest, subset)
    freedom = used.degrees_of_freedom()
    used.require_scores(by_propensity=True)
    ranks, names = _priorities(used.table("priorities", priorities), priorities)
    own = used.predictions().ravel()
    if any(np.array_equal(own, column) for column in ranks.T):
        warn(
            "`priorities` are this forest's own out-of-bag predictions, so the interval is not valid; only a "
            "one-sided test for a positive RATE is a fair guide. Learn priorities on some rows and evaluate "
            "them with a forest grown on the others.",
            DesignWarning,
        )
    found = forest.handle.worker.call(
        _RATE,
        name="rank_average_treatment_effect",
        forest=forest.handle,
        priorities=used.spread(ranks),
        **options,
        **used.score_arguments(debiasing_weights, compliance_score, num_trees_for_weights),
    )
    return _result(found, names, options, freedom)


def rank_average_treatment_effect_fit(
    DR_scores: Column,
    priorities: Table,
    *,
    target: Literal["AUTOC", "QINI"] = "AUTOC",
    q: Sequence[float] = DECILES,
    R: int = 200,
    sample_weights: Column | None = None,
    clusters: Column | None = None,
    seed: int | None = None,
) -> RankAverageEffect:
    """`rank_average_treatment_effect` on doubly robust scores of your own, with no forest."""
    options = _options(target, q, R, seed)
    count = len(as_frame(DR_scores, "DR_scores"))
    index = inputs.shared_index(count, DR_scores, priorities, sample_weights, clusters)
    ranks, names = _priorities(inputs.aligned("priorities", priorities, index), priorities)
    data: dict[str, Any] = {"DR_scores": inputs.vector("DR_scores", DR_scores, index), "priorities": ranks}
    if clusters is not None:
        data["clusters"], _ = inputs.coded("clusters", clusters, index)
    if sample_weights is not None:
        data["sample_weights"] = inputs.weights(sample_weights, index)
        data = {name: values[data["sample_weights"] > 0] for name, values in data.items()}
    units = len(data["DR_scores"] if clusters is None else np.unique(data["clusters"]))
    if units < 2:
        raise InputError("`DR_scores` need more than one cluster (or row) with a positive weight.")
    found = runtime.main_worker().call(
        _RATE, name="rank_average_treatment_effect.fit", **for_r(data), **options
    )
    return _result(found, names, options, units - 1)


def _options(target: str, q: object, R: int, seed: int | None) -> dict[str, Any]:
    options = checked(q=q, R=R, seed=seed)
    options["target"] = one_of("target", target, ["AUTOC", "QINI"])
    if options["q"][0] <= 0 or abs(options["q"][-1] - 1) > 1e-12:
        raise InputError("`q` must be shares above 0 that end at 1.")
    options["q"] = np.append(options["q"][:-1], 1)  # as from np.arange, the last may miss 1 by rounding
    return options


def _priorities(table: pd.DataFrame, given: object) -> tuple[Floats, list[str]]:
    if table.shape[1] not in (1, 2):
        raise InputError(
            f"`priorities` must have one column, or two to compare, not {table.shape[1]}. From the result of "
            '`predict`, take `["predictions"]`.'
        )
    if "variance_estimates" in table or "debiased_error" in table:
        raise InputError('`priorities` is the whole result of `predict`. Take its `["predictions"]`.')
    columns = [
        column.cat.codes.where(column.notna()) if getattr(column.dtype, "ordered", False) else column
        for _, column in table.items()
    ]
    names = [str(name) for name in table.columns]
    made_up = not isinstance(given, pd.DataFrame) and names == ["X1", "X2"][: len(names)]
    if len(set(names)) < len(names) or (made_up and getattr(given, "name", None) is None):
        names = ["priority1", "priority2"][: len(names)]
    return np.column_stack([inputs.finite("priorities", column) for column in columns]), names


def _result(
    found: dict[str, Floats], names: list[str], options: dict[str, Any], freedom: int
) -> RankAverageEffect:
    def numbers(part: str) -> pd.DataFrame:
        estimate, std_error = require_finite(found[part]).T
        # Without a bootstrap grf reports standard errors of 0.
        return inference(estimate, std_error if options["R"] > 1 else std_error * np.nan, freedom)

    rules = names if len(names) == 1 else [*names, " - ".join(names)]
    points = pd.MultiIndex.from_product([rules, options["q"]], names=["priority", "q"]).to_frame(index=False)
    return RankAverageEffect(
        "Rank-weighted average treatment effect",
        pd.DataFrame({"priority": rules, "target": options["target"]}).join(numbers("rate")),
        [
            f"Standard errors from {options['R']} half-samples, seed {options['seed']}.",
            inference_note(freedom),
        ],
        seed=options["seed"],
        _toc=points.join(numbers("toc")),
    )
