"""Arguments with a value for each row, checked and lined up with the rows of `X`."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import as_frame


class ArrowBased(Protocol):
    """A table or column of polars or pyarrow."""

    def to_pandas(self) -> Any: ...


Column: TypeAlias = pd.Series | ArrayLike | ArrowBased
Table: TypeAlias = pd.DataFrame | Column | Mapping[Any, Any]


def is_labelled(value: object) -> bool:
    """Whether the rows have an index of the user's own, as in a Series, a DataFrame or a dict of Series."""
    parts = value.values() if isinstance(value, Mapping) else [value]
    return any(isinstance(part, pd.Series | pd.DataFrame) for part in parts)


def shared_index(length: int, *arguments: object) -> pd.Index:
    """The labels of the rows: those of the first pandas argument that has a value for each."""
    labelled = (as_frame(value, "X").index for value in arguments if is_labelled(value))
    return next((index for index in labelled if len(index) == length), pd.RangeIndex(length))


def aligned(name: str, value: object, index: pd.Index) -> pd.DataFrame:
    """`value` as a table, if its rows are those of `index`."""
    frame = as_frame(value, name)
    if len(frame) != len(index):
        raise InputError(f"`{name}` has {len(frame)} rows, but needs one for each of {len(index)} rows.")
    if is_labelled(value) and not frame.index.equals(index):
        raise InputError(
            f"`{name}` has another index than the rows it belongs to, so they may not match. Align it with "
            "`.loc[X.index]`, or pass `.to_numpy()` to match rows by position."
        )
    return frame


def one_column(name: str, value: object, index: pd.Index) -> pd.Series:
    frame = aligned(name, value, index)
    if frame.shape[1] != 1:
        raise InputError(f"`{name}` must be a single column, not {frame.shape[1]}.")
    return frame.iloc[:, 0]


def finite(name: str, column: pd.Series) -> Floats:
    """The column as floats, if every value is a finite number."""
    try:
        if column.dtype.kind in "mMc":
            raise TypeError
        values = np.asarray(column.to_numpy(np.float64, na_value=np.nan), np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"`{name}` must hold numbers or booleans, not values such as {column.dropna().iloc[0]!r}. "
            "Recode it, for example by comparing it with one of its labels."
        ) from None
    if (bad := ~np.isfinite(values)).any():
        raise InputError(
            f"`{name}` is missing or infinite in {bad.sum()} of {len(bad)} rows, first in row "
            f"{column.index[int(bad.argmax())]}. Drop those rows or correct them."
        )
    return values


def vector(name: str, value: object, index: pd.Index) -> Floats:
    return finite(name, one_column(name, value, index))


def named_matrix(name: str, value: object, index: pd.Index) -> tuple[Floats, list[str]]:
    """The numbers and the columns' names, which for an array called Y are Y1, Y2, ..."""
    frame = aligned(name, value, index)
    if frame.shape[1] == 0:
        raise InputError(f"`{name}` has no columns.")
    names = [str(label) for label in frame.columns]
    if not isinstance(value, pd.DataFrame) and names == [f"X{k + 1}" for k in range(len(names))]:
        names = [f"{name}{k + 1}" for k in range(len(names))]
    if len(set(names)) < len(names):
        raise InputError(f"The columns of `{name}` need names that differ, not {names}.")
    return np.column_stack([finite(name, column) for _, column in frame.items()]), names


def expectation(name: str, value: Any, index: pd.Index, columns: Sequence[str]) -> Floats:
    """A matrix with `columns`, from one number for each column or one for each row and column."""
    if isinstance(value, Mapping) or (isinstance(value, pd.Series) and len(value) == len(columns)):
        value = pd.DataFrame(dict(value.items()), index=index)
    elif np.ndim(value) <= 1 and np.size(value) == len(columns):
        value = np.tile(np.ravel(value), (len(index), 1))
    elif np.ndim(value) == 0:
        raise InputError(f"`{name}` needs a number or a column for each of {list(columns)}.")
    frame = aligned(name, value, index)
    if frame.shape[1] != len(columns):
        raise InputError(f"`{name}` needs a column for each of {list(columns)}, but has {frame.shape[1]}.")
    named = isinstance(value, pd.DataFrame | pd.Series) or hasattr(value, "schema")
    if named and len(columns) > 1:
        frame = frame.rename(columns=_label)
        if set(frame.columns) != set(columns):
            raise InputError(
                f"`{name}` has the labels {list(frame.columns)}, but needs {list(columns)}. Rename them, or "
                "pass an array in that order."
            )
        frame = frame[list(columns)]
    return np.column_stack([finite(name, column) for _, column in frame.items()])


def coded(name: str, value: object, index: pd.Index) -> tuple[Integers, list[str]]:
    """Each row's position among the labels that occur, which are sorted or in a categorical's order."""
    codes, labels = pd.factorize(one_column(name, value, index), sort=True)
    if (codes < 0).any():
        raise InputError(f"`{name}` is missing in {(codes < 0).sum()} rows. Drop those rows or label them.")
    return codes.astype(np.int64), [_label(label) for label in labels]


def _label(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def weights(value: object, index: pd.Index) -> Floats:
    values = vector("sample_weights", value, index)
    if (values < 0).any() or not values.any():
        raise InputError("`sample_weights` must not be negative, and some must be positive.")
    return values


def positions(subset: Any, index: pd.Index) -> Integers:
    """The rows that `subset` picks: by a mask, by positions from 0, or by the labels in a `pd.Index`."""
    if subset is None:
        return np.arange(len(index))
    if isinstance(subset, pd.Index) and not pd.api.types.is_bool_dtype(subset):
        if not subset.isin(index).all() or not index.is_unique:
            raise InputError("`subset` holds labels that the rows lack or share. Pass a boolean mask.")
        subset = index.get_indexer(subset)
    frame = as_frame(subset, "subset")
    if len(frame) and pd.api.types.infer_dtype(frame.iloc[:, 0]) == "boolean":
        chosen = np.flatnonzero(vector("subset", subset, index))
    else:
        chosen = np.asarray(subset)
    if chosen.size == 0:
        raise InputError("`subset` picks no rows.")
    if chosen.dtype.kind not in "iu" or chosen.ndim != 1 or chosen.min() < 0 or chosen.max() >= len(index):
        raise InputError(f"`subset` must be a boolean mask, or positions from 0 to {len(index) - 1}.")
    if len(np.unique(chosen)) < len(chosen):
        raise InputError("`subset` repeats positions. If it is a mask of 0 and 1, pass `subset == 1`.")
    return chosen.astype(np.int64)


def on_subset(name: str, value: object, index: pd.Index, subset: Integers) -> pd.DataFrame:
    """The subset's rows of `value`, which has a row for each of `index` or for each of the subset."""
    frame = as_frame(value, name)
    if len(frame) == len(subset) != len(index):
        return aligned(name, value, index[subset])
    return aligned(name, value, index).iloc[subset]
