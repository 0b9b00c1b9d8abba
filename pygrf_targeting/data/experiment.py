"""An experiment: the data, with the role of each column declared once."""

from collections.abc import Iterable
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells, checks
from pygrf_targeting.core.arrays import Floats, Integers, Mask
from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.core.errors import InputError, TargetingWarning, warn
from pygrf_targeting.core.frames import VARIABLE_LABELS, as_frame, column_of
from pygrf_targeting.core.result import Result
from pygrf_targeting.data import adequacy, description, leaks, limits, propensities, roles
from pygrf_targeting.data.arms import Arms
from pygrf_targeting.data.selection import Selection
from pygrf_targeting.data.strata import stratify

Names = str | Iterable[str]


# From version 3, pandas itself copies a shared column before it is changed.
_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class Experiment:
    """The data of an experiment and the roles of its columns, checked and ready to analyse. Read-only.

    Rows that lack an arm, outcome, cluster, stratum, weight or propensity are dropped and counted in
    `sample_flow()`; rows that lack a covariate stay. Every array covers the analysed rows, those of `data`.

    Args:
        data: A DataFrame, as from `read_data`, or a polars or Arrow table.
        outcome: The column of outcomes: numbers, or yes/no.
        treatment: The column of arms.
        covariates: The columns that rules may target on, all known before treatment.
        controls: Columns that adjust the scores, but that no rule may target on.
        treated: The treated arm, or several to pool, by label or code. By default, all but the control.
        control: The control arm or arms. Needed with three or more arms, or two whose names do not tell.
        propensity: The probability of treatment: a number, a column, or "constant" for the treated share.
            By default the treated share within `strata`, or without them an estimate by a forest.
        strata: The column or columns within whose groups treatment was randomised.
        cluster: The column of groups that were assigned together or share shocks.
        weights: The column of sampling weights.
        event: The value or values of the outcome that count as 1, if it is coded otherwise.
        higher_is_better: False if the treatment is meant to lower the outcome.
        one_arm_strata: What to do with strata that hold one arm only: "error", "drop" or "pool".
    """

    outcome: str
    treatment: str
    covariates: tuple[str, ...]
    controls: tuple[str, ...]
    strata: tuple[str, ...]
    cluster: str | None
    weights: str | None
    propensity: float | str | None
    higher_is_better: bool

    data: pd.DataFrame
    kept: Mask
    y: Floats
    w: Floats
    sample_weights: Floats
    cluster_codes: Integers | None
    stratum_codes: Integers | None
    known_propensity: Floats | None
    design_matrix: Floats
    controls_matrix: Floats
    encoding: Encoding
    controls_encoding: Encoding
    is_binary: bool
    arms: pd.Series
    treated_label: str
    control_label: str
    warnings: tuple[str, ...]

    _input: pd.DataFrame
    _arguments: dict[str, Any]
    _flow: Result

    def __init__(
        self,
        data: object,
        outcome: str,
        treatment: str,
        covariates: Names,
        *,
        controls: Names | None = None,
        treated: object = None,
        control: object = None,
        propensity: float | str | None = None,
        strata: Names | None = None,
        cluster: str | None = None,
        weights: str | None = None,
        higher_is_better: bool = True,
        one_arm_strata: str = "error",
        event: object = None,
    ) -> None:
        frame = as_frame(data, "data")
        limits.check_rows(len(frame))
        declared = {
            "outcome": roles.name_in(frame, "outcome", outcome),
            "treatment": roles.name_in(frame, "treatment", treatment),
            "covariates": roles.names_in(frame, "covariates", covariates),
            "controls": roles.names_in(frame, "controls", controls),
            "strata": roles.names_in(frame, "strata", strata),
            "cluster": None if cluster is None else roles.name_in(frame, "cluster", cluster),
            "weights": None if weights is None else roles.name_in(frame, "weights", weights),
            "propensity": propensities.declared(propensity, frame),
            "higher_is_better": checks.flag("higher_is_better", higher_is_better),
        }
        choices = {"treated": treated, "control": control, "one_arm_strata": one_arm_strata, "event": event}
        checks.one_of("one_arm_strata", one_arm_strata, ("error", "drop", "pool"))
        self._set(**declared, _arguments=declared | choices, _input=frame.copy(deep=not _COPIES_ON_WRITE))
        roles.check_distinct(self.roles)
        with catch_warnings(record=True, action="always") as caught:
            self._select_rows(Arms.choose(self._column(self.treatment), treated, control), one_arm_strata)
            adequacy.check_sample(self)
            propensities.check(self)
            self._encode()
            leaks.check_covariates(self)
        ours = {str(w.message): w.category for w in caught if issubclass(w.category, TargetingWarning)}
        self._set(warnings=tuple(ours))
        for message, category in ours.items():
            warn(message, category)

    def __repr__(self) -> str:
        return description.summary(self)

    def __len__(self) -> int:
        return len(self.y)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"An Experiment is read-only; use `replace({name}=...)` for a changed one.")

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    @property
    def roles(self) -> dict[str, tuple[str, ...]]:
        """The names of the columns that each argument declares."""
        named = ("outcome", "treatment", "covariates", "controls", "strata", "cluster", "weights")
        columns = {role: roles.names(role, self._arguments[role]) for role in named}
        is_column = isinstance(self.propensity, str) and self.propensity != "constant"
        return columns | {"propensity": (str(self.propensity),) if is_column else ()}

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments that it was made with, but for the data."""
        return dict(self._arguments)

    def label(self, column: str) -> str:
        """The column's variable label, or else its name. The outcome's also says which `event` counts."""
        label = str(self.data.attrs.get(VARIABLE_LABELS, {}).get(column) or column)
        if column != self.outcome or self._arguments["event"] is None:
            return label
        levels = cells.Levels.of(self._column(column))
        found = (at for event in roles.several(self._arguments["event"]) for at in levels.matching(event))
        return f"{label} = {' or '.join(levels.labels[at] for at in found)}"

    def numbers(self, column: str) -> Floats:
        """A column of `data` as floats, with NaN where it is missing."""
        found = column_of(self.data, column, "column")
        return (
            self.y if str(found.name) == self.outcome else roles.finite_numbers(found, "The column")
        ).copy()

    def check_targetable(self, column: str, argument: str) -> None:
        """Refuse a column, given as `argument`, on which no assignment may depend."""
        barred = {self.outcome: "the outcome", self.treatment: "the treatment"}
        barred |= dict.fromkeys(self.controls, "a control")
        name = str(column_of(self.data, column, argument).name)
        if name in barred:
            raise InputError(
                f"`{argument}` would target on {name!r}, which is {barred[name]}. "
                "Choose a column that is known before treatment and is not among the controls."
            )

    def sample_flow(self) -> Result:
        """The rows dropped, by reason and arm, and the rows analysed."""
        return self._flow

    def describe(self) -> Result:
        """How each column was understood."""
        return description.columns(self)

    def replace(self, **changes: Any) -> "Experiment":
        """A new Experiment on the original input, with some arguments changed."""
        arguments = {"data": self._input, **self._arguments}
        for name in changes:
            checks.one_of("replace", name, arguments)
        return Experiment(**arguments | changes)

    def _set(self, **attributes: object) -> None:
        for value in attributes.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(attributes)

    def _column(self, name: str) -> pd.Series:
        return column_of(self._input, name, "data")

    def _select_rows(self, arms: Arms, one_arm_strata: str) -> None:
        selection, w = Selection(arms), arms.w
        y = roles.outcome_values(self._column(self.outcome), self._arguments["event"])
        selection.drop("missing outcome", np.isnan(y))
        clusters = None if self.cluster is None else roles.cluster_levels(self._column(self.cluster))
        if clusters:
            selection.drop("missing cluster", clusters.positions < 0)
        adequacy.check_attrition(np.isnan(y), w, clusters.positions if clusters else None)
        strata = {name: roles.group_levels(self._column(name)) for name in self.strata}
        selection.drop(
            "missing stratum", np.any([levels.positions < 0 for levels in strata.values()], axis=0)
        )
        weights = np.ones(len(w)) if self.weights is None else roles.weight_values(self._column(self.weights))
        selection.drop("missing weight", np.isnan(weights))
        selection.drop("zero weight", weights == 0)
        for name in self.roles["propensity"]:
            selection.drop(
                "missing propensity", np.isnan(cells.numbers(self._column(name), "The propensity"))
            )
        stratum_codes = stratify(strata, w, selection, one_arm_strata) if strata else None

        kept = selection.kept
        data = self._input if kept.all() else self._input[kept]
        own_arms = np.array(arms.levels.labels, object)[arms.levels.positions[kept]]
        self._set(
            data=data.copy(deep=not _COPIES_ON_WRITE),
            kept=kept,
            y=y[kept],
            w=w[kept],
            sample_weights=weights[kept],
            cluster_codes=roles.crossed([clusters.positions[kept]]) if clusters else None,
            stratum_codes=stratum_codes,
            is_binary=bool(np.isin(y[kept], (0, 1)).all()),
            arms=pd.Series(own_arms, index=data.index, name=self.treatment),
            treated_label=arms.label(arms.treated),
            control_label=arms.label(arms.control),
            _flow=selection.flow(),
        )
        self._set(known_propensity=propensities.known(self))

    def _encode(self) -> None:
        def learn(names: tuple[str, ...]) -> Encoding:
            position = {str(name): at for at, name in enumerate(self.data.columns)}
            return Encoding.learn(self.data.iloc[:, [position[name] for name in names]], as_written=True)

        self._set(encoding=learn(self.covariates), controls_encoding=learn(self.controls))
        encoded = (*self.encoding.columns, *self.controls_encoding.columns)
        limits.check_design(len(self), {column.name: len(column.names) for column in encoded})
        self._set(
            design_matrix=self.encoding.encode(self.data),
            controls_matrix=self.controls_encoding.encode(self.data),
        )
