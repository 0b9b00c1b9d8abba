import pickle
import types

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pygrf_targeting.core.errors import DataWarning, DesignWarning, InputError, TargetingWarning
from pygrf_targeting.data import Experiment, limits

pytestmark = pytest.mark.filterwarnings("error")
nan = np.nan
N = 600


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "y": rng.normal(size=N),
            "w": rng.permutation(N) % 2,
            "x": rng.normal(size=N),
            "site": rng.choice(["a", "b", "c"], N),
            "school": rng.integers(0, 60, N),
            "weight": rng.uniform(1, 2, N),
        },
        index=np.arange(N) * 10,
    )


def declare(data, **roles):
    return Experiment(data, **{"outcome": "y", "treatment": "w", "covariates": ["x"]} | roles)


def labelled(data, **labels):
    data.attrs["value_labels"] = {
        name: {str(c): text for c, text in by.items()} for name, by in labels.items()
    }
    return data


def test_rows_are_dropped_under_their_first_reason():
    data = pd.DataFrame(
        [
            (1, None, 1, 1, 1, 0.5),
            (nan, "other", 1, 1, 1, 0.5),
            (nan, "letter", nan, 1, 1, 0.5),
            (1, "control", nan, 1, 1, 0.5),
            (1, "letter", 1, " ", 1, 0.5),
            (1, "letter", 1, 1, nan, 0.5),
            (1, "control", 1, 1, 0, 0.5),
            (1, "control", 1, 1, 1, nan),
            *((row, ["control", "letter"][row % 2], row, 1, 2, 0.5) for row in range(20)),
        ],
        columns=["y", "w", "school", "site", "weight", "p"],
    ).assign(x=[nan, 1, 2, 3, 4, 5, 6] * 4)
    experiment = declare(
        data,
        treated="letter",
        control="control",
        cluster="school",
        strata="site",
        weights="weight",
        propensity="p",
    )
    assert experiment.sample_flow().table.to_numpy().tolist() == [
        ["in the data", 13, 13, 2, 28],
        ["dropped: missing arm", 0, 0, 1, 1],
        ["dropped: arm not chosen", 0, 0, 1, 1],
        ["dropped: missing outcome", 1, 0, 0, 1],
        ["dropped: missing cluster", 0, 1, 0, 1],
        ["dropped: missing stratum", 1, 0, 0, 1],
        ["dropped: missing weight", 1, 0, 0, 1],
        ["dropped: zero weight", 0, 1, 0, 1],
        ["dropped: missing propensity", 0, 1, 0, 1],
        ["analysed", 10, 10, 0, 20],
    ]
    assert experiment.data.index.tolist() == np.flatnonzero(experiment.kept).tolist() == list(range(8, 28))
    assert experiment.y.tolist() == experiment.cluster_codes.tolist() == list(range(20))
    assert np.isnan(experiment.design_matrix).sum() == 2


@pytest.mark.parametrize(
    ("control", "treated"),
    [
        (False, True),
        ("0", "1.0"),
        ("No", " yes"),
        ("C", "T"),
        ("Control", "A"),
        ("Z", "Treatment"),
        ("Placebo", "B"),
    ],
)
def test_evident_arms_need_no_naming(data, control, treated):
    assert_array_equal(declare(data.assign(w=data.w.map({0: control, 1: treated}))).w, data.w)


def test_a_label_outranks_its_code(data):
    assert_array_equal(declare(labelled(data.copy(), w={1: "Control", 0: "Letter"})).w, 1 - data.w)


@pytest.mark.parametrize("control", [3, 3.0, "3", "3.0", "no  LETTER ", ["No letter"]])
def test_arms_by_code_or_label_and_pooled(data, control):
    data = labelled(data.assign(w=np.arange(N) % 3 + 1.0), w={1: " Civic", 2: "Neighbors", 3: "No letter"})
    experiment = declare(data, control=control)
    assert_array_equal(experiment.w, data.w < 3)
    assert (experiment.treated_label, experiment.control_label) == ("Civic or Neighbors", "No letter")
    assert experiment.arms[:3].to_dict() == {0: "Civic", 10: "Neighbors", 20: "No letter"}
    assert len(experiment.replace(treated="neighbors")) == 400


@pytest.mark.parametrize("blank", [None, "", " ", "NA", ".", "n/a"])
def test_a_missing_arm_is_neither_control_nor_pooled(data, blank):
    data["w"] = np.resize(np.array(["None", "a", "b", blank], object), N)
    assert len(declare(data, control="none")) == 450


def test_yes_no_outcomes(data):
    yes = data.y > 0
    for spelt in (yes, yes.map({True: "Yes ", False: "no"}), yes.astype("category"), yes.astype("Int8")):
        experiment = declare(data.assign(y=spelt))
        assert experiment.is_binary
        assert_array_equal(experiment.y, yes)
    with pytest.warns(DataWarning, match="1 = Yes and 2 = No"):
        experiment = declare(labelled(data.assign(y=2 - yes), y={1: "Yes", 2: "No"}))
    assert_array_equal(experiment.numbers("y"), yes)
    assert not declare(data).is_binary


def test_a_code_for_no_answer_is_not_silently_a_number(data):
    data = labelled(data.assign(visits=data.school % 9), visits={8: "Don't know"})
    with pytest.raises(InputError, match=r"8 = Don't know.*missing_codes"):
        declare(data, outcome="visits")
    with pytest.warns(DataWarning, match="8 is labelled"):
        declare(data, covariates="visits")


def test_codes_depend_on_neither_row_order_nor_dtype(data):
    data["big"] = data.school > 30
    first = declare(data, cluster="school", strata=["site", "big"])
    order = np.random.default_rng(1).permutation(N)
    respelt = data.assign(
        school=data.school.map("{:03}".format), site=data.site.mask(data.x > 0, data.site.str.upper())
    )
    second = first.replace(data=respelt.iloc[order])
    assert_array_equal(first.cluster_codes[order], second.cluster_codes)
    assert_array_equal(first.stratum_codes[order], second.stratum_codes)
    assert_array_equal(first.stratum_codes, data.groupby(["site", "big"]).ngroup())


@pytest.mark.parametrize(
    "make",
    [
        lambda k: 2**62 + k,
        lambda k: str(10**25 + k),
        lambda k: k / 4,
        lambda k: f"{k // 2}.1{'0' * (k % 2)}",
        lambda k: f"x{k // 2}Q{'aA'[k % 2]}",
    ],
)
def test_close_ids_stay_apart(data, make):
    assert declare(data.assign(school=data.school.map(make)), cluster="school").cluster_codes.max() == 59


def test_known_propensities(data):
    assert declare(data).known_propensity is None
    assert set(declare(data, propensity="0.5").known_propensity) == {0.5}
    constant = declare(data, propensity="constant", weights="weight").known_propensity
    assert_allclose(constant, (data.w * data.weight).sum() / data.weight.sum())
    sums = data.assign(treated=data.w * data.weight).groupby("site")[["treated", "weight"]].transform("sum")
    assert_allclose(
        declare(data, strata="site", weights="weight").known_propensity, sums.treated / sums.weight
    )


def test_strata_with_one_arm(data):
    data.iloc[:8, data.columns.get_loc("site")] = np.where(data.w[:8], "t", "u")
    with pytest.raises(InputError, match=r"2 of the 5 strata, with 8 rows.*site=t.*'drop'.*'pool'"):
        declare(data, strata="site")
    with pytest.warns(DesignWarning, match="left out"):
        dropped = declare(data, strata="site", one_arm_strata="drop")
    assert (len(dropped), dropped.stratum_codes.max()) == (N - 8, 2)
    assert dropped.sample_flow().table.step[1] == "dropped: stratum with one arm"
    with pytest.warns(DesignWarning, match="form one stratum"):
        pooled = declare(data, strata="site", one_arm_strata="pool")
    assert_allclose(pooled.known_propensity[:8], data.w[:8].mean())
    data = data[data.site != "u"]
    with pytest.warns(DesignWarning, match="join the smallest"):
        joined = declare(data, strata="site", one_arm_strata="pool")
    smallest = data.groupby("site").size().drop("t").idxmin()
    assert set(data.site[joined.stratum_codes == joined.stratum_codes[data.site == "t"][0]]) == {
        "t",
        smallest,
    }


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        ({}, {"outcome": "yy"}, "`outcome`.*Did you mean 'y'"),
        ({}, {"covariates": ["x", "y"]}, "outcome 'y' is also given as `covariates`"),
        ({}, {"controls": "W"}, "treatment 'w' is also given as `controls`"),
        ({}, {"controls": "x"}, "Both `covariates` and `controls`"),
        ({}, {"cluster": np.arange(N)}, "`cluster` must name a column"),
        ({}, {"higher_is_better": "False"}, "True or False"),
        ({}, {"one_arm_strata": "merge"}, "`one_arm_strata`"),
        ({"w": 1}, {}, "only one arm"),
        ({"w": lambda d: d.w.where(d.w == 1)}, {}, "never taken for control"),
        ({"w": lambda d: d.w + 1}, {}, "do not tell which is the control"),
        ({"w": lambda d: d.site}, {"treated": "a"}, "3 arms.*`control`"),
        ({"w": lambda d: d.weight}, {}, "dose_response"),
        ({"w": lambda d: d.w.mask(d.x > 2, -99)}, {"control": 0}, "'-99', which may mean"),
        ({}, {"control": 2}, "lacks. Its arms are '0', '1'"),
        ({}, {"control": 0, "treated": "0"}, "both"),
        ({}, {"control": [0, 1]}, "nobody treated"),
        ({"y": lambda d: d.y.mask(d.x > 2, np.inf)}, {}, "'y' is infinite"),
        ({"y": lambda d: d.y.astype(object).mask(d.x > 2, "10+")}, {}, r"'10\+'.*missing_codes"),
        ({"y": lambda d: d.y.where(d.w == 1)}, {}, "No control row.*missing outcome"),
        ({"y": 1}, {}, "is 1 in every analysed row"),
        ({"w": np.arange(N) == 0}, {}, "Too few rows"),
        ({"school": lambda d: d.school * d.w}, {"cluster": "school"}, "Too few clusters"),
        ({"school": lambda d: d.school + 1e17}, {"cluster": "school"}, "rounded"),
        ({"school": lambda d: d.school.map("1.{}E+14".format)}, {"cluster": "school"}, "rounded"),
        ({"w": lambda d: d.school % 2}, {"strata": "school"}, "give the column as `cluster`"),
        ({"weight": lambda d: d.x}, {"weights": "weight"}, "negative"),
        ({}, {"propensity": 50}, "strictly between"),
        ({"p": lambda d: d.w}, {"propensity": "p"}, "strictly between"),
        ({}, {"propensity": 0.25}, "contradict.*25.0%.*50.0%"),
        (
            {"w": lambda d: d.y > -d.x, "p": lambda d: 0.5 - 0.3 * np.sign(d.x)},
            {"propensity": "p"},
            "contradict",
        ),
        (
            {"w": lambda d: d.y > np.where(d.site == "a", 1, -0.5)},
            {"propensity": "constant", "strata": "site"},
            "contradict",
        ),
        ({"x": lambda d: d.w * d.weight}, {}, "'x' reveals the arm"),
        ({"x": lambda d: d.weight.where(d.w == 1)}, {}, "'x' reveals the arm"),
        ({"x": lambda d: d.site + d.w.astype(str)}, {}, "'x' reveals the arm"),
        ({"x": lambda d: d.school % 5 * 2 + d.w}, {"strata": "site"}, "'x' reveals the arm"),
        ({"z": lambda d: d.w ^ (d.x > 2.2)}, {"controls": "z"}, "'z' reveals the arm.*`controls`"),
        ({"x": lambda d: 3 - 2 * d.y}, {}, "'x' is the outcome"),
    ],
)
def test_bad_input_is_refused_with_its_cause(data, columns, roles, message):
    with pytest.raises(InputError, match=message):
        declare(data.assign(**columns), **roles)


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        ({"x": lambda d: d.w * (d.x > 0)}, {}, "'x' is out of balance.*post-treatment"),
        ({"x": lambda d: d.x.mask(d.w * d.y > 0)}, {}, "rows that lack 'x'"),
        ({"y": lambda d: d.y > 2}, {}, "Few events"),
        ({"y": lambda d: d.y.mask(d.w * d.weight > 1.7)}, {}, "missing for .* of treated rows and 0.0%"),
        ({"y": lambda d: d.weight.mask(d.x > 2, -99)}, {}, "'y' is -99.*missing_codes"),
        ({"x": lambda d: d.school.mask(d.x > 2, 999)}, {}, "'x' is 999"),
        ({"c": lambda d: d.school.map("h{}".format).mask(d.x > 2, "H1")}, {"cluster": "c"}, "letter case"),
        ({"x": nan}, {}, "Nothing can be learned from 'x'"),
        ({"x": lambda d: (d.school % 11).replace(10, "10+")}, {}, "as 10"),
        ({"w": lambda d: d.weight > 1.97}, {}, "Poor overlap"),
        ({"school": lambda d: d.school.clip(upper=30)}, {"cluster": "school"}, "school = 30, makes up 4"),
        ({"school": lambda d: d.school % 8}, {"cluster": "school"}, "only 8 clusters"),
        ({"weight": [500] + [1] * (N - 1)}, {"weights": "weight"}, "One row, by its weight"),
    ],
)
def test_doubtful_designs_are_reported(data, columns, roles, message):
    with pytest.warns(TargetingWarning, match=message) as raised:
        experiment = declare(data.assign(**columns), **roles)
    assert experiment.warnings == (str(raised[0].message),)
    assert raised[0].filename == __file__
    experiment.describe()  # warns no second time


@pytest.mark.parametrize("seed", range(12))
def test_sound_designs_pass_in_silence(seed):
    rng, n = np.random.default_rng(seed), 1200
    group, pair, x = rng.integers(0, 24, n), np.arange(n) // 2, rng.normal(size=n)
    lopsided = np.where(x > 0, 0.9, 0.1)
    data = pd.DataFrame({"y": rng.normal(size=n), "x": x, "pair": pair, "group": group, "p": lopsided})
    data = data.assign(level=rng.normal(size=24)[group], town=pd.Categorical(group), high=x > 0)
    data["before"] = data.y + rng.normal(size=n) / 20
    by_group, by_x = rng.permutation(24)[group] % 2, rng.random(n) < lopsided
    designs = [
        (by_group, {"cluster": "group", "covariates": ["level", "town", "group", "x"], "propensity": 0.5}),
        (
            (np.arange(n) + rng.integers(0, 2, n)[pair]) % 2,
            {"strata": "pair", "covariates": ["pair", "before"]},
        ),
        (by_x, {"propensity": "p", "covariates": ["x", "high", "p"]}),
        (by_x, {"strata": "high", "covariates": ["x", "high"]}),
        (rng.random(n) < 0.5 + 0.03 * x, {}),
        (rng.random(n) < 0.3, {"propensity": 0.3, "strata": "group", "cluster": "pair"}),
    ]
    for w, roles in designs:
        assert declare(data.assign(w=w), **roles).warnings == ()


def test_weights_that_balance_a_rare_arm_reveal_nothing(data):
    w = np.arange(N) % 50 == 0
    assert (
        len(declare(data.assign(w=w, weight=np.where(w, 49, 1)), weights="weight", propensity="constant"))
        == N
    )


def test_a_rare_arms_dose_is_found_in_large_data():
    rng, n = np.random.default_rng(0), 100_000
    w = rng.random(n) < 0.002
    with pytest.raises(InputError, match="reveals"):
        declare(pd.DataFrame({"y": rng.normal(size=n), "w": w, "x": rng.random(n) + w}))


def test_limits(data, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(total=50_000))
    with pytest.raises(InputError, match=r"600 rows by 4 columns needs.*'site' alone take 3"):
        declare(data, covariates=["x", "site"])
    monkeypatch.setattr(limits, "MAX_COLUMNS", 3)
    with pytest.raises(InputError, match="4 columns, and the limit is 3"):
        declare(data, controls="site")
    monkeypatch.setattr(limits, "MAX_ROWS", 599)
    with pytest.raises(InputError, match="600 rows, and the limit is 599"):
        declare(data)


def test_an_experiment_is_read_only_and_apart_from_its_input(data):
    experiment, y = declare(data, controls="site"), data.y.tolist()
    data.loc[0, "y"] = 99
    for copy in (
        experiment,
        pickle.loads(pickle.dumps(experiment)),
        experiment.replace(higher_is_better=False),
    ):
        assert copy.y.tolist() == copy.data.y.tolist() == y
        assert copy.controls_matrix.shape == (N, 3)
        with pytest.raises(ValueError, match="read-only"):
            copy.y[0] = 1
    with pytest.raises(AttributeError, match="replace"):
        experiment.outcome = "x"
    with pytest.raises(InputError, match="Did you mean 'cluster'"):
        experiment.replace(clusters="school")


def test_other_tables_and_spellings_of_names(data):
    assert_array_equal(declare(pl.from_pandas(data)).y, data.y)
    assert declare(data.rename(columns=str.upper)).covariates == ("X",)
    numbered = Experiment(pd.DataFrame(data[["y", "w", "x"]].to_numpy()), 0, 1, [2])
    assert_array_equal(numbered.design_matrix[:, 0], data.x)


def test_descriptions(data):
    data = data.assign(
        day=pd.Timestamp("2024-01-31") + pd.to_timedelta(data.school, "D"),
        x=data.school.mask(data.index < 30),
    )
    data.attrs["variable_labels"] = {"x": "Age"}
    experiment = declare(data, covariates=["x", "site", "day"], propensity=0.5)
    assert experiment.describe().table.to_numpy().tolist()[1:] == [
        ["w", "w", "treatment", "arms", "'1' against '0'", 0],
        ["x", "Age", "covariate", "number", "0 to 59", 3],
        ["site", "site", "covariate", "3 categories", "'a', 'b', 'c'", 0],
        ["day", "day", "covariate", "date", "2024-01-31 to 2024-03-30", 0],
    ]
    assert "w = 1 (300 rows)" in repr(experiment)
    with pytest.raises(InputError, match="'site' must hold numbers"):
        experiment.numbers("site")


@pytest.mark.parametrize(
    ("arms", "control", "message"),
    [
        ([0, 1, 9], 0, "missing arm"),
        ([0, 1, -1], 0, "missing arm"),
        (["0", "0.0", "1"], "0", "another spelling"),
        (["Control", "ctrl", "Letter"], "control", "another spelling"),
        (["Treatment", "Treatment plus"], None, "do not tell"),
    ],
)
def test_no_doubtful_arm_is_given_a_side(data, arms, control, message):
    with pytest.raises(InputError, match=message):
        declare(data.assign(w=np.resize(arms, N)), control=control)


def test_every_spelling_of_an_answer_counts(data):
    answers, yes = np.resize(["yes", "Y", "no", "N"], N), np.resize([1, 1, 0, 0], N)
    assert_array_equal(declare(data.assign(w=answers), control="no").w, yes)
    assert_array_equal(declare(data.assign(y=answers), event="yes").y, yes)


def test_yes_no_and_a_third_answer_are_not_amounts(data):
    data = labelled(data.assign(y=np.resize([1, 2, 3], N)), y={1: "No", 2: "Yes", 3: "Moved away"})
    with pytest.raises(InputError, match="`event`"):
        declare(data)
    assert_array_equal(declare(data, event=1).y, data.y == 1)


def test_labels_left_behind_by_recoding_change_no_value(data):
    data = labelled(data.assign(filed=(data.x > 0).astype(int)), filed={1: "No", 2: "Yes"})
    assert_array_equal(declare(data).numbers("filed"), data.filed)


@pytest.mark.parametrize(
    ("values", "codes"),
    [([0, 1, 9], "9"), ([1, 5, -98, -99], "-99 or -98"), ([18, 65, 998, 999], "998 or 999")],
)
def test_missing_codes_do_not_hide_each_other(data, values, codes):
    with pytest.warns(DataWarning, match=f"If {codes} means missing"):
        declare(data.assign(x=np.resize(values, N)))
