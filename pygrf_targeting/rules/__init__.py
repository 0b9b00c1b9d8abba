"""Targeting rules: ways to rank people for treatment.

Most are chosen by name (see `NAMED`). The functions here build those that need a column or a model, and any
object that fits `Rule` is a rule too.
"""

from pygrf_targeting.rules.catalogue import NAMED, default_rules
from pygrf_targeting.rules.direct import column
from pygrf_targeting.rules.external import learner
from pygrf_targeting.rules.forests import baseline_plus, predicted
from pygrf_targeting.rules.protocol import BaseRule, FittedRule, Rows, Rule, Training

__all__ = [
    "NAMED",
    "BaseRule",
    "FittedRule",
    "Rows",
    "Rule",
    "Training",
    "baseline_plus",
    "column",
    "default_rules",
    "learner",
    "predicted",
]
