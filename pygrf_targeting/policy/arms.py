"""`analyze_arms`: who should get which of several treatments, when they cost different amounts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.cells import Levels
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.core.result import Result
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.crossfit.recipe import Recipe
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.settings import Settings, derive_seed
from pygrf_targeting.data import Experiment
from pygrf_targeting.evaluation.grids import Grid
from pygrf_targeting.evaluation.inference import NOISE_NOTE, TWO_SIDED_NOTE, with_intervals
from pygrf_targeting.policy.arm_forest import grow_with_centring
from pygrf_targeting.policy.arm_scores import ArmScores
from pygrf_targeting.policy.costs import Curves, spend_grid
from pygrf_targeting.policy.deployed import Policy
from pygrf_targeting.policy.ladder import Ladder
from pygrf_targeting.policy.scorers import ArmScorer
from pygrf_targeting.policy.terms import Cohort, Cost, Terms, TermsArguments
from pygrf_targeting.policy.tree_policy import TreeOptions, fit_tree
from pygrf_targeting.policy.valuation import CHOICE_RHO, Spending, Trial
from pygrf_targeting.policy.values import gain_note, value_table, valued

_MAX_ARMS = 12  # a leaf holds the square of this many numbers


def analyze_arms(
    experiment: Experiment,
    num_folds: int = 10,
    num_trees: int = 3000,
    seed: int = 0,
    forest_options: Mapping[str, float] | None = None,
    num_threads: int | None = None,
    cache: PathLike | None = None,
    executor: object = None,
    progress: bool | None = None,
) -> "ArmStudy":
    """Estimate each treated arm's effect against the control, with grf's multi-arm causal forest.

    The arms that `analyze` would pool are kept apart. The arguments are those of `analyze`.
    """
    if not isinstance(experiment, Experiment):
        raise InputError(f"`analyze_arms` takes an Experiment, not a {type(experiment).__name__}.")
    arms = arm_labels(experiment)
    if not 2 < len(arms) <= _MAX_ARMS:
        raise InputError(
            f"`analyze_arms` takes 2 to {_MAX_ARMS - 1} treated arms, but this has {len(arms) - 1}. "
            "Choose them with `treated`; for one, use `analyze`, and for a dose, `dose_response`."
        )
    settings = Settings(num_folds, num_trees, "shared", seed, dict(forest_options or {}))
    runner = Runner.of(num_threads, cache, executor, progress)
    arm = np.where(experiment.w == 1, pd.Index(arms[1:]).get_indexer(pd.Index(experiment.arms)) + 1, 0)
    fit = ArmScores.cross_fit(experiment, arm, arms, settings, runner)
    return ArmStudy(experiment, arms, settings, fit, runner.resources)


def arm_labels(experiment: Experiment) -> tuple[str, ...]:
    """The control, then each treated arm."""
    treated = pd.Series(experiment.arms[experiment.w == 1].unique())
    return experiment.control_label, *treated.iloc[np.argsort(Levels.of(treated).positions, kind="stable")]


class ArmCurves(Curves):
    """A row per `policy` and `spend`: "all arms", the "best single arm", and each arm alone."""

    advantage: Result  # a row per `spend`: all arms less the best single arm


@dataclass(frozen=True, eq=False, repr=False)
class ArmStudy:
    """Cross-fitted effects of several arms. `cost` is a dict by arm, of numbers or columns' names."""

    experiment: Experiment
    arms: tuple[str, ...]  # the control first
    settings: Settings
    _fit: ArmScores
    _resources: Resources

    def __repr__(self) -> str:
        return (
            f"Study of {self.experiment.outcome!r}: {len(self.experiment):,} rows\n{self.average_effects()!r}"
        )

    @property
    def predictions(self) -> pd.DataFrame:
        """On the data's index: the fold, and each arm's effect and score in the outcome's own units."""
        fit = self._fit
        columns: dict[str, Floats] = {}
        for kind, values in (("effect", fit.effect(fit.folds)), ("score", fit.sign * self._trial.scores)):
            columns |= {f"{kind}_{arm}": column for arm, column in zip(self.arms[1:], values.T, strict=True)}
        return pd.DataFrame({"fold": fit.folds, **columns}, index=self.experiment.data.index)

    def average_effects(self) -> Result:
        """The effect of giving everyone each arm instead of the control."""
        trial, counts = self._trial, np.bincount(self._fit.sample.treatment.astype(np.int64))
        rows = [
            {"arm": arm, "rows": count, **trial.design.mean(self._fit.sign * scores).cells(pooled=False)}
            for arm, count, scores in zip(self.arms[1:], counts[1:], trial.scores.T, strict=True)
        ]
        notes = [
            f"Against {self.arms[0]} ({counts[0]:,} rows), from the cross-fitted scores.",
            TWO_SIDED_NOTE,
        ]
        return Result(
            "Average effect of each arm", with_intervals(pd.DataFrame(rows), trial.design.df), notes
        )

    def qini_curves(
        self, *, cost: Cost, spends: Grid = None, assign_by: str | None = None, cost_per: str = "row"
    ) -> ArmCurves:
        """The gain at each budget per person, choosing among all arms, against using only one."""
        terms = Terms.of(self.arms[1:], spend=0, cost=cost, assign_by=assign_by, cost_per=cost_per)
        trial, cohort = self._trial, self._cohort(terms)
        limits = spend_grid(spends, cohort, trial.design.weights)
        benefit = self._benefit(trial.folds)
        singles = _single_arm_ladders(benefit, terms, cohort)
        best = self._best_single_arms(terms, cohort, limits)
        all_arms = valued(trial, terms.rank(benefit, True, cohort)[0], terms, cohort, rho=1)
        alone = {
            f"only {arm}": valued(trial, ladder, terms, cohort, rho=1)
            for arm, ladder in zip(self.arms[1:], singles, strict=True)
        }
        rows, advantages = defaultdict(list), []
        for limit, by_fold in zip(limits, best.T, strict=True):
            single = valued(trial, Ladder.mixed(singles, by_fold[trial.folds]), terms, cohort, CHOICE_RHO)
            gains = {}
            for name, whole in {"all arms": all_arms, "best single arm": single, **alone}.items():
                valuation = replace(whole, limit=limit)
                gains[name], share = valuation.gain(trial.scores), valuation.arm_shares.sum()
                rows[name].append({"policy": name, "spend": limit, **gains[name].cells(), "share": share})
            commonest = self.arms[1 + np.bincount(by_fold).argmax()] if limit else ""
            advantage = gains["all arms"].minus(gains["best single arm"])
            advantages.append({"spend": limit, "best_arm": commonest, **advantage.cells()})
        table = pd.concat(map(pd.DataFrame, rows.values()), ignore_index=True)
        notes = [
            "The best single arm is targeted too, and chosen within each fold's training rows.",
            TWO_SIDED_NOTE,
            NOISE_NOTE,
        ]
        return ArmCurves(
            "Gain by budget",
            with_intervals(table, trial.design.df),
            [
                f"The estimate is the gain. {gain_note(self.experiment)} spend is the budget per person.",
                *notes,
            ],
            advantage=Result(
                "Gain of all arms over the best single arm",
                with_intervals(pd.DataFrame(advantages), trial.design.df),
                notes,
            ),
            _axis="spend",
        )

    def policy(self, **terms: Unpack[TermsArguments]) -> Policy:
        """Who gets which arm. The arguments are those of `Study.policy`; `spend` follows the budget path."""
        agreed = Terms.of(self.arms[1:], **terms)
        agreed.require_budget_or_cost()
        trial, cohort = self._trial, self._cohort(agreed)
        ladder, _ = agreed.rank(self._benefit(trial.folds), True, cohort)
        table = value_table([valued(trial, ladder, agreed, cohort, rho=1)], agreed, cohort, self.arms)
        return Policy.of(
            f"for {len(self.arms) - 1} arms", self.experiment, self.arms, agreed, self._scorer, table
        )

    def policy_tree(
        self,
        depth: int = 2,
        *,
        cost: Cost = None,
        min_leaf: int | None = None,
        covariates: Iterable[str] | str | None = None,
        bins: int | None = None,
        welfare: str | None = None,
        max_minutes: float = 10,
    ) -> Policy:
        """The best tree whose leaves are arms. The arguments are those of `Study.policy_tree`."""
        terms = Terms.of(self.arms[1:], cost=cost, welfare=welfare)
        options = TreeOptions(depth, min_leaf, covariates, bins, max_minutes)
        threads = self._resources.num_threads
        return fit_tree(self.experiment, self.arms, self._trial, self._fit.scores, terms, options, threads)

    @cached_property
    def _trial(self) -> Trial:
        return self._fit.trial()

    @cached_property
    def _scorer(self) -> ArmScorer:
        recipe = Recipe.whole(self.settings, derive_seed(self.settings.seed, "all rows"))
        _, forest = grow_with_centring(self._fit.sample, recipe, self._resources)
        return ArmScorer(self.experiment.encoding, forest, self._fit.sign)

    def _benefit(self, fold: np.ndarray | int) -> Floats:
        return self._fit.sign * self._fit.effect(fold)

    def _cohort(self, terms: Terms) -> Cohort:
        cohort = terms.cohort_of(self.experiment)
        terms.check_groups_within(self._fit.folds, cohort)
        return cohort

    def _best_single_arms(self, terms: Terms, cohort: Cohort, limits: Floats) -> np.ndarray:
        """For each fold and limit, the arm (from 0) that alone does best in the other folds."""
        fit, best = self._fit, []
        for fold in range(self.settings.num_folds):
            weights, scores = fit.sample.weights * (fit.folds != fold), fit.scores(fold)
            ladders = _single_arm_ladders(self._benefit(fold), terms, cohort)
            paths = [
                Spending.of(ladder, cohort.costs, weights, fit.folds).path(scores, limits)
                for ladder in ladders
            ]
            best.append(np.argmax(paths, axis=0))
        return np.array(best)


def _single_arm_ladders(benefit: Floats, terms: Terms, cohort: Cohort) -> list[Ladder]:
    ladders = []
    for arm in range(terms.num_arms):
        alone, _ = terms.rank(benefit[:, [arm]], True, replace(cohort, costs=cohort.costs[:, [arm]]))
        ladders.append(Ladder(alone.priority, alone.arm * (arm + 1)))
    return ladders
