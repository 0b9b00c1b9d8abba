"""The simulation of the paper's section 5.3: which rule wins as effects vary more beyond the baseline."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from numbers import Real
from typing import TYPE_CHECKING, Any
from warnings import catch_warnings

import numpy as np
import pandas as pd

from pygrf_targeting.core import checks, plotting
from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.errors import DataWarning, InputError
from pygrf_targeting.core.result import Result
from pygrf_targeting.crossfit.settings import derive_seed
from pygrf_targeting.data import Experiment
from pygrf_targeting.evaluation.inference import with_intervals
from pygrf_targeting.evaluation.ranking import Ranking
from pygrf_targeting.replication.stacking import Stacked
from pygrf_targeting.rules import fitting
from pygrf_targeting.rules.parametric import CLIP_FACTOR
from pygrf_targeting.study import Study, analyze

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LAMBDAS = (0.5, 1.0, 2.0, 3.0)
_RULES = ("cate", "logit_baseline", "hybrid_logit")
_SHARES = np.arange(21) / 20


class LambdaSimulation(Stacked):
    """A row per `lambda`, `rule` and `share`, with the true gain over random, averaged over the draws."""

    summary: Result  # a row per `lambda` and `rule`, with the gain averaged over the shares too

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each rule's part of the oracle's gain, by lambda."""
        ax, entries = plotting.axes_or_new(ax), {}
        for rule in _RULES:
            rows = self.summary.table.query("rule == @rule")
            (entries[rule],) = ax.plot(rows["lambda"], rows["share_of_oracle"], **plotting.look(rule))
        plotting.legend(ax, entries)
        return plotting.finish(ax, "lambda", "Share of the oracle's gain over random")


def lambda_simulation(
    study: Study,
    lambdas: Iterable[float] = LAMBDAS,
    *,
    num_draws: int = 20,
    share_of_rows: float = 1.0,
    num_trees: int | None = None,
    **execution: Any,
) -> LambdaSimulation:
    """Figures 7 and 11: redraw treatments and outcomes from the study's forests, and learn the rules anew.

    The truth is the study's baseline, plus an effect in log-odds that varies lambda times as much as the
    causal forest's. Rows are redrawn independently, at their own propensities. Every lambda and draw is a
    study of its own, with this study's settings unless `num_trees` is given. `execution` goes to `analyze`.
    """
    if not study.experiment.is_binary:
        raise InputError(
            f"The simulation is a logit, but the outcome {study.experiment.outcome!r} is not 0/1."
        )
    strengths = list(dict.fromkeys(lambdas))
    if not strengths or not all(
        isinstance(value, Real) and 0 <= float(value) < np.inf for value in strengths
    ):
        raise InputError(f"`lambdas` must be one or more numbers from 0 up, not {strengths!r}.")
    checks.whole_number("num_draws", num_draws, 2)
    size = round(checks.fraction("share_of_rows", share_of_rows) * len(study.experiment))
    settings = asdict(study.settings) | {"num_repeats": 1} | execution
    if num_trees is not None:
        settings["num_trees"] = num_trees

    draws = [
        curve.assign(draw=draw)
        for draw in range(num_draws)
        for curve in _one_draw(
            study, size, strengths, derive_seed(study.settings.seed, "lambda", draw), settings
        )
    ]
    return _summarised(pd.concat(draws), size, num_draws, settings["num_trees"])


def _one_draw(
    study: Study, size: int, lambdas: Iterable[float], seed: int, settings: dict[str, Any]
) -> Iterator[pd.DataFrame]:
    """Every rule's true curve at each lambda. The lambdas share their luck, which steadies comparisons."""
    experiment, design = study.experiment, study.repeats[0].design
    same_people = np.random.default_rng(derive_seed(study.settings.seed, "lambda rows"))
    rows = np.sort(same_people.permutation(len(experiment))[:size])
    weights, propensity = design.weights[rows] / design.weights[rows].sum(), design.propensity[rows]
    rate = design.weights @ experiment.y
    limits = CLIP_FACTOR * rate, 1 - CLIP_FACTOR * (1 - rate)
    first = study.first_stage
    untreated, treated = np.clip([first.baseline[rows], (first.baseline + first.effect)[rows]], *limits)
    shift = fitting.logit(treated) - fitting.logit(untreated)

    arm_luck, outcome_luck = np.random.default_rng(seed).random((2, size))
    covariates = pd.DataFrame(experiment.design_matrix[rows]).add_prefix("x")
    data = covariates.assign(w=(arm_luck < propensity) * 1, propensity=propensity, weight=weights)
    sign, settings = study.repeats[0].sign, settings | {"seed": seed}
    for strength in lambdas:
        scaled = weights @ shift + strength * (shift - weights @ shift)
        effect = fitting.expit(fitting.logit(untreated) + scaled) - untreated
        with catch_warnings(action="ignore", category=DataWarning):  # the real covariates have had theirs
            redrawn = Experiment(
                data.assign(y=(outcome_luck < untreated + data["w"] * effect) * 1),
                "y",
                "w",
                covariates.columns,
                propensity="propensity",
                weights="weight",
                higher_is_better=experiment.higher_is_better,
            )
        found = analyze(redrawn, _RULES, **settings).predictions
        random_value = weights @ untreated + _SHARES * (weights @ effect)
        for rule, priority in {**found[list(_RULES)], "oracle": sign * effect}.items():
            ranking = Ranking.of(np.asarray(priority), weights, found["fold"].to_numpy())
            excess = _excess(ranking, effect, weights)
            curve = {"share": _SHARES, "gain": sign * excess, "value": random_value + excess}
            yield pd.DataFrame(
                {"lambda": float(strength), "rule": rule, **curve, "random_value": random_value}
            )


def _excess(ranking: Ranking, effect: Floats, weights: Floats) -> Floats:
    return np.array([(weights * (ranking.selected(share) - share)) @ effect for share in _SHARES])


def _summarised(draws: pd.DataFrame, size: int, num_draws: int, num_trees: int) -> LambdaSimulation:
    gain = {"estimate": ("gain", "mean"), "std_error": ("gain", "sem")}
    values = {name: (name, "mean") for name in ("value", "random_value")}
    curves = draws.groupby(["lambda", "rule", "share"], sort=False, as_index=False).agg(**gain, **values)

    # The curves are 0 at both ends, so this is the trapezoid rule.
    areas = draws[draws["share"] > 0].pivot_table("gain", ["lambda", "draw"], "rule", sort=False)
    by_rule = {
        rule: pd.DataFrame({"gain": area, "oracle": areas["oracle"], "lead": area - areas["hybrid_logit"]})
        for rule, area in areas.items()
    }
    summary = (
        pd.concat(by_rule, names=["rule"])
        .groupby(["lambda", "rule"], sort=False, as_index=False)
        .agg(
            **gain, oracle=("oracle", "mean"), over_hybrid=("lead", "mean"), over_hybrid_error=("lead", "sem")
        )
        .sort_values("lambda", kind="stable")
    )
    summary.insert(4, "share_of_oracle", summary["estimate"] / summary.pop("oracle"))
    notes = [
        f"True gains over random, on {size:,} simulated rows with {num_trees:,} trees, averaged over "
        f"{num_draws} draws. The oracle ranks by the true effect. Errors are the simulation's.",
    ]
    over_shares = (
        "Gains are averaged over all shares. over_hybrid is the paired difference from hybrid_logit."
    )
    return LambdaSimulation(
        "Simulated gain from targeting, by heterogeneity",
        with_intervals(curves, num_draws - 1).drop(columns="p_value"),
        notes,
        summary=Result("Simulated gain from targeting, over all shares", summary, [*notes, over_shares]),
    )
