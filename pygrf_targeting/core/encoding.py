"""Covariates as the numbers that grf sees, encoded once and matched by name afterwards."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.errors import DataWarning, InputError, warn


@dataclass(frozen=True)
class EncodedColumn:
    """How one covariate becomes one or more columns of numbers. Missing values stay missing."""

    name: str
    kind: Literal["number", "date", "ordered", "category"]
    levels: tuple[str, ...] = ()

    @classmethod
    def learn(cls, name: str, column: pd.Series) -> "EncodedColumn":
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = tuple(map(str, column.cat.remove_unused_categories().cat.categories))
            return cls(name, "ordered" if column.cat.ordered else "category", levels)
        if pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
            return cls(name, "number")
        if pd.api.types.is_datetime64_any_dtype(column):
            return cls(name, "date")
        return cls(name, "category", tuple(sorted(set(map(str, column.dropna().unique())))))

    @property
    def indicated_levels(self) -> tuple[str, ...]:
        """The levels that have an indicator column: of two levels, the second says it all."""
        return self.levels[1:] if len(self.levels) == 2 else self.levels

    @property
    def names(self) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}={level}" for level in self.indicated_levels]
        return [self.name]

    def encode(self, column: pd.Series) -> Floats:
        if self.kind == "number":
            return np.asarray(column.to_numpy(np.float64, na_value=np.nan), np.float64)[:, None]
        if self.kind == "date":
            days = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
            return days.to_numpy(np.float64, na_value=np.nan)[:, None]
        codes = self._level_codes(column)[:, None]
        if self.kind == "ordered":
            return codes
        indicated = np.arange(len(self.levels))[-len(self.indicated_levels) :]
        return np.where(np.isnan(codes), np.nan, codes == indicated)

    def _level_codes(self, column: pd.Series) -> Floats:
        positions, values = pd.factorize(column)
        code_of = {level: code for code, level in enumerate(self.levels)}
        if unseen := [str(value) for value in values if str(value) not in code_of]:
            warn(
                f"Column {self.name!r} has levels that the training data lacked: {unseen[:5]}. "
                "They are treated as missing.",
                DataWarning,
            )
        return np.array([*(code_of.get(str(value), np.nan) for value in values), np.nan])[positions]


@dataclass(frozen=True)
class Encoding:
    """The encodings of a table's covariates, in order. It holds only text, so it can be stored as JSON."""

    columns: tuple[EncodedColumn, ...]

    @classmethod
    def learn(cls, frame: pd.DataFrame) -> "Encoding":
        return cls(tuple(EncodedColumn.learn(str(name), column) for name, column in frame.items()))

    @property
    def names(self) -> list[str]:
        """The names of the design matrix's columns."""
        return [name for column in self.columns for name in column.names]

    def encode(self, frame: pd.DataFrame) -> Floats:
        """The design matrix of `frame`, whose columns are found by name."""
        by_name = {str(name): column for name, column in frame.items()}
        if missing := [column.name for column in self.columns if column.name not in by_name]:
            raise InputError(f"The data lack the covariates {missing}. Add or rename those columns.")
        matrix = np.empty((len(frame), len(self.names)), order="F")
        start = 0
        for column in self.columns:
            stop = start + len(column.names)
            matrix[:, start:stop] = column.encode(by_name[column.name])
            start = stop
        return matrix
