"""`analyze`, and the `Study` that it returns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pygrf_targeting.core.checks import fraction
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.core.result import Result
from pygrf_targeting.crossfit.folds import given_folds
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.settings import Settings
from pygrf_targeting.data import Experiment, views
from pygrf_targeting.decisions import Decisions
from pygrf_targeting.evaluation.calibration import calibration
from pygrf_targeting.evaluation.covariates import balance, profile, projection
from pygrf_targeting.evaluation.curves import Comparison, PolicyCurves, compare, policy_curves
from pygrf_targeting.evaluation.effects import average_effect
from pygrf_targeting.evaluation.gates import Gates, gates
from pygrf_targeting.evaluation.grids import Grid
from pygrf_targeting.evaluation.predictions import (
    EffectByBaseline,
    EffectHistogram,
    Importance,
    effect_by_baseline,
    effect_histogram,
    importance,
)
from pygrf_targeting.evaluation.rate import Rate, rate
from pygrf_targeting.evaluation.subgroups import Subgroups, moderator, subgroups
from pygrf_targeting.evaluation.verdict import Verdict, verdict
from pygrf_targeting.rules import Rule
from pygrf_targeting.rules.catalogue import Rules, resolve


def analyze(
    experiment: Experiment,
    rules: Rules = None,
    num_folds: int = 10,
    num_trees: int = 3000,
    scheme: str = "shared",
    seed: int = 0,
    folds: str | ArrayLike | None = None,
    forest_options: Mapping[str, float] | None = None,
    num_repeats: int = 1,
    num_threads: int | None = None,
    cache: PathLike | None = None,
    executor: object = None,
    progress: bool | None = None,
) -> "Study":
    """Learn targeting rules from an experiment, each fold's from the other folds, so they can be compared.

    Args:
        experiment: The data and the roles of its columns.
        rules: Names of rules, or rule objects. By default `cate`, `low_baseline`, `high_baseline`,
            `logit_baseline` and `hybrid_logit`, with linear twins of the last two if the outcome is not 0/1.
        num_folds: The number of folds.
        num_trees: The number of trees behind each prediction.
        scheme: "shared" lets each tree serve every fold that it did not see. "refit" grows new forests for
            each fold, as the paper does, at several times the cost.
        seed: Decides the folds and the forests.
        folds: Your own folds: a column's name, or a label for each row. They replace `num_folds`.
        forest_options: grf's options for the causal and baseline forests, such as `{"min_node_size": 20}`.
            The shared scheme's `sample_fraction` is 4/9 unless given; all other defaults are grf's.
        num_repeats: Repeat it all on this many draws of the folds, and report medians.
        num_threads: The cores to use; by default all. With an `executor`, those of each task; by default 1.
        cache: A folder that keeps finished forests, so that a run resumes and a later one reuses them.
        executor: A `concurrent.futures` executor or a Dask client, to grow the blocks on.
        progress: Whether to show a progress bar; by default only in a terminal or notebook.

    The last four arguments never change a number.
    """
    if not isinstance(experiment, Experiment):
        raise InputError(
            f"`analyze` takes an Experiment, not a {type(experiment).__name__}. "
            "Wrap the data in `Experiment(data, outcome=..., treatment=..., covariates=[...])`."
        )
    chosen = resolve(rules, experiment)
    codes = None if folds is None else given_folds(folds, experiment)
    if codes is not None:
        num_folds = int(codes.max()) + 1
    settings = Settings(num_folds, num_trees, scheme, seed, dict(forest_options or {}), num_repeats)
    runner = Runner.of(num_threads, cache, executor, progress)
    return Study.run(experiment, chosen, settings, runner, codes)


class Study(Decisions):
    """Targeting rules compared on one experiment. Methods that take `rules` default to all of them."""

    def __repr__(self) -> str:
        settings = self.settings
        return (
            f"Study of {self.experiment.outcome!r}: {len(self.experiment):,} rows, "
            f"{settings.num_folds} folds, {settings.num_trees:,} trees, scheme {settings.scheme!r}\n"
            f"{self.verdict()!r}"
        )

    def verdict(self, rules: Rules = None) -> Verdict:
        """Whether targeting beats random, with which rule and how surely, in plain words."""
        experiment = self.experiment
        outcome = experiment.label(experiment.outcome)
        return verdict(self.repeats, self.rule_names(rules), outcome, experiment.is_binary)

    def sample_flow(self) -> Result:
        """The rows dropped, by reason and arm, and the rows analysed."""
        return self.experiment.sample_flow()

    def balance(self) -> Result:
        """Covariates and controls by arm. Estimated propensities would hide imbalance, so are not used."""
        experiment = self.experiment
        by_design = replace(
            self.repeats[0].design, propensity=Sample.of(experiment, self.settings.num_folds).propensity
        )
        return balance(by_design, views.encoded(experiment, [*experiment.covariates, *experiment.controls]))

    def average_effect(self) -> Result:
        """The effect of treating everyone, by each `method`."""
        return average_effect(self.repeats, self.experiment.known_propensity is not None)

    def calibration(self, rules: Rules = None) -> Result:
        """The slope of actual on predicted effects, for each rule that predicts effects."""
        return calibration(self.repeats, self.rule_names(rules))

    def gates(self, rules: Rules = None, *, num_groups: int = 4, method: str = "aipw") -> Gates:
        """Average effects in groups of equal size sorted by priority; `method` may be "mean_difference"."""
        return gates(self.repeats, self.rule_names(rules), num_groups, method)

    def rate(self, rules: Rules = None) -> Rate:
        """AUTOC and QINI, with the TOC curve in `.toc`."""
        return rate(self.repeats, self.rule_names(rules))

    def policy_curves(
        self, rules: Rules = None, *, shares: Grid = None, assign_by: str | None = None
    ) -> PolicyCurves:
        """What treating each share by each rule gains over treating that share at random.

        `assign_by` names a column, such as the household, whose rows are all treated or all not.
        """
        names = self.rule_names(rules)
        repeats = (
            self.repeats
            if assign_by is None
            else self._planner.by_group(names, self._terms(assign_by=assign_by))
        )
        return policy_curves(repeats, names, shares)

    def compare(self, rule: str | Rule, other: str | Rule, *, shares: Grid = None) -> Comparison:
        """What `rule` gains over `other` at each share, with paired errors; over all shares in `.areas`."""
        return compare(self.repeats, self.rule_names(rule)[0], self.rule_names(other)[0], shares)

    def profile(self, rule: str | Rule, *, share: float = 0.25) -> Result:
        """Who is in the share that a rule treats first, and in the share that it treats last."""
        encoded = views.encoded(self.experiment, self.experiment.covariates)
        return profile(self.repeats, self.rule_names(rule)[0], encoded, share)

    def subgroups(self, by: str | Iterable[str]) -> Subgroups:
        """Effects at each level of one or more columns. A number with many values is cut into quartiles."""
        groups = {
            (label, level): members
            for name, label in views.labels(self.experiment, [by] if isinstance(by, str) else by).items()
            for level, members in views.groups(self.experiment, name).items()
        }
        if not groups:
            raise InputError("`by` is empty. Name at least one column.")
        return subgroups(self.repeats, groups)

    def moderator(self, by: str, rule: str | Rule = "cate") -> Subgroups:
        """Effects by a binary column, beside those in groups of the same sizes that a rule picks."""
        groups = views.groups(self.experiment, by)
        if len(groups) != 2:
            raise InputError(
                f"A moderator has two values and no gaps, but {by!r} has {list(groups)}. Use `subgroups`."
            )
        return moderator(self.repeats, self.experiment.label(by), groups, self.rule_names(rule)[0])

    def best_linear_projection(self, on: str | Iterable[str]) -> Result:
        """The regression of the effect on some columns. A category's first level is the reference."""
        return projection(
            self.repeats, views.regressors(self.experiment, [on] if isinstance(on, str) else on)
        )

    def variable_importance(self) -> Importance:
        """How much the causal forest splits on each covariate."""
        first, experiment = self.first_stage, self.experiment
        return importance(
            first.split_counts, first.num_trees, views.encoded(experiment, experiment.covariates)
        )

    def effect_histogram(self, *, num_bins: int = 30) -> EffectHistogram:
        """The distribution of the causal forest's predicted effects."""
        return effect_histogram(self.repeats[0].effect, self.repeats[0].design.weights, num_bins)

    def effect_by_baseline(self, rules: Rules = None, *, num_bins: int = 20) -> EffectByBaseline:
        """Predicted effects against the predicted baseline, for each rule that predicts effects."""
        return effect_by_baseline(
            self.repeats[0], self.first_stage.baseline, self.rule_names(rules), num_bins
        )

    def selection_frequency(self, rule: str | Rule, share: float) -> pd.Series:
        """How often each row is among the share treated, over the repeats. Ties count in part."""
        (name,), share = self.rule_names(rule), fraction("share", share)
        total = sum(
            (evidence.targeting(name).ranking.selected(share) for evidence in self.repeats), np.zeros(1)
        )
        return pd.Series(total / len(self.repeats), self.experiment.data.index, name="selection_frequency")

    def diagnostics(self) -> Result:
        """For each rule, the correction to its standard errors and the number of rows that it clipped."""
        rho = [np.median([evidence.priorities[name].rho for evidence in self.repeats]) for name in self.rules]
        table = pd.DataFrame(
            {"rule": list(self.rules), "rho": rho, "rows_clipped": list(self.clipped.values())}
        )
        notes = [
            "Variances are multiplied by 1 + rho: 0 for a fixed ranking, 1 for one that may be mostly noise.",
            "Logit rules clip predicted probabilities that lie very near or beyond 0 or 1.",
        ]
        return Result("Diagnostics of the rules", table, notes)

    def report(self, folder: PathLike) -> Path:
        """Write `report.html` with its tables, figures and predictions to `folder`; return its path."""
        from pygrf_targeting.reporting.output import write_output

        return write_output(self, folder)

    def export_r(self, folder: PathLike) -> Path:
        """Write the data and a script that repeats the analysis in plain R + grf; return its path."""
        from pygrf_targeting.reporting.r_export import export_r

        return export_r(self, folder)
