import io
import pickle

import numpy as np
import pandas as pd
import pytest

from pygrf_targeting.core import formatting
from pygrf_targeting.core.result import Result


@pytest.fixture
def result():
    table = pd.DataFrame({"term": ["<b>", None], "estimate": [0.0452331, 1234.6], "p_value": [1e-9, np.nan]})
    return Result("A & B", table.set_axis([7, 9]), ["x < y"], extra=3)


def test_a_result_cannot_be_changed(result):
    for table in (result.table, result.excerpt):
        table.loc[0, "estimate"] = 0
    assert result.table.loc[0, "estimate"] == 0.0452331
    with pytest.raises(AttributeError, match="read-only"):
        result.extra = 4
    assert pickle.loads(pickle.dumps(result)).extra == 3


def test_it_prints_rounded_and_its_text_stays_text(result):
    assert [line.split() for line in repr(result).splitlines()[2:4]] == [
        ["<b>", "0.04523", "<0.001"],
        ["1,235"],
    ]
    assert all(text in result._repr_html_() for text in ("&lt;b&gt;", "A &amp; B", "x &lt; y"))
    assert all(text in result.to_latex() for text in (r"\textless{}b\textgreater{}", r"A \& B"))


def test_an_empty_table_prints_too():
    assert r"\midrule" in Result("None", pd.DataFrame({"rule": [], "estimate": []})).to_latex()


@pytest.mark.parametrize(
    ("estimates", "errors", "printed"),
    [
        ([0.04523, -0.00001, 0], [0.0032, 0.0051, 0], ["0.0452", "0.0000", "0.0000"]),
        ([1956.27, 0.04523, np.nan], [3.1, 0.0032, np.nan], ["1,956.3", "0.0452", ""]),
        ([1.5e-12, np.inf], [1e-12, 1e-12], ["1.5e-12", "inf"]),
    ],
)
def test_estimates_are_printed_to_two_digits_of_their_error(estimates, errors, printed):
    table = pd.DataFrame({"estimate": estimates, "std_error": errors})
    assert formatting.for_print(table)["estimate"].tolist() == printed


def test_other_columns_share_their_decimals_unless_that_hides_a_value():
    table = pd.DataFrame({"share": [0.1, 0.25], "mean": [1956.2, 0.004]})
    assert formatting.for_print(table).to_dict("list") == {
        "share": ["0.10", "0.25"],
        "mean": ["1,956", "0.004"],
    }


def test_csv_disarms_formulas_and_leaves_numbers():
    labels = ["=1+1", "@a", "+a", "-1 to 2", " =a", "-1.5", "é"]
    written = formatting.csv_table(pd.DataFrame({"=name": labels, "value": -1 / 3}))
    assert written.startswith(b"\xef\xbb\xbf")
    saved = pd.read_csv(io.BytesIO(written))
    assert saved["'=name"].tolist() == ["'=1+1", "'@a", "'+a", "'-1 to 2", "' =a", "-1.5", "é"]
    assert written.count(b",-0.3333333333333333\n") == len(labels)
