"""The report's prose: what each rule does, what the experiment was, and the methods."""

from typing import TYPE_CHECKING

import numpy as np

from pygrf_targeting.core.formatting import number
from pygrf_targeting.data import Experiment
from pygrf_targeting.rules import NAMED, Rule
from pygrf_targeting.rules.direct import Column
from pygrf_targeting.rules.forests import CateFromBaseline, Predicted

if TYPE_CHECKING:
    from pygrf_targeting.study import Study

_FIRST = "It treats first those"
_BENEFIT = f"{_FIRST} predicted to benefit most, by"
_RULES = {
    "cate": f"{_BENEFIT} a causal forest on all the covariates.",
    "low_baseline": f"{_FIRST} with the lowest baseline, that is, predicted outcome without treatment.",
    "high_baseline": f"{_FIRST} with the highest baseline, that is, predicted outcome without treatment.",
    "logit_baseline": f"{_BENEFIT} a logit on the baseline; this favours those whose chances are middling.",
    "hybrid_logit": f"{_BENEFIT} a logit on the baseline and the causal forest's prediction.",
    "linear_baseline": f"{_BENEFIT} a straight line in the baseline.",
    "hybrid_linear": f"{_BENEFIT} a regression on the baseline and the causal forest's prediction.",
    "cate_from_baseline": f"{_BENEFIT} a causal forest on the baseline alone.",
    "cate_from_baseline_and_cate": f"{_BENEFIT} a causal forest on the baseline and cate's prediction.",
    "cate_from_baseline_and_covariates": f"{_BENEFIT} a causal forest on the baseline and the covariates.",
    "logit_cate_quartiles": f"{_BENEFIT} a logit on the baseline and the quartile of cate's prediction.",
    "lasso_logit": f"{_BENEFIT} a logit on the covariates that a lasso picks.",
}

REFERENCES = (
    "Athey, S., N. Keleher and J. Spiess. Machine Learning Who to Nudge: Causal vs Predictive Targeting in a "
    "Field Experiment on Student Financial Aid Renewal.",
    "Athey, S., J. Tibshirani and S. Wager (2019). Generalized Random Forests. Annals of Statistics 47(2).",
    "Chernozhukov, V., M. Demirer, E. Duflo and I. Fernández-Val (2017). Generic Machine Learning Inference "
    "on Heterogenous Treatment Effects in Randomized Experiments. arXiv:1712.04802.",
    "Robins, J. M. and A. Rotnitzky (1995). Semiparametric Efficiency in Multivariate Regression Models with "
    "Missing Data. Journal of the American Statistical Association 90(429).",
    "Wager, S. and S. Athey (2018). Estimation and Inference of Heterogeneous Treatment Effects using Random "
    "Forests. Journal of the American Statistical Association 113(523).",
    "Yadlowsky, S., S. Fleming, N. Shah, E. Brunskill and S. Wager (2025). Evaluating Treatment "
    "Prioritization Rules via Rank-Weighted Average Treatment Effects. Journal of the American Statistical "
    "Association 120(549).",
)


def what_it_does(rule: Rule, experiment: Experiment) -> str:
    def quantity(source: Column | Predicted) -> str:
        return ("predicted " if isinstance(source, Predicted) else "") + experiment.label(source.column)

    if rule == NAMED.get(rule.name) and rule.name in _RULES:
        return _RULES[rule.name]
    if isinstance(rule, Column | Predicted):
        return f"{_FIRST} with the {'lowest' if rule.lowest_first else 'highest'} {quantity(rule)}."
    if isinstance(rule, CateFromBaseline) and rule.extra:
        return f"{_BENEFIT} a causal forest on the baseline and {quantity(rule.extra)}."
    return f"{_BENEFIT} the analyst's own model." if rule.is_effect else "It is the analyst's own ranking."


def design(experiment: Experiment) -> dict[str, str]:
    """The roles of the columns."""

    def named(*columns: str) -> str:
        labels = {column: experiment.label(column) for column in columns}
        return ", ".join(name if label == name else f"{label} ({name})" for name, label in labels.items())

    direction = "higher" if experiment.higher_is_better else "lower"
    treatment = named(experiment.treatment)
    terms = {
        "Outcome": f"{named(experiment.outcome)}; {direction} is better",
        "Treatment": f"{treatment}: {experiment.treated_label} against {experiment.control_label}",
    }
    titles = {"covariates": "Covariates", "controls": "Adjusted for, never targeted on", "strata": "Strata"}
    titles |= {"cluster": "Clusters", "weights": "Weights"}
    terms |= {
        title: named(*experiment.roles[role]) for role, title in titles.items() if experiment.roles[role]
    }
    if source := experiment.data.attrs.get("source"):
        terms["Source"] = str(source)
    return terms


def methods(study: "Study", versions: dict[str, str]) -> list[str]:
    experiment, settings = study.experiment, study.settings
    whole = "" if experiment.cluster is None else f", each holding whole clusters of {experiment.cluster}"
    scheme = (
        "Each tree was grown on a few of the folds, and served only the folds that it had not seen."
        if settings.scheme == "shared"
        else "New forests were grown for each fold, on the other folds."
    )
    options = ", ".join(f"{name} = {value}" for name, value in settings.forest_options.items())
    learning = [
        "We compare targeting rules as in Athey, Keleher and Spiess, “Machine Learning Who to Nudge”. "
        f"The {len(experiment):,} rows were divided into {settings.num_folds} folds{whole}, and each fold "
        "was ranked by rules learned from the other folds. Effects and untreated outcomes were predicted by "
        "causal and regression forests (Wager and Athey 2018; Athey, Tibshirani and Wager 2019) from "
        f"grf {versions['grf']}, with {settings.num_trees:,} trees behind each prediction"
        + (f" and {options}." if options else "."),
        scheme,
    ]
    if settings.num_repeats > 1:
        learning.append(f"Estimates are medians over {settings.num_repeats} repeats of this procedure.")
    evaluation = [
        "Every rule was evaluated on the same cross-fitted augmented inverse-propensity weighted scores "
        f"(Robins and Rotnitzky 1995). {_propensity(study)}",
        f"Rows were weighted by {experiment.weights}." if experiment.weights else "",
        "People were ranked within folds, and ties shared the remaining budget equally. We report gains over "
        "random targeting at each budget, rank-weighted average treatment effects (Yadlowsky et al. 2025), "
        "and calibration and sorted group effects (Chernozhukov et al. 2017).",
        _standard_errors(study),
        "The variance of a learned rule's gain is multiplied by a factor from 1 to 2, since folds that train "
        "each other's rules are not independent. A rule is said to beat random only if its gain, averaged "
        "over budgets, lies above zero in 95% intervals that hold for all the rules at once.",
    ]
    return [" ".join(learning), " ".join(filter(None, evaluation))]


def _propensity(study: "Study") -> str:
    given, values = study.experiment.propensity, study.repeats[0].design.propensity
    size = " to ".join(dict.fromkeys(number(end) for end in (np.min(values), np.max(values))))
    if given is None:
        source = "the treated share within strata" if study.experiment.strata else "estimated by a forest"
    elif isinstance(given, str):
        source = "the treated share" if given == "constant" else f"taken from {given}"
    else:
        source = "known from the design"
    return f"The probability of treatment was {source} ({size})."


def _standard_errors(study: "Study") -> str:
    experiment, design = study.experiment, study.repeats[0].design
    kind = f"clustered by {experiment.cluster}" if experiment.cluster else "robust"
    strata = " and allow for the strata" if experiment.strata else ""
    if design.strata is not None and (design.strata < 0).any():
        strata += ", a small stratum counting as one cluster"
    return f"Standard errors are {kind}{strata}, with {design.num_units - 1:,} degrees of freedom."
