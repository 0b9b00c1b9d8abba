"""Runs the cross-fitting on an experiment, and keeps what it found."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.checks import one_of
from pygrf_targeting.core.errors import DesignWarning, InputError, warn
from pygrf_targeting.crossfit.first_stage import FirstStage
from pygrf_targeting.crossfit.propensity import with_estimated_propensity
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.schemes import cross_fit
from pygrf_targeting.crossfit.settings import Settings
from pygrf_targeting.data import Experiment
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.evidence import Evidence, Priority
from pygrf_targeting.rules import Rule
from pygrf_targeting.rules.catalogue import Rules, as_list
from pygrf_targeting.rules.noise import training_noise
from pygrf_targeting.rules.second_stage import SecondStage


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """Cross-fitted rules and scores. `first_stage`, `clipped` and `predictions` are the first repeat's."""

    experiment: Experiment
    settings: Settings
    rules: Mapping[str, Rule]
    second_stage: SecondStage
    first_stage: FirstStage
    repeats: tuple[Evidence, ...]
    clipped: Mapping[str, int]
    warnings: tuple[str, ...]  # the experiment's and the analysis's own
    has_own_folds: bool

    @classmethod
    def run(
        cls,
        experiment: Experiment,
        rules: Mapping[str, Rule],
        settings: Settings,
        runner: Runner,
        folds: Integers | None,
    ) -> Self:
        sample = Sample.of(experiment, settings.num_folds)
        folds_by_repeat = [
            sample.folds(settings, repeat) if folds is None else folds
            for repeat in range(settings.num_repeats)
        ]
        second = SecondStage.of(experiment, sample, rules.values(), settings, runner)
        if experiment.known_propensity is None:
            sample = with_estimated_propensity(sample, settings, runner)
            second = replace(second, sample=sample)
        design = Design(
            sample.treatment,
            sample.propensity,
            sample.weights / sample.weights.sum(),
            sample.units,
            sample.strata,
        )

        repeats: list[Evidence] = []
        with closing(cross_fit(sample, folds_by_repeat, settings, runner)) as first_stages:
            for repeat, first in enumerate(first_stages):
                values, clipped = second.cross_fit(rules, first, repeat)
                noise = training_noise(rules, values, first, second)
                priorities = {
                    name: Priority(values[name], rule.is_effect, noise[name]) for name, rule in rules.items()
                }
                sign = 1 if experiment.higher_is_better else -1
                repeats.append(
                    Evidence(
                        design,
                        sample.outcome,
                        first.outcome_mean,
                        first.effect,
                        first.folds,
                        priorities,
                        sign,
                    )
                )
                if repeat == 0:
                    kept, kept_clipped = first, clipped

        doubts = list(_doubts(kept, sample.propensity if experiment.known_propensity is None else None))
        for doubt in doubts:
            warn(doubt, DesignWarning)
        return cls(
            experiment,
            settings,
            rules,
            second,
            kept,
            tuple(repeats),
            kept_clipped,
            (*experiment.warnings, *doubts),
            has_own_folds=folds is not None,
        )

    @property
    def predictions(self) -> pd.DataFrame:
        """For each analysed row, on the data's index: its fold, score, first stage and priorities."""
        evidence = self.repeats[0]
        columns = {
            "fold": evidence.folds,
            "score": evidence.score,
            "baseline": self.first_stage.baseline,
            "effect": evidence.effect,
            "outcome_mean": evidence.outcome_mean,
            "propensity": evidence.design.propensity,
        }
        priorities = {name: priority.values for name, priority in evidence.priorities.items()}
        return pd.DataFrame(columns | priorities, index=self.experiment.data.index, copy=True)

    def rule_names(self, rules: Rules) -> list[str]:
        """The names of some of this analysis's rules, or of all."""
        if rules is None:
            return list(self.rules)
        names = [one_of("rule", getattr(rule, "name", rule), self.rules) for rule in as_list(rules)]
        if not names:
            raise InputError("`rules` is empty. Name at least one, or leave it out for all.")
        return list(dict.fromkeys(names))


def _doubts(first: FirstStage, estimated_propensity: Floats | None) -> Iterable[str]:
    if not first.split_counts.any():
        yield (
            "The causal forest made no split, so it cannot find differences in effect even if they exist. "
            "The sample or one arm is too small for it, or the covariates do not vary."
        )
    if estimated_propensity is not None:
        low, high = np.min(estimated_propensity), np.max(estimated_propensity)
        if low < 0.05 or high > 0.95:
            yield (
                f"Estimated propensities run from {low:.3f} to {high:.3f}, so a few rows carry great "
                "weight and the estimates are unsteady. If the design is known, give "
                "`propensity` or `strata`."
            )
