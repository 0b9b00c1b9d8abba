import dataclasses
import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from pygrf_targeting.core.encoding import MAX_LEVELS, EncodedColumn, Encoding
from pygrf_targeting.core.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("error")
nan = np.nan


def frame(values, labels=None, dtype=None):
    table = (
        values if isinstance(values, pd.DataFrame) else pd.DataFrame({"x": pd.Series(values, dtype=dtype)})
    )
    if labels:
        table.attrs["value_labels"] = {"x": {str(code): label for code, label in labels.items()}}
    return table


def encoded(training, cohort=None):
    return Encoding.learn(frame(training)).encode(frame(training if cohort is None else cohort))


def test_a_numeric_matrix_keeps_every_bit():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(200, 6)) * 10.0 ** rng.integers(-300, 300, (200, 6))
    matrix[:, 1], matrix[:, 2], matrix[:, 3], matrix[:2, 4] = np.arange(200), nan, 1, (-0.0, nan)
    assert encoded(pd.DataFrame(matrix)).tobytes() == matrix.tobytes()


@pytest.mark.parametrize(
    "column",
    [
        *(
            pd.Series([1, 0, None], dtype=dtype)
            for dtype in ("float32", "Int8", "Float64", "boolean", "int64[pyarrow]", "Sparse[float]", object)
        ),
        pd.Series([True, False, None], dtype="bool[pyarrow]"),
        pd.Series([Decimal(1), Decimal(0), None], dtype=pd.ArrowDtype(pa.decimal128(5, 2))),
        pd.Series(["yes", "no", None], dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
        pd.Series(["1", "0", None], dtype=pd.ArrowDtype(pa.string())),
        pd.Series([Decimal("1.00"), Decimal(0), Decimal("NaN")]),
        pd.Series([True, False, pd.NA]),
        pd.Series([" 1.0", "0 ", "."]),
        pd.Series(["Yes ", "NO", "n/a"]),
        pd.Series(["Y", "N", ""]),
        pd.Series(["T", "F", "NA"]),
        pd.Series(pd.to_timedelta([1, 0, None], unit="D")),
    ],
    ids=lambda column: f"{column.dtype}-{column[0]}",
)
def test_ones_and_zeros_in_any_dtype_and_spelling(column):
    for training in (column, [0.0, 1.0], [False, True], ["no", "yes"]):
        if column.dtype.kind != "m" or training is column:
            assert_array_equal(encoded(training, column).ravel(), [1, 0, nan])


def test_numbers_held_as_objects_keep_every_bit():
    values = [0.1, float(np.float32(0.1)), 1 / 3, 1e-300, 2.0**60, 0.5]
    assert encoded(frame(values, dtype=object)).ravel().tolist() == values


@pytest.mark.parametrize(
    "column",
    [
        pd.to_datetime(pd.Series(["1970-01-31", "2020-03-01", None])),
        pd.to_datetime(pd.Series(["1970-01-31", "2020-03-01", None]), utc=True).dt.tz_convert("Asia/Tokyo"),
        pd.Series(["1970-01-31", "2020-03-01", None], dtype="period[D]"),
        pd.Series([datetime.date(1970, 1, 31), datetime.date(2020, 3, 1), None]),
        pd.Series([datetime.date(1970, 1, 31), datetime.date(2020, 3, 1), None], dtype="date32[pyarrow]"),
        ["1970-01-31T00:00:00Z", "2020-03-01 01:00+01:00", ""],
        ["31/01/1970", "01/03/2020", "NA"],
        ["1/31/70", "3/1/20 12:00 AM", None],
        ["31jan1970", "1-Mar-20", "."],
        ["January 31, 1970", "1st March 2020", None],
    ],
    ids=lambda column: str(column[0]),
)
def test_dates_become_days(column):
    expected = [30, (datetime.date(2020, 3, 1) - datetime.date(1970, 1, 1)).days, nan]
    assert_array_equal(encoded(column).ravel(), expected)
    assert_array_equal(encoded(pd.to_datetime(["2000-01-01"]), column).ravel(), expected)


def test_levels_ignore_spaces_case_and_row_order():
    values = ["North  East", " south", "South", "South ", "north east", "North East", "West", None]
    for order in (values, values[::-1]):
        assert Encoding.learn(frame(order)).names == ["x=North East", "x=South", "x=West"]
    assert_array_equal(encoded(values, ["SOUTH", None]), [[0, 1, 0], [nan, nan, nan]])


@pytest.mark.parametrize("levels", [["F", "M"], ["F", "N"], ["None", "Some"], ["EU", "AF", "AS", "NA", "SA"]])
def test_levels_that_resemble_answers_or_blanks_stay_levels(levels):
    assert Encoding.learn(frame(levels * 2)).columns[0].levels == tuple(sorted(levels))


def test_declared_categories_keep_their_order_and_a_scale_its_unused_steps():
    steps = ["low", "middle", "high"]
    assert Encoding.learn(frame(pd.Categorical(["high", "low"], steps))).names == ["x=high"]
    scale = pd.Categorical(["high", "low"], steps, ordered=True)
    assert encoded(scale, ["Middle", "high", "low"]).ravel().tolist() == [1, 2, 0]


@pytest.mark.parametrize("cohort", [[10, 2], [10.0, 2.0], ["10", "02"], ["10.0", " 2"], [Decimal("10.0"), 2]])
def test_categories_match_across_dtypes(cohort):
    assert encoded(pd.Categorical([1, 2, 10]), cohort).tolist() == [[0, 0, 1], [0, 1, 0]]


def test_codes_that_differ_only_in_leading_zeros_stay_apart():
    assert encoded(pd.Categorical(["01", "1", "2"]), ["1", "01"]).tolist() == [[0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    "cohort",
    [
        frame([2, 1]),
        frame(["2", "1"]),
        frame(["YES", "no"]),
        frame([True, False]),
        frame([1, 0]),
        frame([1, 2], {1: "yes", 2: "no"}),
        frame([2, 1], {1: "Nein", 2: "Ja"}),
    ],
)
def test_labelled_codes_match_codes_or_labels(cohort):
    training = frame([1, 2], {1: "No", 2: "Yes"})
    assert Encoding.learn(training).names == ["x=Yes"]
    assert encoded(training, cohort).ravel().tolist() == [1, 0]


def test_one_row_alone_is_encoded_as_in_a_cohort():
    training = frame([1, 2], {1: "No", 2: "Yes"})
    assert [encoded(training, [value]).item() for value in (1, 2, "yes", True, False)] == [0, 1, 1, 1, 0]


def test_text_matches_a_labelled_cohort():
    assert encoded(["no", "yes"], frame([1, 2], {1: "Yes", 2: "No"})).ravel().tolist() == [1, 0]


def test_codes_that_share_a_label_stay_apart():
    training = frame([1, 2, 3], {1: "Springfield", 2: "Springfield", 3: "Salem"})
    assert_array_equal(encoded(training), np.eye(3))


@pytest.mark.parametrize("labels", [{3: "three or more"}, {1: "1 child", 2: "2 children", 3: "3+"}])
def test_a_labelled_number_stays_a_number(labels):
    training = frame([1, 2, 3], labels)
    assert encoded(training).ravel().tolist() == [1, 2, 3]
    assert encoded(training, [labels[3], "7"]).ravel().tolist() == [3, 7]


def test_top_codes_are_read_as_their_bounds():
    with pytest.warns(DataWarning, match=r"'10\+' as 10"):
        assert encoded([1, 2, "10+", "<1", "65 or older"]).ravel().tolist() == [1, 2, 10, 1, 65]


def test_a_few_numbers_among_words_are_categories_with_a_warning():
    with pytest.warns(DataWarning, match="'K'.*4 unordered"):
        assert Encoding.learn(frame(["K", "1", "2", "10"])).names == ["x=1", "x=2", "x=10", "x=K"]


def test_many_categories_are_announced_unless_declared():
    towns = [f"town {number % 150}" for number in range(600)]
    with pytest.warns(DataWarning, match="150 categories"):
        Encoding.learn(frame(towns))
    assert len(Encoding.learn(frame(towns, dtype="category")).names) == 150


def test_unseen_levels_are_missing_with_a_warning():
    with pytest.warns(DataWarning, match="'c'.*1 of 2 rows"):
        assert_array_equal(encoded(["a", "b"], ["b", "c"]).ravel(), [1, nan])


@pytest.mark.parametrize("training", [[1.5, 2], ["a", "b"], ["2020-01-31"], [None, None]])
@pytest.mark.parametrize("cohort", [[None, None], [nan, nan], ["", "NA"], []])
def test_a_column_with_nothing_in_it(training, cohort):
    assert_array_equal(encoded(training, cohort), np.full((len(cohort), 1), nan))


@pytest.mark.parametrize(
    ("training", "cohort", "message"),
    [
        ([1, np.inf], None, "'x' is infinite in 1"),
        ([1, 2], ["1", "-Inf"], "'x' is infinite in 1"),
        ([*range(50), "refused"], None, "'refused'.*missing_codes.*categorical"),
        ([f"id{number}" for number in range(50)], None, "ID or free text"),
        (pd.Categorical(range(MAX_LEVELS + 1)), None, "limit is 2,000"),
        ([[1], [2]], None, "lists"),
        (["01/02/2024", "03/04/2024"], None, "day_first"),
        (["13/02/2024", "02/13/2024"], None, "do not exist: '02/13/2024'"),
        (["31/01/35", "31/01/60"], None, "century"),
        (["2024-01-31", "2024-02-01", "unknown"], None, "'unknown'"),
        (["2024-01-31"], [45000], "should hold dates"),
        ([0, 1], ["F", "F"], "must hold numbers"),
        ([0, 1], pd.to_datetime(["2024-01-31"]), "must hold numbers"),
        (["female", "male"], [1, 2], "Code it as it was"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), None, "More than one covariate is called '1'"),
        ([1], pd.DataFrame([[1, 2]], columns=["x", "x"]), "More than one covariate is called 'x'"),
        ([1], pd.DataFrame({"xx": [1]}), "lack the covariates.*Did you mean 'xx'"),
    ],
)
def test_what_cannot_be_encoded_is_refused_by_name(training, cohort, message):
    with pytest.raises(InputError, match=message):
        encoded(training, cohort)


def test_an_encoding_survives_json_and_finds_columns_by_name():
    training = frame([1, 2, 3], {1: "a", 2: "b", 3: "c"}).assign(age=[30, 40, 50])
    stored = json.loads(json.dumps(dataclasses.asdict(Encoding.learn(training))))
    restored = Encoding(tuple(EncodedColumn(**column) for column in stored["columns"]))
    assert restored.encode(pd.DataFrame({"other": ["?"], "age": [7], "x": [2]})).tolist() == [[0, 1, 0, 7]]


def test_names_match_in_other_letter_case_unless_that_is_another_covariate():
    assert encoded(pd.DataFrame({"first_gen": [1]}), pd.DataFrame({"First Gen": [7]})).item() == 7
    with pytest.raises(InputError, match=r"lack the covariates \['t'\]"):
        encoded(pd.DataFrame({"t": [1], "T": [2]}), pd.DataFrame({"T": [2]}))


def test_codes_1_and_2_stay_so_when_a_cohort_brings_their_labels():
    cohort = frame([2, 1], {1: "Yes", 2: "No"})
    assert_array_equal(encoded([1, 2, 2], cohort).ravel(), [2, 1])
    assert_array_equal(encoded([0, 1, 1], cohort).ravel(), [0, 1])
