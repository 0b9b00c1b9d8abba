import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.policy.scorers import TreeScorer
from pygrf_targeting.policy.tree import Leaf, Split, arms_of
from pygrf_targeting.policy.tree_search import TreeSearch

NO, YES = Leaf(0, 5), Leaf(1, 5)
FRAME = pd.DataFrame(
    {
        "age": [20.0, 30, 40],
        "region": ["North", "South", "$West$"],
        "grade": pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True),
        "poor": [0, 1, 1],
        "born": pd.to_datetime(["2000-01-01", "2001-01-01", "2002-01-01"]),
    }
)


def scorer(tree, frame=FRAME):
    encoding = Encoding.learn(frame)
    return TreeScorer.of(tree, encoding, encoding.encode(frame))


def split(name, threshold, left, right, missing_left=True):
    return Split(Encoding.learn(FRAME).names.index(name), threshold, missing_left, left, right)


@pytest.mark.parametrize(
    ("tree", "condition"),
    [
        (split("age", 25.5, NO, YES), "age is above 25.5"),
        (split("age", 25, YES, NO), "age is at most 25 or missing"),
        (split("age", math.inf, NO, YES, False), "age is missing"),
        (split("age", 25, NO, split("age", 35, YES, NO, False)), "age is above 25 but at most 35"),
        (split("region=North", 0, YES, NO, False), 'region is "$West$" or "South"'),
        (split("grade", 0, NO, YES), 'grade is "mid" or "high"'),
        (split("born", 11000, NO, YES), "born is after 2000-02-13"),
        (split("poor", 0, split("age", 25, NO, YES), YES), "age is above 25; or if poor is 1"),
        (split("poor", 0, NO, split("age", 25, YES, NO)), "(age is at most 25 or missing) and poor is 1"),
    ],
)
def test_sentences(tree, condition):
    assert scorer(tree).wording(("0", "1")).sentences() == [
        f"Treat if {condition}.",
        "Otherwise do not treat.",
    ]


def test_a_tree_without_splits_needs_no_columns():
    assert scorer(YES).wording(("0", "1")).sentences() == ["Whatever the covariates, treat."]
    assert scorer(YES).encoding.columns == ()


def satisfies(value, condition):
    """A clerk's reading of one condition on a number."""
    if math.isnan(value):
        return "missing" in condition and condition != "not missing"
    words = condition.removesuffix(" or missing").replace("at most", "at_most").split()
    limits = dict(pairwise(words))
    return condition != "missing" and float(limits.get("above", "-inf")) < value <= float(
        limits.get("at_most", "inf")
    )


@pytest.mark.parametrize("seed", range(15))
def test_following_the_sentences_gives_the_arms_of_the_tree(seed):
    random = np.random.default_rng(seed)
    values = np.where(random.random((240, 3)) < 0.15, np.nan, random.integers(0, 6, (240, 3)))
    frame = pd.DataFrame(values, columns=list("abc"))
    tree = TreeSearch(values[:40], random.normal(size=(40, 3))).best_tree(3)
    *sentences, otherwise = scorer(tree, frame).wording(("0", "1", "2")).sentences()

    def read(row):
        for sentence in sentences:
            action, _, cases = " ".join(sentence[:-1].split()).partition(" if ")
            for case in cases.split("; or if "):
                conditions = (part.strip("()").split(" is ") for part in case.split(" and "))
                if all(satisfies(row[name], condition) for name, condition in conditions):
                    return int(action[-2])
        return 0 if "not treat" in otherwise else int(otherwise[-3])

    assert list(map(read, frame.to_dict("records"))) == arms_of(tree, values).tolist()


def test_the_diagram_shows_labels_as_they_are():
    ax = scorer(split("region=$West$", 0, NO, YES)).wording(("0", "1")).draw(Figure().add_subplot())
    assert {'region is "$West$"', "treat\n5 rows", "yes", "no"} <= {text.get_text() for text in ax.texts}
    assert not any(text.get_parse_math() for text in ax.texts)
