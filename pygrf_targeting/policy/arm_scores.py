"""Cross-fitted effects and scores for any number of arms, by the shared scheme."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.crossfit.first_stage import SumsByFold
from pygrf_targeting.crossfit.propensity import with_estimated_propensity
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.schemes import block_tasks
from pygrf_targeting.crossfit.settings import Settings
from pygrf_targeting.data import Experiment
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.policy.arm_forest import ArmBlockTask, arm_effects
from pygrf_targeting.policy.valuation import Trial, arm_scores


@dataclass(frozen=True, eq=False)
class ArmScores:
    """Entry k of `outcome_means` and `effects` owes nothing to fold k's outcomes, as in `FirstStage`."""

    sample: Sample  # see `grow_arm_forest`
    folds: Integers
    outcome_means: Floats  # folds by rows
    effects: Floats  # folds by rows by arms
    sign: int

    @classmethod
    def cross_fit(
        cls, experiment: Experiment, arm: Integers, labels: Sequence[str], settings: Settings, runner: Runner
    ) -> "ArmScores":
        """`arm` is each row's position in `labels`, which start with the control."""
        pooled = Sample.of(experiment, settings.num_folds)
        cells = arm if pooled.strata is None else (pooled.strata + 1) * len(labels) + arm
        folds = replace(pooled, strata=cells).folds(settings, repeat=0)
        tasks = [ArmBlockTask(task.inside, task.recipe) for task in block_tasks(folds, settings, 0)]
        for code, label in enumerate(labels):
            if min(np.sum(arm[task.inside] == code) for task in tasks) < 2:
                raise InputError(
                    f"The arm {label!r} has too few rows or clusters ({np.sum(arm == code):,} rows) to be in "
                    "every block of folds. Leave it out with `treated`, or merge it with another."
                )
        propensities = _propensities(experiment, pooled, arm, labels, settings, runner)
        sample = replace(pooled, treatment=arm.astype(np.float64), propensity=propensities)

        totals = SumsByFold(folds, ["outcome_mean", "effect"])
        with closing(runner.run(sample, tasks, "Growing forests")) as results:
            for task, arrays in zip(tasks, results, strict=True):
                totals.add(task.inside, arrays)
        return cls(
            sample,
            folds,
            totals.predictions("outcome_mean"),
            np.array([arm_effects(part, part, len(labels) - 1) for part in totals.sums["effect"]]),
            1 if experiment.higher_is_better else -1,
        )

    def effect(self, fold: Integers | int) -> Floats:
        """The effects as predicted without `fold`; given `folds`, each row's without its own."""
        return np.asarray(self.effects[fold, np.arange(len(self.folds))])

    def scores(self, fold: Integers | int) -> Floats:
        """The scores from those predictions, higher being better."""
        sample, effect = self.sample, self.effect(fold)
        mean = self.outcome_means[fold, np.arange(len(self.folds))]
        baseline = mean - np.sum(sample.propensity[:, 1:] * effect, axis=1)
        return self.sign * arm_scores(sample.outcome, sample.treatment, sample.propensity, baseline, effect)

    def trial(self) -> Trial:
        sample = self.sample
        weights = sample.weights / sample.weights.sum()
        treated = np.sign(sample.treatment)
        design = Design(treated, 1 - sample.propensity[:, 0], weights, sample.units, sample.strata)
        return Trial(design, self.folds, self.scores(self.folds))


def _propensities(
    experiment: Experiment,
    pooled: Sample,
    arm: Integers,
    labels: Sequence[str],
    settings: Settings,
    runner: Runner,
) -> Floats:
    """The chance of any treatment is the experiment's; the arms divide it as they divide the treated rows."""
    indicators = [(arm == code) * 1.0 for code in range(1, len(labels))]
    if experiment.known_propensity is None:
        treated = with_estimated_propensity(pooled, settings, runner).propensity
        parts = [treated]
        if len(labels) > 2:
            each = (replace(pooled, treatment=indicator) for indicator in indicators)
            parts = [with_estimated_propensity(one, settings, runner).propensity for one in each]
    else:
        treated = pooled.propensity
        strata = np.zeros_like(arm) if experiment.stratum_codes is None else experiment.stratum_codes
        if len(labels) > 2 and experiment.roles["propensity"] and experiment.stratum_codes is None:
            raise InputError(
                "A `propensity` column gives the chance of any treatment, not of each arm. Give `strata` "
                "within which the arms' chances are constant, or leave it out to have them estimated."
            )
        parts = [np.bincount(strata, one * pooled.weights)[strata].astype(np.float64) for one in indicators]
        for label, part in zip(labels[1:], parts, strict=True):
            if lacking := len(np.unique(strata[part == 0])):
                raise InputError(
                    f"No row has the arm {label!r} in {lacking:,} of the strata, so its effect there cannot "
                    "be estimated. Merge or drop those strata, or leave the arm out with `treated`."
                )
    shares = np.column_stack(parts) / np.sum(parts, axis=0)[:, None]
    return np.column_stack([1 - treated, treated[:, None] * shares])
