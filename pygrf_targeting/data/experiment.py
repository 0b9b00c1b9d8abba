"""An experiment: the data, with the role of each column declared once."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells, checks
from pygrf_targeting.core.arrays import Floats, Integers, Mask
from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import VARIABLE_LABELS, as_frame, column_of
from pygrf_targeting.core.result import Result
from pygrf_targeting.data import roles
from pygrf_targeting.data.arms import Arms
from pygrf_targeting.data.sample import Sample
from pygrf_targeting.data.strata import stratify

Names = str | Iterable[str]


class Experiment:
    """The data of an experiment and the roles of its columns, checked and ready to analyse. Read-only."""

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
    ) -> None:
        frame = as_frame(data, "data")
        declared = {
            "outcome": roles.one_name("outcome", outcome),
            "treatment": roles.one_name("treatment", treatment),
            "covariates": roles.names("covariates", covariates),
            "controls": roles.names("controls", controls),
            "strata": roles.names("strata", strata),
            "cluster": None if cluster is None else roles.one_name("cluster", cluster),
            "weights": None if weights is None else roles.one_name("weights", weights),
            "propensity": _propensity(propensity, frame),
            "higher_is_better": bool(higher_is_better),
        }
        choices = {"treated": treated, "control": control, "one_arm_strata": one_arm_strata}
        checks.one_of("one_arm_strata", one_arm_strata, ("error", "drop", "pool"))
        self._set(**declared, _arguments=declared | choices, _input=frame.copy())
        self._check_roles()
        self._select_rows(Arms.choose(self._column(self.treatment), treated, control), one_arm_strata)
        self._encode()
        self._set(warnings=())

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

    def label(self, column: str) -> str:
        """The column's variable label, if the file gave it one, else its name."""
        return str(self.data.attrs.get(VARIABLE_LABELS, {}).get(column) or column)

    def numbers(self, column: str) -> Floats:
        """A column of `data` as floats, with NaN where it is missing."""
        if column == self.outcome:
            return self.y.copy()
        return roles.finite_numbers(column_of(self.data, column, "column"), "The column").copy()

    def sample_flow(self) -> Result:
        """The rows dropped, by reason and arm, and the rows analysed."""
        return self._flow

    def describe(self) -> Result:
        """How each column was understood."""
        rows = [(name, role) for role, names in self.roles.items() for name in names]
        return Result("Columns", pd.DataFrame(rows, columns=["column", "role"]))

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

    def _check_roles(self) -> None:
        for role, names in self.roles.items():
            for name in names:
                column_of(self._input, name, role)
        roles.check_distinct(self.roles)

    def _select_rows(self, arms: Arms, one_arm_strata: str) -> None:
        sample, w = Sample(arms), arms.w
        y = roles.outcome_values(self._column(self.outcome))
        sample.drop("missing outcome", np.isnan(y))
        clusters = None if self.cluster is None else roles.group_levels(self._column(self.cluster))
        if clusters:
            sample.drop("missing cluster", clusters.positions < 0)
        strata = {name: roles.group_levels(self._column(name)) for name in self.strata}
        sample.drop("missing stratum", np.any([levels.positions < 0 for levels in strata.values()], axis=0))
        weights = np.ones(len(w)) if self.weights is None else roles.weight_values(self._column(self.weights))
        sample.drop("missing weight", np.isnan(weights))
        sample.drop("zero weight", weights == 0)
        for name in self.roles["propensity"]:
            sample.drop("missing propensity", np.isnan(cells.numbers(self._column(name), "The propensity")))
        stratum_codes = stratify(strata, w, sample, one_arm_strata) if strata else None

        kept = sample.kept
        data = self._input if kept.all() else self._input[kept]
        own_arms = np.array(arms.levels.labels, object)[arms.levels.positions[kept]]
        self._set(
            data=data.copy(deep=False),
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
            _flow=sample.flow(),
        )
        self._set(known_propensity=self._known_propensity())

    def _known_propensity(self) -> Floats | None:
        if isinstance(self.propensity, float):
            return np.full(len(self), self.propensity)
        if self.propensity == "constant":
            return np.full(len(self), np.average(self.w, weights=self.sample_weights))
        if self.propensity is not None:
            return self.numbers(str(self.propensity))
        if (codes := self.stratum_codes) is None:
            return None
        shares = np.bincount(codes, self.w * self.sample_weights) / np.bincount(codes, self.sample_weights)
        return np.asarray(shares[codes], np.float64)

    def _encode(self) -> None:
        def learn(names: tuple[str, ...]) -> Encoding:
            position = {str(name): at for at, name in enumerate(self.data.columns)}
            return Encoding.learn(self.data.iloc[:, [position[name] for name in names]])

        self._set(encoding=learn(self.covariates), controls_encoding=learn(self.controls))
        self._set(
            design_matrix=self.encoding.encode(self.data),
            controls_matrix=self.controls_encoding.encode(self.data),
        )


def _propensity(value: object, frame: pd.DataFrame) -> float | str | None:
    """None, "constant", a column's name or a number, which a command line gives as text."""
    if value is None:
        return None
    if isinstance(value, str):
        if value in frame.columns or np.isnan(cells.number(value)):
            return value
        value = cells.number(value)
    if isinstance(value, Iterable):
        raise InputError("`propensity` takes a column's name, not its values. Add them to the data first.")
    return checks.fraction("propensity", value, ends=False)
