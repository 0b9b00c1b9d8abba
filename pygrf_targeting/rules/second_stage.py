"""Fits rules on top of a cross-fitted first stage."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats, Integers, Mask
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import column_of, columns_of
from pygrf_targeting.crossfit.first_stage import FirstStage
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.crossfit.recipe import Recipe
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.settings import Settings, derive_seed
from pygrf_targeting.crossfit.trees import CompiledForest
from pygrf_targeting.data import Experiment, roles
from pygrf_targeting.rules.parametric import FittedRegression
from pygrf_targeting.rules.protocol import Rows, Rule, Training, option, priorities


@dataclass(frozen=True, eq=False)
class SecondStage:
    """Shows rules the parts of an experiment that they may see."""

    covariates: pd.DataFrame
    columns: Mapping[str, Floats]
    training_columns: Mapping[str, Floats]
    sample: Sample
    higher_is_better: bool
    settings: Settings
    resources: Resources

    @classmethod
    def of(
        cls,
        experiment: Experiment,
        sample: Sample,
        rules: Iterable[Rule],
        settings: Settings,
        runner: Runner,
    ) -> "SecondStage":
        columns: dict[str, dict[str, Floats]] = {"columns": {}, "training_columns": {}}
        for rule in rules:
            for kind, found in columns.items():
                for name in option(rule, kind):
                    found[name] = roles.ranking_values(column_of(experiment.data, name, "rules"))
                    if np.isnan(found[name]).all():
                        raise InputError(
                            f"Rule {rule.name!r} needs {name!r}, which is empty. Choose another column."
                        )
        covariates = columns_of(experiment.data, experiment.covariates, "covariates")
        return cls(
            covariates,
            columns["columns"],
            columns["training_columns"],
            sample,
            experiment.higher_is_better,
            settings,
            runner.resources,
        )

    def rows(self, which: Mask | Integers, baseline: Floats, effect: Floats) -> Rows:
        """The chosen rows, given the predictions for just those rows."""
        columns = {name: values[which] for name, values in self.columns.items()}
        return Rows(self.covariates.iloc[which], self.sample.covariates[which], columns, baseline, effect)

    def training(self, which: Mask, baseline: Floats, effect: Floats, *purpose: str | int) -> Training:
        """The chosen rows with their outcomes, given the predictions for all rows."""
        sample = self.sample.take(which)
        return Training(
            covariates=self.covariates.iloc[which],
            design_matrix=sample.covariates,
            columns={
                name: values[which] for name, values in {**self.columns, **self.training_columns}.items()
            },
            baseline=baseline[which],
            effect=effect[which],
            outcome=sample.outcome,
            treatment=sample.treatment,
            propensity=sample.propensity,
            weights=sample.weights,
            clusters=sample.units,
            seed=derive_seed(self.settings.seed, "rules", *purpose),
            num_trees=self.settings.num_trees,
            resources=self.resources,
        )

    def grow_on_all_rows(self, name: str) -> tuple[CompiledForest, Floats]:
        """The forest `baseline` or `effect` that a policy uses, and its out-of-bag predictions."""
        recipe = Recipe.whole(self.settings, derive_seed(self.settings.seed, "all rows"))
        forests, out_of_bag = recipe.grow(self.sample, self.resources, True, [name])
        return forests[name], out_of_bag[name]

    def split(self, first: FirstStage, fold: int, repeat: int = 0) -> tuple[Training, Rows]:
        """What a fold's rules learn from, and the fold itself."""
        held_out, baseline, effect = first.folds == fold, first.baselines[fold], first.effects[fold]
        training = self.training(~held_out, baseline, effect, repeat, fold)
        rows = self.rows(held_out, baseline[held_out], effect[held_out])
        for array in (*vars(training).values(), *vars(rows).values()):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False  # the rules share them
        return training, rows

    def cross_fit(
        self, rules: Mapping[str, Rule], first: FirstStage, repeat: int
    ) -> tuple[dict[str, Floats], dict[str, int]]:
        """Each rule's out-of-fold priorities, and the number of rows whose probabilities it had to clip."""
        values = {name: np.empty(len(first.folds)) for name in rules}
        clipped = dict.fromkeys(rules, 0)
        for fold in range(self.settings.num_folds):
            training, rows = self.split(first, fold, repeat)
            for name, rule in rules.items():
                fitted = rule.fit(training)
                values[name][first.folds == fold] = priorities(rule, fitted, rows, self.higher_is_better)
                if isinstance(fitted, FittedRegression):
                    clipped[name] += fitted.num_clipped(rows)
        return values, clipped

    def replicate(self, rules: Mapping[str, Rule], first: FirstStage) -> dict[str, list[Floats]]:
        """For each rule and replica, the priorities (halves by rows) had it learned from that block alone."""
        found: dict[str, list[Floats]] = {name: [] for name in rules}
        baseline, effect = first.baseline, first.effect
        for number, replica in enumerate(first.replicas if rules else ()):
            training = self.training(replica.inside[first.folds], baseline, effect, "replica", number)
            rows = self.rows(replica.rows, replica.baseline[0], replica.effect[0])
            halves = (rows, replace(rows, baseline=replica.baseline[1], effect=replica.effect[1]))
            for name, rule in rules.items():
                fitted = rule.fit(training)
                found[name].append(np.array([priorities(rule, fitted, half, True) for half in halves]))
        return found
