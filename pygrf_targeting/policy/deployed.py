"""A policy that can be handed over: it assigns a cohort, is saved, and is checked on a later one."""

import html
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells, checks
from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.core.frames import WHERE, as_frame
from pygrf_targeting.core.plotting import axes_or_new
from pygrf_targeting.core.result import Result
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.settings import Settings
from pygrf_targeting.data import Experiment
from pygrf_targeting.policy import plots, storage
from pygrf_targeting.policy.arm_scores import ArmScores
from pygrf_targeting.policy.origin import Origin, without_missing_codes
from pygrf_targeting.policy.scorers import RuleScorer, Scorer, TreeScorer
from pygrf_targeting.policy.terms import Terms
from pygrf_targeting.policy.values import value_notes, value_table, valued

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """A recipe fitted on all of an experiment's rows, with the value that cross-fitting found for it."""

    name: str
    description: str  # who is treated, in words
    arms: tuple[str, ...]  # the control first
    higher_is_better: bool
    terms: Terms
    scorer: Scorer
    estimates: tuple[tuple[str, tuple[float | str, ...]], ...]  # the columns of `table`
    notes: tuple[str, ...]
    origin: Origin

    @classmethod
    def of(
        cls,
        name: str,
        experiment: Experiment,
        arms: tuple[str, ...],
        terms: Terms,
        scorer: Scorer,
        table: pd.DataFrame,
        *notes: str,
    ) -> "Policy":
        description = _description(scorer, terms, arms)
        estimates = tuple((str(column), tuple(values.tolist())) for column, values in table.items())
        notes = (*notes, *value_notes(table, terms, experiment))
        over_random = table.set_index("measure").loc["over_random"]
        if over_random["std_error"] > 0 and over_random["conf_low"] <= 0:
            description += "\nIn the experiment it did not clearly do better than a lottery."
        if where := experiment.data.attrs.get(WHERE):
            description += f"\nIt was learned on rows where {where}, so give it only such rows."
        origin = Origin.of(experiment, scorer.encoding, _needed_columns(scorer, terms), terms.amount_columns)
        return cls(
            name, description, arms, experiment.higher_is_better, terms, scorer, estimates, notes, origin
        )

    @property
    def value(self) -> Result:
        """A row per `measure`, estimated by cross-fitting the whole recipe."""
        return Result("Cross-fitted value", pd.DataFrame(dict(self.estimates)), self.notes)

    @property
    def table(self) -> pd.DataFrame:
        return self.value.table

    @property
    def columns(self) -> list[str]:
        """The columns that a cohort must have."""
        return _needed_columns(self.scorer, self.terms)

    def assign(self, cohort: object, seed: int = 0) -> pd.DataFrame:
        """On the cohort's index: `priority`, the `probability` of treatment, and whether to `treat`.

        The budget applies to this cohort as a whole. `seed` decides the lottery among those tied where it
        runs out. With several arms there are also `arm`, `cost` and each arm's probability.
        """
        frame, seed = as_frame(cohort, "cohort"), checks.whole_number("seed", seed, 0)
        if not len(frame):
            raise InputError("The cohort has no rows. Check the file, and any condition that selects rows.")
        frame, design = self._read(frame)
        ladder, priority, rows = self.scorer.rank(frame, design, self.terms, self.terms.cohort(frame))
        groups = np.arange(len(frame)) if rows.groups is None else rows.groups
        _, leaders, sizes = np.unique(groups, return_index=True, return_counts=True)
        loads = self.terms.loads(rows)[leaders] * sizes[:, None]
        drawn = ladder.take(leaders).draw(loads, self.terms.limit(len(frame)), seed)
        arm, chances = drawn[0][groups], drawn[1][groups]
        columns = {"priority": priority, "probability": chances.sum(axis=1), "treat": arm > 0}
        if len(self.arms) > 2:
            columns["arm"] = np.array(self.arms)[arm]
            columns["cost"] = np.pad(rows.costs, ((0, 0), (1, 0)))[np.arange(len(arm)), arm]
            columns |= {f"probability_{name}": chances[:, at] for at, name in enumerate(self.arms[1:])}
        return pd.DataFrame(columns, index=frame.index)

    def evaluate(
        self, experiment: Experiment, *, num_trees: int = 1000, seed: int = 0, num_threads: int | None = None
    ) -> Result:
        """The value of this policy, as it stands, in a later experiment. Estimating its scores needs R."""
        settings, runner = Settings(num_trees=num_trees, seed=seed), Runner(num_threads)
        self._check_suits(experiment)
        frame, design = self._read(experiment.data)
        if self.origin.overlaps(experiment, design):
            raise InputError(
                "The policy was fitted on this experiment, or on most of its rows, where it would look "
                "better than it is. Its cross-fitted value is in `policy.value`."
            )
        self.terms.cohort_of(experiment)  # refuses columns that are not fit to target on
        ladder, _, cohort = self.scorer.rank(frame, design, self.terms, self.terms.cohort(frame))
        arm = experiment.w.astype(np.int64) if len(self.arms) == 2 else self._arms_of(experiment)
        trial = ArmScores.cross_fit(experiment, arm, self.arms, settings, runner).trial()
        # The policy owes nothing to these rows, so they are ranked together, as `assign` would rank them.
        trial = replace(trial, folds=np.zeros_like(trial.folds))
        terms = replace(self.terms, cohort_size=None)
        table = value_table([valued(trial, ladder, terms, cohort, rho=0)], terms, cohort, self.arms)
        table = table.drop(columns="std_error_pooled")
        return Result(
            f"Value of {self.name} in a new experiment", table, value_notes(table, terms, experiment)
        )

    def save(self, path: PathLike) -> None:
        """Write a file that `load_policy` reads, on a machine with or without R."""
        storage.write(self, path)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """A tree's diagram; for any other policy, its value with intervals."""
        if isinstance(self.scorer, TreeScorer):
            return self.scorer.wording(self.arms).draw(axes_or_new(ax))
        return plots.intervals(ax, self.table["measure"].tolist(), self.table, "Gain per person")

    def to_latex(self) -> str:
        return Result(f"Policy {self.name}", self.table, [self.description, *self.notes]).to_latex()

    def __repr__(self) -> str:
        return f"Policy {self.name}\n{self.description}\n\n{self.value!r}"

    def _repr_html_(self) -> str:
        description = html.escape(self.description).replace("\n", "<br>")
        heading = f"<p><strong>Policy {html.escape(self.name)}</strong><br>{description}</p>"
        return heading + self.value._repr_html_()

    def _read(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, Floats]:
        """The rows as the experiment's were read, and their design matrix."""
        frame = without_missing_codes(frame, self.origin.missing_codes, self.terms.assign_by)
        design = self.scorer.encoding.encode(frame)
        self.origin.check(frame, self.scorer.encoding, design)
        return frame, design

    def _check_suits(self, experiment: Experiment) -> None:
        if not isinstance(experiment, Experiment):
            raise InputError(
                f"`evaluate` takes an Experiment, not a {type(experiment).__name__}: the later cohort must "
                "have been randomised. To choose whom to treat, use `assign`."
            )
        if experiment.higher_is_better != self.higher_is_better:
            raise InputError(
                f"The policy was made with higher_is_better={self.higher_is_better}. Declare the same here."
            )
        names = {label: cells.meaning(label) for label in experiment.arms.unique()}
        got_ours = experiment.arms.map(names) == cells.meaning(self.arms[1])
        if len(self.arms) == 2 and got_ours.any() and np.any(got_ours != experiment.w):
            raise InputError(
                f"The policy gives {self.arms[1]!r}, but this experiment's treatment is "
                f"{experiment.treated_label!r}. Declare treated={self.arms[1]!r}."
            )

    def _arms_of(self, experiment: Experiment) -> np.ndarray:
        code = {cells.meaning(label): at for at, label in enumerate(self.arms) if at}
        found = {
            label: code.get(cells.meaning(label), 0) for label in experiment.arms[experiment.w == 1].unique()
        }
        if sorted(found.values()) != sorted(code.values()):
            raise InputError(
                f"The policy chooses among {cells.listed(self.arms[1:], 10)}, but this experiment's treated "
                f"arms are {cells.listed(found, 10)}. Make them the same."
            )
        return np.asarray(experiment.arms.map(found).fillna(0), np.int64)


def _description(scorer: Scorer, terms: Terms, arms: tuple[str, ...]) -> str:
    if isinstance(scorer, TreeScorer):
        return "\n".join([*scorer.wording(arms).sentences(), terms.cost_sentence(arms[1:])]).strip()
    return terms.sentence(arms[1:], not isinstance(scorer, RuleScorer) or scorer.is_effect)


def _needed_columns(scorer: Scorer, terms: Terms) -> list[str]:
    further = scorer.columns if isinstance(scorer, RuleScorer) else ()
    named = [*further, *terms.amount_columns, terms.assign_by]
    covariates = [column.name for column in scorer.encoding.columns]
    return list(dict.fromkeys(covariates + [name for name in named if name is not None]))


def load_policy(path: PathLike) -> Policy:
    """The policy that `Policy.save` wrote. Neither loading nor assigning needs R."""
    return storage.read(Policy, path)
