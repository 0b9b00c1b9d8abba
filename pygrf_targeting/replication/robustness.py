"""A study done again with one thing changed. Each function keeps the study's first draw of the folds.

`execution` stands for the arguments of `analyze` that change no number, such as `cache` and `num_threads`.
"""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import count
from typing import Any
from warnings import catch_warnings

import numpy as np

from pygrf_targeting.core.arrays import Arrays, Floats, Mask
from pygrf_targeting.core.errors import InputError, TargetingWarning
from pygrf_targeting.core.result import Result
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.crossfit.recipe import Recipe
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.settings import derive_seed
from pygrf_targeting.evaluation.curves import PolicyCurves, policy_curves
from pygrf_targeting.replication.stacking import stack
from pygrf_targeting.rules import fitting
from pygrf_targeting.rules.catalogue import Rules
from pygrf_targeting.study import Study, analyze

DEFAULT_NODE_SIZE = 5  # grf's
_MIN_UNITS_PER_ARM = 8  # a tree's leaves are filled from a quarter of them
_PROPENSITY_LIMIT = 0.01


def with_estimated_propensity(study: Study, rules: Rules = "cate", **execution: Any) -> Study:
    """The study with a forest's propensities in place of the design's, which the paper calls "AIPW"."""
    experiment = study.experiment
    data, controls, by_design = experiment.data, experiment.controls, experiment.known_propensity
    if by_design is None:
        raise InputError("This study's propensities are estimated already. Give `propensity` or `strata`.")
    if np.ptp(by_design) > 0:  # the forest must be able to tell the batches apart
        name = next(name for name in map("design_propensity_{}".format, count()) if name not in data)
        data, controls = data.assign(**{name: by_design}), (*controls, name)
    # The checks of the data have run. Without the design, they would take its strata for imbalance.
    with catch_warnings(action="ignore", category=TargetingWarning):
        blind = experiment.replace(data=data, propensity=None, strata=None, controls=controls)
    return analyze(blind, rules, **_settings(study), **execution)


def sensitivity(study: Study, option: str, values: Iterable[float], **execution: Any) -> Result:
    """Figure 14: the causal forest's policy curve at each value of "num_trees" or of a forest option.

    The study's own scores judge every curve, so that the curves differ by their rankings alone.
    """
    settings, evidence = _settings(study), study.repeats[0]
    changes = {
        value: {"num_trees": value}
        if option == "num_trees"
        else {"forest_options": settings["forest_options"] | {option: value}}
        for value in values
    }
    if not changes:
        raise InputError(f"`values` is empty. Give at least one value of {option}.")
    for change in changes.values():
        replace(study.settings, **change)  # a wrong value must not wait for the forests
    own_options = {
        "min_node_size": DEFAULT_NODE_SIZE,
        **settings["forest_options"],
        "num_trees": settings["num_trees"],
    }
    parts: dict[tuple[object, ...], Result] = {}
    for value, change in changes.items():
        is_own = own_options.get(option) == value and "cate" in study.rules
        other = study if is_own else analyze(study.experiment, "cate", **settings | change, **execution)
        ranked = replace(evidence, priorities=other.repeats[0].priorities)
        parts[value,] = policy_curves([ranked], ["cate"])
    return stack(f"Gain from targeting by the causal forest, by {option}", ["setting"], parts)


def refit_within_folds(study: Study, rules: Rules = None, **execution: Any) -> dict[str, PolicyCurves]:
    """Figure 16: the study's rankings, judged by scores that owe nothing to the other folds.

    Under "nuisances", each fold's outcome and effect forests are grown on that fold, and predict out of bag.
    Under "nuisances and propensity", a logit on that fold gives the propensity too.
    """
    names, evidence, settings = study.rule_names(rules), study.repeats[0], study.settings
    sample = study.second_stage.sample
    folds = [evidence.folds == fold for fold in range(settings.num_folds)]
    fewest = min(len(set(sample.units[fold & (sample.treatment == arm)])) for fold in folds for arm in (0, 1))
    if fewest < _MIN_UNITS_PER_ARM:
        raise InputError(
            f"A fold has only {fewest} independent units in one arm, and a forest of its own needs "
            f"{_MIN_UNITS_PER_ARM}. Use fewer folds."
        )
    baseline, effect, propensity = np.empty((3, len(evidence.folds)))
    for fold in folds:
        propensity[fold] = _logit_propensity(sample.take(fold))

    tasks = [
        _WithinFoldTask(fold, Recipe.whole(settings, derive_seed(settings.seed, "within", k)))
        for k, fold in enumerate(folds)
    ]
    with closing(Runner.of(**execution).run(sample, tasks, "Growing forests within folds")) as results:
        for fold, arrays in zip(folds, results, strict=True):
            baseline[fold], effect[fold] = arrays["baseline"], arrays["effect"]

    def curves(chance: Floats) -> PolicyCurves:
        design = replace(evidence.design, propensity=chance)
        scored = replace(evidence, design=design, outcome_mean=baseline + chance * effect, effect=effect)
        return policy_curves([scored], names)

    return {"nuisances": curves(sample.propensity), "nuisances and propensity": curves(propensity)}


@dataclass(frozen=True, eq=False)
class _WithinFoldTask:
    inside: Mask
    recipe: Recipe

    def run(self, sample: Sample, resources: Resources) -> Arrays:
        return self.recipe.grow(sample.take(self.inside), resources, out_of_bag=True)[1]


def _logit_propensity(sample: Sample) -> Floats:
    """A logit on the covariates, the controls, marks for their gaps, and the design's own log-odds."""
    columns = np.column_stack(
        [sample.adjusters, np.isnan(sample.adjusters), fitting.logit(sample.propensity)]
    )
    observed = np.ma.masked_invalid(columns)
    varying = observed[:, (observed.max(axis=0) > observed.min(axis=0)).filled(False)]
    standardised = ((varying - varying.mean(axis=0)) / varying.std(axis=0)).filled(0)
    matrix = np.column_stack([np.ones(len(columns)), standardised])
    coefficients = fitting.logistic(matrix, sample.treatment, sample.weights)
    fitted = fitting.expit(fitting.combine(matrix, coefficients))
    clipped = np.clip(fitted, _PROPENSITY_LIMIT, 1 - _PROPENSITY_LIMIT)
    if np.mean(clipped != fitted) > 0.1:
        raise InputError(
            "Within a fold, the covariates all but decide the arm, so no propensity can be estimated there. "
            "Use fewer folds or fewer covariates."
        )
    return clipped


def _settings(study: Study) -> dict[str, Any]:
    return asdict(study.settings) | {"num_repeats": 1, "folds": study.repeats[0].folds}
