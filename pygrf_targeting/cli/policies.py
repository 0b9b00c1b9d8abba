"""The options that make a policy, which `analyze --save-policy` and `arms` share."""

import argparse
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pygrf_targeting.cli import values
from pygrf_targeting.cli.console import say
from pygrf_targeting.cli.options import given
from pygrf_targeting.core import cells, checks
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.data import Experiment
from pygrf_targeting.policy.deployed import Policy
from pygrf_targeting.policy.planner import BEST, candidates
from pygrf_targeting.policy.terms import Terms
from pygrf_targeting.policy.tree_policy import TreeOptions
from pygrf_targeting.reporting.folder import Content
from pygrf_targeting.reporting.page import Figure, Table
from pygrf_targeting.rules import Rule
from pygrf_targeting.study import Study

TREE = "tree"
_BUDGET = ("share", "count", "spend", "assign_by", "cost_per", "cohort_size")
_TREE = ("depth", "min_leaf", "bins", "max_minutes")


def add_terms(add: Any) -> None:
    """All but `--cost`, which differs between the commands."""
    add("--share", type=float, metavar="Q", help="treat this share of a cohort: 0.5 for half")
    add("--count", type=int, metavar="N", help="treat this many of its rows")
    add("--spend", type=float, metavar="AMOUNT", help="spend up to this much on it, in the units of --cost")
    add("--assign-by", metavar="COLUMN", help="treat all rows of a group, such as a household, or none")
    add("--cost-per", choices=["row", "group"], help="whether --cost is paid for each row (default) or group")
    add("--welfare", metavar="COLUMN", help="multiply each row's benefit by this weight")
    add("--cohort-size", type=int, metavar="N", help="value --count or --spend for a cohort of this size")
    add("--depth", type=int, metavar="N", help="of a tree: 1, 2 (default) or 3")
    add("--min-leaf", type=int, metavar="N", help="the fewest rows in a tree's leaf (default: 5%%)")
    add("--bins", type=int, metavar="N", help="let a tree cut a covariate only between N ranges")
    add("--max-minutes", type=float, metavar="N", help="refuse a longer search for a tree (default: 10)")


def add_to_analyze(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a policy to assign the next cohort with").add_argument
    add("--save-policy", metavar="RULE", help="write RULE.policy: one of the rules, 'best' or 'tree'")
    add(
        "--cost",
        type=number_or_column,
        help="of treating a row: a number or a column; in the outcome's units unless --spend is given",
    )
    add(
        "--favour-worst-off",
        type=float,
        metavar="R",
        help="count the worst predicted baseline R times the best",
    )
    add_terms(add)


def number_or_column(text: str) -> float | str:
    return text if math.isnan(number := cells.number(text.strip())) else number


def checked_arguments(
    args: argparse.Namespace, experiment: Experiment, arms: Sequence[str], is_tree: bool
) -> dict[str, Any]:
    """The keyword arguments of `policy` or `policy_tree`. A wrong one must not wait for the forests."""
    budget, tree = given(args, *_BUDGET, "favour_worst_off"), given(args, *_TREE)
    if is_tree and budget:
        raise InputError(
            f"`{next(iter(budget))}` does not apply to a tree, which treats wherever the benefit exceeds the "
            "cost. Leave it out."
        )
    if tree and not is_tree:
        raise InputError(f"`{next(iter(tree))}` does not apply to a ranking, only to a tree. Leave it out.")
    terms = _terms(args, arms)
    if is_tree:
        TreeOptions(**tree).check(len(experiment))
    else:
        terms.require_budget_or_cost()
    cohort, clusters = terms.cohort_of(experiment), experiment.cluster_codes
    if getattr(args, "folds", None) is None:
        terms.check_groups_within(np.arange(len(experiment)) if clusters is None else clusters, cohort)
    return budget | tree | given(args, "cost", "welfare")


def check(args: argparse.Namespace, experiment: Experiment, rules: Mapping[str, Rule]) -> list[str]:
    """Raise whatever would stop `analyze --save-policy`, and return the names of the files it will write."""
    if args.save_policy is None:
        if stray := list(given(args, *_BUDGET, *_TREE, "cost", "welfare", "favour_worst_off")):
            raise InputError(
                f"`{stray[0]}` is an option of a policy. Add `save_policy` with a rule or 'best'."
            )
        return []
    rule = checks.one_of("save_policy", _rule_name(args), [*rules, BEST, TREE])
    checked_arguments(args, experiment, [experiment.treated_label], rule == TREE)
    if rule != TREE:
        candidates(rules, rule, _terms(args, [experiment.treated_label]), args.favour_worst_off)
    return file_names(rule, rule == TREE)


def from_study(args: argparse.Namespace, study: Study) -> tuple[Policy, dict[str, Content]]:
    say("Fitting the policy ...")
    rule, experiment = _rule_name(args), study.experiment
    arguments = checked_arguments(args, experiment, [experiment.treated_label], rule == TREE)
    policy = study.policy_tree(**arguments) if rule == TREE else study.policy(rule, **arguments)
    return policy, files(rule, policy, rule == TREE)


def file_names(name: str, is_tree: bool) -> list[str]:
    policy_file = re.sub(r"[^\w.-]", "_", name) + ".policy"
    return [policy_file, *Table.file_names("policy"), *(Figure.file_names("policy_tree") if is_tree else ())]


def files(name: str, policy: Policy, is_tree: bool) -> dict[str, Content]:
    """The policy, its value and a tree's diagram."""
    drawn = Figure("policy_tree", policy.name, policy.plot).render() if is_tree else {}
    return {file_names(name, is_tree)[0]: policy.save, **Table("policy", policy.value).render(), **drawn}


def _terms(args: argparse.Namespace, arms: Sequence[str]) -> Terms:
    return Terms.of(arms, **given(args, *_BUDGET, "cost", "welfare"))


def _rule_name(args: argparse.Namespace) -> str:
    rule = values.rule(args.save_policy)
    return rule if isinstance(rule, str) else rule.name
