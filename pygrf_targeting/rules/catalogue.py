"""The rules that have names, and the check of a user's choice."""

from collections.abc import Iterable

from pygrf_targeting.core.checks import one_of
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.crossfit.recipe import FIRST_STAGE
from pygrf_targeting.data import Experiment
from pygrf_targeting.rules.direct import Baseline, Cate
from pygrf_targeting.rules.forests import CateFromBaseline
from pygrf_targeting.rules.parametric import LassoLogit, Linear, Logit, LogitCateQuartiles
from pygrf_targeting.rules.protocol import RESERVED_NAMES, Rule, option

_RULES: tuple[Rule, ...] = (
    Cate(),
    Baseline("low_baseline", lowest_first=True),
    Baseline("high_baseline", lowest_first=False),
    Logit("logit_baseline", hybrid=False),
    Logit("hybrid_logit", hybrid=True),
    Linear("linear_baseline", hybrid=False),
    Linear("hybrid_linear", hybrid=True),
    CateFromBaseline("cate_from_baseline"),
    CateFromBaseline("cate_from_baseline_and_cate", with_effect=True),
    CateFromBaseline("cate_from_baseline_and_covariates", with_covariates=True),
    LogitCateQuartiles(),
    LassoLogit(),
)
NAMED = {rule.name: rule for rule in _RULES}


Rules = Iterable[str | Rule] | str | Rule | None


def as_list(rules: Iterable[str | Rule] | str | Rule) -> list[str | Rule]:
    return list(rules) if isinstance(rules, Iterable) and not isinstance(rules, str) else [rules]


def default_rules(is_binary: bool) -> list[str]:
    models = ["logit_baseline", "hybrid_logit"] if is_binary else ["linear_baseline", "hybrid_linear"]
    return ["cate", "low_baseline", "high_baseline", *models]


def resolve(rules: Rules, experiment: Experiment) -> dict[str, Rule]:
    """The rules by name, once they are known to suit the experiment."""
    if rules is None:
        rules = default_rules(experiment.is_binary)
    chosen: dict[str, Rule] = {}
    for given in as_list(rules):
        rule = NAMED[one_of("rules", given, NAMED)] if isinstance(given, str) else given
        _check(rule, experiment)
        if rule.name in chosen or rule.name in RESERVED_NAMES:
            raise InputError(
                f"The rule name {rule.name!r} is taken. List each rule once, or give it another `name`."
            )
        chosen[rule.name] = rule
    if not chosen:
        raise InputError("`rules` is empty. Name at least one, or leave it out for the five default rules.")
    return chosen


def _check(rule: Rule, experiment: Experiment) -> None:
    if not isinstance(rule, Rule) or isinstance(rule, type):
        raise InputError(
            f"{rule!r} is not a rule. Give a rule's name, or an object with `name`, `is_effect` and `fit`; "
            "`rules.learner(name, model)` wraps an estimator."
        )
    one_of("training_noise", option(rule, "training_noise"), ["none", "measured", "assumed"])
    for name in option(rule, "first_stage"):
        one_of("first_stage", name, FIRST_STAGE)
    if option(rule, "needs_binary_outcome") and not experiment.is_binary:
        raise InputError(
            f"Rule {rule.name!r} is a logit, but the outcome {experiment.outcome!r} is not 0/1. "
            "Use 'linear_baseline' or 'hybrid_linear'."
        )
    for column in option(rule, "columns"):
        experiment.check_targetable(column, "rules")
