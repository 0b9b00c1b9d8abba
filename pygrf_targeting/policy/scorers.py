"""What a deployed policy predicts with. Each scorer is a frozen dataclass of arrays, so it can be stored."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.core.frames import column_of, columns_of
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.trees import CompiledForest
from pygrf_targeting.data import roles
from pygrf_targeting.policy.arm_forest import arm_effects
from pygrf_targeting.policy.ladder import Ladder
from pygrf_targeting.policy.origin import OtherColumn
from pygrf_targeting.policy.terms import Cohort, Terms
from pygrf_targeting.policy.tree import Leaf, Tree, arms_of, leaves_of
from pygrf_targeting.policy.tree_wording import Wording
from pygrf_targeting.rules.protocol import FittedRule, Rows, Rule, priorities

_ROWS_PER_THREAD = 1000


@dataclass(frozen=True, eq=False)
class WorstOffWeights:
    """Welfare weights with mean 1 that change linearly with the rank of the predicted baseline."""

    baselines: Floats
    weights: Floats

    @classmethod
    def learn(
        cls, baseline: Floats, weights: Floats, ratio: float, higher_is_better: bool
    ) -> "WorstOffWeights":
        ranks = (np.arange(100) + 0.5) / 100
        quantiles = np.quantile(baseline, ranks, weights=weights, method="inverted_cdf")
        distinct, position = np.unique(quantiles, return_inverse=True)
        rank = np.bincount(position, ranks) / np.bincount(position)
        need = 1 - rank if higher_is_better else rank
        return cls(distinct, (1 + (ratio - 1) * need) / ((1 + ratio) / 2))

    def of(self, baseline: Floats) -> Floats:
        return np.asarray(np.interp(baseline, self.baselines, self.weights))


@dataclass(frozen=True, eq=False)
class RuleScorer:
    """A fitted rule, with those of the first-stage forests that it reads."""

    name: str
    is_effect: bool
    higher_is_better: bool
    encoding: Encoding
    columns: tuple[str, ...]
    rule: FittedRule
    baseline: CompiledForest | None
    effect: CompiledForest | None
    worst_off: WorstOffWeights | None
    scales: tuple[OtherColumn, ...] = ()  # of `columns`; files of format 1 have none

    def rank(
        self, frame: pd.DataFrame, design: Floats, terms: Terms, cohort: Cohort
    ) -> tuple[Ladder, Floats, Cohort]:
        """The rows' ladders and priorities, and the cohort with any welfare weights that are predicted."""
        columns = {scale.encoded.name: scale.read(frame) for scale in self.scales} or {
            name: roles.ranking_values(column_of(frame, name, "rule")) for name in self.columns
        }
        baseline, effect = (
            np.full(len(frame), np.nan) if forest is None else forest.predict_from(leaf_sums(forest, design))
            for forest in (self.baseline, self.effect)
        )
        covariates = columns_of(frame, (column.name for column in self.encoding.columns), "cohort")
        rows = Rows(covariates, design, columns, baseline, effect)
        predicted = priorities(cast(Rule, self), self.rule, rows, self.higher_is_better)
        cohort = cohort.favouring(None if self.worst_off is None else self.worst_off.of(baseline))
        return *terms.rank(predicted[:, None], self.is_effect, cohort), cohort


@dataclass(frozen=True, eq=False)
class ArmScorer:
    encoding: Encoding
    forest: CompiledForest
    sign: int

    def rank(
        self, frame: pd.DataFrame, design: Floats, terms: Terms, cohort: Cohort
    ) -> tuple[Ladder, Floats, Cohort]:
        sums = leaf_sums(self.forest, design)
        effects = arm_effects(sums, self.forest.leaf_values, terms.num_arms)
        return *terms.rank(self.sign * effects, True, cohort), cohort


@dataclass(frozen=True, eq=False)
class TreeScorer:
    encoding: Encoding
    tree: Tree
    dummies: tuple[str, ...]  # see `Wording`

    @classmethod
    def of(cls, tree: Tree, encoding: Encoding, design: Floats) -> "TreeScorer":
        """Only the covariates that the tree splits on are kept, so a cohort needs no others."""
        owners = [column for column in encoding.columns for _ in column.names]
        used = {owners[split.column] for _, path in leaves_of(tree) for split, _ in path}
        kept = [at for at, owner in enumerate(owners) if owner in used]

        def renumbered(node: Tree) -> Tree:
            if isinstance(node, Leaf):
                return node
            return replace(
                node, column=kept.index(node.column), left=renumbered(node.left), right=renumbered(node.right)
            )

        dummies = [at for at in kept if set(np.unique(np.nan_to_num(design[:, at]))) == {0, 1}]
        return cls(
            Encoding(tuple(column for column in encoding.columns if column in used)),
            renumbered(tree),
            tuple(owners[at].name for at in dummies if owners[at].kind == "number"),
        )

    def rank(
        self, frame: pd.DataFrame, design: Floats, terms: Terms, cohort: Cohort
    ) -> tuple[Ladder, Floats, Cohort]:
        arms = arms_of(self.tree, design)
        return Ladder.of_choice(arms), (arms > 0).astype(np.float64), cohort

    def wording(self, arms: tuple[str, ...]) -> Wording:
        actions = ["do not treat", *(["treat"] if len(arms) == 2 else (f'give "{arm}"' for arm in arms[1:]))]
        return Wording(self.tree, self.encoding, actions, self.dummies)


Scorer = RuleScorer | ArmScorer | TreeScorer


def leaf_sums(forest: CompiledForest, design: Floats) -> Floats:
    """`forest.sums`, on several cores if there are many rows."""
    threads = min(Runner().cores, len(design) // _ROWS_PER_THREAD)
    if threads < 2:
        return forest.sums(design)
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(forest.sums, np.array_split(design, threads))))
