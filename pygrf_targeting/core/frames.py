"""Whatever table a user brings as a DataFrame, and the labels that travel with it."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pygrf_targeting.core.checks import did_you_mean
from pygrf_targeting.core.errors import InputError

# Keys of `DataFrame.attrs`. All hold only text, so that pandas can store them in a Parquet file.
VARIABLE_LABELS = "variable_labels"  # {column: label}
VALUE_LABELS = "value_labels"  # {column: {code: label}}
MISSING_CODES = "missing_codes"  # {column: [code or label]}, which `read_data` made missing
WHERE = "where"  # the condition by which `read_data` chose rows


def as_frame(data: object, name: str) -> pd.DataFrame:
    """`data` as a DataFrame, without a copy where possible. Unnamed columns become X1, X2, ...

    `name` is the argument's name, for errors.
    """
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame("X1" if data.name is None else data.name)
    if type(data).__module__.partition(".")[0] in ("polars", "pyarrow") and hasattr(data, "to_pandas"):
        return as_frame(_from_arrow(data), name)
    try:
        if isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.dtype.names):
            return pd.DataFrame(data)
        # Row by row, so that text in one column does not turn the numbers of the others into text.
        array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    except ValueError as error:
        raise InputError(f"`{name}` cannot be made into a table: {error}") from error
    if array.ndim not in (1, 2):
        found = f"an array of {array.ndim} dimensions" if array.ndim else f"a {type(data).__name__}"
        raise InputError(
            f"`{name}` must be a DataFrame or an array of rows and columns, not {found}. "
            "Read a file with `read_data`; make a sparse matrix dense with `.toarray()`."
        )
    if array.ndim == 1 and isinstance(data, list | tuple) and any(np.ndim(row) for row in data):
        raise InputError(f"The rows of `{name}` differ in length. Give every row the same columns.")
    frame = pd.DataFrame(data if np.ma.isMaskedArray(data) else array, copy=False)
    if array.dtype == object:
        frame = frame.infer_objects()
    frame.columns = pd.Index([f"X{number + 1}" for number in range(frame.shape[1])])
    return frame


def _from_arrow(data: Any) -> object:
    import pyarrow

    if hasattr(data, "to_arrow"):
        data = (data.to_frame() if hasattr(data, "to_frame") else data).to_arrow()
    if not hasattr(data, "columns"):
        data = pyarrow.table({"X1": data})
    # By default integers with gaps become floats, which would round long IDs.
    nullable = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()}
    frame = data.to_pandas()
    for position, column in enumerate(data.columns[: frame.shape[1]]):
        if column.null_count and column.type in nullable:
            frame.isetitem(position, column.to_pandas(types_mapper=nullable.get).array)
    return frame


def spelling_among(name: str, names: Collection[str]) -> str:
    """`name` as `names` spell it, if only letter case or separators differ and the match is clear."""

    def loose(text: str) -> str:
        return re.sub(r"[\s_.]+", "_", text.strip().casefold())

    if name in names:
        return name
    alike = {other for other in names if loose(other) == loose(name)}
    return alike.pop() if len(alike) == 1 else name


def column_of(frame: pd.DataFrame, name: str, argument: str) -> pd.Series:
    """The one column that the user means by `name`, given as `argument`."""
    names = list(map(str, frame.columns.tolist()))
    found = spelling_among(str(name), names)
    if names.count(found) == 1:
        return frame.iloc[:, names.index(found)]
    if found in names:
        raise InputError(f"The data have several columns called {found!r}. Rename or drop the spare.")
    hint = (
        did_you_mean(name, names)
        or f" The columns are: {', '.join(names[:20])}{', ...' * (len(names) > 20)}."
    )
    raise InputError(f"`{argument}` names the column {name!r}, which the data lack.{hint}")


def columns_of(frame: pd.DataFrame, names: Iterable[str], argument: str) -> pd.DataFrame:
    """Several columns, under the names that they were asked for by."""
    return pd.DataFrame({name: column_of(frame, name, argument).array for name in names}, frame.index)


def value_labels(column: pd.Series) -> Mapping[str, str]:
    """The labels of a column's codes, as a Stata, SPSS or R file gave them. Often empty."""
    labels: Mapping[str, str] = column.attrs.get(VALUE_LABELS, {}).get(str(column.name), {})
    return labels
