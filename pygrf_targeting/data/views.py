"""Columns of an experiment as the tables about covariates need them: as numbers, regressors or groups."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from pygrf_targeting.core import formatting
from pygrf_targeting.core.arrays import Floats, Mask
from pygrf_targeting.core.encoding import EncodedColumn
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import column_of
from pygrf_targeting.data.experiment import Experiment

_MAX_GROUPS = 100
_FEW_VALUES = 10


def labels(experiment: Experiment, names: Iterable[str]) -> dict[str, str]:
    """Each column's label, followed by its name where several share one."""
    found = {name: experiment.label(name) for name in names}
    uses = Counter(found.values())
    return {name: f"{label} ({name})" if uses[label] > 1 else label for name, label in found.items()}


def encoded(experiment: Experiment, names: Iterable[str]) -> dict[str, Floats]:
    """The columns as numbers, by their labels; a category has an indicator for each level."""
    found: dict[str, Floats] = {}
    for name, label in labels(experiment, names).items():
        column, series = _column(experiment, name)
        titles = [label + title.removeprefix(column.name) for title in column.names]
        found |= dict(zip(titles, column.encode(series).T, strict=True))
    return found


def regressors(experiment: Experiment, names: Iterable[str]) -> dict[str, Floats]:
    """Like `encoded`, but complete, and without the first level of each category."""
    found: dict[str, Floats] = {}
    for name in names:
        column, series = _column(experiment, name)
        values = column.encode(series)
        if missing := np.isnan(values).any(axis=1).sum():
            raise InputError(
                f"Column {name!r} is missing in {missing:,} rows, which a regression would have to drop. "
                "Fill them in and add a column that marks them, or use `subgroups`."
            )
        found |= list(zip(column.names, values.T, strict=True))[len(column.names) > 1 :]
    return found


def groups(experiment: Experiment, name: str) -> dict[str, Mask]:
    """The rows at each level of a column, or in each quartile of a number with many values."""
    column, series = _column(experiment, name)
    values = column.as_numbers(series)
    distinct = np.unique(values[~np.isnan(values)])

    def text(value: float) -> str:
        if column.kind == "date":
            return str(pd.Timestamp(value, unit="D").date())
        if column.kind != "number":
            return column.levels[int(value)]
        return f"{value:.0f}" if value.is_integer() else formatting.number(value)

    if column.kind in ("number", "date") and len(distinct) > _FEW_VALUES:
        tops = np.unique(np.nanquantile(values, [0.25, 0.5, 0.75, 1], method="inverted_cdf"))
        bins = [(values > low) & (values <= top) for low, top in zip([-np.inf, *tops], tops, strict=False)]
        labelled = [(f"{text(values[rows].min())} to {text(values[rows].max())}", rows) for rows in bins]
    elif len(distinct) > _MAX_GROUPS:
        raise InputError(
            f"Column {name!r} has {len(distinct):,} levels; the limit is {_MAX_GROUPS}. Merge some."
        )
    else:
        labelled = [(text(value), values == value) for value in distinct]
    if np.isnan(values).any():
        labelled.append(("(missing)", np.isnan(values)))
    if len(dict(labelled)) < len(labelled):  # values that differ only beyond the digits shown
        labelled = [(f"{number}: {label}", rows) for number, (label, rows) in enumerate(labelled, start=1)]
    return dict(labelled)


def _column(experiment: Experiment, name: str) -> tuple[EncodedColumn, pd.Series]:
    series = column_of(experiment.data, name, "column")
    name = str(series.name)  # as the data spell it
    if name in (experiment.outcome, experiment.treatment):
        raise InputError(
            f"Effects cannot be split by {name!r}, which is the outcome or the treatment. "
            "Choose a column that is known before treatment."
        )
    known = {column.name: column for column in experiment.encoding.columns}
    return known.get(name) or EncodedColumn.learn(name, series), series
