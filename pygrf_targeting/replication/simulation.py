"""The simulation of the paper's section 5.3: which rule wins as effects vary more beyond the baseline."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pygrf_targeting.core import checks, plotting
from pygrf_targeting.core.arrays import Arrays, Floats, Integers
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.result import Result
from pygrf_targeting.core.sums import dot
from pygrf_targeting.crossfit.first_stage import combine
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.schemes import block_tasks
from pygrf_targeting.crossfit.settings import Settings, derive_seed
from pygrf_targeting.evaluation.inference import with_intervals
from pygrf_targeting.evaluation.ranking import Ranking
from pygrf_targeting.replication.stacking import Stacked
from pygrf_targeting.rules import fitting
from pygrf_targeting.rules.catalogue import NAMED
from pygrf_targeting.rules.parametric import CLIP_FACTOR
from pygrf_targeting.rules.second_stage import SecondStage
from pygrf_targeting.study import Study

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
    study of its own, with this study's settings unless `num_trees` is given. `execution` takes the arguments
    of `analyze` that change no number; a cache and an executor get whole draws.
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
    trees = study.settings.num_trees if num_trees is None else num_trees
    settings, runner = replace(study.settings, num_trees=trees, num_repeats=1), Runner.of(**execution)

    same_people = np.random.default_rng(derive_seed(settings.seed, "lambda rows"))
    rows = np.sort(same_people.permutation(len(study.experiment))[:size])
    sample = replace(study.second_stage.sample.take(rows), units=np.arange(size), strata=None)
    sample = replace(sample, controls=sample.controls[:, :0], weights=sample.weights / sample.weights.sum())
    untreated, shift = _log_odds(study, rows)
    spread = shift - dot(sample.weights, shift)
    truths = {
        float(strength): fitting.expit(np.array([untreated, untreated + shift + (strength - 1) * spread]))
        for strength in strengths
    }
    # The lambdas of a draw share its seed, and so their luck, which steadies comparisons.
    tasks = {
        (draw, strength): _Draw(
            chances, study.repeats[0].sign, replace(settings, seed=derive_seed(settings.seed, "lambda", draw))
        )
        for draw in range(num_draws)
        for strength, chances in truths.items()
    }
    with closing(runner.run(sample, list(tasks.values()), "Simulating")) as results:
        curves = [
            pd.DataFrame({"draw": draw, "lambda": strength, **arrays})
            for (draw, strength), arrays in zip(tasks, results, strict=True)
        ]
    return _summarised(pd.concat(curves), size, num_draws, trees)


def _log_odds(study: Study, rows: Integers) -> tuple[Floats, Floats]:
    """The study's predictions as log-odds without treatment, and what treatment adds to them."""
    rate, first = dot(study.repeats[0].design.weights, study.experiment.y), study.first_stage
    limits = CLIP_FACTOR * rate, 1 - CLIP_FACTOR * (1 - rate)
    untreated, treated = fitting.logit(np.clip([first.baseline, first.baseline + first.effect], *limits))
    return untreated[rows], (treated - untreated)[rows]


@dataclass(frozen=True, eq=False)
class _Draw:
    """One simulated experiment, with every rule learned anew and judged by the truth."""

    chances: Floats  # of the outcome: a row without treatment, and one with
    sign: int
    settings: Settings

    def run(self, sample: Sample, resources: Resources) -> Arrays:
        (untreated, treated), weights = self.chances, sample.weights
        effect = treated - untreated
        priorities, folds = self.priorities(self.redrawn(sample), resources)
        priorities["oracle"] = self.sign * effect
        excess = np.array(
            [
                dot(weights * (ranking.selected(share) - share), effect)
                for ranking in (Ranking.of(priority, weights, folds) for priority in priorities.values())
                for share in _SHARES
            ]
        )
        shares = np.tile(_SHARES, len(priorities))
        random_value = dot(weights, untreated) + shares * dot(weights, effect)
        return {
            "rule": np.repeat(list(priorities), len(_SHARES)),
            "share": shares,
            "gain": self.sign * excess,
            "value": random_value + excess,
            "random_value": random_value,
        }

    def redrawn(self, sample: Sample) -> Sample:
        arm_luck, outcome_luck = np.random.default_rng(self.settings.seed).random(self.chances.shape)
        is_treated = arm_luck < sample.propensity
        outcome = outcome_luck < np.where(is_treated, self.chances[1], self.chances[0])
        return replace(sample, treatment=is_treated * 1.0, outcome=outcome * 1.0)

    def priorities(self, sample: Sample, resources: Resources) -> tuple[dict[str, Floats], Integers]:
        """What `analyze` would find, less the standard errors, and the folds."""
        settings = self.settings
        folds = sample.folds(settings, repeat=0)
        tasks = block_tasks(folds, settings, 0)
        first = combine(sample, folds, tasks, (task.run(sample, resources) for task in tasks))
        covariates = pd.DataFrame(sample.covariates)
        second = SecondStage(covariates, {}, {}, sample, self.sign > 0, settings, resources)
        return second.cross_fit({name: NAMED[name] for name in _RULES}, first, 0)[0], folds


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
        .reset_index()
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
