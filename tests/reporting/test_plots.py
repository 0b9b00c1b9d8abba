import numpy as np
import pytest
from matplotlib.figure import Figure

import pygrf_targeting as pt
from pygrf_targeting.core import plotting


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def line_of(ax, rule):
    look = plotting.look(rule)
    (line,) = (x for x in ax.lines if (x.get_color(), x.get_marker()) == (look["color"], look["marker"]))
    return line


@pytest.mark.parametrize(("show", "column"), [("value", "value"), ("gain", "estimate")])
def test_curves_and_their_intervals_are_the_tables(study, ax, show, column):
    curves = study.policy_curves()
    assert curves.plot(ax, show=show) is ax
    for (rule, rows), bars in zip(curves.table.groupby("rule", sort=False), ax.collections, strict=True):
        np.testing.assert_array_equal(line_of(ax, rule).get_xydata(), rows[["share", column]])
        assert len(bars.get_segments()) >= 3
        for (share, low), (_, high) in bars.get_segments():
            row = rows.set_index("share").loc[share]
            expected = row[["conf_low", "conf_high"]] + row[column] - row["estimate"]
            assert [low, high] == pytest.approx(list(expected))


def test_a_rule_looks_the_same_whatever_its_company(study):
    own = list(study.rules)[-1]
    looks = set()
    for result in (study.policy_curves(own), study.rate(), study.gates([own, "cate"])):
        line = line_of(result.plot(Figure().add_subplot()), own)
        looks.add((line.get_linestyle(), line.get_markerfacecolor()))
    assert len(looks) == 1


def test_named_rules_differ_without_colour():
    assert len({plotting.look(rule)["marker"] for rule in pt.rules.NAMED}) == len(pt.rules.NAMED)
    for is_binary in (True, False):
        assert len({plotting.look(rule)["linestyle"] for rule in pt.rules.default_rules(is_binary)}) == 5


@pytest.mark.parametrize(
    "result",
    [
        lambda study: study.policy_curves(shares=0.5),
        lambda study: study.policy_curves("cate"),
        lambda study: study.compare("cate", list(study.rules)[-1], shares=[0.2, 0.4]),
        lambda study: study.gates(num_groups=20),
    ],
)
def test_unusual_requests_draw_every_estimate_in_view(study, ax, result):
    table = (result := result(study)).table
    result.plot(ax).figure.draw_without_rendering()
    low, high = ax.get_ylim()
    assert table.get("value", table["estimate"]).between(low, high).all()


def test_what_cannot_be_drawn_says_why(study):
    with pytest.raises(pt.InputError, match="'value', 'gain'"):
        study.policy_curves(shares=0.5).plot(show="gains")
    with pytest.raises(pt.InputError, match="predicts effects"):
        study.effect_by_baseline("low_baseline").plot()


def test_long_labels_keep_both_ends():
    text = plotting.plain(
        "Highest grade that the mother completed, as reported in the " * 3 + "survey=College", 36
    )
    assert text.startswith("Highest grade") and text.endswith("=College") and text.count("\n") == 1
