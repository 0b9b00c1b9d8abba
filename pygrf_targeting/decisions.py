"""The methods of `Study` that turn a comparison of rules into a decision."""

from collections.abc import Iterable
from functools import cached_property
from typing import Unpack

from pygrf_targeting.analysis import Analysis
from pygrf_targeting.core.result import Result
from pygrf_targeting.evaluation.grids import Grid
from pygrf_targeting.policy import costs
from pygrf_targeting.policy.deployed import Policy
from pygrf_targeting.policy.equity import SelectionRates, equity, selection_rates
from pygrf_targeting.policy.planner import BEST, Planner
from pygrf_targeting.policy.terms import Terms, TermsArguments
from pygrf_targeting.policy.tree_policy import TreeOptions, fit_tree
from pygrf_targeting.rules import Rule
from pygrf_targeting.rules.catalogue import Rules


class Decisions(Analysis):
    """An analysis that can be turned into policies."""

    def policy(
        self,
        rule: str | Rule,
        *,
        share: float | None = None,
        count: int | None = None,
        spend: float | None = None,
        cost: float | str | None = None,
        assign_by: str | None = None,
        cost_per: str = "row",
        welfare: str | None = None,
        favour_worst_off: float | None = None,
        cohort_size: int | None = None,
    ) -> Policy:
        """A rule fitted on all rows, ready to assign a cohort, with its cross-fitted value.

        Args:
            rule: One of the study's rules, or "best".
            share: Treat this share of a cohort's rows.
            count: Treat this many of its rows.
            spend: Spend up to this much on it, in the units of `cost`, by benefit per unit of cost.
            cost: What treating a row costs: a number or a column. Without `spend` it is in the outcome's
                units, and only those whose predicted benefit exceeds it are treated.
            assign_by: A column, such as the household, whose rows are all treated or all not.
            cost_per: "group" if `cost` is paid once for each such group.
            welfare: A column of weights by which each row's benefit is multiplied.
            favour_worst_off: Weigh benefits by the predicted baseline, the worst this many times the best.
            cohort_size: The number of rows that `count` or `spend` is meant for, if not the experiment's.
                It changes only the reported value.
        """
        terms = self._terms(
            share=share,
            count=count,
            spend=spend,
            cost=cost,
            assign_by=assign_by,
            cost_per=cost_per,
            welfare=welfare,
            cohort_size=cohort_size,
        )
        return self._planner.policy(self._rule_or_best(rule), terms, favour_worst_off)

    def policy_tree(
        self,
        depth: int = 2,
        *,
        cost: float | str | None = None,
        min_leaf: int | None = None,
        covariates: Iterable[str] | str | None = None,
        bins: int | None = None,
        welfare: str | None = None,
        max_minutes: float = 10,
    ) -> Policy:
        """The tree with the highest net gain among all of this depth, as a policy that prints as a rule.

        Args:
            depth: 1, 2 or 3.
            cost: What treating a row costs, in the outcome's units: a number or a column.
            min_leaf: The fewest rows in a leaf; by default 5% of them.
            covariates: Those that the tree may split on; by default all.
            bins: Cut each covariate only between this many ranges of equal count.
            welfare: A column of weights by which each row's benefit is multiplied.
            max_minutes: Refuse a search that would take longer.
        """
        planner, options = self._planner, TreeOptions(depth, min_leaf, covariates, bins, max_minutes)
        terms, threads = self._terms(cost=cost, welfare=welfare), self.second_stage.resources.num_threads
        return fit_tree(
            self.experiment, planner.arms, planner.trial(), planner.scores_without, terms, options, threads
        )

    def net_value_curves(
        self,
        rules: Rules = None,
        *,
        cost: float | str = 0,
        shares: Grid = None,
        assign_by: str | None = None,
        cost_per: str = "row",
    ) -> costs.NetValueCurves:
        """The gain less the cost from treating each share, with the Qini coefficients in `.qini`."""
        terms = self._terms(cost=cost, assign_by=assign_by, cost_per=cost_per)
        return costs.net_value_curves(self._planner, self.rule_names(rules), terms, shares)

    def qini_curves(
        self,
        rules: Rules = None,
        *,
        cost: float | str = 1,
        spends: Grid = None,
        assign_by: str | None = None,
        cost_per: str = "row",
    ) -> costs.Curves:
        """The gain at each budget per person, with costs in any units."""
        terms = self._terms(spend=0, cost=cost, assign_by=assign_by, cost_per=cost_per)
        return costs.qini_curves(self._planner, self.rule_names(rules), terms, spends)

    def best_share(
        self,
        rules: Rules = None,
        *,
        cost: float | str = 0,
        assign_by: str | None = None,
        cost_per: str = "row",
    ) -> costs.PolicyComparison:
        """The share at which each rule's net gain peaks, and the cross-fitted value of choosing it so."""
        terms = self._terms(cost=cost, assign_by=assign_by, cost_per=cost_per)
        return costs.best_share(self._planner, self.rule_names(rules), terms)

    def compare_policies(
        self,
        rules: Rules = None,
        *,
        cost: float | str = 0,
        assign_by: str | None = None,
        cost_per: str = "row",
    ) -> costs.PolicyComparison:
        """The net gain of treating nobody, everyone, all who benefit beyond the cost, and the best share."""
        terms = self._terms(cost=cost, assign_by=assign_by, cost_per=cost_per)
        return costs.compare_policies(self._planner, self.rule_names(rules), terms)

    def equity(
        self, rule: str | Rule, *, favour_worst_off: float | None = None, **terms: Unpack[TermsArguments]
    ) -> Result:
        """What welfare weights cost in total effect, and gain in welfare. For the arguments, see `policy`."""
        return equity(self._planner, self._rule_or_best(rule), self._terms(**terms), favour_worst_off)

    def selection_rates(
        self,
        rule: str | Rule,
        by: str | Iterable[str],
        *,
        favour_worst_off: float | None = None,
        **terms: Unpack[TermsArguments],
    ) -> SelectionRates:
        """The share of each level of `by` that a policy treats. The other arguments are those of `policy`."""
        return selection_rates(
            self._planner, self._rule_or_best(rule), by, self._terms(**terms), favour_worst_off
        )

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self.experiment, self.rules, self.second_stage, self.first_stage, self.repeats)

    def _terms(self, **arguments: Unpack[TermsArguments]) -> Terms:
        return Terms.of([self.experiment.treated_label], **arguments)

    def _rule_or_best(self, rule: str | Rule) -> str:
        return BEST if rule == BEST else self.rule_names([rule])[0]
