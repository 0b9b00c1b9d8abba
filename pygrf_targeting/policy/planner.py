"""Turns cross-fitted rules into valued policies. Any choice of rule or share is made within folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.crossfit.first_stage import FirstStage
from pygrf_targeting.crossfit.recipe import FIRST_STAGE
from pygrf_targeting.crossfit.settings import derive_seed
from pygrf_targeting.crossfit.trees import CompiledForest
from pygrf_targeting.data import Experiment
from pygrf_targeting.evaluation.evidence import Evidence, Priority
from pygrf_targeting.policy.deployed import Policy
from pygrf_targeting.policy.ladder import Ladder
from pygrf_targeting.policy.origin import OtherColumn
from pygrf_targeting.policy.scorers import RuleScorer, WorstOffWeights
from pygrf_targeting.policy.terms import Cohort, Terms, amount
from pygrf_targeting.policy.valuation import CHOICE_RHO, Spending, Trial, Valuation, arm_scores
from pygrf_targeting.policy.values import value_table, valued
from pygrf_targeting.rules.direct import Column
from pygrf_targeting.rules.protocol import Rule, option, priorities
from pygrf_targeting.rules.second_stage import SecondStage

BEST = "best"
_INNER_FOLDS = 3


def candidates(
    rules: Mapping[str, Rule], rule: str, terms: Terms, favour_worst_off: float | None
) -> list[str]:
    """The rule, or for "best" all the rules, that can serve under these terms."""
    terms.require_budget_or_cost()
    if favour_worst_off is not None and amount("favour_worst_off", favour_worst_off) < 1:
        raise InputError(
            "`favour_worst_off` is how many times as much the worst off count as the best off, so at least "
            f"1, not {favour_worst_off}."
        )
    weighs = terms.welfare is not None or favour_worst_off is not None
    names = list(rules) if rule == BEST else [rule]
    if suited := [name for name in names if rules[name].is_effect or (terms.has_budget and not weighs)]:
        return suited
    use = "multiply by welfare weights" if weighs else "compare with the cost"
    raise InputError(
        f"{', '.join(map(repr, names))} only ranks people, and predicts no effect to {use}. Use a rule such "
        "as 'cate', or give a budget without welfare weights."
    )


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The evaluation repeated without one fold, whose rows have no weight here, to choose for that fold."""

    weights: Floats
    folds: Integers
    scores: Floats
    priorities: Mapping[str, Floats]


@dataclass(frozen=True, eq=False)
class Planner:
    experiment: Experiment
    rules: Mapping[str, Rule]
    second: SecondStage
    first: FirstStage  # of the first repeat, which is therefore the one that choices within folds use
    repeats: tuple[Evidence, ...]
    _on_all_rows: dict[str, tuple[CompiledForest, Floats]] = field(default_factory=dict)  # grown when needed

    @property
    def arms(self) -> tuple[str, str]:
        return self.experiment.control_label, self.experiment.treated_label

    def trial(self, repeat: int = 0) -> Trial:
        evidence = self.repeats[repeat]
        return Trial(evidence.design, evidence.folds, evidence.sign * evidence.score[:, None])

    def cohort(self, terms: Terms, favour_worst_off: float | None = None) -> Cohort:
        """The experiment's rows, with welfare weights that owe nothing to their own fold's outcomes."""
        cohort = terms.cohort_of(self.experiment)
        for evidence in self.repeats:
            terms.check_groups_within(evidence.folds, cohort)
        if favour_worst_off is None:
            return cohort
        folds = self.first.folds
        by_fold = np.array(
            [self._favour(fold, favour_worst_off) for fold in range(len(self.first.baselines))]
        )
        return cohort.favouring(by_fold[folds, np.arange(len(folds))])

    def ladder(self, rule: str, terms: Terms, cohort: Cohort, repeat: int = 0, fill: bool = False) -> Ladder:
        priority = self.repeats[repeat].priorities[rule]
        return terms.rank(priority.values[:, None], priority.is_effect, cohort, fill)[0]

    def rho(self, rule: str, cohort: Cohort, repeat: int, only_ranks: bool) -> float:
        """The training noise was measured for the rule's own ranking. Once that is changed, it is assumed."""
        measured = self.repeats[repeat].priorities[rule].rho
        alike = cohort.groups is None and np.ptp(cohort.costs) == np.ptp(cohort.welfare) == 0
        is_fixed = option(self.rules[rule], "training_noise") == "none"
        return measured if is_fixed or (alike and only_ranks) else 1.0

    def by_group(self, rules: Sequence[str], terms: Terms) -> list[Evidence]:
        """Each repeat's evidence, with every row ranked by its group's mean priority."""
        cohort, grouped = self.cohort(terms), []
        for repeat, evidence in enumerate(self.repeats):
            ranked = {
                rule: Priority(
                    cohort.group_means(evidence.priorities[rule].values[:, None])[:, 0],
                    noise_share=self.rho(rule, cohort, repeat, only_ranks=True),  # none or all
                )
                for rule in rules
            }
            grouped.append(replace(evidence, priorities=ranked))
        return grouped

    def valuations(
        self, rule: str, terms: Terms, favour_worst_off: float | None
    ) -> tuple[list[Valuation], Cohort]:
        """The recipe valued in each repeat that can serve."""
        names = candidates(self.rules, rule, terms, favour_worst_off)
        cohort = self.cohort(terms, favour_worst_off)
        if len(names) > 1:
            choice = self._best_by_fold(names, terms, favour_worst_off)[self.first.folds]
            ladder = Ladder.mixed([self.ladder(name, terms, cohort) for name in names], choice)
            return [valued(self.trial(), ladder, terms, cohort, CHOICE_RHO)], cohort
        (name,) = names
        valuations = []
        for repeat in range(len(self.repeats) if favour_worst_off is None else 1):
            ladder = self.ladder(name, terms, cohort, repeat)
            rho = self.rho(name, cohort, repeat, only_ranks=not terms.costs)
            valuations.append(valued(self.trial(repeat), ladder, terms, cohort, rho))
        return valuations, cohort

    def policy(self, rule: str, terms: Terms, favour_worst_off: float | None) -> Policy:
        valuations, cohort = self.valuations(rule, terms, favour_worst_off)
        table, notes = value_table(valuations, terms, cohort, self.arms), []
        if rule == BEST:
            trial, names = self.trial(), candidates(self.rules, rule, terms, favour_worst_off)
            worth = terms.worth(trial.scores, cohort)
            values = [valued(trial, self.ladder(name, terms, cohort), terms, cohort, rho=1) for name in names]
            rule = names[np.argmax([value.mean(worth) for value in values])]
            notes.append(
                f"{rule} did best of {len(names)} rules. The value is that of choosing a rule within "
                "each fold's training rows, so the choice does not flatter it."
            )
        scorer = self._scorer(self.rules[rule], favour_worst_off)
        policy = Policy.of(rule, self.experiment, self.arms, terms, scorer, table, *notes)
        if favour_worst_off is None:
            return policy
        favour = f"The worst predicted baseline counts {favour_worst_off:g} times as much as the best."
        return replace(policy, description=f"{policy.description}\n{favour}")

    def scores_without(self, fold: int) -> Floats:
        """Scores for the other folds' rows that owe nothing to this fold's outcomes; 0 for its own."""
        sample, first = self.second.sample, self.first
        propensities = np.column_stack([1 - sample.propensity, sample.propensity])
        scores = arm_scores(
            sample.outcome,
            sample.treatment,
            propensities,
            first.baselines[fold],
            first.effects[fold][:, None],
        )
        return np.where((first.folds == fold)[:, None], 0.0, self.repeats[0].sign * scores)

    def rehearsals(self, names: Sequence[str]) -> Iterator[Rehearsal]:
        """For each fold in turn. Second stages are cross-fitted again, so none wins by overfitting."""
        second, first, units = self.second, self.first, self.second.sample.units
        lottery = np.random.default_rng(derive_seed(second.settings.seed, "inner folds"))
        inner = (lottery.permutation(units.max() + 1) % _INNER_FOLDS)[units]
        for fold, (baseline, effect) in enumerate(zip(first.baselines, first.effects, strict=True)):
            others, found = first.folds != fold, {name: np.zeros(len(units)) for name in names}
            for part in range(_INNER_FOLDS):
                held_out = others & (inner == part)
                training = second.training(others & ~held_out, baseline, effect, "inner", fold, part)
                rows = second.rows(held_out, baseline[held_out], effect[held_out])
                for name in names:
                    rule = self.rules[name]
                    found[name][held_out] = priorities(
                        rule, rule.fit(training), rows, second.higher_is_better
                    )
            weights = second.sample.weights * others
            yield Rehearsal(weights, first.folds * _INNER_FOLDS + inner, self.scores_without(fold), found)

    def _best_by_fold(self, names: Sequence[str], terms: Terms, favour_worst_off: float | None) -> Integers:
        plain, limit, best = self.cohort(terms), np.array([terms.limit_per_row(len(self.experiment))]), []
        for fold, rehearsal in enumerate(self.rehearsals(names)):
            cohort = (
                plain if favour_worst_off is None else plain.favouring(self._favour(fold, favour_worst_off))
            )
            values = [self.rehearsed_path(rehearsal, name, terms, cohort, limit) for name in names]
            best.append(np.argmax(values))
        return np.array(best)

    def rehearsed_path(
        self,
        rehearsal: Rehearsal,
        rule: str,
        terms: Terms,
        cohort: Cohort,
        limits: Floats,
        fill: bool = False,
    ) -> Floats:
        ladder, _ = terms.rank(rehearsal.priorities[rule][:, None], self.rules[rule].is_effect, cohort, fill)
        spending = Spending.of(ladder, terms.loads(cohort), rehearsal.weights, rehearsal.folds)
        return spending.path(terms.worth(rehearsal.scores, cohort), np.minimum(limits, spending.most))

    def _favour(self, fold: int, ratio: float) -> Floats:
        baseline, others = self.first.baselines[fold], self.first.folds != fold
        weights = self.second.sample.weights[others]
        return WorstOffWeights.learn(baseline[others], weights, ratio, self.second.higher_is_better).of(
            baseline
        )

    def _scorer(self, rule: Rule, favour_worst_off: float | None) -> RuleScorer:
        second, columns = self.second, tuple(option(rule, "columns"))
        scales = tuple(
            OtherColumn.of_rule(self.experiment, name, isinstance(rule, Column)) for name in columns
        )
        if isinstance(rule, Column):
            return RuleScorer(
                rule.name,
                False,
                second.higher_is_better,
                Encoding(()),
                columns,
                rule,
                None,
                None,
                None,
                scales,
            )
        read = {*option(rule, "first_stage"), *([] if favour_worst_off is None else ["baseline"])}
        forests, out_of_bag = {}, dict.fromkeys(FIRST_STAGE, np.full(len(self.experiment), np.nan))
        for name in sorted(read):
            if name not in self._on_all_rows:
                self._on_all_rows[name] = second.grow_on_all_rows(name)
            forests[name], out_of_bag[name] = self._on_all_rows[name]
        everyone = np.ones(len(self.experiment), bool)
        fitted = rule.fit(second.training(everyone, out_of_bag["baseline"], out_of_bag["effect"], "all rows"))
        worst_off = None
        if favour_worst_off is not None:
            worst_off = WorstOffWeights.learn(
                out_of_bag["baseline"], second.sample.weights, favour_worst_off, second.higher_is_better
            )
        return RuleScorer(
            rule.name,
            rule.is_effect,
            second.higher_is_better,
            self.experiment.encoding,
            columns,
            fitted,
            forests.get("baseline"),
            forests.get("effect"),
            worst_off,
            scales,
        )
