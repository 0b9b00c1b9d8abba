import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import as_frame

COLUMNS = {"id": [2**60 + 1, None], "town": ["a", "b"]}


def test_a_frame_is_passed_on_and_an_array_is_not_copied():
    frame, array = pd.DataFrame(COLUMNS), np.ones((3, 2))
    assert as_frame(frame, "X") is frame
    assert list(as_frame(array, "X")) == ["X1", "X2"]
    assert np.shares_memory(as_frame(array, "X").to_numpy(), array)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (pd.Series([1, 2], name="age"), {"age": [1, 2]}),
        (pd.Series([1, 2]), {"X1": [1, 2]}),
        (pl.Series("age", [1, 2]), {"age": [1, 2]}),
        (pa.array([1, 2]), {"X1": [1, 2]}),
        (np.array([1, 2]), {"X1": [1, 2]}),
        ([[1, "a"], [2, "b"]], {"X1": [1, 2], "X2": ["a", "b"]}),
        ({"age": [1, 2]}, {"age": [1, 2]}),
        (np.array([(1, 0.5)], dtype=[("a", int), ("b", float)]), {"a": [1], "b": [0.5]}),
    ],
)
def test_other_shapes_of_table(data, expected):
    assert as_frame(data, "X").to_dict("list") == expected


def test_masked_cells_are_missing():
    assert as_frame(np.ma.masked_equal([[1.0, -99.0]], -99), "X").isna().to_numpy().tolist() == [
        [False, True]
    ]


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, pa.record_batch])
def test_arrow_tables_keep_long_integers_beside_gaps(make):
    frame = as_frame(make(COLUMNS), "X")
    assert int(frame["id"][0]) == 2**60 + 1
    assert frame["id"].isna().tolist() == [False, True]
    assert frame["town"].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "data",
    ["file.csv", None, np.ones((2, 2, 2)), [[1, 2], [3]], {"a": [1], "b": [1, 2]}, pl.LazyFrame(COLUMNS)],
)
def test_what_is_no_table_is_refused_under_the_arguments_name(data):
    with pytest.raises(InputError, match="`newdata`"):
        as_frame(data, "newdata")
